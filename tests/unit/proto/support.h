/* What the tests of prototypes share. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "proto/type.h"

extern const struct abi_model model_64, model_32;

/* Spells out all that a prototype says, as in "i32(*text:[char:i8,arg2z], +*{0 u8,4 f32}8)". A way
 * back to an enclosing struct is ^. Valid until the buffer changes. */
const char *describe(const struct prototype *prototype, struct buffer *out);

/* Keeps messages, one to a line. */
struct messages {
    struct reporter reporter;
    struct buffer text;
};

struct messages messages_new(void);
