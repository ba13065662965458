/* What each architecture's trampolines.S starts with. See protocol.h for the layouts. */

/* struct capture_registers, which a struct agent_frame starts with */
#define STACK 96
#define VECTORS 104

/* struct agent_thread */
#define BUSY 0
#define OWES_STOP 1

/* struct agent_stub */
#define ORIGIN 8
#define RETURN_TO 16

#define STUBS 32768
#define STUB_SIZE 32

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
