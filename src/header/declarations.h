/* Cuts preprocessed C into declarations, each on one line and without what the prototype language
 * lacks: attributes, the bodies of functions, character constants and casts. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

struct line_marker {
    unsigned line;
    const char *file;
    size_t file_length;
};

/* # 12 "file" */
bool line_marker_read(const char *text, struct line_marker *marker);

struct declaration {
    struct buffer text;
    struct line_marker place;
    bool is_typedef, is_static;
    bool is_unusual;             /* an attribute or a pragma changes a layout or the convention */
    size_t body_start, body_end; /* of its first braces in `text`; 0 without any */
    unsigned format;             /* counts from 1: the parameter that is a printf format */
    struct buffer symbol;        /* from an asm label */
};

/* All but `at`, which ends with a NUL, starts as zeroes. */
struct declarations {
    const char *at;
    struct line_marker place;
    bool is_packing;
    struct name_map constant_types; /* typedefs that hide a const */
    struct declaration current;
};

/* NULL at the end. */
struct declaration *declarations_next(struct declarations *declarations);
void declarations_free(struct declarations *declarations);
