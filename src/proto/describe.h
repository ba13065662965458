/* Writes a prototype for people to read. */
#pragma once

#include "base/buffer.h"
#include "proto/type.h"

/* In the prototype language, without typedefs. Three dots stand for the rest of a long list of
 * fields or constants, and for the fields of an inner struct. Constants' names are not escaped. */
void prototype_describe(const struct prototype *prototype, const char *name, struct buffer *out);
