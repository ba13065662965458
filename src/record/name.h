/* The bytes that name a descriptor in a record. Freestanding. */
#pragma once

#include "base/common.h"

enum { NAME_MAX_SIZE = 512, NAME_MAX_ADDRESS = 128, NAME_MAX_PROTOCOL = 32 };

/* A socket's name. Any other is text, and so does not begin with a zero. */
struct socket_name {
    uint8_t zero;
    uint8_t protocol_size, local_size;
    uint8_t parts[]; /* the name of the protocol, the local address, and the peer's */
};

struct buffer;

/* Adds a path, "pipe:[81]", "TCP:[10.0.0.1:41000->10.0.0.2:5432]" and so on, not escaped. */
void name_add_text(const uint8_t *bytes, size_t size, struct buffer *out);
