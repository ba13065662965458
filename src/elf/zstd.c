/* libelf reads sections that are compressed with zstd only from version 0.189 on, and only if it
 * was built so. */
#include "elf/file.h"

#include <zstd.h>

enum { COMPRESSED_WITH_ZSTD = 2, MAX_RATIO = 1024, ALIGNMENT = 16 };

#define MAX_EXPANDED_SIZE (UINT64_C(4) << 30)

/* Empty unless the section is compressed with zstd. */
static struct cursor frames_of(const struct elf_file *file, size_t index, uint64_t *size)
{
    const GElf_Shdr *section = &file->sections[index].header;
    struct cursor content = elf_file_content(file, section);
    bool is_zstd = section->sh_flags & SHF_COMPRESSED &&
                   (uint32_t)cursor_integer(&content, file->word_size) == COMPRESSED_WITH_ZSTD;
    *size = cursor_integer(&content, file->word_size);
    cursor_take(&content, file->word_size); /* the alignment */
    return is_zstd && !content.failed ? content : (struct cursor){0};
}

static void move_section(const struct elf_file *file, uint8_t *copy, size_t index, uint64_t offset,
                         uint64_t size)
{
    uint8_t *headers = copy + file->header.e_shoff;
    uint64_t flags = file->sections[index].header.sh_flags & ~(uint64_t)SHF_COMPRESSED;
    if (file->word_size == sizeof(uint64_t)) {
        Elf64_Shdr *header = (Elf64_Shdr *)headers + index;
        header->sh_flags = flags;
        header->sh_offset = offset;
        header->sh_size = size;
    } else {
        Elf32_Shdr *header = (Elf32_Shdr *)headers + index;
        header->sh_flags = flags;
        header->sh_offset = offset;
        header->sh_size = size;
    }
}

struct error *elf_file_expand_zstd(const struct elf_file *file, struct elf_file *expanded)
{
    uint64_t total = file->size, size;
    for (size_t i = 0; i < file->section_count; i++)
        if (frames_of(file, i, &size).left)
            total = align_up(total, ALIGNMENT) + MIN(size, MAX_EXPANDED_SIZE);
    if (total == file->size)
        return NULL;
    uint8_t *copy =
        total < MAX_EXPANDED_SIZE && total / MAX_RATIO <= file->size ? malloc(total) : NULL;
    if (!copy)
        return error_new("its zstd sections are too large to expand");

    memcpy(copy, file->bytes, file->size);
    for (size_t i = 0, end = file->size; i < file->section_count; i++) {
        struct cursor frames = frames_of(file, i, &size);
        if (!frames.left)
            continue;
        end = align_up(end, ALIGNMENT);
        if (end > total || size > total - end ||
            ZSTD_decompress(copy + end, size, frames.at, frames.left) != size) {
            free(copy);
            return error_new("its zstd section %s is damaged", file->sections[i].name);
        }
        move_section(file, copy, i, end, size);
        end += size;
    }
    return elf_file_adopt(expanded, copy, total);
}
