/* Learns from a printf or scanf format which arguments follow it. */
#pragma once

#include "capture/machine.h"

enum {
    FORMAT_MAX_SIZE = 64 * 1024,
    PRECISION_NONE = -1,
    PRECISION_IN_FIRST_ARGUMENT = -2, /* and downward for the later ones */
};

/* By argument, which `%2$s` makes another order than that of the format. */
struct __attribute__((packed, may_alias)) conversions {
    uint32_t count;
    bool cut;                                    /* the format may name more */
    uint8_t codes[PAYLOAD_MAX_CONVERSIONS];      /* as in PAYLOAD_CONVERSION */
    int32_t precisions[PAYLOAD_MAX_CONVERSIONS]; /* for scanf, see below */
};

/* For scanf: how many values the call must have stored for this one to be among them, whether it is
 * a new string (%ms), and the number of characters of a %c. */
enum {
    SCAN_RANK_MASK = 0x7f,
    SCAN_ALLOCATES = 0x80,
    SCAN_WIDTH_SHIFT = 8,
    SCAN_MAX_WIDTH = 1 << 22
};

_Static_assert(sizeof(struct conversions) <= CAPTURE_FORMAT_SIZE, "plans leave room for it");

static inline uint8_t conversion_code(enum payload_style style, unsigned size)
{
    return (uint8_t)(style << PAYLOAD_STYLE_SHIFT | (unsigned)__builtin_ctz(size));
}

static inline enum payload_style conversion_style(uint8_t code)
{
    return code >> PAYLOAD_STYLE_SHIFT;
}

static inline unsigned conversion_size(uint8_t code)
{
    return 1U << (code & ((1 << PAYLOAD_STYLE_SHIFT) - 1));
}

void conversions_scan(struct machine *machine, address_t format, uint32_t character_size,
                      bool is_scanf, struct conversions *conversions);
