/* Applies libdw's unwind rules, which are DWARF expressions. */
#include "unwind/step.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { STACK_SIZE = 16 };

struct evaluation {
    const struct unwind_step *step;
    address_t cfa;
    uint64_t stack[STACK_SIZE];
    size_t depth;
    bool is_value; /* else the result is the value's address */
    bool failed;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == STACK_SIZE)
        evaluation->failed = true;
    else
        evaluation->stack[evaluation->depth++] =
            evaluation->step->machine->word_size == 4 ? (uint32_t)value : value;
}

static uint64_t pop(struct evaluation *evaluation)
{
    if (evaluation->depth)
        return evaluation->stack[--evaluation->depth];
    evaluation->failed = true;
    return 0;
}

static uint64_t load(struct evaluation *evaluation, address_t address, size_t size)
{
    uint64_t value = 0;
    evaluation->failed |=
        size > sizeof value || !memory_read_all(evaluation->step->memory, address, &value, size);
    return value;
}

static uint64_t register_value(struct evaluation *evaluation, uint64_t number)
{
    const struct unwind_step *step = evaluation->step;
    if (number == step->machine->pc)
        return step->frame->pc;
    if (number < step->machine->register_count)
        return step->frame->dwarf[number];
    evaluation->failed = true;
    return 0;
}

static uint64_t combine(struct evaluation *evaluation, unsigned operation)
{
    uint64_t right = pop(evaluation), left = pop(evaluation);
    switch (operation) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        evaluation->failed = true;
        return 0;
    }
}

/* The value that `op` pushes. */
static uint64_t operate(struct evaluation *evaluation, const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return op->atom - DW_OP_lit0;
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return op->number;
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return register_value(evaluation, op->atom - DW_OP_breg0) + op->number;
    uint64_t top;
    switch (op->atom) {
    case DW_OP_bregx:
        return register_value(evaluation, op->number) + op->number2;
    case DW_OP_regx:
        evaluation->is_value = true;
        return register_value(evaluation, op->number);
    case DW_OP_call_frame_cfa:
        return evaluation->cfa;
    case DW_OP_plus_uconst:
        return pop(evaluation) + op->number;
    case DW_OP_dup:
        push(evaluation, top = pop(evaluation));
        return top;
    case DW_OP_deref:
        return load(evaluation, pop(evaluation), evaluation->step->machine->word_size);
    case DW_OP_deref_size:
        return load(evaluation, pop(evaluation), op->number);
    case DW_OP_stack_value:
        evaluation->is_value = true;
        return pop(evaluation);
    default:
        return combine(evaluation, op->atom);
    }
}

static bool evaluate(struct evaluation evaluation, const Dwarf_Op *ops, size_t count,
                     uint64_t *result)
{
    for (size_t i = 0; i < count && !evaluation.failed; i++)
        push(&evaluation, operate(&evaluation, &ops[i]));
    uint64_t value = pop(&evaluation);
    if (!evaluation.is_value && !evaluation.failed)
        value = load(&evaluation, value, evaluation.step->machine->word_size);
    if (!evaluation.failed)
        *result = value;
    return !evaluation.failed;
}

enum unwind_outcome unwind_rules_step(const struct unwind_step *step, struct Dwarf_Frame_s *rules)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    struct evaluation start = {.step = step};
    if (dwarf_frame_cfa(rules, &ops, &count) != 0 ||
        !evaluate((struct evaluation){.step = step, .is_value = true}, ops, count, &start.cfa))
        return UNWIND_FAILED;

    /* A register without a usable rule keeps its value, which matters only if a caller's rule
     * depends on it. */
    struct unwind_registers *caller = step->caller;
    caller->dwarf[step->machine->stack_pointer] = start.cfa;
    for (unsigned i = 0; i < step->machine->register_count; i++)
        if (dwarf_frame_register(rules, (int)i, room, &ops, &count) == 0 && count)
            evaluate(start, ops, count, &caller->dwarf[i]);

    bool is_signal;
    int column = dwarf_frame_info(rules, NULL, NULL, &is_signal);
    if (dwarf_frame_register(rules, column, room, &ops, &count) != 0)
        return UNWIND_FAILED;
    if (!count && ops)
        return UNWIND_OUTERMOST;
    Dwarf_Op unchanged = {.atom = DW_OP_regx, .number = column};
    if (!evaluate(start, count ? ops : &unchanged, count ? count : 1, &caller->pc))
        return UNWIND_FAILED;
    caller->pc = unwind_strip(step->machine, caller->pc);
    caller->pc_is_return_address = !is_signal;
    return caller->pc ? UNWIND_STEPPED : UNWIND_OUTERMOST;
}
