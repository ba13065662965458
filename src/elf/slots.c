/* Dynamic relocations. */
#include "elf/private.h"

bool elf_next_relocation(struct cursor *entries, uint8_t word_size, bool has_addends,
                         struct elf_relocation *relocation)
{
    relocation->address = cursor_integer(entries, word_size);
    uint64_t info = cursor_integer(entries, word_size);
    relocation->addend = has_addends ? cursor_integer(entries, word_size) : 0;
    relocation->type = word_size == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
    relocation->symbol = word_size == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
    return !entries->failed;
}

struct cursor elf_relocation_entries(const struct elf_image *image,
                                     const struct elf_relocations *table)
{
    struct cursor entries = elf_cursor_at(image, table->address);
    entries.left = MIN(entries.left, table->size);
    size_t entry_size = image->info.word_size * (table->has_addends ? 3 : 2);
    if (table->relative_count <= entries.left / entry_size)
        cursor_take(&entries, table->relative_count * entry_size);
    return entries;
}

/* NULL if the symbol is data, or is not there. */
static const char *name_of(const struct elf_table *symbols, uint32_t index)
{
    if (!index)
        return "";
    if (index >= symbols->count)
        return NULL;
    GElf_Sym symbol = elf_table_entry(symbols, index);
    unsigned type = GELF_ST_TYPE(symbol.st_info);
    if (type == STT_OBJECT || type == STT_TLS || type == STT_COMMON)
        return NULL;
    return elf_string(symbols->strings, symbol.st_name);
}

static void add_slots(struct elf_image *image, const struct elf_relocations *table)
{
    uint8_t word_size = image->info.word_size;
    struct cursor entries = elf_relocation_entries(image, table);
    struct elf_relocation relocation;
    while (elf_next_relocation(&entries, word_size, table->has_addends, &relocation)) {
        const char *name = name_of(&image->dynamic_symbols, relocation.symbol);
        if (!name || !relocation.type)
            continue;
        if (!table->has_addends) {
            struct cursor slot = elf_cursor_at(image, relocation.address);
            relocation.addend = cursor_integer(&slot, word_size);
        }
        VECTOR_PUSH(&image->slots, (struct elf_got_slot){relocation.address, relocation.type, name,
                                                         relocation.addend});
    }
}

static void add_dynamic_slots(struct elf_image *image)
{
    /* Some linkers count the PLT's relocations into the size of the general table. */
    const struct elf_relocations *general = image->jumps.has_addends ? &image->rela : &image->rel;
    add_slots(image, &image->rel);
    add_slots(image, &image->rela);
    if (image->jumps.address - general->address >= general->size)
        add_slots(image, &image->jumps);
}

/* A static executable applies its own IRELATIVE relocations, which only a section points to. */
static void add_static_slots(struct elf_image *image)
{
    uint64_t budget = image->file.size;
    for (size_t i = 0; i < image->file.section_count; i++) {
        const GElf_Shdr *section = &image->file.sections[i].header;
        if ((section->sh_type != SHT_REL && section->sh_type != SHT_RELA) ||
            !(section->sh_flags & SHF_ALLOC) || section->sh_size > budget)
            continue;
        budget -= section->sh_size;
        add_slots(image, &(struct elf_relocations){section->sh_addr, section->sh_size, 0,
                                                   section->sh_type == SHT_RELA});
    }
}

const struct elf_got_slot *elf_got_slots(struct elf_image *image, size_t *count)
{
    if (!image->knows_slots) {
        if (image->rel.size || image->rela.size || image->jumps.size)
            add_dynamic_slots(image);
        else
            add_static_slots(image);
    }
    image->knows_slots = true;
    *count = image->slots.count;
    return image->slots.items;
}
