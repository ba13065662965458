/* The allocation functions: their symbols, and the meaning of their arguments. */
#pragma once

#include "allocs/format/layout.h"

enum allocs_shape {
    SHAPE_SIZE,
    SHAPE_PAGES, /* a size, aligned to a page */
    SHAPE_COUNT_SIZE,
    SHAPE_ALIGNMENT_SIZE,
    SHAPE_SIZE_ALIGNMENT,
    SHAPE_RESULT_ALIGNMENT_SIZE,
    SHAPE_BLOCK_SIZE,
    SHAPE_BLOCK_COUNT_SIZE,
    SHAPE_BLOCK,
};

struct allocs_symbol {
    const char *name;
    enum allocs_function function;
    enum allocs_shape shape;
};

/* NULL if it is not an allocation function. */
const struct allocs_symbol *allocs_symbol_find(const char *name);

/* For `own_entry` of struct trace_config. */
const char *allocs_symbol_prototype(const char *name, unsigned *rank);

const char *allocs_function_name(enum allocs_function function);
