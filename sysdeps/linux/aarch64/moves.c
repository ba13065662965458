/* The encodings are those of the Arm Architecture Reference Manual, "A64 instruction set
 * encoding". */
#include "sysdeps/moves.h"

#include "sysdeps/aarch64/convention.h"
#include "sysdeps/aarch64/instruction.h"

enum { FIRST_VECTOR = 64, NOWHERE = MOVE_REGISTERS - 1 };

static unsigned bits(const struct a64_instruction *instruction, unsigned lowest, unsigned count)
{
    return a64_bits(instruction->word, lowest, count);
}

static int64_t signed_bits(const struct a64_instruction *instruction, unsigned lowest,
                           unsigned count)
{
    int64_t field = bits(instruction, lowest, count);
    return field >> (count - 1) ? field - ((int64_t)1 << count) : field;
}

static bool matches(const struct a64_instruction *instruction, uint32_t mask, uint32_t value)
{
    return (instruction->word & mask) == value;
}

/* A register field in which 31 means zero. */
static struct move_operand data(unsigned field, bool is_vector)
{
    return move_register(is_vector ? FIRST_VECTOR + field : field == A64_ZERO ? NOWHERE : field);
}

static void add_access(struct moves *moves, bool is_load, struct move_operand value,
                       struct move_operand memory, unsigned size)
{
    moves_add(moves, MOVE_COPY, is_load ? value : memory, is_load ? memory : value, size);
    moves->has_effect |= !is_load;
}

static void add_pair(const struct a64_instruction *instruction, struct moves *moves)
{
    enum { POST_INDEX = 1, PRE_INDEX = 3 };
    bool is_vector = bits(instruction, 26, 1), is_load = bits(instruction, 22, 1);
    unsigned size = 4U << (is_vector ? bits(instruction, 30, 2) : bits(instruction, 31, 1));
    unsigned mode = bits(instruction, 23, 2), base = instruction->n;
    int64_t offset = signed_bits(instruction, 15, 7) * size;
    int64_t first = mode == POST_INDEX ? 0 : offset;
    struct move_operand values[] = {data(instruction->d, is_vector),
                                    data(bits(instruction, 10, 5), is_vector)};
    size = MIN(size, MOVE_REGISTER_SIZE);
    for (unsigned step = 0; step < 2; step++) {
        unsigned i = step ^ (is_load && values[0].number == base); /* the base is written last */
        add_access(moves, is_load, values[i], move_memory(base, first + (int64_t)i * size), size);
    }
    if (mode == POST_INDEX || mode == PRE_INDEX)
        moves_add_sum(moves, base, base, offset);
}

static void add_single(const struct a64_instruction *instruction, struct moves *moves)
{
    enum { POST_INDEX = 1, PRE_INDEX = 3 };
    bool is_vector = bits(instruction, 26, 1), is_scaled = bits(instruction, 24, 1);
    bool is_load = is_vector ? bits(instruction, 22, 1) : bits(instruction, 22, 2);
    unsigned size = is_vector && bits(instruction, 23, 1) ? 16 : 1U << bits(instruction, 30, 2);
    unsigned mode = is_scaled ? 0 : bits(instruction, 10, 2), base = instruction->n;
    struct move_operand value = data(instruction->d, is_vector);
    if (!is_scaled && bits(instruction, 21, 1)) { /* with an index register, or atomic */
        moves_add_read(moves, base);
        moves_add_read(moves, data(instruction->m, false).number);
        moves->has_effect = !is_load || mode != 2;
        if (is_load || mode != 2)
            moves_add_clobber(moves, value, size);
        else
            moves_add_read(moves, value.number);
        return;
    }
    int64_t offset =
        is_scaled ? (int64_t)bits(instruction, 10, 12) * size : signed_bits(instruction, 12, 9);
    add_access(moves, is_load, value, move_memory(base, mode == POST_INDEX ? 0 : offset), size);
    if (mode == POST_INDEX || mode == PRE_INDEX)
        moves_add_sum(moves, base, base, offset);
}

static void add_with_immediate(const struct a64_instruction *instruction, struct moves *moves)
{
    struct move_operand to = data(instruction->d, false), from = data(instruction->n, false);
    unsigned low = bits(instruction, 16, 6), high = bits(instruction, 10, 6);
    bool is_extract = matches(instruction, 0x3f800000, 0x13000000); /* sbfm, ubfm */
    bool is_mask = matches(instruction, 0x7f800000, 0x12000000) && !low &&
                   (!high || high == 7 || high == 15); /* and with 1, 0xff or 0xffff */
    if (matches(instruction, 0xbf800000, 0x91000000)) {
        int64_t addend = (int64_t)bits(instruction, 10, 12) << 12 * bits(instruction, 22, 1);
        moves_add_sum(moves, instruction->d, instruction->n,
                      bits(instruction, 30, 1) ? -addend : addend);
    } else if (is_mask || (is_extract && low % 8 == 0 && high % 8 == 7 && high > low)) {
        from.offset = (int32_t)low / 8;
        moves_add(moves, MOVE_COPY, to, from, (high - low) / 8 + 1);
    } else {
        unsigned class = bits(instruction, 23, 3);
        if (class > 1 && class != 5) /* neither adr nor mov */
            moves_add_read(moves, from.number);
        bool to_stack = class == 4 && bits(instruction, 29, 2) != 3; /* and sp, x9, #-32 */
        moves_add_clobber(moves, to_stack ? move_register(instruction->d) : to, 8);
    }
}

static void add_with_registers(const struct a64_instruction *instruction, struct moves *moves)
{
    struct move_operand to = data(instruction->d, false), second = data(instruction->m, false);
    if (matches(instruction, 0x7fe0ffe0, 0x2a0003e0)) { /* mov */
        moves_add(moves, MOVE_COPY, to, second, 4U << bits(instruction, 31, 1));
        return;
    }
    bool is_compare = matches(instruction, 0x1fe00000, 0x1a400000); /* ccmp */
    moves_add_read(moves, data(instruction->n, false).number);
    if (!is_compare && !matches(instruction, 0x5fe00000, 0x5ac00000)) /* of one source */
        moves_add_read(moves, second.number);
    bool to_stack = matches(instruction, 0x3fe00000, 0x0b200000); /* sub sp, sp, x9 */
    if (!is_compare)
        moves_add_clobber(moves, to_stack ? move_register(instruction->d) : to, 8);
}

static void add_floating(const struct a64_instruction *instruction, struct moves *moves)
{
    unsigned d = instruction->d, n = instruction->n;
    bool is_conversion = matches(instruction, 0x7f20fc00, 0x1e200000);
    unsigned opcode = bits(instruction, 16, 3), size = 4U << bits(instruction, 22, 1);
    if (matches(instruction, 0x7fbefc00, 0x1e260000)) { /* fmov, between the banks */
        moves_add(moves, MOVE_COPY, data(d, opcode & 1), data(n, !(opcode & 1)), size);
    } else if (matches(instruction, 0xffbffc00, 0x1e204000)) { /* fmov */
        moves_add(moves, MOVE_COPY, data(d, true), data(n, true), size);
    } else if (matches(instruction, 0xbfe0fc00, 0x0ea01c00) && n == instruction->m) { /* mov */
        moves_add(moves, MOVE_COPY, data(d, true), data(n, true), 8U << bits(instruction, 30, 1));
    } else if (is_conversion) {
        bool to_vector = opcode == 2 || opcode == 3 || opcode == 7;
        moves_add_read(moves, data(n, !to_vector).number);
        moves_add_clobber(moves, data(d, to_vector), 8);
    } else if (matches(instruction, 0xff203c00, 0x1e202000)) { /* fcmp */
        moves_add_read(moves, data(n, true).number);
    } else if (matches(instruction, 0xff200000, 0x1e200000)) {
        if (!matches(instruction, 0x1fe0, 0x1000)) /* fmov of a constant */
            moves_add_read(moves, data(n, true).number);
        if (bits(instruction, 10, 2) == 2)
            moves_add_read(moves, data(instruction->m, true).number);
        moves_add_clobber(moves, data(d, true), 8);
    } else {
        bool to_general = matches(instruction, 0xbfe0ec00, 0x0e002c00); /* smov, umov */
        moves_add_clobber(moves, data(d, !to_general), 8);
    }
}

static void add_data_moves(const struct a64_instruction *instruction, struct moves *moves)
{
    if (matches(instruction, 0x3a000000, 0x28000000)) {
        add_pair(instruction, moves);
    } else if (matches(instruction, 0x3a000000, 0x38000000)) {
        add_single(instruction, moves);
    } else if (matches(instruction, 0x1c000000, 0x10000000)) {
        add_with_immediate(instruction, moves);
    } else if (matches(instruction, 0x0e000000, 0x0a000000)) {
        add_with_registers(instruction, moves);
    } else if (matches(instruction, 0x0e000000, 0x0e000000)) {
        add_floating(instruction, moves);
    } else if (!matches(instruction, 0xfffff01f, 0xd503201f)) { /* hints do nothing */
        moves_add_clobber(moves, data(instruction->d, false), 8);
        moves_add_clobber(moves, data(instruction->d, true), 8);
        moves->has_effect = true;
    }
}

static bool decode(const struct code *code, struct moves *moves)
{
    struct a64_instruction instruction;
    if (!a64_at(code, 0, &instruction))
        return false;
    *moves = (struct moves){.length = A64_SIZE};
    if (instruction.form == A64_CALL || instruction.form == A64_CALL_REGISTER) {
        moves->flow = FLOW_CALL;
    } else if (instruction.form == A64_RETURN) {
        moves->flow = FLOW_RETURN;
    } else if (instruction.form == A64_BRANCH || instruction.form == A64_BREAK ||
               a64_leaves(&instruction)) {
        moves->flow = FLOW_ELSEWHERE;
        if (matches(&instruction, 0x7c000000, 0x34000000)) /* cbz, tbz */
            moves_add_read(moves, data(instruction.d, false).number);
    } else {
        add_data_moves(&instruction, moves);
    }
    return true;
}

static bool find_transfer(struct code *code, address_t target, bool *is_call)
{
    struct a64_instruction instruction;
    for (size_t index = 0; a64_at(code, index, &instruction); index++) {
        *is_call = instruction.form == A64_CALL;
        if ((*is_call || instruction.form == A64_JUMP) && instruction.target == target) {
            *code = code_skip(code, (index + 1) * A64_SIZE);
            return true;
        }
    }
    return false;
}

const struct move_reader moves_aarch64 = {
    .registers = {.stack_pointer = A64_STACK,
                  .frame_pointer = A64_FRAME,
                  .first_vector = FIRST_VECTOR,
                  .entry_words = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11},
                  .result_words = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11},
                  .word_count = 12,
                  .common_words = 9,
                  .go_words = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
                  .go_word_count = 16,
                  .go_vector_count = 16,
                  .go_stack_offset = 8},
    .decode = decode,
    .find_transfer = find_transfer,
};
