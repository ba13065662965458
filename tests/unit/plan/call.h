/* One call, taken from the text of its prototype to the text of its values. */
#pragma once

#include "decode/render.h"
#include "plan/plan.h"

extern const struct abi_model model_lp64;

struct process_memory {
    struct memory_reader reader;
    int pid;
    size_t reads;
    address_t highest; /* the end of what was asked for */
};

struct call {
    struct plan_limits limits;
    struct render_limits shown;
    const struct abi_model *model;
    const struct convention *convention;
    struct process_memory memory;
    struct capture_registers registers;
    int error_number;
    size_t room; /* 0 for all that the plan asks */

    struct arena arena;
    const struct prototype *prototype;
    struct capture_plan *plan;
    struct capture_kept kept;
    struct capture_run run;
    uint8_t *payload;
    size_t payload_size;
    struct buffer text, entry;
};

/* The default limits, one word for each argument, and this process's memory. */
void call_init(struct call *call);
void call_free(struct call *call);

void call_compile(struct call *call, const char *prototype);
void call_use(struct call *call, const struct prototype *prototype);

/* Give "1, 2" at entry, and "3, 4 = 5" or "= -1 ENOENT" at return. */
const char *call_capture(struct call *call, enum capture_phase phase);
const char *call_render(struct call *call, enum capture_phase phase, const uint8_t *payload,
                        size_t size);

/* The arguments are words. */
#define WORDS(...) ((struct capture_registers){.words = {__VA_ARGS__}})
#define AT(pointer) ((uintptr_t)(pointer))
#define CALL_ENTER(call, prototype, ...) call_enter(call, prototype, WORDS(__VA_ARGS__))

const char *call_enter(struct call *call, const char *prototype,
                       struct capture_registers registers);
const char *call_return(struct call *call, uint64_t result);

/* cmocka fixtures that leave a struct call in the state. */
int call_set_up(void **state);
int call_tear_down(void **state);
#define CALL_TEST(name) cmocka_unit_test_setup_teardown(name, call_set_up, call_tear_down)

/* A copy that ends just before a page that cannot be read. It lasts until the next one. */
void *copy_before_hole(const void *bytes, size_t size);

/* The next of a repeatable series, below `bound` unless that is 0. */
uint64_t random_below(uint64_t *seed, uint64_t bound);

void assert_printable(const char *text);
