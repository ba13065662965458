/* Reads where a parameter is at a function's entry. */
#include "proto/debug.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_LIST_ENTRIES = 4096, MAX_DELAY = 4096 };

struct expression {
    Dwarf_Attribute *attribute;
    Dwarf_Op *operations;
    size_t count;
};

static bool read_register(const Dwarf_Op *operation, struct location_piece *piece)
{
    bool is_short = operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31;
    if (!is_short && operation->atom != DW_OP_regx)
        return false;
    piece->kind = LOCATION_REGISTER;
    piece->dwarf_register = is_short ? (uint32_t)operation->atom - DW_OP_reg0 : operation->number;
    return true;
}

static bool read_address(const Dwarf_Op *operation, struct location_piece *piece)
{
    piece->number = (int64_t)operation->number;
    if (operation->atom >= DW_OP_breg0 && operation->atom <= DW_OP_breg31) {
        piece->kind = LOCATION_MEMORY;
        piece->dwarf_register = operation->atom - DW_OP_breg0;
    } else if (operation->atom == DW_OP_bregx) {
        piece->kind = LOCATION_MEMORY;
        piece->dwarf_register = operation->number;
        piece->number = (int64_t)operation->number2;
    } else if (operation->atom == DW_OP_fbreg) {
        piece->kind = LOCATION_FRAME;
    } else if (operation->atom == DW_OP_call_frame_cfa) {
        piece->kind = LOCATION_CFA;
        piece->number = 0;
    }
    return piece->kind != LOCATION_NONE;
}

static bool read_constant(const Dwarf_Op *operation, struct location_piece *piece)
{
    if (operation->atom >= DW_OP_lit0 && operation->atom <= DW_OP_lit31)
        piece->number = operation->atom - DW_OP_lit0;
    else if (operation->atom >= DW_OP_const1u && operation->atom <= DW_OP_consts)
        piece->number = (int64_t)operation->number;
    else
        return false;
    piece->kind = LOCATION_CONSTANT;
    return true;
}

static void take_block(const Dwarf_Block *block, struct location_piece *piece)
{
    if (block->length > sizeof piece->number)
        return;
    piece->kind = LOCATION_CONSTANT;
    piece->number = 0;
    memcpy(&piece->number, block->data, block->length);
}

/* Whether the operations only widen a bool or a narrow integer, or do nothing. */
static bool keeps_value(const Dwarf_Op *operations, size_t count, uint32_t size)
{
    for (size_t i = 0; i < count; i++) {
        struct location_piece mask = {0};
        if (operations[i].atom == DW_OP_convert || operations[i].atom == DW_OP_GNU_convert)
            continue;
        if (!read_constant(&operations[i++], &mask) || i == count ||
            operations[i].atom != DW_OP_and || size >= sizeof mask.number)
            return false;
        if (mask.number != (INT64_C(1) << 8 * size) - 1 && (size != 1 || mask.number != 1))
            return false;
    }
    return true;
}

/* What comes before DW_OP_stack_value. */
static void read_computed(struct expression expression, struct location_piece *piece)
{
    Dwarf_Op *first = expression.operations, *inner;
    Dwarf_Attribute block;
    size_t count;
    if (!expression.count || !keeps_value(first + 1, expression.count - 1, piece->size))
        return;
    if (first->atom == DW_OP_entry_value || first->atom == DW_OP_GNU_entry_value) {
        if (!dwarf_getlocation_attr(expression.attribute, first, &block) &&
            !dwarf_getlocation(&block, &inner, &count) && count == 1)
            read_register(inner, piece);
    } else if (read_address(first, piece)) {
        bool is_register = piece->kind == LOCATION_MEMORY && !piece->number;
        piece->kind = is_register ? LOCATION_REGISTER : LOCATION_NONE;
    } else {
        read_constant(first, piece);
    }
}

/* Returns whether the piece holds the address of the value. */
static bool read_piece(struct expression expression, struct location_piece *piece)
{
    Dwarf_Op *first = expression.operations;
    Dwarf_Block block;
    if (!expression.count)
        return false;
    if (first[expression.count - 1].atom == DW_OP_stack_value) {
        expression.count--;
        read_computed(expression, piece);
    } else if (expression.count == 2 && first[1].atom == DW_OP_deref) {
        return read_address(first, piece);
    } else if (expression.count == 1 && first->atom == DW_OP_implicit_value) {
        if (!dwarf_getlocation_implicit_value(expression.attribute, first, &block))
            take_block(&block, piece);
    } else if (expression.count == 1 && !read_register(first, piece)) {
        read_address(first, piece);
    }
    return false;
}

static uint64_t byte_bits(uint64_t start, uint64_t size)
{
    return start >= 64 ? 0 : (size >= 64 ? UINT64_MAX : (UINT64_C(1) << size) - 1) << start;
}

static void read_expression(struct expression whole, uint32_t size,
                            struct parameter_location *location)
{
    uint64_t bit = 0;
    for (size_t first = 0, end = 0; first < whole.count; first = ++end) {
        const Dwarf_Op *operations = whole.operations;
        while (end < whole.count && operations[end].atom != DW_OP_piece &&
               operations[end].atom != DW_OP_bit_piece)
            end++;
        bool is_whole = end == whole.count;
        bool in_bits = !is_whole && operations[end].atom == DW_OP_bit_piece;
        uint64_t bits = is_whole ? 8 * (uint64_t)size
                                 : MIN(operations[end].number, TYPE_MAX_SIZE) * (in_bits ? 1 : 8);
        struct location_piece piece = {.start = bit / 8, .size = bits / 8};
        bool holds_address = read_piece(
            (struct expression){whole.attribute, whole.operations + first, end - first}, &piece);
        if (end > first)
            location->alive |= byte_bits(bit / 8, (bits + 7) / 8);
        if (piece.kind && bit % 8 == 0 && !in_bits && (!holds_address || is_whole) &&
            location->piece_count < LOCATION_MAX_PIECES) {
            location->pieces[location->piece_count++] = piece;
            location->holds_address = holds_address;
        }
        bit += bits;
    }
}

static void read_const_value(Dwarf_Attribute *attribute, uint32_t size,
                             struct parameter_location *location)
{
    struct location_piece piece = {.size = size};
    Dwarf_Block block;
    Dwarf_Word number;
    if (!dwarf_formblock(attribute, &block)) {
        take_block(&block, &piece);
    } else if (!dwarf_formudata(attribute, &number)) {
        piece.kind = LOCATION_CONSTANT;
        piece.number = (int64_t)number;
    }
    if (piece.kind)
        location->pieces[location->piece_count++] = piece;
}

/* The first entry that applies counts, even if its range is empty: GCC describes a parameter so
 * when the function changes it before its first instruction. An object that is passed by
 * reference may have its first location later. */
void debug_read_location(Dwarf_Die *parameter, address_t entry, uint32_t size,
                         struct parameter_location *location)
{
    Dwarf_Attribute attribute;
    if (dwarf_attr(parameter, DW_AT_const_value, &attribute))
        read_const_value(&attribute, size, location);
    if (!dwarf_attr(parameter, DW_AT_location, &attribute))
        return;
    struct expression expression = {.attribute = &attribute};
    Dwarf_Addr base, start, end;
    bool is_found = location->piece_count;
    ptrdiff_t at = 0;
    for (int left = MAX_LIST_ENTRIES;
         left && (at = dwarf_getlocations(&attribute, at, &base, &start, &end,
                                          &expression.operations, &expression.count)) > 0;
         left--) {
        struct parameter_location here = {.alive = location->alive};
        read_expression(expression, size, &here);
        location->alive = here.alive;
        if (!is_found && (start == entry || (start < entry && entry < end))) {
            *location = here;
            location->after_prologue = !start && end == (Dwarf_Addr)-1;
            is_found = true;
        } else if (!is_found && start > entry && start - entry < MAX_DELAY &&
                   here.piece_count == 1 && here.pieces[0].kind == LOCATION_MEMORY &&
                   here.pieces[0].size == size && left == MAX_LIST_ENTRIES) {
            *location = here;
            location->delay = start - entry;
        }
    }
}

struct location_piece debug_frame_base(Dwarf_Die *function)
{
    struct location_piece piece = {0};
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(function, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation(&attribute, &operations, &count))
        return piece;
    if (count == 1 && !read_register(operations, &piece))
        read_address(operations, &piece);
    /* LLVM's form for a function whose stack pointer moves in its body. */
    if (count == 3 && operations[0].atom == DW_OP_call_frame_cfa &&
        operations[2].atom == DW_OP_plus && read_constant(&operations[1], &piece))
        piece.kind = LOCATION_CFA;
    return piece;
}
