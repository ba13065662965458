/* Between the program and the agent's C code. All general registers are kept, since a compiler
 * knows which ones a static function leaves alone. */
#include "agent/trampolines.inc"

/* Both trampolines are called with the program's return address above their own. An unwinder goes
 * straight there. */
.macro begin_trampoline
    .cfi_startproc
    .cfi_def_cfa_offset 16
    push %rbp
    .cfi_def_cfa_offset 24
    .cfi_offset %rbp, -24
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $FRAME_SIZE, %rsp
    and $-16, %rsp
    mov %r10, FRAME_R10(%rsp)
    mov %r11, FRAME_R11(%rsp)
    lea 24(%rbp), %r10
    mov %r10, FRAME_STACK(%rsp)
.endm

.macro call_agent name
    mov %rsp, %rdi
    xor %edx, %edx
1:  mov %fs:0, %rdx
2:  may_fault 1b, 2b, 2b
    call \name
    test %rax, %rax
    jz 3f
    movb $0, THREAD_BUSY(%rax)
    cmpb $0, THREAD_OWES_STOP(%rax)
    jz 3f
    call stop
3:  mov FRAME_R10(%rsp), %r10
    mov FRAME_R11(%rsp), %r11
.endm

.macro end_trampoline
    mov %rbp, %rsp
    pop %rbp
    .cfi_def_cfa %rsp, 16
    .cfi_restore %rbp
    ret
    .cfi_endproc
.endm

/* Leaves the thunk's destination in the red zone, 24 bytes below the stack pointer. */
    .p2align 4
export ltrace_agent_enter
    begin_trampoline
    mov %rdi, 0(%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    mov %rax, FRAME_RAX(%rsp)
    mov 16(%rbp), %rax
    mov %rax, FRAME_RETURN_ADDRESS(%rsp)
    mov (%rbp), %rax
    mov %rax, FRAME_POINTER(%rsp)
    mov 8(%rbp), %rsi
    sub $SITE_TO_RETURN, %rsi
    call_agent agent_enter
    mov 0(%rsp), %rdi
    mov 8(%rsp), %rsi
    mov 16(%rsp), %rdx
    mov 24(%rsp), %rcx
    mov 32(%rsp), %r8
    mov 40(%rsp), %r9
    mov FRAME_DESTINATION(%rsp), %rax
    mov %rax, -8(%rbp)
    mov FRAME_RAX(%rsp), %rax
    end_trampoline

    .p2align 4
leave_trampoline:
    begin_trampoline
    mov %rax, 0(%rsp)
    mov %rdx, 8(%rsp)
    mov %rdi, 16(%rsp)
    mov %rsi, 24(%rsp)
    mov %rcx, 32(%rsp)
    mov %r8, 40(%rsp)
    mov %r9, 48(%rsp)
    mov 8(%rbp), %rsi
    call_agent agent_leave
    mov 0(%rsp), %rax
    mov 8(%rsp), %rdx
    mov 16(%rsp), %rdi
    mov 24(%rsp), %rsi
    mov 32(%rsp), %rcx
    mov 40(%rsp), %r8
    mov 48(%rsp), %r9
    end_trampoline

function machine_load
    .cfi_startproc
    xor %eax, %eax
1:  mov (%rdi), %rax
2:  ret
    may_fault 1b, 2b, 2b
    .cfi_endproc

/* `rep movsb` takes longer to start than most copies take. */
function machine_copy
    .cfi_startproc
1:  cmp $8, %rdx
    jb 3f
    cmp $512, %rdx
    ja 5f
    xor %ecx, %ecx
    sub $8, %rdx
2:  mov (%rsi,%rcx), %rax
    mov %rax, (%rdi,%rcx)
    add $8, %rcx
    cmp %rdx, %rcx
    jb 2b
    mov (%rsi,%rdx), %rax
    mov %rax, (%rdi,%rdx)
    jmp 6f
3:  test %rdx, %rdx
    jz 6f
4:  movzbl -1(%rsi,%rdx), %eax
    mov %al, -1(%rdi,%rdx)
    dec %rdx
    jnz 4b
    jmp 6f
5:  mov %rdx, %rcx
    rep movsb
6:  mov $1, %eax
    ret
7:  xor %eax, %eax
    ret
    may_fault 1b, 6b, 7b
    .cfi_endproc

/* Storing from an empty x87 stack would raise an exception; fxsave does not. */
function machine_save_vectors
    .cfi_startproc
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, FRAME_VECTORS + 16 * \n(%rdi)
.endr
    test %sil, %sil
    jz 1f
    sub $520, %rsp
    .cfi_adjust_cfa_offset 520
    fxsave (%rsp)
.irp n, 0, 8, 16, 24
    mov 32 + \n(%rsp), %rax
    mov %rax, FRAME_EXTENDED + \n(%rdi)
.endr
    add $520, %rsp
    .cfi_adjust_cfa_offset -520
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
 * stay in place. Afterwards it puts the address back from its struct agent_stub.
 *
 * A stub unwinds to `second_frame`, for the reason that trampolines.inc gives:
 *   CFA = rsp + 1, and rsp stays. Both are 8 more at offsets 0 and 17 to 22, where a return address
 *         is on the stack.
 *   r10 is the `origin` next to the `target` that the stub's call reads. That passes over outer
 *         stubs.
 *   r11 is the return address, since libunwind writes to the place of rip when it catches. */

/* breg16 -1; lit16; and; lit1; shr; plus */
#define ADD_PUSHED 0x80, 0x7f, 0x40, 0x1a, 0x31, 0x25, 0x22

/* breg16 0; const1s -32; and; dup; plus_uconst offset; deref_size 4; plus */
#define STUB_PLUS_WORD_AT(offset) 0x80, 0, 0x09, 0xe0, 0x1a, 0x12, 0x23, offset, 0x94, 4, 0x22

.macro stub
    lea 8(%rsp), %rsp
    call *agent_tables + state + STUB_TARGET(%rip)
    push agent_tables + state + STUB_RETURN_TO(%rip)
    call leave_trampoline
    ret
    .fill 5, 1, 0xcc
    .long second_frame - (. - 28)
.endm

    .p2align 5
    .cfi_startproc simple
    .cfi_return_column %r11
    .cfi_escape 0x0f, 9, 0x77, 1, ADD_PUSHED                    /* def_cfa_expression */
    .cfi_escape 0x16, 7, 9, 0x77, 0, ADD_PUSHED                 /* val_expression rsp */
    .cfi_escape 0x10, 10, 13, STUB_PLUS_WORD_AT(7), 0x23, 19    /* expression r10 */
    .cfi_escape 0x16, 11, 11, STUB_PLUS_WORD_AT(28)             /* val_expression r11 */
    all_stubs stub
    .cfi_endproc

/* Never runs. r11 = r10. */
    .cfi_startproc simple
    .cfi_return_column %r11
    EVEN_OUT_STACK(7)
    .cfi_escape 0x16, 11, 2, 0x7a, 0
    .fill 2, 1, 0xcc
second_frame:
    int3
    .cfi_endproc

variable has_xsave /* 0 until known, then 1 for no and -1 for yes */
