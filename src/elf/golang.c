/* The function table that the Go runtime keeps even in a stripped program, from Go 1.16 on. */
#include "elf/golang.h"

#include "elf/private.h"

#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum { MODULE_TEXT_WORD = 22 }; /* of the field `text` in runtime.moduledata */

struct go_table {
    uint32_t magic;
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
    uint32_t magic = table->magic = cursor_integer(&header, 4);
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
    if (table->magic == MAGIC_1_16)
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

/* The function's runtime._func, from after its entry point. It has failed if there is none. */
static struct cursor find_record(const struct go_table *table, address_t entry)
{
    for (uint64_t low = 0, high = table->count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct cursor index = skipping(table->functions, 2 * middle * table->field_size);
        address_t start = table->text + cursor_integer(&index, table->field_size);
        if (start == entry)
            return skipping(skipping(table->functions, cursor_integer(&index, table->field_size)),
                            table->field_size);
        if (start < entry)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct cursor){.failed = true};
}

/* The layout that tracebacks print from has an offset and a size for each scalar. */
static void list_arguments(struct cursor layout, struct go_arguments *arguments)
{
    enum { FIRST_MARK = 0xf0, DOTS = 0xfc, END_AGGREGATE = 0xfd, AGGREGATE = 0xfe, END = 0xff };
    bool lacks_offset = false;
    for (size_t depth = 0, code; (code = cursor_integer(&layout, 1)) != END;) {
        if (layout.failed || (!depth && (code == DOTS || code == END_AGGREGATE ||
                                         arguments->listed == GO_LISTED_ARGUMENTS)))
            return;
        if (!depth) {
            arguments->offsets[arguments->listed++] = UINT8_MAX;
            lacks_offset = true;
        }
        depth = depth + (code == AGGREGATE) - (code == END_AGGREGATE);
        if (code < FIRST_MARK && lacks_offset)
            arguments->offsets[arguments->listed - 1] = (uint8_t)code;
        lacks_offset &= code == AGGREGATE;
        cursor_take(&layout, code < FIRST_MARK);
    }
    arguments->lists_all = true;
}

struct go_arguments elf_go_arguments(struct elf_image *image, address_t entry)
{
    enum { ARGUMENT_LAYOUT = 5 }; /* FUNCDATA_ArgInfo */
    struct go_arguments arguments = {0};
    struct elf_symbol header, data;
    struct go_table table;
    if (!elf_find_symbol(image, "runtime.pclntab", true, &header) ||
        !read_table(image, elf_cursor_at(image, header.address), header.address, &table))
        return arguments;
    struct cursor record = skipping(find_record(&table, entry), 4); /* the name */
    arguments.size = cursor_integer(&record, 4);
    arguments.is_known = !record.failed;
    if (table.magic == MAGIC_1_16)
        return arguments;

    bool is_1_20 = table.magic == MAGIC_1_20;
    cursor_take(&record, 16); /* deferreturn, pcsp, pcfile and pcln */
    uint64_t pcdata_count = cursor_integer(&record, 4);
    cursor_take(&record, is_1_20 ? 11 : 7); /* the unit, from 1.20 the first line, and flags */
    uint64_t funcdata_count = cursor_integer(&record, 1);
    cursor_take(&record, 4 * (pcdata_count + ARGUMENT_LAYOUT));
    uint64_t offset = cursor_integer(&record, 4);
    if (!record.failed && funcdata_count > ARGUMENT_LAYOUT && offset != UINT32_MAX &&
        elf_find_symbol(image, is_1_20 ? "go:func.*" : "go.func.*", true, &data))
        list_arguments(elf_cursor_at(image, data.address + offset), &arguments);
    return arguments;
}
