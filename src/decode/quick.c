#include "decode/quick.h"

#include "capture/payload.h"
#include "decode/render_parts.h"

enum { ITEM_ROOM = 32 };

static void add_item(struct quick_plan *plan, const struct type *type)
{
    struct quick_item *item = &plan->items[plan->count++];
    const struct type *target = type->kind == TYPE_POINTER ? type->target : NULL;
    bool is_guess = type->lens == LENS_GUESS && type->size == sizeof(uint64_t);
    if (type->kind == TYPE_INTEGER && type->size <= sizeof(uint64_t)) {
        item->style = is_guess ? QUICK_GUESS : type->is_signed ? QUICK_SIGNED : QUICK_UNSIGNED;
        item->spare_bits = (uint8_t)(64 - 8 * type->size);
        plan->applies &= is_guess || type->lens == LENS_PLAIN;
        return;
    }
    bool is_string = target && target->kind == TYPE_ARRAY && target->lens == LENS_STRING &&
                     target->target->size == 1;
    item->is_path = is_string && target->is_path;
    item->style = is_string ? QUICK_STRING : QUICK_ADDRESS;
    plan->applies &= target && type->lens == LENS_PLAIN && (is_string || target->kind == TYPE_VOID);
}

void quick_plans_make(const struct prototype *prototype, struct quick_plan *arguments,
                      struct quick_plan *result)
{
    *arguments = *result = (struct quick_plan){.applies = prototype};
    if (!prototype)
        return;
    add_item(result, prototype->result);
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        if (parameter->type->lens == LENS_HIDE)
            continue;
        if (parameter->at_return)
            result->applies = false;
        else
            add_item(arguments, parameter->type);
    }
}

static inline char *put_decimal(char *at, uint64_t number)
{
    if (number < 10) {
        *at = (char)('0' + number);
        return at + 1;
    }
    if (number < 10000) { /* all four digits at once, in the lanes of one word */
        uint32_t high = (uint32_t)number / 100, pairs = high | ((uint32_t)number - high * 100)
                                                                   << 16;
        uint32_t tens = (pairs * 103 >> 10) & 0x000f000fU;
        unsigned zeroes = (number < 1000) + (number < 100);
        uint32_t text = (tens | (pairs - tens * 10) << 8 | 0x30303030U) >> 8 * zeroes;
        memcpy(at, &text, sizeof text);
        return at + sizeof text - zeroes;
    }
    size_t digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    for (size_t left = digits; left; left--, number /= 10)
        at[left - 1] = (char)('0' + number % 10);
    return at + digits;
}

/* Writes eight digits, of which the last `count` come first. */
static inline char *put_hex_half(char *at, uint64_t half, size_t count)
{
    half = (half | half << 16) & 0x0000ffff0000ffffU;
    half = (half | half << 8) & 0x00ff00ff00ff00ffU;
    half = (half | half << 4) & 0x0f0f0f0f0f0f0f0fU;
    uint64_t letters = (half + 0x0606060606060606U) >> 4 & 0x0101010101010101U;
    uint64_t text = __builtin_bswap64(half + 0x3030303030303030U + letters * ('a' - '9' - 1));
    text >>= 8 * (8 - count);
    memcpy(at, &text, sizeof text);
    return at + count;
}

static inline char *put_hex(char *at, uint64_t number)
{
    size_t digits = (size_t)(67 - __builtin_clzll(number | 1)) / 4;
    *at++ = '0';
    *at++ = 'x';
    if (digits > 8)
        at = put_hex_half(at, number >> 32, digits - 8);
    return put_hex_half(at, (uint32_t)number, MIN(digits, 8));
}

static inline char *put_integer(char *at, struct quick_item item, uint64_t bits)
{
    bits <<= item.spare_bits;
    if (item.style == QUICK_UNSIGNED)
        return put_decimal(at, bits >> item.spare_bits);
    int64_t number = (int64_t)bits >> item.spare_bits;
    if (item.style == QUICK_GUESS &&
        (number < -MAX_GUESSED_DECIMAL || number > MAX_GUESSED_DECIMAL))
        return put_hex(at, bits);
    *at = '-';
    return put_decimal(at + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static inline uint64_t read_number(const uint8_t *at, size_t width, const uint8_t *end)
{
    uint64_t number = 0;
    if (width <= 2)
        return width ? at[0] | (width == 2 ? at[1] << 8 : 0) : 0;
    if (end - at >= (ptrdiff_t)sizeof number) {
        memcpy(&number, at, sizeof number);
        return number & UINT64_MAX >> (64 - 8 * width);
    }
    while (width--)
        number = number << 8 | at[width];
    return number;
}

static inline bool add_items(const struct quick_plan *plan, const uint8_t *in, const uint8_t *end,
                             const struct render_limits *limits, struct buffer *out)
{
    size_t count = plan->count;
    char *at = buffer_reserve(out, count * ITEM_ROOM);
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(in >= end || (*in & 15) > 8 || (*in & 15) >= end - in))
            return false;
        unsigned tag = *in >> 4, width = *in & 15;
        uint64_t number = read_number(in + 1, width, end);
        in += 1 + width;

        struct quick_item item = plan->items[i];
        if (i)
            at = mempcpy(at, ", ", 2);
        if (item.style >= QUICK_SIGNED && (tag == PAYLOAD_NUMBER || tag == PAYLOAD_NEGATIVE)) {
            at = put_integer(at, item, tag == PAYLOAD_NEGATIVE ? ~number : number);
        } else if (tag == PAYLOAD_ADDRESS) {
            at = number ? put_hex(at, number) : mempcpy(at, "nil", 3);
        } else if (item.style == QUICK_STRING && number <= (size_t)(end - in) &&
                   (tag == PAYLOAD_BYTES || tag == PAYLOAD_BYTES_CUT)) {
            size_t string_limit = MAX(limits->string, item.is_path ? limits->path : 0);
            out->size = (size_t)(at - out->bytes);
            render_string(in, MIN(number, string_limit), 1, out);
            if (tag == PAYLOAD_BYTES_CUT || number > string_limit)
                buffer_add_text(out, "...");
            in += number;
            at = buffer_reserve(out, count * ITEM_ROOM);
        } else {
            return false;
        }
    }
    out->size = (size_t)(at - out->bytes);
    return true;
}

bool quick_render(const struct quick_plan *plan, const struct captured *captured,
                  const struct render_limits *limits, struct buffer *out)
{
    size_t start = out->size;
    if (plan->applies && captured->size && !limits->verbose &&
        add_items(plan, captured->bytes, captured->bytes + captured->size, limits, out))
        return true;
    out->size = start;
    return false;
}
