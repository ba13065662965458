#include "plan/usage.h"

#include "plan/prologue.h"

#include <string.h>

enum { MAX_INSTRUCTIONS = 1 << 12 };

struct sweep {
    struct usage *usage;
    struct prologue state;
    struct tracked_register in_body[MOVE_REGISTERS]; /* for the code that follows an epilogue */
    bool has_body, has_branched;
    bool is_set[MOVE_REGISTERS]; /* since the last call */
};

static void note_access(struct sweep *sweep, unsigned number, int32_t offset, uint32_t size)
{
    struct origin address = prologue_address(&sweep->state, number, offset);
    if (address.kind)
        VECTOR_PUSH(&sweep->usage->accesses, (struct access){address.number, address.offset, size});
}

static void note_move(struct sweep *sweep, const struct move *move)
{
    const struct register_map *map = sweep->usage->map;
    struct move_operand from = move->from, to = move->to;
    if (move->kind != MOVE_READ && !to.in_memory)
        sweep->is_set[to.number] = true;
    if (move->kind == MOVE_CLOBBER)
        return;
    struct origin value = sweep->state.registers[from.number].bytes[0];
    bool from_frame = from.number == map->stack_pointer || from.number == map->frame_pointer;
    bool to_frame = to.number == map->stack_pointer || to.number == map->frame_pointer;
    if (value.kind == ORIGIN_REGISTER) {
        sweep->usage->reads_register[value.number] = true;
        sweep->usage->reads_at_once[value.number] |= !sweep->has_branched;
    }
    if (from.in_memory)
        note_access(sweep, from.number, from.offset, move->size);
    else if (move->kind == MOVE_READ ? !from_frame : !to_frame && (to.in_memory || from_frame))
        note_access(sweep, from.number, move->kind == MOVE_ADD ? from.offset : 0, 0);
}

/* A register that has not been set may be passed on, or only be left over. The first seldom is. */
static void note_call(struct sweep *sweep)
{
    const struct register_map *map = sweep->usage->map;
    for (size_t word = 0; word < map->common_words; word++)
        if (!word || sweep->is_set[map->entry_words[word]])
            note_access(sweep, map->entry_words[word], 0, 0);
    for (size_t word = 0; word < map->common_words; word++)
        sweep->state.registers[map->entry_words[word]] = (struct tracked_register){0};
    for (size_t i = 0; i < CAPTURE_VECTORS; i++)
        sweep->state.registers[map->first_vector + i] = (struct tracked_register){0};
    memset(sweep->is_set, 0, sizeof sweep->is_set);
}

/* Without a frame, a jump that ends the code is a tail call. */
static void note_transfer(struct sweep *sweep, enum move_flow flow, bool is_last)
{
    struct origin top = prologue_address(&sweep->state, sweep->usage->map->stack_pointer, 0);
    bool has_frame = !top.kind || top.offset || top.number != sweep->usage->map->stack_pointer;
    if (flow == FLOW_CALL || (flow == FLOW_ELSEWHERE && !has_frame && (is_last || sweep->has_body)))
        note_call(sweep);
    if (has_frame)
        memcpy(sweep->in_body, sweep->state.registers, sizeof sweep->in_body);
    else if (sweep->has_body)
        memcpy(sweep->state.registers, sweep->in_body, sizeof sweep->in_body);
    sweep->has_body |= has_frame;
    sweep->has_branched = true;
}

void usage_find(struct usage *usage, const struct abi *abi, struct code code)
{
    *usage = (struct usage){.map = &abi->moves->registers};
    struct sweep *sweep = NEW(struct sweep);
    sweep->usage = usage;
    prologue_run(&sweep->state, abi, (struct code){0});
    struct moves moves;
    for (int left = MAX_INSTRUCTIONS; left && code.size && abi->moves->decode(&code, &moves);
         left--) {
        code = code_skip(&code, moves.length);
        for (size_t i = 0; i < moves.count; i++) {
            note_move(sweep, &moves.items[i]);
            prologue_apply(&sweep->state, &moves.items[i]);
        }
        if (moves.flow != FLOW_NEXT)
            note_transfer(sweep, moves.flow, !code.size);
    }
    prologue_free(&sweep->state);
    free(sweep);
}

void usage_free(struct usage *usage)
{
    VECTOR_FREE(&usage->accesses);
}

bool usage_reads_register(const struct usage *usage, const struct place_piece *piece)
{
    return usage
        ->reads_register[piece->bank == BANK_WORDS ? usage->map->entry_words[piece->index]
                                                   : usage->map->first_vector + piece->index];
}

bool usage_reads_stack(const struct usage *usage, uint32_t offset, uint32_t size)
{
    int64_t start = (int64_t)offset + usage->map->return_address_size;
    VECTOR_EACH (access, &usage->accesses)
        if (access->number == usage->map->stack_pointer && access->offset >= start &&
            access->offset < start + size)
            return true;
    return false;
}

byte_set usage_bytes_behind(const struct usage *usage, uint32_t word)
{
    byte_set bytes = 0;
    VECTOR_EACH (access, &usage->accesses)
        if (access->number == usage->map->entry_words[word] && access->offset >= 0)
            bytes |= byte_range(access->offset, access->size ? access->size : PLACE_MAX_SIZE);
    return bytes;
}
