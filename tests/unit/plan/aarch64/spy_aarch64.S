/* Stands in for `spied`, with its arguments and results in place, and reports both. */
    .macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
    .endm

    /* `pair` is stp or ldp, and `four` st1 or ld1. */
    .macro transfer pair, four
    address x16, words
    \pair x0, x1, [x16]
    \pair x2, x3, [x16, #16]
    \pair x4, x5, [x16, #32]
    \pair x6, x7, [x16, #48]
    \pair x8, x9, [x16, #64]
    address x16, floating_state+160
    \four {v0.2d-v3.2d}, [x16], #64
    \four {v4.2d-v7.2d}, [x16]
    .endm

    .text
    .globl spy
spy:
    address x16, return_address
    str x30, [x16]
    address x16, stack
    mov x17, sp
    str x17, [x16]
    transfer stp, st1
    bl report_entry
    transfer ldp, ld1

    address x16, spied
    ldr x16, [x16]
    blr x16

    mov x8, #0 /* a callee need not keep it */
    transfer stp, st1
    bl report_return
    transfer ldp, ld1
    address x16, return_address
    ldr x30, [x16]
    ret

    .bss
    .balign 8
return_address:
    .zero 8
    .section .note.GNU-stack, "", @progbits
