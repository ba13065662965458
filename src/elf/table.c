/* Symbol tables, and finding one name in them. */
#include "elf/private.h"

struct elf_table elf_table_over(struct cursor entries, struct cursor strings, uint8_t word_size)
{
    return (struct elf_table){
        .entries = entries,
        .strings = elf_strings(strings),
        .word_size = word_size,
        .count = entries.left / (word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)),
    };
}

struct elf_table elf_table_of(const struct elf_file *file)
{
    for (size_t i = 0; i < file->section_count; i++) {
        const GElf_Shdr *section = &file->sections[i].header;
        if (section->sh_type == SHT_SYMTAB && section->sh_link < file->section_count)
            return elf_table_over(elf_file_content(file, section),
                                  elf_file_content(file, &file->sections[section->sh_link].header),
                                  file->word_size);
    }
    return (struct elf_table){0};
}

GElf_Sym elf_table_entry(const struct elf_table *table, size_t index)
{
    if (table->word_size == 8) {
        Elf64_Sym wide;
        memcpy(&wide, table->entries.at + index * sizeof wide, sizeof wide);
        return wide;
    }
    Elf32_Sym narrow;
    memcpy(&narrow, table->entries.at + index * sizeof narrow, sizeof narrow);
    return (GElf_Sym){.st_name = narrow.st_name,
                      .st_info = narrow.st_info,
                      .st_shndx = narrow.st_shndx,
                      .st_value = narrow.st_value,
                      .st_size = narrow.st_size};
}

/* 0 past the end. */
static uint64_t element(struct cursor array, uint64_t index, size_t size)
{
    cursor_take(&array, index * size);
    return cursor_integer(&array, size);
}

bool elf_table_is_hidden(const struct elf_table *table, size_t index)
{
    return element(table->versions, index, 2) & ELF_VERSION_HIDDEN;
}

bool elf_table_symbol(const struct elf_image *image, const struct elf_table *table, size_t index,
                      struct elf_symbol *symbol)
{
    GElf_Sym entry = elf_table_entry(table, index);
    unsigned type = GELF_ST_TYPE(entry.st_info);
    bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC;
    if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS || !entry.st_name ||
        !(is_code || type == STT_OBJECT || type == STT_NOTYPE))
        return false;
    *symbol = (struct elf_symbol){
        .name = elf_string(table->strings, entry.st_name),
        .address = entry.st_value,
        .size = entry.st_size,
        .is_function = is_code && elf_is_code(image, entry.st_value),
        .is_ifunc = type == STT_GNU_IFUNC,
        .is_exported = table == &image->dynamic_symbols && GELF_ST_BIND(entry.st_info) != STB_LOCAL,
    };
    return true;
}

struct hash_table {
    struct cursor buckets, chains;
    uint32_t bucket_count;
    uint32_t first;       /* DT_GNU_HASH: the symbol of the first chain entry */
    uint32_t chain_count; /* DT_HASH */
};

static bool read_hash_table(const struct elf_image *image, struct hash_table *table)
{
    if (!image->gnu_hash && !image->hash)
        return false;
    struct cursor bytes = elf_cursor_at(image, image->gnu_hash ? image->gnu_hash : image->hash);
    *table = (struct hash_table){.bucket_count = cursor_integer(&bytes, 4)};
    if (image->gnu_hash) {
        table->first = cursor_integer(&bytes, 4);
        uint64_t bloom_words = cursor_integer(&bytes, 4);
        cursor_take(&bytes, 4 + bloom_words * image->info.word_size);
    } else {
        uint64_t count = cursor_integer(&bytes, 4);
        table->chain_count = MIN(count, image->dynamic_symbols.count);
    }
    table->buckets = bytes;
    cursor_take(&bytes, (size_t)table->bucket_count * 4);
    table->chains = bytes;
    return !bytes.failed && table->bucket_count;
}

/* The symbol after `index` in its bucket, or 0. */
static size_t next_in_chain(const struct elf_image *image, const struct hash_table *table,
                            size_t index)
{
    if (!image->gnu_hash)
        return element(table->chains, index, 4);
    if (index < table->first || index - table->first >= table->chains.left / 4)
        return 0;
    return element(table->chains, index - table->first, 4) & 1 ? 0 : index + 1;
}

size_t elf_dynamic_symbol_count(const struct elf_image *image)
{
    struct hash_table table;
    if (!read_hash_table(image, &table))
        return 0;
    if (!image->gnu_hash)
        return table.chain_count;
    size_t last = 0;
    for (size_t i = 0; i < table.bucket_count; i++) {
        size_t index = element(table.buckets, i, 4);
        last = MAX(last, index);
    }
    while (last && next_in_chain(image, &table, last))
        last++;
    return MIN(last + 1, image->dynamic_symbols.count);
}

static uint32_t hash_name(const struct elf_image *image, const char *name)
{
    return image->gnu_hash ? elf_gnu_hash(name) : elf_hash(name);
}

bool elf_find_export(struct elf_image *image, const char *name, struct elf_symbol *symbol)
{
    const struct elf_table *symbols = &image->dynamic_symbols;
    struct hash_table table;
    if (!read_hash_table(image, &table))
        return false;
    bool found = false;
    uint32_t hash = hash_name(image, name);
    size_t index = element(table.buckets, hash % table.bucket_count, 4);
    for (size_t steps = 0; index && index < symbols->count && steps < symbols->count;
         steps++, index = next_in_chain(image, &table, index)) {
        if (image->gnu_hash &&
            (index < table.first || (element(table.chains, index - table.first, 4) ^ hash) >> 1))
            continue;
        struct elf_symbol candidate;
        if (!elf_table_symbol(image, symbols, index, &candidate) || !candidate.is_exported ||
            strcmp(candidate.name, name) != 0)
            continue;
        *symbol = candidate;
        found = true;
        if (!elf_table_is_hidden(symbols, index))
            break;
    }
    return found;
}

/* Backwards, because global symbols follow the static ones and should beat them. */
static bool search(struct elf_image *image, struct elf_table table, const char *name,
                   struct elf_symbol *symbol)
{
    bool found = false;
    size_t length = strlen(name);
    for (size_t i = table.count; i-- > 1 && !found;) {
        const char *text = elf_string(table.strings, elf_table_entry(&table, i).st_name);
        found = *text == *name && strncmp(text, name, length) == 0 &&
                (!text[length] || strncmp(text + length, "@@", 2) == 0) &&
                elf_table_symbol(image, &table, i, symbol);
    }
    if (found && symbol->name[length])
        symbol->name = arena_string(&image->arena, name);
    return found;
}

static bool search_go(struct elf_image *image, const char *name, struct elf_symbol *symbol)
{
    elf_symbol_list functions = {0};
    elf_add_go_functions(image, &functions);
    bool found = false;
    for (size_t i = 0; i < functions.count && !found; i++) {
        found = strcmp(functions.items[i].name, name) == 0;
        if (found)
            *symbol = functions.items[i];
    }
    VECTOR_FREE(&functions);
    return found;
}

bool elf_find_symbol(struct elf_image *image, const char *name, bool in_debug_file,
                     struct elf_symbol *symbol)
{
    if (elf_find_export(image, name, symbol))
        return true;
    struct elf_table own = elf_table_of(&image->file);
    if (own.count)
        return search(image, own, name, symbol);
    return (in_debug_file && search(image, elf_debug_table(image, ELF_REACH_DISK), name, symbol)) ||
           (image->info.has_go && search_go(image, name, symbol));
}

void elf_visit_names(const struct elf_image *image, void (*visit)(void *context, const char *name),
                     void *context)
{
    struct elf_table tables[] = {image->dynamic_symbols, elf_table_of(&image->file)};
    tables[0].count = elf_dynamic_symbol_count(image);
    for (const struct elf_table *table = tables; table < tables + COUNT_OF(tables); table++)
        for (size_t i = 1; i < table->count; i++)
            visit(context, elf_string(table->strings, elf_table_entry(table, i).st_name));
}
