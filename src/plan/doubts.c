#include "plan/doubts.h"

static bool are_out_of_order(const struct spread *earlier, const struct spread *later,
                             bool keeps_order)
{
    for (enum register_bank bank = BANK_WORDS; bank <= BANK_VECTORS; bank++) {
        uint32_t first[2], last[2];
        if (spread_registers(earlier, bank, &first[0], &last[0]) &&
            spread_registers(later, bank, &first[1], &last[1]) && first[1] <= last[0] &&
            (keeps_order || first[0] == first[1]))
            return true;
    }
    return false;
}

/* After `a = b`, optimised code may describe a by b's register from the entry on. Of LLVM's stack
 * offsets none is sure, since they count from a stack pointer that the entry does not have yet.
 * Nor is any of its constants: after `a *= 2` it gives the new value in the same way. */
void doubts_drop(struct spread *described, const struct prototype *prototype, bool keeps_order)
{
    const struct compiled_function *compiled = prototype->compiled;
    size_t count = prototype->parameter_count;
    bool is_doubtful[PROTOTYPE_MAX_PARAMETERS] = {0};
    for (size_t i = 0; compiled->is_optimised && i < count; i++) {
        uint32_t first, last;
        is_doubtful[i] |=
            compiled->by_llvm && (spread_registers(&described[i], BANK_STACK, &first, &last) ||
                                  described[i].is_constant);
        for (size_t later = i + 1; later < count; later++) {
            if (are_out_of_order(&described[i], &described[later], keeps_order)) {
                bool prefers = described[i].from_prologue != described[later].from_prologue;
                is_doubtful[i] |= !prefers || described[i].from_prologue;
                is_doubtful[later] |= !prefers || described[later].from_prologue;
                described[i].is_disputed = true;
            }
        }
    }
    for (size_t i = 0; i < count; i++)
        if (is_doubtful[i])
            described[i] = (struct spread){.is_disputed = described[i].is_disputed};
}

static bool reads_undescribed_register(const struct spread *described,
                                       const struct prototype *prototype, const struct usage *usage,
                                       enum register_bank bank, uint32_t count)
{
    uint32_t first, last;
    for (uint32_t index = 0; index < count; index++) {
        bool is_described = bank == BANK_WORDS && !index &&
                            prototype->result->kind == TYPE_STRUCT; /* or its address */
        for (size_t i = 0; i < prototype->parameter_count; i++)
            is_described |= spread_registers(&described[i], bank, &first, &last) &&
                            first <= index && index <= last;
        if (!is_described && usage_reads_register(usage, &(struct place_piece){bank, index, 0, 0}))
            return true;
    }
    return false;
}

static bool has_twin_without_location(const struct prototype *prototype, size_t index)
{
    const struct type *type = prototype->parameters[index].type;
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct type *other = prototype->parameters[i].type;
        const struct parameter_location *location = &prototype->compiled->locations[i];
        if (!location->alive && !location->piece_count && other->kind == type->kind &&
            other->size == type->size)
            return true;
    }
    return false;
}

/* Clang 19 loses all the first locations of some functions' scalars, which then read registers
 * that none names. After `a = b` only a has b's register, and no conflict shows it. */
void doubts_drop_survivors(struct spread *described, const struct prototype *prototype,
                           const struct convention *convention, const struct usage *usage)
{
    const struct variadic_rules *rules = &convention->variadic;
    if (!reads_undescribed_register(described, prototype, usage, BANK_WORDS, rules->word_count) &&
        !reads_undescribed_register(described, prototype, usage, BANK_VECTORS, rules->vector_count))
        return;
    for (size_t i = 0; i < prototype->parameter_count; i++)
        if (prototype->parameters[i].type->kind != TYPE_STRUCT && described[i].bytes[0].is_known &&
            has_twin_without_location(prototype, i))
            described[i] = (struct spread){.is_disputed = true};
}
