/* The two ways to go from a frame to its caller by unwind tables. */
#pragma once

#include "elf/frames.h"
#include "sysdeps/unwind.h"
#include "unwind/unwind.h"

enum unwind_outcome { UNWIND_STEPPED, UNWIND_OUTERMOST, UNWIND_FAILED };

struct unwind_step {
    const struct unwind_machine *machine;
    struct memory_reader *memory;
    struct elf_image *image; /* or NULL */
    address_t bias;
    address_t instruction; /* the pc, or the byte before it if that is a return address */
    const struct unwind_registers *frame;
    struct unwind_registers *caller; /* starts as a copy of `frame` */
};

static inline address_t unwind_strip(const struct unwind_machine *machine, address_t address)
{
    return machine->strip ? machine->strip(address) : address;
}

/* libunwind, with its cache of rules for one address space. */
struct unwind_library;

struct unwind_library *unwind_library_new(void);
void unwind_library_free(struct unwind_library *library);
void unwind_library_forget(struct unwind_library *library);
enum unwind_outcome unwind_library_step(struct unwind_library *library,
                                        const struct unwind_step *step,
                                        const struct elf_frame_entry *entry);

/* By the rules that libdw has read. */
enum unwind_outcome unwind_rules_step(const struct unwind_step *step, struct Dwarf_Frame_s *rules);
