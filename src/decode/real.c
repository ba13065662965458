#include "decode/real.h"

#include "base/cursor.h"
#include "capture/payload.h"

#include <math.h>

/* x87 and binary128 both end in a sign and an exponent of 15 bits. */
enum { EXPONENT_MASK = 0x7fff, EXPONENT_BIAS = 16383, BINARY128_SIZE = 16 };

static long double decode_wide(const uint8_t *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    bool is_x87 = size == PAYLOAD_X87_SIZE;
    uint64_t low = cursor_integer(&cursor, 8);
    uint64_t high = is_x87 ? 0 : cursor_integer(&cursor, 6);
    int top = (int)cursor_integer(&cursor, 2), exponent = top & EXPONENT_MASK;

    /* Only x87 stores the bit before the point. */
    long double significand =
        is_x87 ? low * 0x1p-63L : (exponent != 0) + (high + low * 0x1p-64L) * 0x1p-48L;
    long double magnitude;
    if (exponent == EXPONENT_MASK)
        magnitude = (is_x87 ? low << 1 : low | high) ? NAN : INFINITY;
    else
        magnitude = ldexpl(significand, MAX(exponent, 1) - EXPONENT_BIAS);
    return top > EXPONENT_MASK ? -magnitude : magnitude;
}

bool real_decode(const uint8_t *bytes, size_t size, long double *real)
{
    if (size == sizeof(float)) {
        float narrow;
        memcpy(&narrow, bytes, size);
        *real = narrow;
    } else if (size == sizeof(double)) {
        double usual;
        memcpy(&usual, bytes, size);
        *real = usual;
    } else if (size == PAYLOAD_X87_SIZE || size == BINARY128_SIZE) {
        *real = decode_wide(bytes, size);
    } else {
        return false;
    }
    return true;
}
