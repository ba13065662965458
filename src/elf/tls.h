/* An image's thread-local variables. */
#pragma once

#include "elf/image.h"

/* The size of each thread's block of them; 0 if there are none. */
uint64_t elf_tls_size(const struct elf_image *image);

/* Where an exported one is in that block. */
bool elf_find_tls_export(const struct elf_image *image, const char *name, uint64_t *offset);
