/* Compiles a prototype, for one calling convention, into a capture plan. */
#pragma once

#include "base/error.h"
#include "capture/capture.h"
#include "proto/type.h"
#include "sysdeps/convention.h"

struct plan_limits {
    uint32_t string; /* -s */
    uint32_t array;  /* -A: elements, and levels of recursion */
};

/* The caller frees `*plan`. */
struct error *plan_compile(const struct prototype *prototype, const struct convention *convention,
                           const struct plan_limits *limits, struct capture_plan **plan);
