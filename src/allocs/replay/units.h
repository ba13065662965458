/* Amounts as short text, returned by value so that they can be arguments of a format. */
#pragma once

#include "base/common.h"

struct amount {
    char text[32];
};

struct amount amount_of_bytes(uint64_t bytes); /* "12.5 MiB" */
struct amount amount_of_time(uint64_t ns);     /* "12.5 ms" */
