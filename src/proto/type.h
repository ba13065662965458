/* Types and prototypes, already laid out for one ABI: sizes and offsets are plain numbers.
 * What a value is (its kind) is kept apart from how it is shown (its lens). Types are immutable,
 * live in an arena, and may form cycles, through pointers only. */
#pragma once

#include "base/abi_model.h"

enum {
    TYPE_MAX_DEPTH = 64,     /* of nesting, not counting a way back to an enclosing struct */
    TYPE_MAX_SIZE = 1 << 24, /* bytes */
    PROTOTYPE_MAX_PARAMETERS = 64,
};

enum type_kind {
    TYPE_VOID,
    TYPE_INTEGER, /* 1, 2, 4, 8 or 16 bytes */
    TYPE_REAL,
    TYPE_POINTER, /* shown as an address if `target` is void, else as its target */
    TYPE_ARRAY,   /* in place; a parameter that is written as a bare array is a pointer to one */
    TYPE_STRUCT,  /* fields may overlap, which makes a union */
    TYPE_VARIANT, /* one of its fields, the first whose range holds the selector */
};

enum real_format { REAL_BINARY32, REAL_BINARY64, REAL_X87, REAL_BINARY128 };

enum lens {
    LENS_PLAIN,
    LENS_HIDE, /* any type; what it points to is not captured */

    /* On any type, reaching through pointers, arrays and structs to the plain scalars. */
    LENS_HEX,
    LENS_OCT,
    LENS_BIN,
    LENS_BOOL,
    LENS_BITVEC,

    /* On integers. */
    LENS_CHAR,   /* a wide character if larger than a byte */
    LENS_GUESS,  /* of unknown type: decimal if small, else hexadecimal */
    LENS_ENUM,   /* the first constant with this value */
    LENS_FLAGS,  /* each constant with (value & mask) == its value, joined by |, then the rest */
    LENS_SIGNAL, /* SIGTERM, SIGRTMIN+1 */
    LENS_TIME,   /* seconds since the epoch */

    /* On arrays. */
    LENS_STRING,   /* of integers; wide if they are larger than a byte */
    LENS_SOCKADDR, /* of bytes */
    LENS_SIGSET,   /* of bytes; bit 0 is signal 1 */

    /* On a struct of two integers: seconds, and nanoseconds or microseconds. */
    LENS_TIMESPEC,
    LENS_TIMEVAL,

    /* On structs. */
    LENS_INNER,    /* only the one field that is not hidden */
    LENS_LABELLED, /* label(fields), or the label alone */

    LENS_WAIT_STATUS, /* on an integer */
    LENS_FD_SET,      /* on an array of bytes, whose length counts bits */
    LENS_LAST = LENS_FD_SET
};

enum length_source {
    LENGTH_NONE, /* only with `until_zero` */
    LENGTH_CONSTANT,
    LENGTH_PARAMETER, /* if that is a pointer to an integer, the integer that it points to */
    LENGTH_FIELD,     /* of the nearest enclosing struct */
    LENGTH_RESULT,
};

/* A number of elements. A negative one counts as 0, but as no bound if `until_zero`. */
struct length {
    enum length_source source;
    bool until_zero; /* an all-zero element ends the array earlier */
    uint64_t value;  /* the constant, or an index that counts from 0 */

    /* Only a capture needs the rest, so it is not saved. */
    uint64_t times;     /* counts from 1: a parameter that multiplies a parameter or the result */
    uint64_t at_most;   /* counts from 1: a parameter that bounds it */
    bool is_end;        /* the field points past the last element */
    bool shares_result; /* bounded by what earlier such arrays have left of the result */
};

enum selector_source { SELECTOR_TAG, SELECTOR_PARAMETER, SELECTOR_FIELD, SELECTOR_RESULT };

/* The integer that chooses among the cases of a variant. */
struct discriminant {
    enum selector_source source;
    uint32_t index; /* of the parameter, or of a field of the enclosing struct; a tag's offset */
    uint8_t size, bits; /* of a tag */
};

/* Both ends count, and are cut to the size of the selector. */
struct case_range {
    uint64_t first, last;
};

struct constant {
    const char *name;
    uint64_t value; /* cut to the size of the type */
    uint64_t mask;  /* for flags; equal to `value` for a plain bit. Zero: shown when all is 0 */
};

struct field {
    const struct type *type;
    uint32_t offset;
    uint8_t bit_offset, bit_size; /* of a bit field within its integer; else 0 */
    const char *name;             /* or NULL */
    struct case_range range;      /* in a variant */
    bool is_output;               /* in a variant: a failed call has not filled what it points to */
};

struct type {
    enum type_kind kind;
    enum lens lens;
    uint32_t size;      /* 0 for an array whose length is not constant */
    uint32_t alignment; /* as a field; at least 1 */

    bool is_signed;                /* integer */
    bool is_character;             /* enum: a value without a name is shown as by LENS_CHAR */
    enum real_format format;       /* real */
    bool by_reference;             /* struct: C++ passes and returns it through a hidden pointer */
    bool is_vector;                /* array: passed by value like a SIMD register */
    bool is_complex;               /* struct of two reals: passed like C's _Complex */
    bool may_be_by_reference;      /* struct: debug information leaves that open */
    bool is_path;                  /* string: shown whole, unless -s is given */
    bool is_descriptor, is_stream; /* for -y; not saved */
    bool null_is_empty;            /* pointer to an array */

    const char *label;            /* for LENS_LABELLED */
    struct discriminant selector; /* variant */

    const struct type *target; /* of a pointer, or an array's element */
    struct length length;      /* array */

    const struct field *fields;
    size_t field_count;

    const struct constant *constants; /* enum and flags */
    size_t constant_count;
};

#define VIEW_OF_RESULT UINT32_MAX

struct parameter {
    const struct type *type;
    bool at_return;   /* shown when the call returns; true for all parameters after one that is */
    bool is_format;   /* a printf string, followed by the arguments that it names */
    bool is_scan;     /* with `is_format`: a scanf string, followed by what the call has stored */
    bool is_input;    /* postponed, if at all, only because an earlier one is */
    const char *name; /* or NULL */

    /* Counts from 1. If not 0, this is no argument, but what that one holds after the call. Such
     * outputs come last. */
    uint32_t output_of;

    /* If not 0, this is no argument either, but another view of that one, which counts from 1, or
     * of the result. The prototype language has no form for it, and it is not saved. */
    uint32_t view_of;

    /* If `when_mask` is not 0, shown only if that integer parameter has one of these bits. */
    uint32_t when_parameter;
    uint64_t when_mask;
};

/* Which results mean that a call failed. */
enum failure_test {
    FAILS_NEVER,
    FAILS_MINUS_ONE, /* all bits set, at the size of the result */
    FAILS_ZERO,      /* or a null pointer */
    FAILS_NEGATIVE,
    FAILS_NONZERO,
    FAILS_NOT_POSITIVE,
    FAILS_KERNEL, /* -4095 to -1 */
    FAILS_ANY,    /* the clauses alone decide */
};

enum clause_kind {
    CLAUSE_DIFFERS,        /* the result is not `operand` */
    CLAUSE_BELOW,          /* the result is less than the parameter */
    CLAUSE_HAS_BITS,       /* the parameter has a bit of `operand` */
    CLAUSE_POINTS_TO_BITS, /* the int that the parameter points to has one */
    CLAUSE_NEW_ERRNO,      /* the call has changed errno, and not to 0 */
};

/* What must hold too for a call to have failed. */
struct failure_clause {
    enum clause_kind kind;
    uint32_t parameter;
    uint64_t operand;
};

enum { PROTOTYPE_MAX_CLAUSES = 4 };

/* Where a failed call leaves its error number. */
enum failure_cause {
    CAUSE_NONE,
    CAUSE_ERRNO,
    CAUSE_RESULT, /* the result, without its sign */
};

struct prototype {
    const struct type *result;
    const struct parameter *parameters;
    size_t parameter_count;
    enum failure_test failure;
    enum failure_cause cause;
    const struct abi_model *model; /* for the arguments that a format names */
    bool lacks_preview; /* from an old saved trace, whose calls hold nothing of postponed values */

    /* Only a capture needs the rest, so it is not saved. */
    struct failure_clause clauses[PROTOTYPE_MAX_CLAUSES];
    size_t clause_count;
    enum failure_test other_failure;          /* one that has no error number */
    const struct compiled_function *compiled; /* or NULL */
};

/* A variant that only chooses the names of an integer is that integer. Any other type is itself. */
static inline const struct type *type_without_names(const struct type *type)
{
    if (type->kind != TYPE_VARIANT || type->selector.source == SELECTOR_TAG || !type->field_count)
        return type;
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].type->kind != TYPE_INTEGER || type->fields[i].type->size != type->size)
            return type;
    return type->fields[0].type;
}

static inline bool prototype_postpones(const struct prototype *prototype)
{
    size_t count = prototype->parameter_count;
    return count && prototype->parameters[count - 1].at_return;
}

static inline bool prototype_has_outputs(const struct prototype *prototype)
{
    size_t count = prototype->parameter_count;
    return count && prototype->parameters[count - 1].output_of;
}

/* A postponed printf format is read at the entry all the same. */
static inline bool parameter_is_read_early(const struct prototype *prototype,
                                           const struct parameter *parameter)
{
    return parameter->is_format && !parameter->is_scan && !prototype->lacks_preview;
}
