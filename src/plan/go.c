/* "Go internal ABI specification", in the Go compiler's abi-internal.md. Without registers it is
 * Go's older convention, ABI0. Go's locations are often incomplete, so they only serve as a check.
 */
#include "plan/placement.h"
#include "sysdeps/moves.h"

#include <string.h>

struct assigner {
    const struct register_map *map;
    const uint8_t *captured; /* the register in each word */
    uint32_t word_size, word_count, vector_count;
    struct place_cursor used;
    struct spread *spread;
};

static void put(struct assigner *assigner, enum register_bank bank, uint32_t index, uint32_t offset,
                uint32_t size)
{
    struct value_place place = place_in_register(bank, index, size);
    struct spread part;
    place.pieces[0].offset = offset;
    spread_place(&part, &place, size);
    for (size_t at = 0; at < PLACE_MAX_SIZE; at++)
        if (part.bytes[at].is_known)
            assigner->spread->bytes[at] = part.bytes[at];
}

static bool take_word(struct assigner *assigner, uint32_t offset, uint32_t size)
{
    if (assigner->used.words == assigner->word_count)
        return false;
    const uint8_t *word =
        memchr(assigner->captured, assigner->map->go_words[assigner->used.words++],
               assigner->map->word_count);
    if (word)
        put(assigner, BANK_WORDS, word - assigner->captured, offset, size);
    return true;
}

static bool take_registers(struct assigner *assigner, const struct type *type, uint32_t offset)
{
    switch (type->kind) {
    case TYPE_REAL:
        if (assigner->used.vectors < CAPTURE_VECTORS)
            put(assigner, BANK_VECTORS, assigner->used.vectors, offset, type->size);
        return assigner->used.vectors++ < assigner->vector_count;
    case TYPE_STRUCT:
        for (size_t i = 0; i < type->field_count; i++)
            if (!take_registers(assigner, type->fields[i].type, offset + type->fields[i].offset))
                return false;
        return true;
    case TYPE_ARRAY:
        return !type->size ||
               (type->length.value == 1 && take_registers(assigner, type->target, offset));
    case TYPE_VARIANT: /* an interface */
        return take_word(assigner, offset, assigner->word_size) &&
               take_word(assigner, offset + assigner->word_size, assigner->word_size);
    default:
        return take_word(assigner, offset, type->size);
    }
}

/* Adds a value to `spread`, at `offset`. */
static void assign(struct assigner *assigner, const struct type *type, uint32_t offset,
                   struct spread *spread)
{
    struct place_cursor before = assigner->used;
    struct spread trial = *spread;
    assigner->spread = &trial;
    if (!type->size || !take_registers(assigner, type, offset)) {
        trial = *spread;
        assigner->used = before;
        struct value_place place =
            place_on_stack(&assigner->used, type->size, MIN(type->alignment, assigner->word_size));
        put(assigner, BANK_STACK, place.stack_offset + assigner->map->go_stack_offset, offset,
            MIN(type->size, PLACE_MAX_SIZE));
    }
    assigner->spread = NULL;
    *spread = trial;
}

static struct placed_value assign_results(struct assigner *assigner,
                                          const struct prototype *prototype)
{
    const struct type *type = prototype->result;
    struct spread spread = {0};
    assigner->captured = assigner->map->result_words;
    assigner->used =
        (struct place_cursor){.stack = align_up(assigner->used.stack, assigner->word_size)};
    if (prototype->compiled->go_result_count == 1)
        assign(assigner, type, 0, &spread);
    else
        for (size_t i = 0; i < type->field_count; i++)
            assign(assigner, type->fields[i].type, type->fields[i].offset, &spread);
    return spread_gather(&spread, type);
}

/* Returns false if a location says otherwise. */
static bool assign_all(struct placement *placement, const struct prototype *prototype,
                       struct assigner assigner, const struct spread *described, size_t dictionary)
{
    for (size_t i = 0; i <= prototype->parameter_count; i++) {
        struct spread spread = {0};
        struct type word = {TYPE_INTEGER, .size = assigner.word_size,
                            .alignment = assigner.word_size};
        if (i == dictionary)
            assign(&assigner, &word, 0, &(struct spread){0});
        if (i == prototype->parameter_count)
            break;
        const struct type *type = prototype->parameters[i].type;
        assign(&assigner, type, 0, &spread);
        if (prototype->compiled->locations[i].is_untyped)
            return true; /* and the rest stay unknown */
        bool is_scalar = type->kind == TYPE_INTEGER || type->kind == TYPE_POINTER;
        if (is_scalar && spread.bytes[0].bank == BANK_WORDS && !described[i].from_prologue &&
            described[i].bytes[0].bank == BANK_WORDS && spread_contradicts(&spread, &described[i]))
            return false;
        placement->parameters[i] = spread_gather(&spread, type);
    }
    if (!prototype->compiled->result_is_untyped)
        placement->result = assign_results(&assigner, prototype);
    return true;
}

void go_place(struct placement *placement, const struct prototype *prototype,
              const struct plan_function *function, const struct spread *described)
{
    const struct compiled_function *compiled = prototype->compiled;
    const struct register_map *map = &function->abi->moves->registers;
    struct assigner assigner = {
        .map = map,
        .captured = map->entry_words,
        .word_size = abi_word(function->abi),
        .word_count = compiled->go_uses_registers ? map->go_word_count : 0,
        .vector_count = compiled->go_uses_registers ? map->go_vector_count : 0,
    };
    memset(placement, 0, sizeof *placement);
    if (!assign_all(placement, prototype, assigner, described, compiled->go_dictionary))
        memset(placement, 0, sizeof *placement);
}
