#include "elf/file.h"

#include "base/files.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct cursor elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    if (offset > file->size || size > file->size - offset)
        return (struct cursor){.failed = true};
    return cursor_over(file->bytes + offset, size);
}

struct cursor elf_file_content(const struct elf_file *file, const GElf_Shdr *section)
{
    if (!section || section->sh_type == SHT_NOBITS)
        return (struct cursor){.failed = true};
    return elf_file_range(file, section->sh_offset, section->sh_size);
}

const GElf_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
    for (size_t i = 0; i < file->section_count; i++) {
        const struct elf_section *section = &file->sections[i];
        if (strcmp(section->name, name) == 0 && elf_file_content(file, &section->header).left)
            return &section->header;
    }
    return NULL;
}

struct cursor elf_strings(struct cursor table)
{
    while (table.left && table.at[table.left - 1])
        table.left--;
    return table;
}

bool elf_next_note(struct cursor *notes, uint64_t alignment, const char *owner, uint32_t type,
                   struct cursor *descriptor)
{
    alignment = alignment == 8 ? 8 : 4;
    size_t length = strlen(owner) + 1;
    while (notes->left) {
        uint64_t name_size = cursor_integer(notes, 4), size = cursor_integer(notes, 4);
        uint64_t found_type = cursor_integer(notes, 4);
        uint64_t padded = align_up(sizeof(GElf_Nhdr) + name_size, alignment) - sizeof(GElf_Nhdr);
        const uint8_t *name = cursor_take(notes, padded);
        const uint8_t *bytes = cursor_take(notes, size);
        if (!name || !bytes)
            return false;
        cursor_take(notes, MIN(notes->left, align_up(size, alignment) - size));
        if (found_type == type && name_size >= length && memcmp(name, owner, length) == 0) {
            *descriptor = cursor_over(bytes, size);
            return true;
        }
    }
    return false;
}

bool elf_file_note(const struct elf_file *file, const char *owner, uint32_t type,
                   struct cursor *descriptor, address_t *address)
{
    for (size_t i = 0; i < file->section_count; i++) {
        const GElf_Shdr *section = &file->sections[i].header;
        if (section->sh_type != SHT_NOTE)
            continue;
        struct cursor notes = elf_file_content(file, section);
        if (elf_next_note(&notes, section->sh_addralign, owner, type, descriptor)) {
            uint64_t offset = descriptor->at - file->bytes - section->sh_offset;
            *address = section->sh_flags & SHF_ALLOC ? section->sh_addr + offset : 0;
            return true;
        }
    }
    GElf_Phdr segment;
    for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_NOTE)
            continue;
        struct cursor notes = elf_file_range(file, segment.p_offset, segment.p_filesz);
        if (elf_next_note(&notes, segment.p_align, owner, type, descriptor)) {
            *address = segment.p_vaddr + (descriptor->at - file->bytes) - segment.p_offset;
            return true;
        }
    }
    return false;
}

static void read_sections(struct elf_file *file)
{
    size_t count, names_index;
    if (elf_getshdrnum(file->elf, &count) || elf_getshdrstrndx(file->elf, &names_index) ||
        names_index >= count)
        return;
    file->sections = alloc_zeroed(count, sizeof *file->sections);
    for (size_t i = 0; i < count; i++)
        if (!gelf_getshdr(elf_getscn(file->elf, i), &file->sections[i].header))
            return;
    struct cursor names = elf_strings(elf_file_content(file, &file->sections[names_index].header));
    for (size_t i = 0; i < count; i++)
        file->sections[i].name = elf_string(names, file->sections[i].header.sh_name);
    file->section_count = count;
}

/* The loader never looks at section headers, so a program runs with any rubbish there. Those
 * that cannot be right are struck from our private copy before libelf meets them. */
static void drop_bad_section_headers(struct elf_file *file)
{
    bool wide = file->word_size == 8;
    uint8_t *offset_at =
        file->bytes + (wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));
    uint8_t *count_at =
        file->bytes + (wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum));
    uint64_t offset = 0, count = 0;
    memcpy(&offset, offset_at, file->word_size);
    memcpy(&count, count_at, sizeof(Elf64_Half));
    size_t size = count * (wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
    if (offset && count && offset % file->word_size == 0 && elf_file_range(file, offset, size).left)
        return;
    memset(offset_at, 0, file->word_size);
    memset(count_at, 0, 2 * sizeof(Elf64_Half)); /* and e_shstrndx */
}

static struct error *read_headers(struct elf_file *file)
{
    if (file->size < sizeof(Elf64_Ehdr) || memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
        return error_new("not an ELF file");
    if (file->bytes[EI_DATA] != ELFDATA2LSB)
        return error_new("not a little-endian ELF file");
    file->word_size = file->bytes[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    drop_bad_section_headers(file);

    elf_version(EV_CURRENT);
    file->elf = elf_memory((char *)file->bytes, file->size);
    if (!file->elf || !gelf_getehdr(file->elf, &file->header))
        return error_new("its ELF header is damaged (%s)", elf_errmsg(-1));
    read_sections(file);
    elf_file_note(file, "GNU", NT_GNU_BUILD_ID, &file->build_id, &file->build_id_address);
    return NULL;
}

static struct error *begin(struct elf_file *file, void *bytes, size_t size, bool is_mapped)
{
    *file = (struct elf_file){.bytes = bytes, .size = size, .is_mapped = is_mapped};
    struct error *error = read_headers(file);
    if (error)
        elf_file_close(file);
    return error;
}

struct error *elf_file_adopt(struct elf_file *file, void *bytes, size_t size)
{
    return begin(file, bytes, size, false);
}

struct error *elf_file_map(struct elf_file *file, int fd)
{
    struct error *error;
    struct stat status;
    if (fstat(fd, &status) != 0) {
        error = error_from_errno(errno, "fstat");
    } else if (!S_ISREG(status.st_mode) || status.st_size == 0) {
        error = error_new("not an ELF file");
    } else {
        file_tolerate_truncation();
        /* Writable, because libelf changes a section's header when it decompresses it. */
        void *bytes =
            mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
        error = bytes == MAP_FAILED ? error_from_errno(errno, "mmap")
                                    : begin(file, bytes, status.st_size, true);
    }
    close(fd);
    return error;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    free(file->sections);
    if (file->is_mapped)
        munmap(file->bytes, file->size);
    else
        free(file->bytes);
    *file = (struct elf_file){0};
}
