/* The calling convention is right about a function that follows it, and its locations are the
 * check. Once an optimiser or an attribute has changed the convention, only they are left. */
#include "plan/placement.h"

#include "plan/doubts.h"
#include "plan/usage.h"

#include <string.h>

struct placer {
    struct placement *placement;
    const struct prototype *prototype;
    const struct compiled_function *compiled;
    const struct convention *convention;
    const struct plan_function *function;
    struct spread *described; /* by parameter */
    bool result_by_reference, lacks_parameter;
    struct usage usage; /* empty until it is needed */
};

static const struct usage *usage_of(struct placer *placer)
{
    if (!placer->usage.map)
        usage_find(&placer->usage, placer->function->abi,
                   plan_own_code(placer->function, placer->compiled));
    return &placer->usage;
}

static uint32_t passed_size(const struct placer *placer, size_t index)
{
    return placer->placement->parameters[index].place.holds_address
               ? placer->prototype->model->word_size
               : placer->prototype->parameters[index].type->size;
}

/* GCC does not say which classes are passed by reference, but a location shows it. */
static void apply_convention(struct placer *placer)
{
    struct placement *placement = placer->placement;
    struct value_shape shape;
    placement->unnamed = (struct place_cursor){0};
    shape_of(placer->prototype->result, &shape)->by_reference = placer->result_by_reference;
    placement->result.place = placer->convention->place_result(&shape, &placement->unnamed);
    for (size_t i = 0; i < placer->prototype->parameter_count; i++) {
        const struct parameter *parameter = &placer->prototype->parameters[i];
        uint32_t same = parameter->output_of ? parameter->output_of : parameter->view_of;
        if (same) {
            if (same != VIEW_OF_RESULT)
                placement->parameters[i] = placement->parameters[same - 1];
            continue;
        }
        shape_of(parameter->type, &shape);
        if (placer->described && placer->compiled->language == LANGUAGE_CXX && shape.is_aggregate)
            shape.by_reference |= !placer->compiled->by_llvm && placer->described[i].holds_address;
        placement->parameters[i].place =
            placer->convention->place_argument(&shape, &placement->unnamed);
    }
}

static bool is_contradicted(const struct placer *placer, size_t index)
{
    struct spread expected;
    spread_place(&expected, &placer->placement->parameters[index].place,
                 passed_size(placer, index));
    return spread_contradicts(&expected, &placer->described[index]);
}

/* How many parameters have a type, from the first on. */
static size_t typed_count(const struct placer *placer)
{
    size_t count = 0;
    while (count < placer->prototype->parameter_count &&
           !placer->compiled->locations[count].is_untyped)
        count++;
    return count;
}

/* GCC names no convention, LLVM does not name regparm, and the locations may be too few to tell it.
 */
static bool reads_spare_register(struct placer *placer)
{
    const struct compiled_function *compiled = placer->compiled;
    const struct register_map *map = &placer->function->abi->moves->registers;
    bool has_registers = placer->convention->variadic.word_count;
    if ((compiled->by_llvm && has_registers) || compiled->is_variadic || compiled->is_clone ||
        !compiled->entry || typed_count(placer) < placer->prototype->parameter_count)
        return false;
    for (size_t word = 0; !has_registers && word < map->common_words; word++)
        if (usage_of(placer)->reads_register[map->entry_words[word]])
            return true;
    for (size_t word = placer->placement->unnamed.words;
         word < placer->convention->variadic.word_count; word++)
        if (usage_of(placer)->reads_at_once[map->entry_words[word]])
            return true;
    return false;
}

static bool convention_fits(struct placer *placer)
{
    for (size_t i = 0; i < typed_count(placer); i++)
        if (is_contradicted(placer, i))
            return false;
    return !reads_spare_register(placer);
}

/* The lowest word register that a location names; false if none does. */
static bool first_described_word(const struct placer *placer, uint32_t *word)
{
    uint32_t last;
    for (size_t i = 0; i < placer->prototype->parameter_count; i++)
        if (spread_registers(&placer->described[i], BANK_WORDS, word, &last))
            return true;
    return false;
}

/* A hidden pointer to the result shifts the parameters, which shows whether there is one. */
static bool fit_convention(struct placer *placer)
{
    const struct compiled_function *compiled = placer->compiled;
    apply_convention(placer);
    if (convention_fits(placer))
        return true;
    if (compiled->language != LANGUAGE_CXX || compiled->by_llvm || compiled->is_clone ||
        placer->prototype->result->kind != TYPE_STRUCT)
        return false;
    placer->result_by_reference = !placer->result_by_reference;
    apply_convention(placer);
    if (convention_fits(placer))
        return true;
    placer->result_by_reference = !placer->result_by_reference;
    apply_convention(placer);
    return false;
}

/* Where that pointer has a register of its own, only a read of it shows it. Returns false if it
 * stays open whether there is one. */
static bool find_result_pointer(struct placer *placer)
{
    struct value_shape shape;
    struct place_cursor taken = {0};
    if (!placer->prototype->result->may_be_by_reference)
        return true;
    shape_of(placer->prototype->result, &shape)->by_reference = false;
    if (placer->convention->place_result(&shape, &taken).holds_address)
        return true;
    shape.by_reference = true;
    struct value_place place = placer->convention->place_result(&shape, &taken);
    if (taken.words || taken.stack)
        return true;
    placer->result_by_reference = usage_reads_register(usage_of(placer), place.pieces);
    return placer->result_by_reference;
}

/* LLVM may describe an object by the stack slot that holds its address. */
static void drop_address_slots(struct placer *placer)
{
    apply_convention(placer);
    for (size_t i = 0; i < typed_count(placer); i++) {
        const struct value_place *place = &placer->placement->parameters[i].place;
        struct spread *described = &placer->described[i];
        if (place->kind == PLACE_STACK && place->holds_address && !described->holds_address &&
            described->bytes[0].is_known && described->bytes[0].bank == BANK_STACK &&
            described->bytes[0].index == place->stack_offset)
            *described = (struct spread){0};
    }
}

static void use_location(struct placer *placer, size_t index)
{
    const struct type *type = placer->prototype->parameters[index].type;
    placer->placement->parameters[index] = placer->compiled->locations[index].is_untyped
                                               ? (struct placed_value){0}
                                               : spread_gather(&placer->described[index], type);
}

/* The bytes that the function may use. Clang 19 can lose every location of a scalar, so the code
 * alone decides for one that has none, where no removal of another can have moved it. */
static byte_set alive_bytes(const struct placer *placer, size_t index)
{
    const struct type *type = placer->prototype->parameters[index].type;
    uint64_t alive = placer->compiled->locations[index].alive;
    return alive || placer->compiled->is_local || type->kind == TYPE_STRUCT
               ? alive
               : byte_range(0, type->size);
}

/* A location that begins after the entry may be that of a new value. */
static bool is_used(struct placer *placer, size_t index, const struct place_piece *piece)
{
    const struct spread *described = &placer->described[index];
    if (!(byte_range(piece->offset, piece->size) & alive_bytes(placer, index)))
        return false;
    return (described->bytes[piece->offset].is_known && !described->from_prologue &&
            !is_contradicted(placer, index)) ||
           usage_reads_register(usage_of(placer), piece);
}

/* LLVM lets a caller pass nothing for what the function does not use. Returns whether all is
 * used. */
static bool drop_unused(struct placer *placer, size_t index)
{
    struct placed_value *value = &placer->placement->parameters[index];
    const struct type *type = placer->prototype->parameters[index].type;
    const struct parameter_location *location = &placer->compiled->locations[index];
    bool is_whole = value->place.kind != PLACE_REGISTERS || value->place.holds_address;
    if (!is_whole) {
        for (size_t i = 0; i < value->place.piece_count; i++) {
            const struct place_piece *piece = &value->place.pieces[i];
            value->missing |=
                is_used(placer, index, piece) ? 0 : byte_range(piece->offset, piece->size);
        }
    } else if (value->place.kind == PLACE_STACK
                   ? !usage_reads_stack(usage_of(placer), value->place.stack_offset,
                                        passed_size(placer, index))
                   : !location->alive) {
        *value = (struct placed_value){0};
        return false;
    } else if (type->size <= 2 * sizeof(uint64_t) && !value->place.holds_address) {
        value->missing = shape_bytes(type) & ~alive_bytes(placer, index);
    }
    return !value->missing;
}

/* Whether LLVM may pass what a parameter points to, or its fields, in its place. */
static bool may_be_promoted(const struct placer *placer, size_t index)
{
    const struct value_place *place = &placer->placement->parameters[index].place;
    const struct type *type = placer->prototype->parameters[index].type;
    const struct spread *described = &placer->described[index];
    if (type->kind == TYPE_POINTER || place->holds_address)
        return !described->bytes[0].is_known;
    return place->kind == PLACE_STACK && type->kind != TYPE_INTEGER && type->kind != TYPE_REAL;
}

/* A parameter that has no location at the entry may be the one whose removal has moved the next. */
static bool may_be_removed(const struct placer *placer, size_t index)
{
    const struct value_place *place = &placer->placement->parameters[index].place;
    enum register_bank bank = place->kind == PLACE_REGISTERS ? place->pieces[0].bank : BANK_STACK;
    uint32_t first, last;
    for (size_t i = index; i < placer->prototype->parameter_count; i++)
        if (spread_registers(&placer->described[i], bank, &first, &last))
            return is_contradicted(placer, i);
    return false;
}

static bool is_container(const struct type *type)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].type->null_is_empty)
            return true;
    return type->kind != TYPE_STRUCT || type->lens == LENS_INNER;
}

/* GCC does not fill in those members of a temporary object that it knows are not read. */
static void drop_unread_members(struct placer *placer, size_t index)
{
    struct placed_value *value = &placer->placement->parameters[index];
    const struct type *type = placer->prototype->parameters[index].type;
    if (!value->place.holds_address)
        return;
    const struct place_piece *piece = value->place.pieces;
    byte_set read = 0;
    if (value->place.kind == PLACE_REGISTERS && piece->bank == BANK_WORDS)
        read = usage_bytes_behind(usage_of(placer), piece->index);
    value->missing = is_container(type) ? 0 : shape_bytes(type) & ~read;
    if (!read)
        *value = (struct placed_value){0};
}

static void place_parameters(struct placer *placer, bool follows_convention)
{
    const struct compiled_function *compiled = placer->compiled;
    bool is_seen = compiled->is_optimised && !placer->function->is_imported && compiled->entry;
    bool may_drop = is_seen && compiled->by_llvm;
    bool may_shift = may_drop && compiled->is_local;
    bool in_step = follows_convention;
    for (size_t i = 0; i < placer->prototype->parameter_count; i++) {
        const struct parameter_location *location = &compiled->locations[i];
        in_step &= !location->is_untyped;
        if (may_shift)
            in_step &= !is_contradicted(placer, i) && !may_be_promoted(placer, i) &&
                       !may_be_removed(placer, i) && !placer->described[i].is_disputed &&
                       !(location->piece_count && location->pieces[0].kind == LOCATION_CONSTANT);
        if (in_step && may_drop && !drop_unused(placer, i) && may_shift)
            in_step = false;
        if (!in_step)
            use_location(placer, i);
        if (is_seen && !compiled->by_llvm && compiled->language == LANGUAGE_CXX)
            drop_unread_members(placer, i);
    }
    placer->placement->unnamed_are_unknown =
        !follows_convention || typed_count(placer) < placer->prototype->parameter_count;
}

/* Unoptimised clang leaves out an unused parameter that is passed by reference. Where no mangled
 * name has put it back, the later ones would be shown at the wrong position. */
static void drop_after_omitted(struct placer *placer)
{
    size_t count = placer->prototype->parameter_count, first = 0;
    apply_convention(placer);
    while (first < typed_count(placer) && !is_contradicted(placer, first))
        first++;
    if (first == typed_count(placer))
        return;
    const struct spread *described = &placer->described[first];
    const struct value_place *expected = &placer->placement->parameters[first].place;
    uint32_t lowest, highest;
    bool is_later = expected->kind == PLACE_STACK
                        ? spread_registers(described, BANK_STACK, &lowest, &highest) &&
                              lowest > expected->stack_offset
                        : described->holds_address == expected->holds_address;
    for (size_t i = first; is_later && i < count; i++)
        placer->described[i] = (struct spread){0};
    placer->lacks_parameter = is_later;
}

/* With ms_abi, GCC may locate a parameter in the slot that the caller has left for its register. */
static void drop_home_slots(struct placer *placer)
{
    struct placer trial = *placer;
    trial.convention = placer->convention->windows;
    apply_convention(&trial);
    uint32_t first, last;
    for (size_t i = 0; i < placer->prototype->parameter_count; i++)
        if (placer->placement->parameters[i].place.kind == PLACE_REGISTERS &&
            spread_registers(&placer->described[i], BANK_STACK, &first, &last))
            placer->described[i] = (struct spread){0};
    apply_convention(placer);
}

/* LLVM's stack offsets are in doubt, but only by what a call pushes, which keeps the stack aligned.
 * Any other difference shows regparm. */
static bool is_shifted(struct placer *placer)
{
    enum { STACK_ALIGNMENT = 16 };
    apply_convention(placer);
    for (size_t i = 0; i < typed_count(placer); i++) {
        const struct spread *described = &placer->described[i];
        uint32_t expected = placer->placement->parameters[i].place.stack_offset;
        if (described->bytes[0].is_known && described->bytes[0].bank == BANK_STACK &&
            (expected - described->bytes[0].index) % STACK_ALIGNMENT)
            return true;
        if (described->has_late_offset && (expected - described->late_offset) % STACK_ALIGNMENT)
            return true;
    }
    return false;
}

static bool may_have_changed(const struct placer *placer)
{
    const struct compiled_function *compiled = placer->compiled;
    return compiled->is_clone ||
           (compiled->by_llvm && compiled->is_optimised && compiled->is_local);
}

/* On i386, optimisers pass arguments in registers to a function whose callers they all see. Only
 * GCC's stack offsets can show that it has not. */
static bool may_take_registers(const struct placer *placer)
{
    const struct compiled_function *compiled = placer->compiled;
    if (compiled->by_llvm)
        return may_have_changed(placer);
    uint32_t first, last;
    for (size_t i = 0; i < placer->prototype->parameter_count; i++)
        if (spread_registers(&placer->described[i], BANK_STACK, &first, &last))
            return false;
    return compiled->is_local && compiled->entry;
}

/* LLVM marks a function whose parameters it has changed in place of naming its convention; the
 * Windows one has no use for the first two registers of the usual one. GCC never names it, and
 * leaves an unused parameter without a location only if that convention passes it by reference. */
static bool may_hide_windows_convention(const struct placer *placer)
{
    const struct compiled_function *compiled = placer->compiled;
    uint32_t word;
    if (!placer->convention->windows)
        return false;
    if (compiled->by_llvm)
        return compiled->is_clone && !(first_described_word(placer, &word) && word < 2);
    for (size_t i = 0; i < placer->prototype->parameter_count; i++)
        if (compiled->locations[i].alive)
            return false;
    return compiled->entry && !compiled->is_clone && placer->prototype->parameter_count &&
           placer->placement->parameters[0].place.kind == PLACE_STACK;
}

/* Only the convention promises that the address of a result is returned too. */
static void check_result(struct placer *placer)
{
    struct value_place *place = &placer->placement->result.place;
    uint32_t word;
    bool is_known = !placer->compiled->result_is_untyped;
    is_known &= !place->holds_address || !placer->compiled->is_clone;
    if (place->holds_address && !place->at_entry) {
        bool is_taken = first_described_word(placer, &word) && word == 0;
        place->at_entry = placer->prototype->model->word_size == sizeof(uint64_t);
        is_known &= !is_taken && (place->at_entry || !may_have_changed(placer));
    } else if (!place->holds_address && may_have_changed(placer)) {
        is_known &= result_is_kept(place, placer->compiled, placer->function);
    }
    if (!is_known)
        *place = (struct value_place){.kind = PLACE_UNKNOWN};
}

static void place_c(struct placer *placer)
{
    const struct compiled_function *compiled = placer->compiled;
    const struct type *result = placer->prototype->result;
    bool is_64 = placer->prototype->model->word_size == sizeof(uint64_t);
    bool has_regparm = compiled->by_llvm && !is_64 && is_shifted(placer);
    doubts_drop(placer->described, placer->prototype,
                compiled->by_llvm && !compiled->has_own_convention && is_64);
    if (compiled->by_llvm && compiled->is_optimised && compiled->entry)
        doubts_drop_survivors(placer->described, placer->prototype, placer->convention,
                              usage_of(placer));

    if (compiled->has_windows_convention && placer->convention->windows)
        placer->convention = placer->convention->windows;
    bool is_named = !compiled->has_own_convention || compiled->has_windows_convention;
    if (compiled->by_llvm && !compiled->is_optimised && is_named && is_64) {
        drop_address_slots(placer);
        drop_after_omitted(placer);
    }
    bool knows_result = find_result_pointer(placer);

    /* LLVM names any other convention but regparm, and takes one of its own only on i386. */
    bool fits = (fit_convention(placer) && !has_regparm) ||
                (compiled->by_llvm && compiled->is_optimised && is_64);
    if (!fits && !compiled->by_llvm && !compiled->is_clone && placer->convention->windows)
        drop_home_slots(placer);
    bool is_private = !is_64 && may_take_registers(placer);
    bool is_usual = !compiled->has_own_convention && (fits || may_have_changed(placer));
    uint32_t word;
    bool is_plain = (result->kind != TYPE_STRUCT && result->kind != TYPE_VARIANT &&
                     result->kind != TYPE_ARRAY && result->size <= sizeof(uint64_t));
    bool is_confirmed = (!result->may_be_by_reference || first_described_word(placer, &word)) &&
                        !may_hide_windows_convention(placer);

    place_parameters(placer, is_usual && fits && is_confirmed && !is_private &&
                                 !placer->lacks_parameter && !compiled->is_clone &&
                                 !compiled->result_is_untyped);
    if (!is_plain && (!is_usual || !is_confirmed || !knows_result))
        placer->placement->result.place = (struct value_place){.kind = PLACE_UNKNOWN};
    check_result(placer);
}

static void place_rust(struct placer *placer)
{
    doubts_drop(placer->described, placer->prototype, true);
    for (size_t i = 0; i < placer->prototype->parameter_count; i++)
        use_location(placer, i);
    placer->placement->result.place = rust_place_result(placer->prototype, placer->convention);
    check_result(placer);
}

void placement_find(struct placement *placement, const struct prototype *prototype,
                    const struct convention *convention, const struct plan_function *function)
{
    struct placer placer = {
        placement,  prototype, prototype->compiled,
        convention, function,  .result_by_reference = prototype->result->by_reference};
    memset(placement, 0, sizeof *placement);
    if (!placer.compiled || !function) {
        apply_convention(&placer);
        return;
    }
    placer.described = alloc_zeroed(prototype->parameter_count + 1, sizeof *placer.described);
    spread_locations(placer.described, prototype, function);
    if (placer.compiled->language == LANGUAGE_GO)
        go_place(placement, prototype, function, placer.described);
    else if (placer.compiled->language == LANGUAGE_RUST)
        place_rust(&placer);
    else
        place_c(&placer);
    usage_free(&placer.usage);
    free(placer.described);
}
