#include "plan/placement.h"
#include "plan/prologue.h"

#include <string.h>

struct resolver {
    const struct compiled_function *compiled;
    const struct register_map *map;
    struct prologue at_entry, after_prologue;
};

static void set_byte(struct spread *spread, uint64_t at, enum register_bank bank, uint32_t index,
                     uint32_t byte)
{
    if (at >= PLACE_MAX_SIZE)
        return;
    spread->bytes[at].is_known = true;
    spread->bytes[at].bank = bank;
    spread->bytes[at].index = bank == BANK_STACK ? index + byte : index;
    spread->bytes[at].byte = bank == BANK_STACK ? 0 : byte;
}

void spread_place(struct spread *spread, const struct value_place *place, uint32_t size)
{
    *spread = (struct spread){.holds_address = place->holds_address};
    for (uint32_t at = 0; place->kind == PLACE_STACK && at < MIN(size, PLACE_MAX_SIZE); at++)
        set_byte(spread, at, BANK_STACK, place->stack_offset, at);
    for (size_t i = 0; place->kind == PLACE_REGISTERS && i < place->piece_count; i++) {
        const struct place_piece *piece = &place->pieces[i];
        for (uint32_t at = 0; at < piece->size; at++)
            set_byte(spread, piece->offset + at, piece->bank, piece->index, at);
    }
}

static void set_origin(const struct resolver *resolver, struct spread *spread, uint64_t at,
                       struct origin origin)
{
    const struct register_map *map = resolver->map;
    if (origin.kind == ORIGIN_MEMORY && origin.number == map->stack_pointer &&
        origin.offset >= map->return_address_size)
        set_byte(spread, at, BANK_STACK, origin.offset - map->return_address_size, 0);
    if (origin.kind != ORIGIN_REGISTER)
        return;
    size_t words =
        resolver->compiled->language == LANGUAGE_GO ? map->word_count : map->common_words;
    const uint8_t *word = memchr(map->entry_words, origin.number, words);
    if (word && (size_t)origin.offset < resolver->at_entry.word_size)
        set_byte(spread, at, BANK_WORDS, word - map->entry_words, origin.offset);
    else if (origin.number >= map->first_vector &&
             origin.number < map->first_vector + CAPTURE_VECTORS)
        set_byte(spread, at, BANK_VECTORS, origin.number - map->first_vector, origin.offset);
}

/* LLVM counts from the stack and frame pointers of the function's body, even at the entry. */
static struct origin address_of(const struct resolver *resolver, const struct prologue *state,
                                struct location_piece piece, uint32_t at)
{
    const struct register_map *map = resolver->map;
    if (piece.number < INT32_MIN || piece.number > INT32_MAX)
        return (struct origin){0};
    int64_t offset = piece.number + at;
    if (piece.kind == LOCATION_FRAME) {
        piece = resolver->compiled->frame_base;
        offset += (int32_t)piece.number;
        state = &resolver->after_prologue;
    }
    if (piece.kind == LOCATION_CFA)
        return prologue_address(&resolver->at_entry, map->stack_pointer,
                                offset + map->return_address_size);
    if (resolver->compiled->by_llvm &&
        (piece.dwarf_register == map->stack_pointer || piece.dwarf_register == map->frame_pointer))
        state = &resolver->after_prologue;
    return piece.kind == LOCATION_MEMORY || piece.kind == LOCATION_REGISTER
               ? prologue_address(state, piece.dwarf_register, offset)
               : (struct origin){0};
}

static struct origin origin_of(const struct resolver *resolver,
                               const struct parameter_location *location,
                               const struct location_piece *piece, uint32_t at)
{
    const struct register_map *map = resolver->map;
    const struct prologue *state =
        location->after_prologue ? &resolver->after_prologue : &resolver->at_entry;
    uint32_t number = piece->dwarf_register;
    if (piece->kind == LOCATION_CONSTANT || number >= MOVE_REGISTERS)
        return (struct origin){0};
    /* LLVM gives a parameter for the whole function the register that its next value comes to. */
    struct origin held = state->registers[number].bytes[0];
    if (resolver->compiled->by_llvm && resolver->compiled->is_optimised &&
        piece->kind == LOCATION_REGISTER && held.kind && held.number != number)
        return (struct origin){0};
    /* GCC may do so with a scratch register that holds an object's address for a moment. */
    bool is_argument = memchr(map->entry_words, (int)number, map->common_words);
    if (location->after_prologue && piece->kind == LOCATION_MEMORY && !is_argument &&
        number == map->result_words[0])
        return (struct origin){0};
    /* An argument register keeps its argument, unless the prologue has moved an object's address
     * there. */
    struct origin target = state->registers[number].points_to;
    bool is_moved =
        piece->kind == LOCATION_MEMORY &&
        (!resolver->compiled->is_optimised || (target.kind && target.number != map->stack_pointer));
    if (number >= map->first_vector || (is_argument && !is_moved))
        state = &resolver->at_entry;
    if (piece->kind == LOCATION_REGISTER)
        return at < MOVE_REGISTER_SIZE ? state->registers[number].bytes[at] : (struct origin){0};
    return prologue_memory(&resolver->after_prologue, address_of(resolver, state, *piece, at));
}

/* Returns false unless all that is known of the value lies where one register points. */
static bool find_pointer(const struct resolver *resolver, const struct origin *origins,
                         struct spread *spread)
{
    const struct origin *first = NULL;
    for (int32_t at = 0; at < PLACE_MAX_SIZE; at++) {
        if (!origins[at].kind)
            continue;
        first = first ? first : &origins[at];
        if (origins[at].kind != ORIGIN_MEMORY || origins[at].offset != at ||
            origins[at].number != first->number || first->number == resolver->map->stack_pointer)
            return false;
    }
    for (int32_t at = 0; first && at < (int32_t)resolver->at_entry.word_size; at++)
        set_origin(resolver, spread, at, (struct origin){ORIGIN_REGISTER, first->number, at});
    return first;
}

static void spread_location(const struct resolver *resolver, const struct type *type,
                            const struct parameter_location *location, struct spread *spread)
{
    const struct location_piece *first = location->pieces;
    *spread = (struct spread){.holds_address = location->holds_address};
    if (location->is_untyped || !location->piece_count)
        return;
    if (first->kind == LOCATION_CONSTANT && first->size >= type->size) {
        spread->is_constant = type->size <= sizeof spread->constant;
        spread->constant = (uint64_t)first->number;
        return;
    }

    struct origin origins[PLACE_MAX_SIZE] = {0};
    size_t word_size = resolver->at_entry.word_size;
    byte_set wanted = location->holds_address ? byte_range(0, word_size) : shape_bytes(type);
    for (const struct location_piece *piece = first; piece < first + location->piece_count;
         piece++) {
        uint64_t size = location->holds_address ? word_size : piece->size;
        for (uint32_t at = 0; at < size && piece->start + at < PLACE_MAX_SIZE; at++)
            if (wanted >> (piece->start + at) & 1)
                origins[piece->start + at] = origin_of(resolver, location, piece, at);
        spread->from_prologue |= location->after_prologue && piece->kind != LOCATION_REGISTER;
    }
    if (!location->holds_address && find_pointer(resolver, origins, spread)) {
        spread->holds_address = true;
        return;
    }
    for (uint32_t at = 0; at < PLACE_MAX_SIZE; at++)
        set_origin(resolver, spread, at, origins[at]);
}

/* Counts only if it says that the value is behind a pointer. */
static void spread_delayed(struct resolver *resolver, const struct plan_function *function,
                           const struct type *type, const struct parameter_location *location,
                           struct spread *spread)
{
    struct code code = plan_own_code(function, resolver->compiled);
    code.size = MIN(code.size, location->delay);
    struct resolver *later = alloc_copy(resolver, sizeof *resolver);
    bool is_reached = prologue_run(&later->at_entry, function->abi, code);
    later->after_prologue = later->at_entry;
    if (is_reached)
        spread_location(later, type, location, spread);
    if (!is_reached || !spread->holds_address)
        *spread = (struct spread){.has_late_offset = spread->bytes[0].is_known &&
                                                     spread->bytes[0].bank == BANK_STACK,
                                  .late_offset = spread->bytes[0].index};
    prologue_free(&later->at_entry);
    free(later);
}

void spread_locations(struct spread *spreads, const struct prototype *prototype,
                      const struct plan_function *function)
{
    const struct compiled_function *compiled = prototype->compiled;
    struct resolver *resolver = NEW(struct resolver);
    resolver->compiled = compiled;
    resolver->map = &function->abi->moves->registers;
    prologue_run(&resolver->at_entry, function->abi, (struct code){0});
    prologue_run(&resolver->after_prologue, function->abi, plan_own_code(function, compiled));
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct type *type = prototype->parameters[i].type;
        if (compiled->locations[i].delay)
            spread_delayed(resolver, function, type, &compiled->locations[i], &spreads[i]);
        else
            spread_location(resolver, type, &compiled->locations[i], &spreads[i]);
    }
    prologue_free(&resolver->at_entry);
    prologue_free(&resolver->after_prologue);
    free(resolver);
}

/* A piece starts at the lowest byte of its register. */
static bool add_byte(struct value_place *place, const struct spread *spread, uint32_t at)
{
    enum register_bank bank = spread->bytes[at].bank;
    uint32_t index = spread->bytes[at].index, byte = spread->bytes[at].byte;
    struct place_piece *last = place->piece_count ? &place->pieces[place->piece_count - 1] : NULL;
    if (last && last->bank == bank &&
        (bank == BANK_STACK ? index == last->index + at - last->offset
                            : index == last->index && byte == at - last->offset)) {
        last->size = at - last->offset + 1;
        return true;
    }
    if (byte > at || place->piece_count == PLACE_MAX_PIECES ||
        (last && at - byte < last->offset + last->size))
        return false;
    place->pieces[place->piece_count++] = (struct place_piece){bank, index, at - byte, byte + 1};
    return true;
}

struct placed_value spread_gather(const struct spread *spread, const struct type *type)
{
    struct placed_value value = {
        .place = {PLACE_REGISTERS, .holds_address = spread->holds_address}};
    struct value_place *place = &value.place;
    if (spread->is_constant)
        return (struct placed_value){{PLACE_CONSTANT, .constant = spread->constant}, 0};
    byte_set wanted = spread->holds_address ? byte_range(0, sizeof(uint32_t)) : shape_bytes(type);
    for (uint32_t at = 0; at < PLACE_MAX_SIZE; at++)
        if (!spread->bytes[at].is_known || !add_byte(place, spread, at))
            value.missing |= wanted & byte_range(at, 1);

    const struct place_piece *first = place->pieces;
    if (!value.missing && place->piece_count == 1 && first->bank == BANK_STACK && !first->offset)
        *place =
            (struct value_place){PLACE_STACK, spread->holds_address, .stack_offset = first->index};
    else if ((wanted && value.missing == wanted) ||
             (spread->holds_address ? value.missing != 0 : type->size > PLACE_MAX_SIZE))
        return (struct placed_value){0};
    return value;
}

bool spread_contradicts(const struct spread *a, const struct spread *b)
{
    for (size_t at = 0; at < PLACE_MAX_SIZE; at++)
        if (a->bytes[at].is_known && b->bytes[at].is_known &&
            (a->holds_address != b->holds_address || a->bytes[at].bank != b->bytes[at].bank ||
             a->bytes[at].index != b->bytes[at].index || a->bytes[at].byte != b->bytes[at].byte))
            return true;
    return false;
}

bool spread_registers(const struct spread *spread, enum register_bank bank, uint32_t *lowest,
                      uint32_t *highest)
{
    *lowest = UINT32_MAX;
    *highest = 0;
    for (size_t at = 0; at < PLACE_MAX_SIZE; at++) {
        if (spread->bytes[at].is_known && spread->bytes[at].bank == bank) {
            *lowest = MIN(*lowest, spread->bytes[at].index);
            *highest = MAX(*highest, spread->bytes[at].index);
        }
    }
    return *lowest <= *highest;
}
