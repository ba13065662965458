#include "plan/prologue.h"

#include <string.h>

enum { MAX_INSTRUCTIONS = 400, MAX_OFFSET = 1 << 26 };

static uint64_t pack(struct origin origin)
{
    return UINT64_C(1) << 48 | (uint64_t)origin.kind << 40 | (uint64_t)origin.number << 32 |
           (uint32_t)origin.offset;
}

static struct origin unpack(const void *stored)
{
    uint64_t packed = (uintptr_t)stored;
    return (struct origin){(uint8_t)(packed >> 40), (uint8_t)(packed >> 32), (int32_t)packed};
}

struct origin prologue_address(const struct prologue *prologue, unsigned number, int64_t offset)
{
    if (number >= MOVE_REGISTERS || offset < -MAX_OFFSET || offset > MAX_OFFSET)
        return (struct origin){0};
    struct origin address = prologue->registers[number].points_to;
    offset += address.offset;
    address.offset = (int32_t)offset;
    return offset < -MAX_OFFSET || offset > MAX_OFFSET ? (struct origin){0} : address;
}

static bool is_in_frame(const struct prologue *prologue, struct origin address)
{
    return address.number >= MOVE_REGISTERS ||
           (address.number == prologue->map->stack_pointer &&
            address.offset < prologue->map->return_address_size);
}

static struct origin load(const struct prologue *prologue, const struct map *stores,
                          struct origin address)
{
    const void *stored = map_get(stores, pack(address));
    if (stored)
        return unpack(stored);
    return is_in_frame(prologue, address) ? (struct origin){0} : address;
}

struct origin prologue_memory(const struct prologue *prologue, struct origin address)
{
    return load(prologue, &prologue->first_stores, address);
}

/* Outside the frame a store is the function's own assignment, unless it is a register's first:
 * the Windows convention has its arguments saved in the caller's frame. */
static void store(struct prologue *prologue, struct origin address, struct origin value)
{
    if (!address.kind)
        return;
    bool saves_argument = is_in_frame(prologue, address) ||
                          (address.number == prologue->map->stack_pointer &&
                           value.kind == ORIGIN_REGISTER && !prologue->was_stored[value.number]);
    void *packed = (void *)(uintptr_t)pack(value);
    if (saves_argument && !map_get(&prologue->first_stores, pack(address)))
        map_put(&prologue->first_stores, pack(address), packed);
    map_put(&prologue->last_stores, pack(address), packed);
}

static void note_pointer(const struct prologue *prologue, struct tracked_register *tracked)
{
    tracked->points_to = (struct origin){ORIGIN_MEMORY, tracked->bytes[0].number, 0};
    for (size_t i = 0; i < prologue->word_size; i++) {
        struct origin whole = {ORIGIN_REGISTER, tracked->bytes[0].number, (int32_t)i};
        if (pack(tracked->bytes[i]) != pack(whole))
            tracked->points_to = (struct origin){0};
    }
}

static void write_bytes(struct prologue *prologue, const struct move *move,
                        const struct origin *bytes)
{
    struct move_operand to = move->to;
    struct tracked_register *tracked = &prologue->registers[to.number];
    if (to.in_memory) {
        for (unsigned i = 0; i < move->size; i++)
            store(prologue, prologue_address(prologue, to.number, (int64_t)to.offset + i),
                  i < MOVE_REGISTER_SIZE ? bytes[i] : (struct origin){0});
        if (bytes[0].kind == ORIGIN_REGISTER)
            prologue->was_stored[bytes[0].number] = true;
        return;
    }
    if (move->kind != MOVE_MERGE)
        *tracked = (struct tracked_register){0};
    for (unsigned i = 0; i < move->size && to.offset + i < MOVE_REGISTER_SIZE; i++)
        tracked->bytes[to.offset + i] = bytes[i];
    note_pointer(prologue, tracked);
}

static void copy(struct prologue *prologue, const struct move *move)
{
    struct move_operand from = move->from;
    struct tracked_register source = prologue->registers[from.number];
    struct origin bytes[MOVE_REGISTER_SIZE] = {0};
    for (unsigned i = 0; i < MIN(move->size, MOVE_REGISTER_SIZE); i++) {
        if (from.in_memory)
            bytes[i] = load(prologue, &prologue->last_stores,
                            prologue_address(prologue, from.number, (int64_t)from.offset + i));
        else if (from.offset + i < MOVE_REGISTER_SIZE)
            bytes[i] = source.bytes[from.offset + i];
    }
    write_bytes(prologue, move, bytes);
    if (!from.in_memory && !move->to.in_memory && move->size == prologue->word_size)
        prologue->registers[move->to.number].points_to = source.points_to;
}

void prologue_apply(struct prologue *prologue, const struct move *move)
{
    static const struct origin unknown[MOVE_REGISTER_SIZE];
    struct tracked_register *to = &prologue->registers[move->to.number];
    if (move->kind == MOVE_COPY || move->kind == MOVE_MERGE) {
        copy(prologue, move);
    } else if (move->kind == MOVE_ADD) {
        struct origin sum = prologue_address(prologue, move->from.number, move->from.offset);
        *to = move->from.offset ? (struct tracked_register){0}
                                : prologue->registers[move->from.number];
        to->points_to = sum;
    } else if (move->kind == MOVE_CLOBBER) {
        write_bytes(prologue, move, unknown);
        /* A stack that has been aligned is at no known distance from the old one. */
        if (!move->to.in_memory && move->to.number == prologue->map->stack_pointer &&
            prologue->invented_bases < UINT8_MAX - MOVE_REGISTERS)
            to->points_to =
                (struct origin){ORIGIN_MEMORY, MOVE_REGISTERS + prologue->invented_bases++, 0};
    }
}

static bool is_epilogue(const struct prologue *prologue, const struct moves *moves)
{
    for (const struct move *move = moves->items; move < moves->items + moves->count; move++) {
        if (move->kind == MOVE_READ || move->to.in_memory)
            continue;
        bool is_sum = move->kind == MOVE_ADD;
        if (move->to.number == prologue->map->stack_pointer && move->kind != MOVE_CLOBBER &&
            (!is_sum || move->from.number != move->to.number || move->from.offset > 0))
            return true;
        if (move->to.number == prologue->map->frame_pointer && move->from.in_memory)
            return true;
    }
    return false;
}

static void forget_registers(struct prologue *prologue)
{
    for (unsigned number = 0; number < MOVE_REGISTERS; number++)
        if (number != prologue->map->stack_pointer && number != prologue->map->frame_pointer)
            prologue->registers[number] = (struct tracked_register){0};
}

bool prologue_run(struct prologue *prologue, const struct abi *abi, struct code code)
{
    memset(prologue, 0, sizeof *prologue);
    prologue->map = &abi->moves->registers;
    prologue->word_size = abi_word(abi);
    for (unsigned number = 0; number < MOVE_REGISTERS; number++) {
        struct tracked_register *tracked = &prologue->registers[number];
        for (int32_t i = 0; i < MOVE_REGISTER_SIZE; i++)
            tracked->bytes[i] = (struct origin){ORIGIN_REGISTER, (uint8_t)number, i};
        note_pointer(prologue, tracked);
    }

    struct moves moves;
    for (int left = MAX_INSTRUCTIONS; left && code.size && abi->moves->decode(&code, &moves);
         left--) {
        if (moves.flow == FLOW_CALL)
            forget_registers(prologue);
        else if (moves.flow != FLOW_NEXT || is_epilogue(prologue, &moves))
            break;
        for (size_t i = 0; i < moves.count; i++)
            prologue_apply(prologue, &moves.items[i]);
        code = code_skip(&code, moves.length);
    }
    return !code.size;
}

void prologue_free(struct prologue *prologue)
{
    map_free(&prologue->first_stores);
    map_free(&prologue->last_stores);
}
