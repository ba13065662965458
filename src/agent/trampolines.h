/* What each architecture's trampolines.S defines. */
#pragma once

#include "agent/offsets.h"
#include "capture/capture.h"

#define MACHINE_HIDDEN __attribute__((visibility("hidden")))

extern MACHINE_HIDDEN const uint8_t machine_stubs[];

/* A destination that returns to the caller at once. */
extern MACHINE_HIDDEN const uint8_t machine_return[];

/* Has the tracer's breakpoint. */
MACHINE_HIDDEN void machine_stop(void);

/* Survives a fault, and then gives false. */
MACHINE_HIDDEN bool machine_copy(void *to, address_t from, size_t size);

/* For inline assembly: a fault from label 1 up to label 2 goes on at label 2. */
#define MACHINE_MAY_FAULT                                                                          \
    ".pushsection fixups, \"a\"\n"                                                                 \
    "3: .long 1b - 3b, 2b - 3b, 2b - 3b\n"                                                         \
    ".popsection"

MACHINE_HIDDEN void machine_save_vectors(struct capture_registers *registers, bool with_extended);
MACHINE_HIDDEN void machine_set_real_result(const void *value);

/* Calls ordinary code, and keeps all floating-point and vector registers. */
struct ltrace_call;
MACHINE_HIDDEN void machine_call_out(void (*function)(struct ltrace_call *),
                                     struct ltrace_call *call);
