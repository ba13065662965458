/* An image's unwind tables. Registers have their DWARF numbers. An address is that of an
 * instruction: for a return address, pass the byte before it. */
#pragma once

#include "elf/image.h"

/* An FDE of .eh_frame. */
struct elf_frame_entry {
    struct elf_range code;
    address_t address;
    bool is_signal, has_personality;
};

bool elf_frame_entry(struct elf_image *image, address_t address, struct elf_frame_entry *entry);

/* libdw's Dwarf_Frame, from .eh_frame or else .debug_frame; NULL if there is none. */
struct Dwarf_Frame_s *elf_frame_state(struct elf_image *image, address_t address);

enum elf_saved_kind {
    ELF_SAVED_UNCHANGED,   /* still in its own register */
    ELF_SAVED_ON_STACK,    /* at the CFA plus `offset` */
    ELF_SAVED_IN_REGISTER, /* in `other_register` */
};

struct elf_saved {
    enum elf_saved_kind kind;
    int64_t offset;
    unsigned other_register;
};

struct elf_frame_rule {
    unsigned frame_register; /* the caller's input: which register is the frame pointer */

    bool is_outermost, is_signal;
    bool needs_expression; /* so the fields below do not tell all */
    unsigned cfa_register;
    int64_t cfa_offset;
    struct elf_saved return_address, frame_pointer;
};

/* Set `rule->frame_register` first. False if no table covers `address`. */
bool elf_frame_rule(struct elf_image *image, address_t address, struct elf_frame_rule *rule);
