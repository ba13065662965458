#include "plan/sources.h"

#include <string.h>

enum { WORD_SIZE = 8, VECTOR_SIZE = 16 };

_Static_assert((int)PLACE_MAX_PIECES <= SOURCE_MAX_PIECES, "a source holds any place");
_Static_assert((int)PLACE_MAX_SIZE <= SOURCE_MAX_SIZE, "a source holds any place");

void sources_init(struct sources *sources, const struct prototype *prototype,
                  const struct convention *convention, const struct plan_function *function)
{
    *sources = (struct sources){.prototype = prototype, .convention = convention};
    placement_find(&sources->placement, prototype, convention, function);
}

void sources_free(struct sources *sources)
{
    VECTOR_FREE(&sources->keeps);
    arena_free(&sources->arena);
}

static uint16_t use_register(struct sources *sources, enum register_bank bank, uint32_t index,
                             enum capture_phase phase)
{
    if (bank == BANK_STACK)
        return PIECE_ON_STACK + index;
    if (bank == BANK_WORDS)
        return offsetof(struct capture_registers, words) + index * WORD_SIZE;
    if (bank == BANK_VECTORS) {
        sources->needs[phase] |= CAPTURE_NEEDS_VECTORS;
        return offsetof(struct capture_registers, vectors) + index * VECTOR_SIZE;
    }
    sources->needs[phase] |= CAPTURE_NEEDS_EXTENDED;
    return offsetof(struct capture_registers, extended) + index * VECTOR_SIZE;
}

static struct capture_source source_of(struct sources *sources, const struct value_place *place,
                                       uint32_t size, enum capture_phase phase)
{
    struct capture_source source = {.holds_address = place->holds_address};
    if (place->kind == PLACE_STACK) {
        source.kind = SOURCE_STACK;
        source.offset = place->stack_offset;
    } else if (place->kind == PLACE_CONSTANT) {
        source.kind = SOURCE_IMMEDIATE;
        memcpy(source.immediate, &place->constant, sizeof source.immediate);
    } else if (place->kind == PLACE_REGISTERS) {
        source.kind = SOURCE_PIECES;
        for (size_t i = 0; i < place->piece_count; i++) {
            const struct place_piece *piece = &place->pieces[i];
            if (piece->index >= PIECE_ON_STACK)
                return (struct capture_source){.kind = SOURCE_NONE};
            source.pieces[source.piece_count++] =
                (struct capture_piece){use_register(sources, piece->bank, piece->index, phase),
                                       piece->offset, piece->size};
        }
        if (source.piece_count == 1 && source.pieces[0].to == 0 &&
            place->pieces[0].bank != BANK_STACK &&
            (place->holds_address || source.pieces[0].size >= size)) {
            source.kind = SOURCE_REGISTERS;
            source.offset = source.pieces[0].from;
        }
    }
    return source;
}

static struct capture_source kept_at(uint64_t word)
{
    return (struct capture_source){.kind = SOURCE_KEPT, .offset = word * WORD_SIZE};
}

static struct capture_source keep(struct sources *sources, struct capture_source from,
                                  uint32_t size)
{
    uint32_t words = align_up(size, WORD_SIZE) / WORD_SIZE;
    if (from.kind == SOURCE_NONE || sources->kept_count + words > CAPTURE_KEPT)
        return (struct capture_source){.kind = SOURCE_NONE};
    struct capture_step step = {
        .kind = STEP_KEEP, .source = from, .operand = sources->kept_count, .size = size};
    VECTOR_PUSH(&sources->keeps, step);
    sources->kept_count += words;
    return kept_at(step.operand);
}

static bool is_same_source(const struct capture_source *a, const struct capture_source *b)
{
    return a->kind == b->kind && a->offset == b->offset &&
           !memcmp(a->pieces, b->pieces, sizeof a->pieces);
}

static struct capture_source keep_once(struct sources *sources, struct capture_source from,
                                       uint32_t size)
{
    VECTOR_EACH (step, &sources->keeps)
        if (step->size == size && is_same_source(&step->source, &from))
            return kept_at(step->operand);
    return keep(sources, from, size);
}

static struct capture_source keep_place(struct sources *sources, const struct value_place *place,
                                        uint32_t size)
{
    struct capture_source from = source_of(sources, place, size, CAPTURE_ENTRY);
    from.holds_address = false;
    struct capture_source kept = keep_once(
        sources, from, place->holds_address ? sources->prototype->model->word_size : size);
    kept.holds_address = place->holds_address;
    return kept;
}

struct capture_source sources_parameter(struct sources *sources, size_t index,
                                        enum capture_phase phase)
{
    if (sources->prototype->parameters[index].view_of == VIEW_OF_RESULT && phase == CAPTURE_RETURN)
        return sources_result(sources);
    const struct value_place *place = &sources->placement.parameters[index].place;
    uint32_t size = sources->prototype->parameters[index].type->size;
    return phase == CAPTURE_ENTRY ? source_of(sources, place, size, phase)
                                  : keep_place(sources, place, size);
}

struct capture_source sources_result(struct sources *sources)
{
    uint32_t size = sources->prototype->result->size;
    const struct value_place *place = &sources->placement.result.place;
    return place->at_entry ? keep_place(sources, place, size)
                           : source_of(sources, place, size, CAPTURE_RETURN);
}

struct capture_source sources_entry_errno(struct sources *sources)
{
    struct capture_source kept =
        keep(sources, (struct capture_source){.kind = SOURCE_IMMEDIATE}, WORD_SIZE);
    if (kept.kind == SOURCE_KEPT)
        sources->keeps.items[sources->keeps.count - 1].kind = STEP_KEEP_ERRNO;
    return kept;
}

static struct capture_bank bank_left(struct sources *sources, enum register_bank bank,
                                     uint32_t used, uint32_t count)
{
    if (used >= count)
        return (struct capture_bank){0};
    return (struct capture_bank){
        .offset = use_register(sources, bank, used, CAPTURE_ENTRY),
        .stride = bank == BANK_WORDS ? WORD_SIZE : VECTOR_SIZE,
        .count = count - used,
        .known = count - used,
    };
}

/* Keeps one word of each register, for as many as fit. */
static struct capture_bank keep_bank(struct sources *sources, struct capture_bank bank)
{
    struct capture_bank kept = {sources->kept_count * WORD_SIZE, WORD_SIZE, .count = bank.count};
    for (; kept.known < bank.count; kept.known++) {
        struct capture_source from = {SOURCE_REGISTERS,
                                      .offset = bank.offset + kept.known * bank.stride};
        if (keep(sources, from, WORD_SIZE).kind == SOURCE_NONE)
            break;
    }
    return kept;
}

struct capture_variadic sources_variadic(struct sources *sources, enum capture_phase phase)
{
    const struct variadic_rules *rules = &sources->convention->variadic;
    const struct abi_model *model = sources->prototype->model;
    struct capture_variadic variadic = {
        .uses_stack = rules->uses_stack,
        .long_double_in_vector = rules->long_double_in_vector,
        .long_double_size = model->long_double_size,
        .long_double_alignment = model->long_double_alignment,
        .long_double_bytes = model->long_double_is_x87 ? PAYLOAD_X87_SIZE : model->long_double_size,
        .words =
            bank_left(sources, BANK_WORDS, sources->placement.unnamed.words, rules->word_count),
        .vectors = bank_left(sources, BANK_VECTORS, sources->placement.unnamed.vectors,
                             rules->vector_count),
        .stack_address = offsetof(struct capture_registers, stack),
        .stack_offset = sources->placement.unnamed.stack,
    };
    if (sources->placement.unnamed_are_unknown) {
        variadic.uses_stack = false;
        variadic.words = variadic.vectors = (struct capture_bank){0};
    }
    if (phase == CAPTURE_ENTRY)
        return variadic;

    struct capture_source stack = {SOURCE_REGISTERS, .offset = variadic.stack_address};
    stack = keep(sources, stack, WORD_SIZE);
    variadic.is_kept = true;
    variadic.uses_stack &= stack.kind == SOURCE_KEPT;
    variadic.stack_address = stack.offset;
    variadic.words = keep_bank(sources, variadic.words);
    variadic.vectors = keep_bank(sources, variadic.vectors);
    return variadic;
}
