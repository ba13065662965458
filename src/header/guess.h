/* What a C declaration leaves open: which pointers are text, and how long. */
#pragma once

#include "proto/build.h"

/* `result_text` is how the result's type is spelled. `format` counts from 1, or is 0. */
const struct prototype *guess_pointers(const struct type_maker *maker,
                                       const struct prototype *declared, const char *result_text,
                                       unsigned format);
