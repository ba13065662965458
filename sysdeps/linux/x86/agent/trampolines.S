/* Between the program and the agent's C code. The flags and all general registers are kept, since a
 * compiler knows which ones a static function leaves alone, and written assembly may pass values in
 * any. */
#include "agent/trampolines.inc"
#include "counts.inc"

/* These are quicker than pushf and popf, and leave the trap flag alone. Both use rax. */
.macro save_flags place=FRAME_FLAGS
    lahf
    seto %al
    mov %eax, \place(%rsp)
.endm

.macro restore_flags place=FRAME_FLAGS
    mov \place(%rsp), %eax
    add $0x7f, %al
    sahf
.endm

/* Moves registers to or from the frame's words, from number `first` on. */
.macro save_words first, registers:vararg
    .set word, \first
.irp register, \registers
    mov %\register, 8 * word(%rsp)
    .set word, word + 1
.endr
.endm

.macro restore_words first, registers:vararg
    .set word, \first
.irp register, \registers
    mov 8 * word(%rsp), %\register
    .set word, word + 1
.endr
.endm

/* Calls name(frame, rsi). The stack may be aligned in any way, which the agent does not mind. A
 * compiler's string instructions and a hook need the direction flag clear. */
.macro call_and_settle name
    mov %rsp, %rdi
    scasb /* tells the direction, sooner than pushf */
    cmp %rsp, %rdi
    mov %rsp, %rdi
    ja 1f
    cld
    call \name
    std
    jmp 2f
1:  call \name
2:  test %rax, %rax
    jz 3f
    movb $0, THREAD_BUSY(%rax)
    cmpb $0, THREAD_OWES_STOP(%rax)
    jz 3f
    call machine_stop
3:
.endm

.macro call_agent name
    mov %r10, FRAME_R10(%rsp)
    mov %r11, FRAME_R11(%rsp)
    lea FRAME_SIZE(%rsp), %rax
    mov %rax, FRAME_STACK(%rsp)
    call_and_settle \name
    mov FRAME_R10(%rsp), %r10
    mov FRAME_R11(%rsp), %r11
.endm

.macro return_by_link pushed
    lea FRAME_LINK(%rsp), %rsp
    .cfi_remember_state
    .cfi_def_cfa_offset \pushed
    ret
    .cfi_restore_state
.endm

.macro end_entry
    restore_words 0, rdi, rsi, rdx, rcx, r8
    restore_flags
    mov FRAME_RAX(%rsp), %rax
    return_by_link 16
.endm

.macro end_return
    restore_flags
    restore_words 0, rax, rdx, rdi, rsi, rcx
    return_by_link 8
.endm

/* A thunk calls this, with the program's return address above its own. An unwinder goes straight
 * there. The frame's destination and target stay behind in the red zone. */
    .p2align 6
export ltrace_agent_enter
    .cfi_startproc
    .cfi_def_cfa_offset 16
    mov %rax, FRAME_RAX - FRAME_LINK(%rsp)
    lahf
    seto %al
    cmpb $0, agent_state + STATE_SAMPLES(%rip)
    jne .Lsample
.Ltrace:
    lea -FRAME_LINK(%rsp), %rsp
    .cfi_def_cfa_offset FRAME_SIZE
    mov %eax, FRAME_FLAGS(%rsp)
    save_words 0, rdi, rsi, rdx, rcx, r8
    mov FRAME_LINK(%rsp), %rsi
    cmpl $STATE_SUMS, agent_state + STATE_ACTIVE(%rip)
    jne .Lenter_in_c
    begin_sum .Lenter_in_c
    end_entry

    .p2align 4
.Lenter_in_c:
    save_words 5, r9
    mov %rbp, FRAME_POINTER(%rsp)
    sub $SITE_TO_RETURN, %rsi
    call_agent agent_enter
    restore_words 5, r9
    end_entry

/* This needs so little that the red zone will do. */
.macro restore_after_skip
    mov FRAME_R10 - FRAME_LINK(%rsp), %rcx
    mov FRAME_R11 - FRAME_LINK(%rsp), %rdx
.endm

    .p2align 6
.Lsample:
    .cfi_def_cfa_offset 16
    mov %rcx, FRAME_R10 - FRAME_LINK(%rsp)
    mov %rdx, FRAME_R11 - FRAME_LINK(%rsp)
    skip_call .Lnot_skipped
    restore_after_skip
    add $0x7f, %al
    sahf
    mov FRAME_RAX - FRAME_LINK(%rsp), %rax
    ret
.Lnot_skipped:
    restore_after_skip
    jmp .Ltrace
    .cfi_endproc

/* A probe's thunk calls this from below the red zone. After the call it has two jumps of 5 bytes: to
 * its `go`, and to its breakpoint. */
    .p2align 4
export ltrace_agent_fire
    .cfi_startproc
    .cfi_undefined %rip
    lea -PROBE_LINK(%rsp), %rsp
    save_words 0, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    save_flags PROBE_FLAGS
    addq $PROBE_LINK + 8 + RED_ZONE, 8 * 4(%rsp)
    mov PROBE_LINK(%rsp), %rsi
    movslq 1(%rsi), %rax
    lea 5 - SITE_TO_GO(%rsi,%rax), %rsi
    call_and_settle agent_fire
    imul $5, PROBE_HANDS_OVER(%rsp), %rax
    add %rax, PROBE_LINK(%rsp)
    restore_flags PROBE_FLAGS
    restore_words 0, rax, rcx, rdx
    restore_words 6, rsi, rdi, r8, r9, r10, r11
    lea PROBE_LINK(%rsp), %rsp
    ret $RED_ZONE
    .cfi_endproc

function machine_copy
    .cfi_startproc
1:  cmp $8, %rdx
    jb 3f
    xor %ecx, %ecx
    sub $8, %rdx
2:  mov (%rsi,%rcx), %rax
    mov %rax, (%rdi,%rcx)
    add $8, %rcx
    cmp %rdx, %rcx
    jb 2b
    mov (%rsi,%rdx), %rax
    mov %rax, (%rdi,%rdx)
    jmp 5f
3:  test %rdx, %rdx
    jz 5f
4:  movzbl -1(%rsi,%rdx), %eax
    mov %al, -1(%rdi,%rdx)
    dec %rdx
    jnz 4b
5:  mov $1, %eax
    ret
6:  xor %eax, %eax
    ret
    may_fault 1b, 5b, 6b
    .cfi_endproc

/* Storing from an empty x87 stack would raise an exception; fxsave does not. */
function machine_save_vectors
    .cfi_startproc
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, FRAME_VECTORS + 16 * \n(%rdi)
.endr
    test %sil, %sil
    jz 1f
    sub $528, %rsp
    .cfi_adjust_cfa_offset 528
    lea 15(%rsp), %rcx
    and $-16, %rcx
    fxsave (%rcx)
.irp n, 0, 8, 16, 24
    mov 32 + \n(%rcx), %rax
    mov %rax, FRAME_EXTENDED + \n(%rdi)
.endr
    add $528, %rsp
    .cfi_adjust_cfa_offset -528
1:  ret
    .cfi_endproc

function machine_set_real_result
    .cfi_startproc
    movsd (%rdi), %xmm0
    ret
    .cfi_endproc

#define XSAVE_PARTS 0xe7 /* x87, SSE, AVX and AVX-512 */
#define XSAVE_SIZE 2752
#define XSAVE_HEADER 512

function machine_call_out
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %rbx
    .cfi_offset %rbx, -24
    sub $XSAVE_SIZE, %rsp
    and $-64, %rsp
    mov %rdi, %r11
    mov %rsi, %rdi
    mov has_xsave(%rip), %ebx
    test %ebx, %ebx
    jnz 1f
    mov $1, %eax
    cpuid
    bt $27, %ecx
    sbb %ebx, %ebx
    or $1, %ebx
    mov %ebx, has_xsave(%rip)
1:  test %ebx, %ebx
    js 2f
    fxsave (%rsp)
    call *%r11
    fxrstor (%rsp)
    jmp 3f
2:  xor %edx, %edx
.irp n, 0, 8, 16, 24, 32, 40, 48, 56
    mov %rdx, XSAVE_HEADER + \n(%rsp)
.endr
    mov $XSAVE_PARTS, %eax
    xsave (%rsp)
    call *%r11
    xor %edx, %edx
    mov $XSAVE_PARTS, %eax
    xrstor (%rsp)
3:  mov -8(%rbp), %rbx
    leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc

/* A stub takes the caller's return address off the stack and makes the call itself, so arguments
 * stay in place. Afterwards the agent puts the address back from the struct agent_stub.
 *
 * A stub unwinds to `second_frame`, for the reason that trampolines.inc gives:
 *   CFA = rsp + 1, and rsp stays. Both are 8 more at the offsets 0 and 14, where a return
 *         address is on the stack.
 *   r10 is the stub's `origin`, which passes over outer stubs.
 *   r11 is the return address, since libunwind writes to the place of rip when it catches.
 * The rules find all that by the displacement of the second call, which leads to `tables_link`. */
.macro stub
    lea 8(%rsp), %rsp
    call *FRAME_TARGET - FRAME_SIZE(%rsp)
    call leave_trampoline
    ret
    int3
.endm

/* lit0; breg16 3; lit12; and; ge; lit3; shl; plus. It also holds for a return address less 1. */
#define ADD_PUSHED 0x30, 0x80, 3, 0x3c, 0x1a, 0x2a, 0x33, 0x24, 0x22

/* breg16 0; const1s -16; and */
#define STUB_START 0x80, 0, 0x09, 0xf0, 0x1a

/* plus_uconst 10 */
#define TO_TABLES_LINK 0x23, 10, FOLLOW_LINK

#define SECOND_FRAME_TO_LINK 10

    .p2align 4
    .cfi_startproc simple
    .cfi_return_column %r11
    .cfi_escape 0x0f, 11, 0x77, 1, ADD_PUSHED    /* def_cfa_expression */
    .cfi_escape 0x16, 7, 11, 0x77, 0, ADD_PUSHED /* val_expression rsp */
    /* expression r10, with dup; dup */
    .cfi_escape 0x10, 10, 17 + ORIGIN_FROM_TABLES_SIZE, STUB_START, 0x12, 0x12, TO_TABLES_LINK
    .cfi_escape FOLLOW_LINK, ORIGIN_FROM_TABLES
    /* val_expression r11, with lit; minus */
    .cfi_escape 0x16, 11, 13, STUB_START, TO_TABLES_LINK, 0x30 + SECOND_FRAME_TO_LINK, 0x1c
    all_stubs stub
    .cfi_endproc

/* Never runs. r11 = r10. */
    .cfi_startproc simple
    .cfi_return_column %r11
    EVEN_OUT_STACK(7)
    .cfi_escape 0x16, 11, 2, 0x7a, 0
    .fill 2, 1, 0xcc
second_frame:
    .fill SECOND_FRAME_TO_LINK, 1, 0xcc
    .cfi_endproc
tables_link:
    .long agent_tables - .

/* To an unwinder, this returns to the stub with the program's return address on the stack. The
 * stubs' rules need it right after `tables_link`. */
leave_trampoline:
    .cfi_startproc
    .cfi_def_cfa_offset 0
    .cfi_offset %rip, 0
    lea -FRAME_RETURN_ADDRESS(%rsp), %rsp
    .cfi_def_cfa_offset FRAME_RETURN_ADDRESS
    save_words 0, rax, rdx, rdi, rsi, rcx
    save_flags
    mov FRAME_RETURN_ADDRESS(%rsp), %rsi
    mov %rsi, FRAME_LINK(%rsp)
    .cfi_offset %rip, FRAME_LINK - FRAME_RETURN_ADDRESS
    cmpl $STATE_SUMS, agent_state + STATE_ACTIVE(%rip)
    jne .Lleave_in_c
    end_sum .Lleave_in_c
    end_return

    .p2align 4
.Lleave_in_c:
    save_words 5, r8, r9
    mov FRAME_LINK(%rsp), %rsi
    call_agent agent_leave
    restore_words 5, r8, r9
    end_return
    .cfi_endproc

variable has_xsave /* 0 until known, then 1 for no and -1 for yes */
