#include "elf/objects.h"

#include "elf/private.h"

static bool search(const struct elf_image *image, struct elf_table table, address_t address,
                   struct elf_symbol *symbol)
{
    for (size_t i = 1; i < table.count; i++) {
        GElf_Sym entry = elf_table_entry(&table, i);
        if (address - entry.st_value < entry.st_size && GELF_ST_TYPE(entry.st_info) == STT_OBJECT &&
            elf_table_symbol(image, &table, i, symbol))
            return true;
    }
    return false;
}

bool elf_object_at(struct elf_image *image, address_t address, struct elf_symbol *symbol)
{
    struct elf_table exports = image->dynamic_symbols, own = elf_table_of(&image->file);
    exports.count = elf_dynamic_symbol_count(image);
    return search(image, exports, address, symbol) ||
           search(image, own.count ? own : elf_debug_table(image, ELF_REACH_DISK), address, symbol);
}
