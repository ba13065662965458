/* Compiles a prototype, for one calling convention, into a capture plan. */
#pragma once

#include "base/error.h"
#include "capture/capture.h"
#include "elf/golang.h"
#include "proto/compiled.h"
#include "proto/type.h"
#include "sysdeps/moves.h"

struct plan_limits {
    uint32_t string; /* -s */
    uint32_t array;  /* -A: elements, and levels of recursion */
    uint32_t path;   /* the limit for a path, if it is above `string` */
    bool names;      /* -y */
};

/* The machine code that a prototype from debug information describes. */
struct plan_function {
    const struct abi *abi;
    struct code segment;              /* at the file's own addresses */
    bool is_imported;                 /* the callers are in another module */
    struct go_arguments go_arguments; /* only with `go_omits_blanks` */
};

static inline struct code plan_own_code(const struct plan_function *function,
                                        const struct compiled_function *compiled)
{
    struct code code = code_skip(&function->segment, compiled->entry - function->segment.address);
    code.size = MIN(code.size, compiled->size);
    return code;
}

/* The caller frees `*plan`. */
struct error *plan_compile(const struct prototype *prototype, const struct convention *convention,
                           const struct plan_limits *limits, struct capture_plan **plan);
struct error *plan_compile_function(const struct prototype *prototype,
                                    const struct plan_function *function,
                                    const struct plan_limits *limits, struct capture_plan **plan);
