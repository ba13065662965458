/* The worker program, as data. */
    .section .rodata
    .globl allocs_worker_start, allocs_worker_end
allocs_worker_start:
    .incbin WORKER_PATH
allocs_worker_end:

    .section .note.GNU-stack, "", %progbits
