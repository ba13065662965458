/* The encoding of captured values, described in doc/payload.md. Saved files hold these numbers,
 * so they never change their meaning. */
#pragma once

#include "base/common.h"

/* An item starts with a head: one byte, `tag << 4 | width`, then a number of `width` bytes. */
enum payload_tag {
    PAYLOAD_UNKNOWN = 0,
    PAYLOAD_NUMBER = 1,
    PAYLOAD_NEGATIVE = 2, /* the number is the complement of the value */
    PAYLOAD_ADDRESS = 3,
    PAYLOAD_UNREADABLE = 4,
    PAYLOAD_BYTES = 5,
    PAYLOAD_BYTES_CUT = 6,
    PAYLOAD_LIST = 7,
    PAYLOAD_LIST_CUT = 8,
    PAYLOAD_TOO_DEEP = 9,
    PAYLOAD_RECURSE = 10,
    PAYLOAD_ABSENT = 11,
    PAYLOAD_CONVERSION = 12, /* the number is `style << 3 | log2(size)`; the value follows */
    PAYLOAD_CASE = 14,       /* the number is that of a variant's case; its value follows */
    PAYLOAD_NAME = 13,       /* so many bytes, which name the descriptor or stream that follows */
    PAYLOAD_SYMBOL = 15,     /* the same for an address, or for a number that may be one */
};

/* How a printf conversion shows its argument. */
enum payload_style {
    STYLE_SIGNED = 0,
    STYLE_UNSIGNED = 1,
    STYLE_HEX = 2,
    STYLE_OCT = 3,
    STYLE_BIN = 4,
    STYLE_CHAR = 5,
    STYLE_ADDRESS = 6,
    STYLE_STRING = 7, /* the size is that of a character */
    STYLE_REAL = 8,   /* size 16 stands for long double */
};

enum {
    PAYLOAD_HEAD_MAX = 9,
    PAYLOAD_STYLE_SHIFT = 3,
    PAYLOAD_X87_SIZE = 10,
    PAYLOAD_KERNEL_ERRORS = 4095, /* a system call fails with -1 down to minus this */

    PAYLOAD_MAX_SIZE = 4 << 20,
    PAYLOAD_MAX_DEPTH = 200,      /* of lists in lists */
    PAYLOAD_MAX_ITEMS = 1 << 16,  /* in all the arrays and structs of a payload */
    PAYLOAD_MAX_CONVERSIONS = 64, /* arguments of one format */
};
