/* What unwinding needs to know about a machine. Registers have their DWARF numbers. */
#pragma once

#include "base/memory.h"

struct unwind_machine {
    uint8_t word_size;
    unsigned register_count; /* without the program counter */
    unsigned pc, stack_pointer, frame_pointer;
    bool has_libunwind; /* libunwind unwinds only the machine that it was built for */

    /* Both are for code without unwind tables. If they recognise the frame at `*pc`, they turn
     * `*pc` and `registers` into those of the frame before it. The first knows the code that
     * returns from a signal handler; the second a function that was stopped
     * while it had no frame of its own. */
    bool (*leave_signal)(struct memory_reader *memory, address_t *pc, uint64_t *registers);
    bool (*leave_leaf)(struct memory_reader *memory, address_t *pc, uint64_t *registers);

    /* How far above the stack pointer a function's prologue leaves the frame pointer. False if it
     * sets none. NULL where the tables seldom need one that no callee has saved. */
    bool (*frame_size)(size_t word_size, const uint8_t *code, size_t size, uint64_t *frame_size);

    /* Takes the signature off a return address; NULL where there are none. */
    address_t (*strip)(address_t address);
};

/* `machine` is an EM_*. NULL if this build cannot trace it. */
const struct unwind_machine *unwind_machine_find(uint16_t machine);
