/* Stands in for `spied`, with its arguments and results in place, and reports both. */
    .text
    .globl spy
spy:
    popl return_address
    mov %esp, stack
    fxsave floating_state
    call report_entry
    fxrstor floating_state

    call *spied

    mov %eax, words+0
    mov %edx, words+8
    fxsave floating_state
    push %ebp
    mov %esp, %ebp
    and $-16, %esp
    call report_return
    leave
    fxrstor floating_state
    mov words+0, %eax
    mov words+8, %edx
    jmp *return_address

    .lcomm return_address, 4
    .section .note.GNU-stack, "", @progbits
