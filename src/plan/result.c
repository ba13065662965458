/* An optimiser that sees all callers of a function may drop its result, and debug information does
 * not tell. The result counts as kept if the function computes it for nothing else, or if a caller
 * reads it. */
#include "plan/placement.h"
#include "sysdeps/moves.h"

enum { CALLER_DISTANCE = 256 << 10, MAX_CALLERS = 16, MAX_STEPS = 32, MAX_SWEEP = 1 << 14 };

static bool reads(const struct move *move, unsigned number)
{
    return (move->kind != MOVE_CLOBBER && move->from.number == number) ||
           (move->to.in_memory && move->to.number == number);
}

static bool writes(const struct move *move, unsigned number)
{
    return move->kind != MOVE_READ && !move->to.in_memory && move->to.number == number;
}

static bool is_computed_for_return(const struct move_reader *reader, struct code code,
                                   unsigned number)
{
    struct moves moves;
    bool is_unused = false;
    for (int left = MAX_SWEEP; left && reader->decode(&code, &moves); left--) {
        if (moves.flow == FLOW_RETURN && is_unused)
            return true;
        for (const struct move *move = moves.items; move < moves.items + moves.count; move++)
            is_unused = writes(move, number) || (is_unused && !reads(move, number));
        is_unused &= moves.flow == FLOW_NEXT && !moves.has_effect;
        code = code_skip(&code, moves.length);
    }
    return false;
}

static bool is_read_next(const struct move_reader *reader, struct code code, unsigned number)
{
    struct moves moves;
    for (int left = MAX_STEPS; left && reader->decode(&code, &moves); left--) {
        for (const struct move *move = moves.items; move < moves.items + moves.count; move++)
            if (reads(move, number) || writes(move, number))
                return reads(move, number);
        if (moves.flow != FLOW_NEXT)
            break;
        code = code_skip(&code, moves.length);
    }
    return false;
}

static bool is_used_by_caller(const struct plan_function *function,
                              const struct compiled_function *compiled, unsigned number)
{
    const struct move_reader *reader = function->abi->moves;
    uint64_t offset = compiled->entry - function->segment.address;
    struct code code = code_skip(&function->segment, offset - MIN(offset, CALLER_DISTANCE));
    code.size = MIN(code.size, 2 * CALLER_DISTANCE);
    bool is_call;
    for (int left = MAX_CALLERS; left && reader->find_transfer(&code, compiled->entry, &is_call);
         left--)
        if (is_call && is_read_next(reader, code, number))
            return true;
    return false;
}

bool result_is_kept(const struct value_place *place, const struct compiled_function *compiled,
                    const struct plan_function *function)
{
    const struct move_reader *reader = function->abi->moves;
    struct code code = plan_own_code(function, compiled);
    for (size_t i = 0; i < place->piece_count; i++) {
        const struct place_piece *piece = &place->pieces[i];
        unsigned number = piece->bank == BANK_WORDS ? reader->registers.result_words[piece->index]
                                                    : reader->registers.first_vector + piece->index;
        if (piece->bank == BANK_EXTENDED || !code.size ||
            (!is_computed_for_return(reader, code, number) &&
             !is_used_by_caller(function, compiled, number)))
            return false;
    }
    return true;
}
