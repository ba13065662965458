/* Reads the reals of any tracee, whatever this machine's long double is. */
#pragma once

#include "base/common.h"

/* The size tells the format: 4, 8 and 16 bytes are IEEE, and 10 are x87. */
bool real_decode(const uint8_t *bytes, size_t size, long double *real);
