#include "elf/tls.h"

#include "elf/private.h"

uint64_t elf_tls_size(const struct elf_image *image)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(image->file.elf, i, &header); i++)
        if (header.p_type == PT_TLS)
            return header.p_memsz;
    return 0;
}

bool elf_find_tls_export(const struct elf_image *image, const char *name, uint64_t *offset)
{
    const struct elf_table *symbols = &image->dynamic_symbols;
    for (size_t i = 0; i < symbols->count; i++) {
        GElf_Sym entry = elf_table_entry(symbols, i);
        if (GELF_ST_TYPE(entry.st_info) == STT_TLS && entry.st_shndx != SHN_UNDEF &&
            !strcmp(elf_string(symbols->strings, entry.st_name), name)) {
            *offset = entry.st_value;
            return true;
        }
    }
    return false;
}
