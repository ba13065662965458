/* Integers and reals, through their lenses. */
#include "decode/render_parts.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <sys/wait.h>

typedef unsigned __int128 uint128;

static void add_digits(uint128 number, unsigned base, struct buffer *out)
{
    char digits[128], *at = digits + sizeof digits;
    do
        *--at = "0123456789abcdef"[number % base];
    while (number /= base);
    buffer_add(out, at, (size_t)(digits + sizeof digits - at));
}

static void add_hex(uint64_t bits, struct buffer *out)
{
    if (bits)
        buffer_add_text(out, "0x");
    buffer_add_hex(out, bits);
}

/* Returns false if the lens is none of those that show bare bits. */
static bool add_in_radix(uint128 bits, enum lens lens, struct buffer *out)
{
    if (lens == LENS_BOOL) {
        buffer_add_text(out, bits ? "true" : "false");
    } else if (lens == LENS_OCT) {
        buffer_add_char(out, '0');
        add_digits(bits, 8, out);
    } else if (lens == LENS_HEX || lens == LENS_BIN) {
        if (bits)
            buffer_add_text(out, lens == LENS_HEX ? "0x" : "0b");
        add_digits(bits, lens == LENS_HEX ? 16 : 2, out);
    } else {
        return false;
    }
    return true;
}

static bool add_enum(uint64_t bits, const struct type *type, struct buffer *out)
{
    for (size_t i = 0; i < type->constant_count; i++) {
        if (type->constants[i].value == bits) {
            render_name(type->constants[i].name, out);
            return true;
        }
    }
    if (type->is_character)
        render_character(bits, type->size, out);
    return type->is_character;
}

static void add_flags(uint64_t bits, const struct type *type, struct buffer *out)
{
    size_t start = out->size;
    uint64_t consumed = 0;
    for (size_t i = 0; i < type->constant_count; i++) {
        const struct constant *constant = &type->constants[i];
        bool is_first = out->size == start;
        if (constant->mask ? (bits & constant->mask) != constant->value || consumed & constant->mask
                           : bits || !is_first)
            continue;
        if (!is_first)
            buffer_add_char(out, '|');
        render_name(constant->name, out);
        consumed |= constant->mask;
    }

    uint64_t rest = bits & ~consumed;
    if (rest && out->size > start)
        buffer_add_char(out, '|');
    if (rest || out->size == start)
        add_hex(rest, out);
}

static bool add_wait_status(int status, struct buffer *out)
{
    if (WIFCONTINUED(status)) {
        buffer_add_text(out, "continued");
        return true;
    }
    if (status & ~0xffff || (WIFEXITED(status) && status & 0xff) ||
        (WIFSIGNALED(status) && status >> 8))
        return false;
    if (WIFEXITED(status)) {
        buffer_add_format(out, "exited(%d)", WEXITSTATUS(status));
        return true;
    }
    buffer_add_text(out, WIFSTOPPED(status)  ? "stopped("
                         : WCOREDUMP(status) ? "dumped("
                                             : "killed(");
    render_signal(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status), out);
    buffer_add_char(out, ')');
    return true;
}

/* Returns false if the plain number is to be shown. Apart, so that plain numbers need no frame. */
__attribute__((noinline)) static bool add_through_lens(const struct value *value,
                                                       struct buffer *out)
{
    size_t size = MIN(value->type->size, sizeof(uint64_t));
    unsigned spare = 64 - 8 * size;
    uint64_t bits = value->integer << spare >> spare;
    int64_t number = (int64_t)(bits << spare) >> spare;
    switch (value->lens) {
    case LENS_GUESS:
        if (number >= -MAX_GUESSED_DECIMAL && number <= MAX_GUESSED_DECIMAL)
            buffer_add_signed(out, number);
        else
            add_hex(bits, out);
        return true;
    case LENS_HEX:
        add_hex(bits, out);
        return true;
    case LENS_BITVEC:
        render_bits((const uint8_t *)&bits, size, out);
        return true;
    case LENS_CHAR:
        render_character(bits, size, out);
        return true;
    case LENS_ENUM:
        return add_enum(bits, value->type, out);
    case LENS_FLAGS:
        add_flags(bits, value->type, out);
        return true;
    case LENS_SIGNAL:
        if (number != (int)number)
            return false;
        render_signal((int)number, out);
        return true;
    case LENS_WAIT_STATUS:
        return number == (int)number && add_wait_status((int)number, out);
    case LENS_TIME:
        return render_date((int64_t)value->integer, out);
    default:
        return add_in_radix(bits, value->lens, out);
    }
}

void render_integer(const struct value *value, struct buffer *out)
{
    if (value->lens != LENS_PLAIN && add_through_lens(value, out))
        return;
    if (value->type->is_signed)
        buffer_add_signed(out, (int64_t)value->integer);
    else
        buffer_add_unsigned(out, value->integer);
}

void render_long_integer(const struct value *value, struct buffer *out)
{
    uint128 bits = 0;
    memcpy(&bits, value->bytes, MIN(value->size, sizeof bits));
    if (add_in_radix(bits, value->lens, out))
        return;
    bool is_negative = value->type->is_signed && bits >> 127;
    if (is_negative)
        buffer_add_char(out, '-');
    add_digits(is_negative ? -bits : bits, 10, out);
}

static long double parse_like(const struct value *value, const char *text)
{
    return value->exact                           ? strtold(text, NULL)
           : value->type->format == REAL_BINARY32 ? strtof(text, NULL)
                                                  : strtod(text, NULL);
}

/* %f has six decimals, which lose a small number, and drown a large one in false digits. Those get
 * the fewest digits that tell them from their neighbours. */
static bool add_with_exponent(const struct value *value, struct buffer *out)
{
    long double real = value->exact ? *value->exact : value->real, magnitude = fabsl(real);
    char text[64];
    if (!isfinite(real) || real == 0 || (magnitude >= 0.01L && magnitude < 1e18L))
        return false;
    if (magnitude < 1 && snprintf(text, sizeof text, "%Lf", real) > 0 &&
        parse_like(value, text) == real)
        return false;
    for (int digits = 1; digits <= LDBL_DECIMAL_DIG; digits++)
        if (snprintf(text, sizeof text, "%.*Lg", digits, real) < 0 ||
            parse_like(value, text) == real)
            break;
    if (magnitude >= 1 && !strchr(text, 'e'))
        return false;
    buffer_add_text(out, text);
    return true;
}

void render_real(const struct value *value, bool is_classic, struct buffer *out)
{
    if (!is_classic && value->lens != LENS_HEX && value->lens != LENS_BOOL &&
        add_with_exponent(value, out))
        return;
    bool is_hex = value->lens == LENS_HEX;
    if (value->lens == LENS_BOOL) {
        add_in_radix(value->exact ? *value->exact != 0 : value->real != 0, LENS_BOOL, out);
    } else if (value->exact) {
        buffer_add_format(out, is_hex ? "%La" : "%Lf", *value->exact);
    } else {
        const size_t room = DBL_MAX_10_EXP + sizeof "-0.000000";
        int size = snprintf(buffer_reserve(out, room), room, is_hex ? "%a" : "%f", value->real);
        out->size += MIN((size_t)MAX(size, 0), room - 1);
    }
}

bool bits_are_mostly_set(const uint8_t *bytes, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += (size_t)__builtin_popcount(bytes[i]);
    return count > 4 * size;
}

void render_bits(const uint8_t *bytes, size_t size, struct buffer *out)
{
    bool inverted = bits_are_mostly_set(bytes, size);
    buffer_add_text(out, inverted ? "~<" : "<");
    size_t start = out->size;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        if (bit_is_set(bytes, bit) == inverted)
            continue;
        if (out->size > start)
            buffer_add_char(out, ',');
        size_t first = bit;
        while (bit + 1 < 8 * size && bit_is_set(bytes, bit + 1) != inverted)
            bit++;
        buffer_add_unsigned(out, first);
        if (bit > first) {
            buffer_add_char(out, '-');
            buffer_add_unsigned(out, bit);
        }
    }
    buffer_add_char(out, '>');
}

void render_descriptors(const uint8_t *bytes, size_t size, struct buffer *out)
{
    buffer_add_char(out, '[');
    size_t start = out->size;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        if (bit_is_set(bytes, bit)) {
            buffer_add_text(out, out->size > start ? ", " : " ");
            buffer_add_unsigned(out, bit);
        }
    }
    buffer_add_text(out, out->size > start ? " ]" : "]");
}
