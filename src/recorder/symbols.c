#include "recorder/symbols.h"

#include "base/cursor.h"
#include "capture/names.h"
#include "capture/payload.h"

/* No module is mapped this low. */
enum { MIN_ADDRESS = 1 << 16 };

static const char *plain_name(const char *name)
{
    static const char *const streams[][2] = {
        {"_IO_2_1_stdin_", "stdin"}, {"_IO_2_1_stdout_", "stdout"}, {"_IO_2_1_stderr_", "stderr"}};
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (!strcmp(name, streams[i][0]))
            return streams[i][1];
    return name;
}

static const struct elf_symbol *find(const struct address_space *space, address_t address,
                                     uint64_t *offset)
{
    const struct module *module = address < MIN_ADDRESS ? NULL : space_module_at(space, address);
    const struct elf_symbol *symbol =
        module && !module->is_ours ? elf_symbol_at(module->image, address - module->bias) : NULL;
    *offset = symbol ? address - module->bias - symbol->address : 0;
    return symbol;
}

static void add_text(struct buffer *out, const struct elf_symbol *symbol, uint64_t offset)
{
    const char *name = plain_name(symbol->name);
    buffer_add(out, name, MIN(strcspn(name, "@"), NAME_MAX_SIZE));
    if (offset) {
        buffer_add_text(out, "+0x");
        buffer_add_hex(out, offset);
    }
}

bool symbols_add_name(const struct address_space *space, address_t address, struct buffer *out)
{
    uint64_t offset;
    const struct elf_symbol *symbol = find(space, address, &offset);
    if (symbol)
        add_text(out, symbol, offset);
    return symbol;
}

static void add_name(struct buffer *out, const struct elf_symbol *symbol, uint64_t offset)
{
    size_t head = out->size;
    buffer_add(out, (const uint8_t[]){PAYLOAD_SYMBOL << 4 | sizeof(uint16_t), 0, 0}, 3);
    add_text(out, symbol, offset);
    memcpy(out->bytes + head + 1, &(uint16_t){(uint16_t)(out->size - head - 3)}, sizeof(uint16_t));
}

const struct record *symbols_name(const struct address_space *space, const struct record *record,
                                  struct buffer *room)
{
    struct cursor in = cursor_over(record->payload, record_payload_size(record));
    const uint8_t *copied = (const uint8_t *)record;
    room->size = 0;
    while (in.left && room->size < PAYLOAD_MAX_SIZE) {
        const uint8_t *item = in.at;
        uint64_t head = cursor_integer(&in, 1), tag = head >> 4, offset;
        uint64_t number = cursor_integer(&in, MIN(head & 15, sizeof number));
        if (tag == PAYLOAD_BYTES || tag == PAYLOAD_BYTES_CUT || tag == PAYLOAD_NAME)
            cursor_take(&in, number);

        /* A number may be an argument of unknown type. Of two names, the later counts. */
        const struct elf_symbol *symbol =
            tag == PAYLOAD_ADDRESS || tag == PAYLOAD_NUMBER ? find(space, number, &offset) : NULL;
        if (!symbol)
            continue;
        buffer_add(room, copied, item - copied);
        add_name(room, symbol, offset);
        copied = item;
    }
    if (!room->size)
        return record;
    buffer_add(room, copied, (const uint8_t *)record + record->size - copied);
    ((struct record *)room->bytes)->size = (uint32_t)room->size;
    return (const struct record *)room->bytes;
}
