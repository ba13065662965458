/* Where each value of a call is found, at entry and at return. */
#pragma once

#include "base/vector.h"
#include "capture/code.h"
#include "plan/placement.h"

typedef VECTOR(struct capture_step) step_list;

struct sources {
    const struct prototype *prototype;
    const struct convention *convention;
    struct placement placement;
    struct arena arena;

    /* What the answers so far ask of the entry program and of the engine. */
    step_list keeps;
    uint8_t kept_count;
    uint8_t needs[2];
};

void sources_init(struct sources *sources, const struct prototype *prototype,
                  const struct convention *convention, const struct plan_function *function);
void sources_free(struct sources *sources);

/* At return a parameter comes from the kept words, or has no source once they are used up. */
struct capture_source sources_parameter(struct sources *sources, size_t index,
                                        enum capture_phase phase);
struct capture_source sources_result(struct sources *sources);
struct capture_source sources_entry_errno(struct sources *sources);
struct capture_variadic sources_variadic(struct sources *sources, enum capture_phase phase);
