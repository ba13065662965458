/* Prototypes from installed C headers, for --header. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "proto/scope.h"

struct headers;

/* Runs the preprocessor, unless its output is cached, so call this before anything is traced.
 * `models` ends with NULL; the one that the compiler builds for is used. */
struct error *headers_read(const string_list *names, const struct abi_model *const *models,
                           struct headers **headers);
void headers_free(struct headers *headers);

struct scope *headers_scope(struct headers *headers);
