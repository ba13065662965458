/* Naming an address may mean fetching, unpacking and indexing debug information. So the thread that
 * holds the program only asks, with a RECORD_LOCATION_REQUEST, and the output thread answers. */
#pragma once

#include "base/buffer.h"
#include "module/space.h"
#include "record/record.h"

enum location_manner {
    LOCATE_BRIEFLY = 1 << 0,     /* from symbols alone */
    LOCATE_INSTRUCTION = 1 << 1, /* it is not a return address */
};

/* Appends the payload of a request. `flags` are enum location_flag. */
void location_request_write(const struct module *module, address_t address, uint32_t flags,
                            uint32_t manner, struct buffer *out);

/* The RECORD_LOCATION that takes the request's place, in `out`. */
const struct record *location_answer(const struct record *request, struct reporter *reporter,
                                     struct buffer *out);
