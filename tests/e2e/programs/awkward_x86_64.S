/* awkward LETTER: calls one function that cannot be patched, or with "r", one that can while every
 * register and flag holds something; "R" does that two million times. The exit status is 0 if all is
 * well. */
.macro function name
    .globl \name
    .type \name, @function
\name:
.endm

.macro end name
    .size \name, . - \name
.endm

#define GENERAL rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
#define ALL_FLAGS 0xcd5 /* the six of arithmetic, and the direction */
#define VECTORS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

    .text
    .p2align 4
function odd_short
    ret
end odd_short

function odd_loop
    xor %eax, %eax
1:  inc %eax
    cmp $3, %eax
    jne 1b
    ret
end odd_loop

function odd_unmovable
    pushfq
    pop %rax
    pushfq
    pop %rax
    pushfq
    pop %rax
    ret
end odd_unmovable

function odd_intruded
    xor %eax, %eax
2:  add $1000, %eax
    ret
end odd_intruded

function intruder
    mov $1, %eax
    jmp 2b
end intruder

function odd_thunk
    mov $1000, %eax
    ret
end odd_thunk

function odd_leaf
    nopl 0(%rax, %rax, 8)
    nop
    ret
end odd_leaf

/* Only a caller with an unwind table gets its return address replaced. */
function keeps_registers
    .cfi_startproc
.irp register, rbx, rbp, r12, r13, r14, r15
    push %\register
.endr
    push %rdi
    .cfi_def_cfa_offset 64
1:  .set value, 0x1122334455667700
.irp n, VECTORS
    vmovdqu pattern + \n(%rip), %ymm\n
.endr
.irp register, GENERAL
    movabs $value, %\register
    .set value, value + 1
.endr
.irp flags, 0, ALL_FLAGS, 0x001, 0x8d4
    pushq $\flags
    popfq
    call odd_leaf
    pushfq
    andq $ALL_FLAGS, (%rsp)
    cmpq $\flags, (%rsp)
    lea 8(%rsp), %rsp
    jne 2f
.endr
    .set value, 0x1122334455667700
.irp register, GENERAL
    movq %\register, -8(%rsp)
    movabs $value, %\register
    cmp %\register, -8(%rsp)
    jne 2f
    .set value, value + 1
.endr
.irp n, VECTORS
    vxorps pattern + \n(%rip), %ymm\n, %ymm\n
    vptest %ymm\n, %ymm\n
    jnz 2f
.endr
    decq (%rsp)
    jnz 1b
2:  pop %rax
.irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
.endr
    ret
    .cfi_endproc
end keeps_registers

.macro case letter, name
    cmp $\letter, %bl
    jne 1f
    call \name
1:
.endm

function main
    .cfi_startproc
    mov 8(%rsi), %rax
    mov $4, %edi
    cmpb $'r', (%rax)
    je keeps_registers
    mov $500000, %edi
    cmpb $'R', (%rax)
    je keeps_registers
    push %rbx
    .cfi_def_cfa_offset 16
    movzbl (%rax), %ebx
    case 's', odd_short
    case 'l', odd_loop
    case 'u', odd_unmovable
    case 'i', odd_intruded
    case 't', odd_thunk
    call intruder
    sub $1001, %eax
    pop %rbx
    ret
    .cfi_endproc
end main

    .section .rodata
pattern:
    .ascii "Each vector register gets another 32 bytes of this sentence."

    .section .note.GNU-stack, "", @progbits
