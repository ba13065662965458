/* What debug information says of one function's machine code. A capture plan needs it to find the
 * values; a saved trace does not, so it is not encoded. */
#pragma once

#include "base/common.h"

enum location_kind {
    LOCATION_NONE,
    LOCATION_REGISTER,
    LOCATION_MEMORY,   /* at `number` from where the register points */
    LOCATION_FRAME,    /* at `number` from the function's frame base */
    LOCATION_CFA,      /* at `number` from the caller's stack pointer */
    LOCATION_CONSTANT, /* `number` itself */
};

struct location_piece {
    enum location_kind kind;
    uint32_t start, size; /* in the value */
    uint32_t dwarf_register;
    int64_t number;
};

enum { LOCATION_MAX_PIECES = 12 };

struct parameter_location {
    struct location_piece pieces[LOCATION_MAX_PIECES];
    size_t piece_count;
    bool holds_address;  /* of the value */
    bool after_prologue; /* given for the whole function, and so not yet true at its entry */
    uint32_t delay;      /* true only from this many bytes after the entry */
    bool is_untyped;     /* its type could not be read, and that of the parameter stands in */
    uint64_t alive;      /* a bit for each byte that has a location somewhere in the function */
};

enum language { LANGUAGE_OTHER, LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_GO, LANGUAGE_RUST };

struct compiled_function {
    enum language language;
    address_t entry; /* in its file; 0 if only a declaration is known */
    uint64_t size;   /* of the part that has the entry */
    struct location_piece frame_base;

    bool by_llvm, is_optimised;
    bool is_local; /* the compiler may have seen all its callers */
    bool is_clone; /* f.isra.0 and the like, which take other arguments than f */
    bool has_own_convention, has_windows_convention; /* only LLVM tells */
    bool is_variadic;
    bool result_is_untyped;

    bool go_uses_registers;
    bool go_omits_blanks; /* before 1.22, a parameter named _ is not described */
    size_t go_dictionary; /* the parameter that a generic function has one before; else SIZE_MAX */
    size_t go_result_count;

    const struct parameter_location *locations; /* by parameter */
};
