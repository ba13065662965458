/* Prototypes as bytes, for the records that define probes. Saved files hold this encoding, so
 * it may grow but never changes its meaning. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "proto/type.h"

void prototype_encode(const struct prototype *prototype, struct buffer *out);

/* The bytes are untrusted; the result keeps every promise of type.h. */
struct error *prototype_decode(const uint8_t *bytes, size_t size, struct arena *arena,
                               const struct prototype **prototype);
