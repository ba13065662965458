/* Tells descriptors and streams, for -y, by their types or by what they are called. */
#pragma once

#include "proto/type.h"

/* `name` is that of a parameter or a field, or NULL. */
bool nameable_is_descriptor(const struct type *type, const char *name);
bool nameable_is_stream(const struct type *type, const char *name);
