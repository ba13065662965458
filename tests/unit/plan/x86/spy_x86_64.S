/* Stands in for `spied`, with its arguments and results in place, and reports both. */
    .text
    .globl spy
spy:
    pop return_address(%rip)
    mov %rdi, words+0(%rip)
    mov %rsi, words+8(%rip)
    mov %rdx, words+16(%rip)
    mov %rcx, words+24(%rip)
    mov %r8, words+32(%rip)
    mov %r9, words+40(%rip)
    mov %rax, words+48(%rip)
    mov %rsp, stack(%rip)
    fxsave floating_state(%rip)
    call report_entry
    fxrstor floating_state(%rip)
    mov words+0(%rip), %rdi
    mov words+8(%rip), %rsi
    mov words+16(%rip), %rdx
    mov words+24(%rip), %rcx
    mov words+32(%rip), %r8
    mov words+40(%rip), %r9
    mov words+48(%rip), %rax

    call *spied(%rip)

    mov %rax, words+0(%rip)
    mov %rdx, words+8(%rip)
    fxsave floating_state(%rip)
    call report_return
    fxrstor floating_state(%rip)
    mov words+0(%rip), %rax
    mov words+8(%rip), %rdx
    jmp *return_address(%rip)

    .lcomm return_address, 8
    .section .note.GNU-stack, "", @progbits
