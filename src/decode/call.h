/* A call, from its entry to its end. */
#pragma once

#include "decode/catalog.h"
#include "decode/value.h"

enum call_outcome {
    CALL_OPEN,
    CALL_RETURNED,
    CALL_INSTANT,    /* a USDT probe */
    CALL_NO_RETURN,  /* ended by exit or exec, or its return cannot be watched */
    CALL_UNFINISHED, /* left by a jump or an exception, or open when the trace ended */
};

enum { CALL_MAX_VARIABLES = 32 };

struct stack_frame {
    address_t address;               /* 0 where unwinding failed */
    const struct location *location; /* or NULL */
};

struct captured {
    const struct prototype *prototype; /* NULL if nothing was captured */
    const uint8_t *bytes;
    size_t size;
};

/* A run of what variables_add() writes. */
struct variables {
    const uint8_t *bytes;
    size_t size;
};

/* Refers to a call for as long as that is open. */
struct call_link {
    struct call *call;
    uint64_t serial;
};

struct call {
    const struct decoded_probe *probe;
    uint64_t serial; /* grows with each call of a stream; never 0 */
    uint32_t process, thread;
    uint32_t depth; /* how many traced calls it is inside */
    bool inherited; /* a forked child's copy, whose entry the sink has not seen */
    bool was_found; /* a system call that began before the trace */
    bool is_injected;
    address_t return_address;
    uint64_t start_ns;
    struct call_link parent;

    const struct location *caller; /* or NULL */

    /* The native frames, then the application's, each of which has a location. The last of those
     * may be there only for call_line(). */
    const struct stack_frame *stack;
    size_t stack_size;
    uint32_t app_size, app_shown;

    const char *statement; /* a call of `sql` in a summary: its folded text; else NULL */
    struct variables entry_variables;
    struct captured entry;

    enum call_outcome outcome;
    bool was_left; /* unfinished, and `end_ns` is when its thread jumped out of it */
    uint32_t end_thread;
    uint64_t end_ns;   /* without a return, the last time at which it seemed to be open */
    uint64_t delay_ns; /* of that time, the tracer's */
    uint64_t self_ns;  /* while no traced call inside it ran */

    /* These count only if it has returned. */
    bool failed;
    bool is_span; /* then `postponed` has the late arguments, and `returned` only the result */
    uint16_t error_number;
    struct variables return_variables;
    struct captured returned, postponed;

    /* For the last sink to use. Zero at first. */
    union {
        void *pointer;
        size_t number;
    } note;

    struct buffer kept;
};

static inline struct call_link call_link_to(struct call *call)
{
    return (struct call_link){call, call ? call->serial : 0};
}

static inline struct call *call_link_follow(struct call_link link)
{
    return link.call && link.call->serial == link.serial ? link.call : NULL;
}

static inline uint64_t call_elapsed(const struct call *call)
{
    return call->end_ns > call->start_ns ? call->end_ns - call->start_ns : 0;
}

static inline uint64_t call_duration(const struct call *call)
{
    return call_elapsed(call) - MIN(call_elapsed(call), call->delay_ns);
}

static inline bool call_failed(const struct call *call)
{
    return call->outcome == CALL_RETURNED && call->failed;
}

/* The line that made the call, or NULL: the innermost of the application that is not a library's,
 * else its innermost; and without application frames, the innermost in the executable. */
const struct source_position *call_line(const struct call *call);

/* Copies the stack, variables and arguments that `call` points to into its own `kept`. */
void call_keep(struct call *call);
void call_copy(struct call *to, const struct call *from);

struct value_list call_entry_values(const struct call *call, struct arena *arena);

/* The postponed arguments as the entry saw them, for a call that has not returned. */
struct value_list call_preview_values(const struct call *call, struct arena *arena);

/* What a call that has succeeded left in its arguments, where its prototype says after(). */
struct value_list call_outputs(const struct call *call, struct arena *arena);

/* The postponed arguments and the result of a call that has returned. */
struct value_list call_return_values(const struct call *call, struct arena *arena,
                                     struct value *result);

/* All arguments that are known; the result is VALUE_UNKNOWN without a return. */
struct value_list call_values(const struct call *call, struct arena *arena, struct value *result);

struct named_value {
    const char *name;
    struct value value;
};

struct named_values {
    struct named_value items[CALL_MAX_VARIABLES];
    size_t count;
};

void variables_add(struct buffer *run, const struct decoded_probe *variable, const uint8_t *payload,
                   size_t size);

/* Adds to `values`, replacing what has the same name. */
void variables_read(struct variables run, struct arena *arena, struct named_values *values);

/* The last value of each of a call's variables. */
void call_variables(const struct call *call, struct arena *arena, struct named_values *values);
