/* The sizes and alignments in which ABIs differ. All are little-endian. */
#pragma once

#include "base/common.h"

struct abi_model {
    const char *name;     /* "x86_64", "i386" */
    uint8_t word_size;    /* of long and of pointers */
    uint8_t alignment_64; /* of long long and double, as fields */
    uint8_t long_double_size, long_double_alignment;
    bool long_double_is_x87; /* else IEEE binary128 */
};
