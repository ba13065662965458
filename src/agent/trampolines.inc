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

/* Turns [stub, stub, &agent_tables] into the address of the stub's `origin`:
 *   dup; deref_size 1; lit; shl; plus; plus_uconst; deref; plus; plus; plus_uconst */
#define ORIGIN_FROM_TABLES \
    0x12, 0x94, 1, 0x30 + STUB_TABLE_SHIFT, 0x24, 0x22, 0x23, TABLES_STUB_TABLES, 0x06, 0x22, 0x22, \
    0x23, STUB_ORIGIN
#define ORIGIN_FROM_TABLES_SIZE 13

/* Adds to an address the unsigned 4 bytes that are there: dup; deref_size 4; plus */
#define FOLLOW_LINK 0x12, 0x94, 4, 0x22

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

/* Lays out every stub by the macro `one`. */
.macro all_stubs one
export ltrace_agent_stubs
hidden machine_stubs
.rept STUB_COUNT
    \one
.endr
    .org machine_stubs + STUB_COUNT * STUB_SIZE /* fails if a stub is too long */
.endm

.macro may_fault start, end, resume
    .pushsection fixups, "a"
0:  .long \start - 0b, \end - 0b, \resume - 0b
    .popsection
.endm

    .section .note.GNU-stack, "", %progbits

/* From here to the first struct agent_fixup, and to the end of the last. */
    .section .rodata
    .p2align 2
    .hidden __start_fixups, __stop_fixups
export ltrace_agent_fixups
0:  .long __start_fixups - 0b, __stop_fixups - 0b

    .text

/* The tracer has a breakpoint here. */
hidden machine_stop
export ltrace_agent_stop
    .cfi_startproc
    nop
hidden machine_return
    ret
    .cfi_endproc
