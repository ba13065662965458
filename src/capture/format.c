/* Copies a printf or scanf format and the arguments that it names. */
#include "capture/conversions.h"

enum { DOUBLE_SIZE = 8, CONVERSION_HEAD_SIZE = 2 };

/* Like a va_list. */
struct unnamed {
    uint32_t words, vectors, stack;
};

static const uint8_t *saved_registers(const struct machine *machine)
{
    return machine->program->variadic.is_kept ? (const uint8_t *)machine->run->kept
                                              : (const uint8_t *)machine->run->registers;
}

static bool take_from_stack(const struct machine *machine, struct unnamed *unnamed, unsigned size,
                            unsigned alignment, struct spot *spot)
{
    const struct capture_variadic *rules = &machine->program->variadic;
    if (!rules->uses_stack)
        return false;
    address_t stack = *(const loose_uint64 *)(saved_registers(machine) + rules->stack_address);
    uint32_t offset = align_up(rules->stack_offset + unnamed->stack, alignment);
    unnamed->stack = offset + align_up(size, machine->program->word_size) - rules->stack_offset;
    *spot = spot_remote(stack + offset);
    return true;
}

static bool take_argument(const struct machine *machine, struct unnamed *unnamed, uint8_t code,
                          struct spot *spot)
{
    const struct capture_variadic *rules = &machine->program->variadic;
    bool is_real = conversion_style(code) == STYLE_REAL;
    unsigned alignment = machine->program->word_size;
    unsigned size = conversion_style(code) == STYLE_STRING ? alignment : conversion_size(code);
    bool is_long_double = is_real && size > DOUBLE_SIZE;
    if (is_long_double) {
        size = rules->long_double_size;
        alignment = rules->long_double_alignment;
    }

    const struct capture_bank *bank = is_real ? &rules->vectors : &rules->words;
    uint32_t *used = is_real ? &unnamed->vectors : &unnamed->words;
    if (*used == bank->count || (is_long_double && !rules->long_double_in_vector))
        return take_from_stack(machine, unnamed, size, alignment, spot);
    uint32_t index = (*used)++;
    if (index >= bank->known || size > bank->stride)
        return false;
    *spot = spot_local(saved_registers(machine) + bank->offset + index * bank->stride);
    return true;
}

/* How many characters of string argument `index` may be read. */
static bool read_precision(struct machine *machine, const struct conversions *conversions,
                           uint32_t index, uint64_t *count)
{
    int32_t precision = conversions->precisions[index];
    if (precision <= PRECISION_IN_FIRST_ARGUMENT) {
        uint32_t holder = (uint32_t)(PRECISION_IN_FIRST_ARGUMENT - precision);
        struct unnamed unnamed = {0};
        struct spot spot;
        if (holder >= conversions->count)
            return false;
        for (uint32_t i = 0; i < holder; i++)
            take_argument(machine, &unnamed, conversions->codes[i], &spot);
        if (!take_argument(machine, &unnamed, conversions->codes[holder], &spot) ||
            !machine_load(machine, spot, sizeof precision, count))
            return false;
        precision = (int32_t)*count;
    }
    *count = precision < 0 ? UINT64_MAX : (uint64_t)precision;
    return true;
}

static bool put_argument(struct machine *machine, const struct conversions *conversions,
                         uint32_t index, struct spot spot)
{
    enum payload_style style = conversion_style(conversions->codes[index]);
    unsigned size = conversion_size(conversions->codes[index]);
    uint64_t value;
    if (style == STYLE_REAL) {
        size = size > DOUBLE_SIZE ? machine->program->variadic.long_double_bytes : size;
        return machine_put_bytes(machine, spot, &(struct byte_run){1, 1, size, false});
    }
    if (style == STYLE_STRING) {
        struct byte_run run = {0, machine->program->string_limit, size, true};
        if (!machine_load_pointer(machine, spot, &value) ||
            !read_precision(machine, conversions, index, &run.count))
            return false;
        machine_put_string(machine, value, &run);
        return true;
    }

    struct capture_integer integer = {
        .size = size, .bits = 8 * size, .is_signed = style == STYLE_SIGNED};
    if (!machine_integer_at(machine, spot, integer, &value))
        return false;
    machine_put_integer(machine, style == STYLE_ADDRESS ? PAYLOAD_ADDRESS : PAYLOAD_NUMBER, value,
                        integer.is_signed);
    return true;
}

/* What scanf has stored through its next argument, or else that pointer. */
static bool put_stored(struct machine *machine, const struct conversions *conversions,
                       uint32_t index, struct unnamed *unnamed, int64_t stored)
{
    uint8_t pointer = conversion_code(STYLE_ADDRESS, machine->program->word_size);
    uint8_t code = conversions->codes[index];
    int32_t traits = conversions->precisions[index];
    struct spot spot;
    address_t address;
    if (!take_argument(machine, unnamed, pointer, &spot) ||
        !machine_load_pointer(machine, spot, &address))
        return false;
    if (traits < 0 || (traits & SCAN_RANK_MASK) > stored ||
        (traits & SCAN_ALLOCATES &&
         !machine_load_pointer(machine, spot_remote(address), &address))) {
        machine_put(machine, PAYLOAD_ADDRESS, address);
        return true;
    }
    if (conversion_style(code) != STYLE_STRING)
        return put_argument(machine, conversions, index, spot_remote(address));
    uint32_t width = (uint32_t)traits >> SCAN_WIDTH_SHIFT;
    machine_put_string(machine, address,
                       &(struct byte_run){width ? width : UINT64_MAX,
                                          machine->program->string_limit, conversion_size(code),
                                          !width});
    return true;
}

/* Returns how many there was room for. */
static uint32_t put_arguments(struct machine *machine, const struct conversions *conversions,
                              bool is_scanf)
{
    struct unnamed unnamed = {0};
    uint32_t done = 0;
    int64_t stored = is_scanf ? (int32_t)machine->run->registers->words[0] : 0;
    for (; done < conversions->count; done++) {
        if (machine_room(machine) < CONVERSION_HEAD_SIZE + PAYLOAD_HEAD_MAX)
            break;
        struct spot spot;
        machine_put(machine, PAYLOAD_CONVERSION, conversions->codes[done]);
        if (is_scanf ? !put_stored(machine, conversions, done, &unnamed, stored)
                     : !take_argument(machine, &unnamed, conversions->codes[done], &spot) ||
                           !put_argument(machine, conversions, done, spot))
            machine_put(machine, PAYLOAD_UNKNOWN, 0);
    }
    return done;
}

void machine_put_format(struct machine *machine, address_t format, const struct capture_step *step)
{
    uint32_t character_size = (uint32_t)step->operand;
    bool is_scanf = step->kind == STEP_SCAN;
    if (machine_room(machine) < 2 * PAYLOAD_HEAD_MAX) {
        machine_put(machine, PAYLOAD_UNKNOWN, 0);
        return;
    }
    uint8_t *head = machine->at;
    machine_put(machine, PAYLOAD_LIST_CUT, 1);
    struct byte_run run = {UINT64_MAX, machine->program->string_limit, character_size, true};
    machine_put_string(machine, format, &run);
    if (machine_room(machine) < sizeof(struct conversions))
        return;

    machine->end -= sizeof(struct conversions);
    struct conversions *conversions = (struct conversions *)machine->end;
    conversions_scan(machine, format, character_size, is_scanf, conversions);
    uint32_t done = put_arguments(machine, conversions, is_scanf);
    bool is_cut = conversions->cut || done < conversions->count;
    head_amend(head, is_cut ? PAYLOAD_LIST_CUT : PAYLOAD_LIST, 1 + done);
    machine->end += sizeof *conversions;
}
