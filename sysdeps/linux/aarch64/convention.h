/* AAPCS64. Words: x0 to x7 at entry, then x8, which points to a large result; x0 and x1 at return.
 */
#pragma once

#include "sysdeps/convention.h"

extern const struct abi_model model_aarch64;
extern const struct convention convention_aarch64;
extern const struct move_reader moves_aarch64;
