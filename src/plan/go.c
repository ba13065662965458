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

static struct spread assign_results(struct assigner *assigner, const struct prototype *prototype)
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
    /* A spread that is all on the stack is taken to go on so, beyond the bytes that it has. */
    bool has_registers = assigner->used.words || assigner->used.vectors;
    return type->size > PLACE_MAX_SIZE && has_registers ? (struct spread){0} : spread;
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
    if (!prototype->compiled->result_is_untyped) {
        struct spread spread = assign_results(&assigner, prototype);
        placement->result = spread_gather(&spread, prototype->result);
    }
    return true;
}

/* Gives each parameter its offset in the frame, where those in registers have room to be spilled
 * after the results. Returns the frame's size; `padding` is what another could be hidden in. */
static size_t lay_out(const struct prototype *prototype, struct assigner assigner, size_t *offsets,
                      size_t *padding)
{
    bool is_spilled[PROTOTYPE_MAX_PARAMETERS];
    size_t word = assigner.word_size, spilled = 0, used = 0;
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct type *type = prototype->parameters[i].type;
        size_t stack = assigner.used.stack;
        assign(&assigner, type, 0, &(struct spread){0});
        is_spilled[i] = type->size && assigner.used.stack == stack;
        offsets[i] = align_up(is_spilled[i] ? spilled : stack, MIN(type->alignment, word));
        spilled = is_spilled[i] ? offsets[i] + type->size : spilled;
        used += type->size;
    }
    *padding = align_up(assigner.used.stack, word) + align_up(spilled, word) - used;
    assign_results(&assigner, prototype);
    size_t spill_start = align_up(assigner.used.stack, word);
    for (size_t i = 0; i < prototype->parameter_count; i++)
        offsets[i] += is_spilled[i] ? spill_start : 0;
    bool has_dictionary = prototype->compiled->go_dictionary != SIZE_MAX;
    return spill_start + align_up(spilled, word) + (has_dictionary ? word : 0);
}

/* Whether the runtime's account leaves no room for a blank parameter. If it does, `*certain` of
 * them still come before any. */
static bool has_no_blank(const struct prototype *prototype, const struct go_arguments *runtime,
                         struct assigner assigner, size_t *certain)
{
    size_t count = prototype->parameter_count, offsets[PROTOTYPE_MAX_PARAMETERS], padding;
    *certain = 0;
    if (!runtime->is_known || lay_out(prototype, assigner, offsets, &padding) != runtime->size)
        return false;
    if (!padding || (runtime->lists_all && runtime->listed == count))
        return true;
    /* A blank one at a parameter that is aligned to a word would move the next, or the end. */
    for (size_t i = 0; i < MIN(count, runtime->listed) && runtime->offsets[i] == offsets[i]; i++)
        if (i && prototype->parameters[i - 1].type->alignment >= assigner.word_size)
            *certain = i;
    return false;
}

/* Whatever the arguments are, they move only the results that are on the stack. */
static struct placed_value place_result_alone(const struct prototype *prototype,
                                              struct assigner assigner)
{
    if (prototype->compiled->result_is_untyped)
        return (struct placed_value){0};
    struct spread spread = assign_results(&assigner, prototype);
    for (size_t at = 0; at < PLACE_MAX_SIZE; at++)
        spread.bytes[at].is_known &= spread.bytes[at].bank != BANK_STACK;
    return spread_gather(&spread, prototype->result);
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
    size_t certain;
    if (!compiled->go_omits_blanks ||
        has_no_blank(prototype, &function->go_arguments, assigner, &certain))
        return;
    for (size_t i = certain; i < prototype->parameter_count; i++)
        placement->parameters[i] = (struct placed_value){0};
    placement->result = place_result_alone(prototype, assigner);
}
