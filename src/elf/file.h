/* Private to this folder: the bytes and sections of an image or of a debug file. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#include <gelf.h>

struct elf_section {
    const char *name;
    GElf_Shdr header;
};

/* All zeroes is a file that is not open. */
struct elf_file {
    uint8_t *bytes;
    size_t size;
    bool is_mapped; /* else from malloc */
    Elf *elf;
    GElf_Ehdr header;
    uint8_t word_size;
    struct elf_section *sections;
    size_t section_count;
    struct cursor build_id;
    address_t build_id_address;
};

/* These take `fd` or `bytes`, and leave nothing open when they fail. */
struct error *elf_file_map(struct elf_file *file, int fd);
struct error *elf_file_adopt(struct elf_file *file, void *bytes, size_t size);
void elf_file_close(struct elf_file *file);

/* Opens a copy in which no section is compressed with zstd, unless none is. */
struct error *elf_file_expand_zstd(const struct elf_file *file, struct elf_file *expanded);

/* Empty and failed unless all of it is in the file. */
struct cursor elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size);

/* NULL unless the section has content. */
const GElf_Shdr *elf_file_section(const struct elf_file *file, const char *name);

/* `section` may be NULL. */
struct cursor elf_file_content(const struct elf_file *file, const GElf_Shdr *section);

/* Cuts a string table after its last NUL, which makes elf_string() safe. */
struct cursor elf_strings(struct cursor table);

static inline const char *elf_string(struct cursor strings, uint64_t offset)
{
    return offset < strings.left ? (const char *)strings.at + offset : "";
}

/* Takes the next note of this owner and type from `notes`, and gives its descriptor. */
bool elf_next_note(struct cursor *notes, uint64_t alignment, const char *owner, uint32_t type,
                   struct cursor *descriptor);

/* The first such note. `address` gets that of its descriptor, or 0 if it is not loaded. */
bool elf_file_note(const struct elf_file *file, const char *owner, uint32_t type,
                   struct cursor *descriptor, address_t *address);
