/* What each architecture's trampolines.S starts with. */
#include "agent/offsets.h"
#include "frame.h"

/* A stub takes no stack, which unwinders disagree about. libgcc tells frames apart by their CFA, so
 * it needs a false one and a rule for the stack pointer; libunwind ignores such a rule, and takes
 * the CFA. So a stub has CFA = sp + 1, and unwinds to a second frame, where sp is odd if its rule
 * has been ignored. These are the rules of that frame, for the DWARF register `sp`:
 *   CFA = sp - 1 if that is odd, else sp + 2: breg 2; breg 0; lit1; and; lit3; mul; minus
 *   sp = sp & ~1:                             breg 0; const1s -2; and */
#define EVEN_OUT_STACK(sp) \
    .cfi_escape 0x0f, 9, 0x70 + sp, 2, 0x70 + sp, 0, 0x31, 0x1a, 0x33, 0x1e, 0x1c; \
    .cfi_escape 0x16, sp, 5, 0x70 + sp, 0, 0x09, 0xfe, 0x1a

/* The tracer finds it by name. As data, it is no function that could be traced. */
.macro export name
    .globl \name
    .type \name, %object
\name:
.endm

.macro hidden name
    .globl \name
    .hidden \name
\name:
.endm

.macro function name
    .p2align 4
    hidden \name
.endm

/* A word that starts as 0. */
.macro variable name
    .pushsection .bss
    .p2align 2
\name:
    .long 0
    .popsection
.endm

/* Lays out every stub by the macro `one`, with `state` at the offset of its struct agent_stub. */
.macro all_stubs one
export ltrace_agent_stubs
hidden machine_stubs
    .set state, 0
.rept STUB_COUNT
    \one
    .set state, state + STUB_SIZE
.endr
    .org machine_stubs + STUB_COUNT * STUB_SIZE /* fails if a stub is too long */
.endm

.macro may_fault start, end, resume
    .pushsection .rodata.fixups, "a"
0:  .long \start - 0b, \end - 0b, \resume - 0b
    .popsection
.endm

    .section .note.GNU-stack, "", %progbits

    .section .rodata.fixups, "a"
    .p2align 2
export ltrace_agent_fixups
    .subsection 1
    .long 0, 0, 0

    .text

/* The tracer has a breakpoint here. */
stop:
export ltrace_agent_stop
    .cfi_startproc
    nop
hidden machine_return
    ret
    .cfi_endproc
