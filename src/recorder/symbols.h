/* Names the addresses of functions and global variables in a payload, for -y. */
#pragma once

#include "base/buffer.h"
#include "module/space.h"
#include "record/record.h"

/* Adds "order" or "cache+0x8", or returns false. */
bool symbols_add_name(const struct address_space *space, address_t address, struct buffer *out);

/* Takes a call or a return. Gives the same record, or a longer one in `room`. */
const struct record *symbols_name(const struct address_space *space, const struct record *record,
                                  struct buffer *room);
