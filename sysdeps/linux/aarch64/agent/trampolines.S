/* Between the program and the agent's C code. A linker may clobber x16 and x17 in any call. The
 * flags and all other general registers are kept, since a compiler knows which ones a static
 * function leaves alone, and written assembly may pass values in any. */
#include "agent/trampolines.inc"
#include "stub_mask.h"

    .arch armv8-a+simd+sve

/* `pair` is stp or ldp, and `one` str or ldr. */
.macro transfer pair, one
    \pair x0, x1, [sp]
    \pair x2, x3, [sp, #16]
    \pair x4, x5, [sp, #32]
    \pair x6, x7, [sp, #48]
    \one x8, [sp, #64]
    \pair x9, x10, [sp, #FRAME_TEMPORARIES]
    \pair x11, x12, [sp, #FRAME_TEMPORARIES + 16]
    \pair x13, x14, [sp, #FRAME_TEMPORARIES + 32]
    \pair x15, x18, [sp, #FRAME_TEMPORARIES + 48]
.endm

/* Calls name(frame, x1). */
.macro call_and_settle name
    mov x0, sp
    bl \name
    cbz x0, 1f
    stlrb wzr, [x0, #THREAD_BUSY]
    ldrb w0, [x0, #THREAD_OWES_STOP]
    cbz w0, 1f
    bl machine_stop
1:
.endm

/* Calls name(frame, argument), and leaves the frame's destination in x16 and its target in x17. */
.macro run_agent name, argument
    mov x16, sp
    sub sp, sp, #FRAME_SIZE
    .cfi_def_cfa_offset FRAME_SIZE
    stp x29, x30, [sp, #FRAME_RECORD]
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    add x29, sp, #FRAME_RECORD
    str x16, [sp, #FRAME_STACK]
    transfer stp, str
    mov x1, \argument
    mrs x2, nzcv
    str x2, [sp, #FRAME_FLAGS]
    call_and_settle \name
    ldr x2, [sp, #FRAME_FLAGS]
    msr nzcv, x2
    transfer ldp, ldr
    ldp x16, x17, [sp, #FRAME_DESTINATION]
    ldp x29, x30, [sp, #FRAME_RECORD]
    .cfi_restore x29
    .cfi_restore x30
    add sp, sp, #FRAME_SIZE
    .cfi_def_cfa_offset 0
.endm

/* A thunk jumps here with its site in x17. */
    .p2align 4
export ltrace_agent_enter
    .cfi_startproc
    run_agent agent_enter, x17
    br x16
    .cfi_endproc

/* A probe's thunk calls this with its site in x17, after it has put x16, x17 and x30 in 32 bytes of
 * stack. x16 tells it whether to go to its breakpoint. */
    .p2align 4
export ltrace_agent_fire
    .cfi_startproc
    .cfi_undefined x30
    sub sp, sp, #PROBE_SIZE
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18,19,20,21,22,23,24,25,26,27,28,29
    str x\n, [sp, #8 * \n]
.endr
    add x0, sp, #PROBE_SIZE
    ldr x3, [x0, #16]
    ldp x1, x2, [x0], #32
    stp x1, x2, [sp, #8 * 16]
    stp x3, x0, [sp, #8 * 30]
    mrs x2, nzcv
    stp x2, x30, [sp, #PROBE_FLAGS]
    mov x1, x17
    call_and_settle agent_fire
    ldp x2, x30, [sp, #PROBE_FLAGS]
    msr nzcv, x2
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18
    ldr x\n, [sp, #8 * \n]
.endr
    ldr x16, [sp, #PROBE_HANDS_OVER]
    add sp, sp, #PROBE_SIZE
    ret
    .cfi_endproc

/* To an unwinder, the stub has called this. */
    .p2align 4
leave_trampoline:
    .cfi_startproc
    run_agent agent_leave, x30
    ret
    .cfi_endproc

function machine_copy
    .cfi_startproc
1:  cmp x2, #8
    b.lo 2f
    ldr x3, [x1], #8
    str x3, [x0], #8
    sub x2, x2, #8
    b 1b
2:  cbz x2, 3f
    ldrb w3, [x1], #1
    strb w3, [x0], #1
    sub x2, x2, #1
    b 2b
3:  mov w0, #1
    ret
4:  mov w0, #0
    ret
    may_fault 1b, 3b, 4b
    .cfi_endproc

function machine_save_vectors
    .cfi_startproc
    add x0, x0, #FRAME_VECTORS
    st1 {v0.16b-v3.16b}, [x0], #64
    st1 {v4.16b-v7.16b}, [x0]
    ret
    .cfi_endproc

function machine_set_real_result
    .cfi_startproc
    ldr d0, [x0]
    ret
    .cfi_endproc

function machine_syscall
    .cfi_startproc
    mov x8, x0
    adr x0, 1f
    b machine_call_out
1:  mov x1, x2
    mov x2, x3
    mov x3, x4
    svc #0
    ret
    .cfi_endproc

/* `one` is str or ldr. The predicates take as much room as two vectors. */
.macro transfer_vectors one
    cmp w19, #1
    b.eq 8f
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \one z\n, [sp, #2 + \n, mul vl]
.endr
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    \one p\n, [sp, #\n, mul vl]
.endr
    b 9f
8:
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \one q\n, [sp, #16 * \n]
.endr
9:
.endm

/* x2 to x8 reach the function as they are, and its result is returned. The kernel answers for the
 * register that says whether there are scalable vectors. */
function machine_call_out
    .cfi_startproc
    stp x29, x30, [sp, #-48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
    mov x29, sp
    .cfi_def_cfa_register x29
    str x19, [sp, #16]
    .cfi_offset x19, -32
    mrs x9, fpsr
    mrs x10, fpcr
    stp x9, x10, [sp, #32]
    adrp x9, has_sve
    ldr w19, [x9, :lo12:has_sve]
    cbnz w19, 1f
    mrs x19, id_aa64pfr0_el1
    ubfx x19, x19, #32, #4
    add w19, w19, #1
    str w19, [x9, :lo12:has_sve]
1:  sub sp, sp, #512
    cmp w19, #1
    b.eq 2f
    addvl sp, x29, #-32
    addvl sp, sp, #-2
2:  transfer_vectors str
    mov x16, x0
    mov x0, x1
    blr x16
    transfer_vectors ldr
    mov sp, x29
    ldp x9, x10, [sp, #32]
    msr fpsr, x9
    msr fpcr, x10
    ldr x19, [sp, #16]
    ldp x29, x30, [sp], #48
    .cfi_def_cfa sp, 0
    .cfi_restore x19
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc

/* A stub makes the call itself, so that the function returns to it. The link register points into
 * the stub at each of its instructions, so one unwind rule serves all of them.
 *
 * A stub unwinds to `second_frame`, for the reason that trampolines.inc gives. The return address
 * is in x17, since libunwind writes to the place of x30 when it catches, and in memory, since
 * libunwind has no other rules here. */

.macro stub
    blr x17
    adr x30, . + 4
    b leave_trampoline
    .long stub_links - .
.endm

/* breg30 0; const8u MASK; and. The callee may have signed the register. */
#define STUB_START 0x8e, 0, 0x0e, STUB_MASK_PLACEHOLDER, 0x1a

/* plus_uconst 12 */
#define TO_STUB_LINKS 0x23, 12, FOLLOW_LINK

/* An unwinder looks at the byte before a return address, so stub 0 is never used. */
    .p2align 4
    .cfi_startproc
    .cfi_return_column x17
    .cfi_same_value x30
    .cfi_def_cfa_offset 1
    .cfi_escape 0x16, 31, 2, 0x8f, 0                     /* val_expression sp */
    .cfi_escape 0x10, 17, 18, STUB_START, TO_STUB_LINKS  /* expression x17 */
    all_stubs stub
    .cfi_endproc

/* Never runs. The return address is the stub's `origin`, which passes over outer stubs. */
    .cfi_startproc
    .cfi_return_column x17
    .cfi_same_value x30
    EVEN_OUT_STACK(31)
    /* expression x17, with dup; dup, and plus_uconst 8; deref */
    .cfi_escape 0x10, 17, 23 + ORIGIN_FROM_TABLES_SIZE, STUB_START, 0x12, 0x12, TO_STUB_LINKS
    .cfi_escape 0x23, 8, 0x06, ORIGIN_FROM_TABLES
    udf #0
second_frame:
    udf #0
    .cfi_endproc

    .section .data.rel.ro, "aw"
    .p2align 3
stub_links:
    .quad second_frame, agent_tables

variable has_sve /* 0 until known, then 1 for no and more for yes */
