/* Backtraces of a stopped thread. */
#pragma once

#include "base/memory.h"
#include "elf/image.h"

enum { UNWIND_REGISTERS = 33 };

struct unwind_registers {
    address_t pc;
    bool pc_is_return_address;        /* so its unwind rule is that of the call before it */
    uint64_t dwarf[UNWIND_REGISTERS]; /* by DWARF register number */
};

/* For a thread of which only these two are known. `machine` is its EM_*. */
void unwind_registers_from(uint16_t machine, address_t pc, address_t stack,
                           struct unwind_registers *registers);

/* The address space that is unwound. */
struct unwind_source {
    struct memory_reader *memory;

    /* The module at `address` and its bias, or NULL. */
    struct elf_image *(*image_at)(struct unwind_source *self, address_t address, address_t *bias);
};

struct unwinder;

/* One for each address space; `machine` is its EM_*. `source` must outlive it. */
struct unwinder *unwinder_new(uint16_t machine, struct unwind_source *source);
void unwinder_free(struct unwinder *unwinder);

/* Call when a module has come or gone. */
void unwinder_forget(struct unwinder *unwinder);

/* Writes the pc, then the return addresses, and returns how many. If the walk failed before
 * the outermost frame and there is room, the last one written is 0. */
size_t unwinder_walk(struct unwinder *unwinder, const struct unwind_registers *registers,
                     address_t *addresses, size_t room);
