/* What is in capture_plan.code: for each phase a program, which is a row of steps followed by a
 * graph of nodes. A step finds one value of the call, and a node says how to copy it. Plans never
 * outlive the tracer that made them, so nothing here is fixed. */
#pragma once

#include "capture/capture.h"
#include "capture/names.h"
#include "capture/payload.h"

enum {
    SOURCE_MAX_PIECES = 12,
    SOURCE_MAX_SIZE = 96, /* of a value in pieces */
    PIECE_ON_STACK = 0x8000,
    CAPTURE_SOCKADDR_MAX = 128,
    CAPTURE_WIDE_SIZE = 4, /* of wchar_t */
    CAPTURE_NAME_ROOM = PAYLOAD_HEAD_MAX + NAME_MAX_SIZE,

    /* Each open list, and a format, takes this much from the end of the payload's room, which
       spares the stack. */
    CAPTURE_FRAME_SIZE = 32,
    CAPTURE_FORMAT_SIZE = 328,
};

enum source_kind {
    SOURCE_NONE,
    SOURCE_REGISTERS, /* `offset` bytes into struct capture_registers */
    SOURCE_KEPT,      /* `offset` bytes into struct capture_kept */
    SOURCE_STACK,
    SOURCE_PIECES,
    SOURCE_IMMEDIATE, /* the bytes of `immediate` */

    /* For lengths and selectors only. */
    SOURCE_CONSTANT, /* `offset` itself */
    SOURCE_FIELD,    /* field number `offset` of the nearest open struct */
    SOURCE_ENDLESS,
    SOURCE_TAG, /* `offset` bytes into the variant */
};

struct capture_piece {
    uint16_t from; /* bytes into struct capture_registers, or PIECE_ON_STACK and an offset */
    uint8_t to, size;
};

struct capture_source {
    uint8_t kind;
    bool holds_address;
    uint8_t piece_count;
    uint32_t offset;
    union {
        struct capture_piece pieces[SOURCE_MAX_PIECES];
        uint8_t immediate[sizeof(uint64_t)];
    };
};

/* How to read an integer: `bits` bits, after the lowest `shift`, of `size` bytes. */
struct capture_integer {
    uint8_t size; /* 0 if there is no integer */
    uint8_t shift, bits;
    bool is_signed;
    bool behind_pointer;
};

enum node_kind {
    NODE_UNKNOWN,
    NODE_INTEGER,  /* `integer` */
    NODE_ADDRESS,  /* a pointer that is not followed */
    NODE_POINTER,  /* to `target` */
    NODE_BYTES,    /* `length` elements of `size` bytes, as they are */
    NODE_SOCKADDR, /* the same, ending where its family says */
    NODE_ARRAY,    /* `length` elements of `size` bytes, each a `target` */
    NODE_STRUCT,   /* `limit` fields, from node `target` on */
    NODE_FIELD,    /* a `target` at offset `size`; `integer` reads it as a length */
    NODE_VARIANT,  /* one of `limit` cases, from node `target` on; `length` is the selector */
    NODE_CASE,     /* a `target` at offset `size` if the selector is from `first` to `last` */
};

struct capture_node {
    uint8_t kind;
    bool until_zero;
    bool is_hidden;     /* field; case: it has no value */
    bool is_input;      /* case: read even if the call has failed, or has not returned */
    bool has_name;      /* an integer is a descriptor, and an address a stream */
    bool null_is_empty; /* pointer */
    bool length_is_end, length_in_bits;
    bool cap_is_shared; /* with the arrays before this one */
    bool is_recursive;  /* pointer: its target leads back to it */
    struct capture_integer integer;
    uint32_t size;
    uint32_t target;
    uint32_t limit;               /* the most elements to copy */
    uint32_t extent;              /* of an array in place; 0 if that is not constant */
    struct capture_source length; /* read by `integer` */

    /* What the length is multiplied by, if `times_integer` has a size. */
    struct capture_source times;
    struct capture_integer times_integer;

    /* What bounds the length, if `cap_integer` has a size. */
    struct capture_source cap;
    struct capture_integer cap_integer;

    uint64_t first, last;
};

enum step_kind {
    STEP_KEEP,       /* copies `size` bytes to kept word number `operand` */
    STEP_KEEP_ERRNO, /* copies errno there */
    STEP_FAILURE,    /* the call failed if the integer minus `operand` is at most `span`, and its
                        `clause_count` clauses hold, which are the next steps */
    STEP_DIFFERS,    /* clause: the result is not `operand` */
    STEP_BELOW,      /* clause: the result is less than the integer */
    STEP_HAS_BITS,   /* clause: the integer has a bit of `operand` */
    STEP_NEW_ERRNO,  /* clause: errno is neither 0 nor the integer */
    STEP_IF_READ,    /* the next step's value is unknown if `stack` has a bit of `operand` */
    STEP_WHEN,       /* skips the next step unless the integer has a bit of `operand` */
    STEP_WORD,       /* an integer in a word register, with tag `operand` if it is not negative */
    STEP_STRING,  /* a pointer in a word register to node `operand`, which has a constant length or
                     none */
    STEP_VALUE,   /* node number `operand` */
    STEP_OUTPUT,  /* the same, but only the address if the call failed */
    STEP_SHALLOW, /* the same, but only the address */
    STEP_FORMAT,  /* a printf string of characters of `operand` bytes, and its arguments */
    STEP_SCAN,    /* the same for scanf; the result is how many it has stored */
};

enum step_cause { STEP_CAUSE_NONE, STEP_CAUSE_ERRNO, STEP_CAUSE_RESULT };

struct capture_step {
    uint8_t kind;
    uint8_t cause;
    uint8_t clause_count;
    bool replaces_next; /* failure: the integer that failed is written in place of the next step */
    struct capture_integer integer;
    struct capture_source source;
    uint64_t operand;
    union {
        uint64_t size, span;
    };
};

/* The registers of one bank that are left for unnamed arguments. */
struct capture_bank {
    uint16_t offset; /* of the first, in the registers or in the kept words */
    uint8_t stride;
    uint8_t count;
    uint8_t known; /* how many of them were kept */
};

struct capture_variadic {
    bool is_kept;
    bool uses_stack;
    bool long_double_in_vector;
    uint8_t long_double_size, long_double_alignment;
    uint8_t long_double_bytes; /* without padding */
    struct capture_bank words, vectors;
    uint16_t stack_address; /* where the stack's address is, like `offset` */
    uint32_t stack_offset;
};

struct capture_program {
    uint32_t step_count;
    uint32_t string_limit;
    uint8_t recursion_limit; /* how many recursive pointers may be followed in a row */
    uint8_t word_size;
    struct capture_variadic variadic;
    struct capture_step steps[];
};

static inline const struct capture_node *capture_nodes(const struct capture_program *program)
{
    return (const struct capture_node *)(program->steps + program->step_count);
}
