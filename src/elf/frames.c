/* libdw interprets unwind rules, but tells neither where an FDE is nor what it covers. */
#include "elf/frames.h"

#include "base/map.h"
#include "elf/debug.h"
#include "elf/private.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* A row of the search table of .eh_frame_hdr. */
struct row {
    int32_t code, entry;
};

struct elf_frames {
    struct cursor rows;
    address_t base; /* of both fields of a row */
    VECTOR(struct row) own_rows;
    bool tried_cfi;
    Dwarf_CFI *cfi;
    struct map states; /* by address: Dwarf_Frame */
};

/* Bytes that know their address. */
struct reader {
    struct cursor bytes;
    address_t end;
    uint8_t word_size;
};

static struct reader reader_at(const struct elf_image *image, address_t address)
{
    struct cursor bytes = elf_cursor_at(image, address);
    return (struct reader){bytes, address + bytes.left, image->info.word_size};
}

static address_t position(const struct reader *reader)
{
    return reader->end - reader->bytes.left;
}

static uint64_t read_pointer(struct reader *reader, uint8_t encoding)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    address_t here = position(reader);
    unsigned size = encoding & 7 ? sizes[encoding & 7] : reader->word_size;
    unsigned relation = encoding & 0x70;
    if (!size || (relation && relation != DW_EH_PE_pcrel)) {
        cursor_fail(&reader->bytes);
        return 0;
    }
    uint64_t value = cursor_integer(&reader->bytes, size), sign = UINT64_C(1) << (8 * size - 1);
    if (encoding & DW_EH_PE_signed)
        value = (value ^ sign) - sign;
    return relation ? here + value : value;
}

/* Gives the encoding of the addresses in the FDEs of the CIE at `address`. */
static bool read_common_entry(const struct elf_image *image, address_t address, uint8_t *encoding,
                              struct elf_frame_entry *entry)
{
    struct reader reader = reader_at(image, address);
    struct cursor *bytes = &reader.bytes;
    cursor_take(bytes, 4);
    if (cursor_integer(bytes, 4) != 0)
        return false;
    unsigned version = cursor_integer(bytes, 1);
    const char *letters = cursor_text(bytes);
    *encoding = DW_EH_PE_absptr;
    entry->is_signal = strchr(letters, 'S');
    entry->has_personality = strchr(letters, 'P');
    if (*letters != 'z')
        return !*letters && !bytes->failed;
    cursor_varint(bytes); /* code alignment */
    cursor_varint(bytes); /* data alignment */
    if (version == 1)     /* return address register */
        cursor_take(bytes, 1);
    else
        cursor_varint(bytes);
    cursor_varint(bytes); /* size of what follows */
    for (letters++; *letters; letters++) {
        if (*letters == 'R')
            *encoding = cursor_integer(bytes, 1);
        else if (*letters == 'L')
            cursor_take(bytes, 1);
        else if (*letters == 'P')
            read_pointer(&reader, cursor_integer(bytes, 1) & 0x0f);
    }
    return !bytes->failed;
}

static bool read_entry(const struct elf_image *image, address_t address,
                       struct elf_frame_entry *entry)
{
    struct reader reader = reader_at(image, address);
    cursor_take(&reader.bytes, 4);
    uint32_t distance = cursor_integer(&reader.bytes, 4);
    uint8_t encoding;
    if (!distance || !read_common_entry(image, address + 4 - distance, &encoding, entry))
        return false;
    entry->address = address;
    entry->code.start = read_pointer(&reader, encoding);
    entry->code.end = entry->code.start + read_pointer(&reader, encoding & 0x0f);
    return !reader.bytes.failed && entry->code.start < entry->code.end;
}

/* Gives the address of .eh_frame, or 0, and takes the search table if there is one. */
static address_t read_header(const struct elf_image *image, struct elf_frames *frames)
{
    struct reader reader = reader_at(image, image->frame_header);
    const uint8_t *head = cursor_take(&reader.bytes, 4);
    if (!image->frame_header || !head || head[0] != 1)
        return 0;
    address_t entries = read_pointer(&reader, head[1]);
    uint64_t count = read_pointer(&reader, head[2]);
    if (head[3] == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && count &&
        count <= reader.bytes.left / sizeof(struct row)) {
        frames->rows = cursor_over(reader.bytes.at, count * sizeof(struct row));
        frames->base = image->frame_header;
    }
    return entries;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return (a->code > b->code) - (a->code < b->code);
}

/* Static executables come without a search table. */
static void build_rows(const struct elf_image *image, struct elf_frames *frames, address_t address,
                       uint64_t size)
{
    struct reader reader = reader_at(image, address);
    frames->base = address;
    for (address_t at = address; reader.bytes.left && at - address < size; at = position(&reader)) {
        uint32_t length = cursor_integer(&reader.bytes, 4);
        struct elf_frame_entry entry;
        if (!length || !cursor_take(&reader.bytes, length))
            break;
        if (read_entry(image, at, &entry))
            VECTOR_PUSH(&frames->own_rows, (struct row){entry.code.start - address, at - address});
    }
    if (!frames->own_rows.count)
        return;
    qsort(frames->own_rows.items, frames->own_rows.count, sizeof(struct row), compare_rows);
    frames->rows = cursor_over(frames->own_rows.items, frames->own_rows.count * sizeof(struct row));
}

static struct elf_frames *frames_of(struct elf_image *image)
{
    if (image->frames)
        return image->frames;
    struct elf_frames *frames = image->frames = NEW(struct elf_frames);
    address_t entries = read_header(image, frames);
    if (frames->rows.left)
        return frames;
    const GElf_Shdr *section = elf_file_section(&image->file, ".eh_frame");
    if (section)
        build_rows(image, frames, section->sh_addr, section->sh_size);
    else if (entries)
        build_rows(image, frames, entries, UINT64_MAX);
    return frames;
}

void elf_frames_free(struct elf_frames *frames)
{
    if (!frames)
        return;
    map_free_with_values(&frames->states);
    if (frames->cfi)
        dwarf_cfi_end(frames->cfi);
    VECTOR_FREE(&frames->own_rows);
    free(frames);
}

static struct row row_at(const struct elf_frames *frames, size_t index)
{
    struct row row;
    memcpy(&row, frames->rows.at + index * sizeof row, sizeof row);
    return row;
}

bool elf_frame_entry(struct elf_image *image, address_t address, struct elf_frame_entry *entry)
{
    const struct elf_frames *frames = frames_of(image);
    size_t low = 0, high = frames->rows.left / sizeof(struct row);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (frames->base + row_at(frames, middle).code <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && read_entry(image, frames->base + row_at(frames, low - 1).entry, entry) &&
           address >= entry->code.start && address < entry->code.end;
}

bool elf_image_unwind_range(struct elf_image *image, address_t address, struct elf_range *range)
{
    struct elf_frame_entry entry;
    if (!elf_frame_entry(image, address, &entry))
        return false;
    *range = entry.code;
    return true;
}

struct Dwarf_Frame_s *elf_frame_state(struct elf_image *image, address_t address)
{
    struct elf_frames *frames = frames_of(image);
    Dwarf_Frame *state = map_get(&frames->states, address);
    if (state)
        return state;
    if (!frames->tried_cfi)
        frames->cfi = dwarf_getcfi_elf(image->file.elf);
    frames->tried_cfi = true;
    if (dwarf_cfi_addrframe(frames->cfi, address, &state) != 0 &&
        dwarf_cfi_addrframe(dwarf_getcfi(elf_dwarf(image)), address, &state) != 0)
        return NULL;
    map_put(&frames->states, address, state);
    return state;
}

/* False if it takes an expression. `is_undefined` tells a lost value from an unchanged one. */
static bool read_saved(Dwarf_Frame *state, int number, struct elf_saved *saved, bool *is_undefined)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(state, number, room, &ops, &count) != 0)
        return false;
    *is_undefined = !count && ops;
    if (count == 1 && ops[0].atom == DW_OP_regx) {
        *saved = (struct elf_saved){.kind = ELF_SAVED_IN_REGISTER, .other_register = ops[0].number};
    } else if (count == 1 && ops[0].atom == DW_OP_call_frame_cfa) {
        *saved = (struct elf_saved){.kind = ELF_SAVED_ON_STACK};
    } else if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
               ops[1].atom == DW_OP_plus_uconst) {
        *saved = (struct elf_saved){.kind = ELF_SAVED_ON_STACK, .offset = ops[1].number};
    } else if (count) {
        return false;
    }
    return true;
}

bool elf_frame_rule(struct elf_image *image, address_t address, struct elf_frame_rule *rule)
{
    *rule = (struct elf_frame_rule){.frame_register = rule->frame_register};
    Dwarf_Frame *state = elf_frame_state(image, address);
    Dwarf_Op *ops;
    size_t count;
    if (!state || dwarf_frame_cfa(state, &ops, &count) != 0 || !count)
        return false;
    bool is_plain = count == 1 && ops[0].atom == DW_OP_bregx, is_undefined;
    if (is_plain) {
        rule->cfa_register = ops[0].number;
        rule->cfa_offset = ops[0].number2;
    }
    int column = dwarf_frame_info(state, NULL, NULL, &rule->is_signal);
    is_plain &= read_saved(state, column, &rule->return_address, &rule->is_outermost);
    is_plain &= read_saved(state, rule->frame_register, &rule->frame_pointer, &is_undefined);
    rule->needs_expression = !is_plain;
    return true;
}
