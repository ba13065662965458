/* The function table that the Go runtime keeps even in a stripped program, from Go 1.16 on. */
#include "elf/private.h"

#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum { MODULE_TEXT_WORD = 22 }; /* of the field `text` in runtime.moduledata */

struct go_table {
    uint64_t count;
    size_t field_size; /* of an entry point: an offset from `text`, or before 1.18 an address */
    address_t text, names_address;
    struct cursor names, functions;
};

static struct cursor skipping(struct cursor bytes, uint64_t size)
{
    cursor_take(&bytes, size);
    return bytes;
}

static bool read_header(struct cursor bytes, address_t address, uint8_t word_size,
                        struct go_table *table)
{
    struct cursor header = bytes;
    uint32_t magic = cursor_integer(&header, 4);
    if (magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20)
        return false;
    uint32_t shape = cursor_integer(&header, 4); /* 0, 0, instruction quantum, word size */
    if (shape & 0xffff || shape >> 24 != word_size)
        return false;
    table->count = cursor_integer(&header, word_size);
    cursor_take(&header, word_size);
    table->text = magic == MAGIC_1_16 ? 0 : cursor_integer(&header, word_size);
    table->field_size = magic == MAGIC_1_16 ? word_size : 4;
    uint64_t names_offset = cursor_integer(&header, word_size);
    cursor_take(&header, 3 * word_size);
    table->names_address = address + names_offset;
    table->names = skipping(bytes, names_offset);
    table->functions = skipping(bytes, cursor_integer(&header, word_size));
    return !header.failed && table->count && table->names.left &&
           table->count < table->functions.left / (2 * table->field_size);
}

/* For a linker that leaves pointers to the loader alone. */
static address_t text_from_relocations(const struct elf_image *image, address_t header)
{
    uint8_t word_size = image->info.word_size;
    struct elf_relocations all = {image->rela.address, image->rela.size, 0, true};
    struct cursor entries = elf_relocation_entries(image, &all);
    struct elf_relocation relocation;
    address_t field = 0;
    while (elf_next_relocation(&entries, word_size, true, &relocation)) {
        if (relocation.addend == header)
            field = relocation.address + MODULE_TEXT_WORD * word_size;
        else if (relocation.address == field)
            return relocation.addend;
    }
    return 0;
}

/* Since Go 1.26 only the module's descriptor, which starts with pointers to the header and to
 * the names, says where the text begins. */
static address_t text_from_module(const struct elf_image *image, address_t header,
                                  const struct go_table *table)
{
    uint8_t word_size = image->info.word_size, start[2 * sizeof(address_t)];
    address_t pointers[] = {header + image->bias, table->names_address + image->bias};
    memcpy(start, &pointers[0], word_size);
    memcpy(start + word_size, &pointers[1], word_size);
    for (size_t i = 0; i < image->info.segment_count; i++) {
        struct cursor bytes = elf_cursor_at(image, image->info.segments[i].address);
        if (!image->info.segments[i].writable || !bytes.left)
            continue;
        const uint8_t *module = memmem(bytes.at, bytes.left, start, 2 * word_size);
        if (module) {
            cursor_take(&bytes, module - bytes.at + MODULE_TEXT_WORD * word_size);
            return cursor_integer(&bytes, word_size) - image->bias;
        }
    }
    return text_from_relocations(image, header);
}

static bool read_table(const struct elf_image *image, struct cursor bytes, address_t address,
                       struct go_table *table)
{
    if (!read_header(bytes, address, image->info.word_size, table))
        return false;
    if (memcmp(bytes.at, &(uint32_t){MAGIC_1_16}, 4) == 0)
        return true;
    if (!table->text || !elf_is_code(image, table->text))
        table->text = text_from_module(image, address, table);
    return table->text && elf_is_code(image, table->text);
}

static bool find_table(const struct elf_image *image, struct go_table *table)
{
    const GElf_Shdr *section = elf_file_section(&image->file, ".gopclntab");
    if (section)
        return read_table(image, elf_cursor_at(image, section->sh_addr), section->sh_addr, table);
    for (size_t i = 0; i < image->info.segment_count; i++) {
        address_t address = align_up(image->info.segments[i].address, 4);
        for (struct cursor bytes = elf_cursor_at(image, address); bytes.left; address += 4) {
            if (read_header(bytes, address, image->info.word_size, table))
                return read_table(image, bytes, address, table);
            cursor_take(&bytes, 4);
        }
    }
    return false;
}

void elf_add_go_functions(struct elf_image *image, elf_symbol_list *functions)
{
    struct go_table table;
    if (!find_table(image, &table))
        return;
    struct cursor index = table.functions, names = elf_strings(table.names);
    uint64_t entry = cursor_integer(&index, table.field_size);
    for (uint64_t i = 0; i < table.count; i++) {
        struct cursor record = skipping(table.functions, cursor_integer(&index, table.field_size));
        uint64_t next = cursor_integer(&index, table.field_size);
        cursor_take(&record, table.field_size);
        struct elf_symbol symbol = {.name = elf_string(names, cursor_integer(&record, 4)),
                                    .address = table.text + entry,
                                    .size = next > entry ? next - entry : 0,
                                    .is_function = true};
        if (!record.failed && *symbol.name && elf_is_code(image, symbol.address))
            VECTOR_PUSH(functions, symbol);
        entry = next;
    }
}
