/* Picks, from many names, the few that a mistyped one may have meant. */
#pragma once

#include "base/buffer.h"

enum { NEAREST_MAX_NAMES = 3, NEAREST_MAX_LENGTH = 128 };

struct nearest {
    char wanted[NEAREST_MAX_LENGTH + 1];
    size_t length;
    bool open_start, open_end;
    struct {
        char *text;
        size_t cost;
    } best[NEAREST_MAX_NAMES];
    size_t count;
};

/* `wanted` may begin and end with the wildcard '*'. */
void nearest_init(struct nearest *nearest, const char *wanted, size_t length);

/* With a `place`, the name is shown as NAME@PLACE. */
void nearest_offer(struct nearest *nearest, const char *name, const char *place);

/* Gives "; did you mean A, B or C?", or "", from malloc. Frees what `nearest` holds. */
char *nearest_finish(struct nearest *nearest);
