/* The variables that an image defines. */
#pragma once

#include "elf/symbols.h"

/* The one around `address`, from any symbol table, or from a debug file on the disk. */
bool elf_object_at(struct elf_image *image, address_t address, struct elf_symbol *symbol);
