/* A prototype from a string, without any file being read. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "proto/type.h"

/* `text` is in the prototype language and may hold typedefs too; the built-in ones are visible.
 * Gives its last prototype, or its first error. `model` must outlive the result. */
struct error *prototype_parse(const char *text, const struct abi_model *model, struct arena *arena,
                              const struct prototype **prototype);
