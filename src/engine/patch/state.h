/* The state of the fast engine, for its own files. */
#pragma once

#include "agent/protocol.h"
#include "engine/core/state.h"
#include "engine/patch/drain.h"
#include "engine/patch/payload.h"
#include "sysdeps/patch.h"

/* Why a function stays on its breakpoint. */
enum fallback {
    FALLBACK_NONE,
    FALLBACK_SHORT,
    FALLBACK_JUMPED_INTO,
    FALLBACK_UNMOVABLE,
    FALLBACK_CALLER,
    FALLBACK_NOT_CALLED,
    FALLBACK_LOADER,
    FALLBACK_GO,
    FALLBACK_USDT,
    FALLBACK_OVERLAP,
    FALLBACK_IN_USE,
    FALLBACK_NO_MEMORY,
    FALLBACK_GENERATED,
    FALLBACK_UNWIND,
    FALLBACK_FAULTED,
    FALLBACK_NO_RING,
    FALLBACK_INJECTED,
    FALLBACK_COUNT
};

struct counted_probe {
    uint32_t id;
    uint16_t period; /* as in its struct agent_counter */
};

struct fast {
    struct engine engine;
    struct record_consumer consumer; /* takes the core's records, to merge them with the rings' */
    struct core *core;
    struct drain drain;
    struct payload agent, hook; /* the hook has no bytes if there is none */
    VECTOR(struct fast_space *) spaces;
    size_t large_rings; /* in use */

    struct map counters;                  /* each probe's index among them, by its id */
    VECTOR(struct counted_probe) counted; /* from counter 1 on */
    bool samples;                         /* some probe has had a period */
    uint64_t next_watch_ns;               /* for slow calls that are still open */

    struct map hits;          /* by probe id: an enum fallback, or FALLBACK_COUNT if recorded */
    VECTOR(char *) refusals;  /* of whole processes, so far */
    struct error *hook_error; /* from a process that had nothing to hook */
    bool is_releasing;
    bool hook_loaded;
    bool agent_loaded;
    bool missed_agent; /* some stop was no moment to load it */
};

/* Where the agent's parts are in one space. */
struct agent_addresses {
    address_t bias, state, tables, stubs, enter, stop;
};

enum agent_phase {
    AGENT_AWAITS_START, /* the program's entry point will be a moment to load it */
    AGENT_WANTED,
    AGENT_HOOK_POSTPONED, /* the hook would not load; try again when there is something to hook */
    AGENT_LOADING,
    AGENT_READY,
    AGENT_REFUSED, /* or released */
};

struct fast_space {
    struct fast *fast;
    struct space *target;
    struct edits *edits;
    enum agent_phase phase;
    const char *refusal; /* why it is refused; or NULL */

    /* Looking for a moment to load the agent. */
    address_t entry_point; /* once it has a trap */
    uint64_t started_at;   /* the stop of the loop's at which a thread was there */
    address_t own_malloc;  /* the executable's, while it has a trap */
    uint64_t in_malloc_at; /* the last stop at which a thread was there */
    uint64_t wanted_since_ns;
    unsigned attempts;
    uint64_t next_attempt_ns, rests_until_ns, next_kick_ns;
    size_t kicks;
    unsigned failed_holds; /* in a row */

    struct agent_addresses agent;
    struct agent_state state; /* as last written */
    unsigned version;         /* of the modules, when the state was last made to fit them */
    struct shared_memory *shared;
    struct thread_memory *newest_memory, *spare_memory;
    struct stub_table *stubs;      /* or NULL */
    struct rule_table *rules;      /* or NULL */
    bool was_interrupted;          /* a signal handler may yet return into the agent */
    bool needs_memory;             /* forked, and yet to run */
    struct buffer inherited_calls; /* then, the open ones of the thread that forked */
    address_t prctl;

    struct map thunks;          /* by what they replace, and plans by their probe */
    struct map thread_pointers; /* how many threads have each */
    struct map fallbacks;       /* enum fallback, by the address of a trap */
};

struct fast_thread {
    address_t thread_pointer;
    struct thread_memory *memory; /* or NULL */
    address_t binding; /* its struct agent_binding; 0 while the agent cannot find the ring */

    uint64_t last_request; /* a hash of what it last came to a thunk's trap for */

    /* A signal that is held back until the thread leaves the agent. */
    bool holds_signal;
    siginfo_t signal;
    uint64_t mask;
};

static inline struct fast_space *task_fast_space(const struct task *task)
{
    return traced_space(task_space(task))->fast;
}

/* Made when first asked for. */
static inline struct fast_thread *task_fast_thread(const struct task *task)
{
    if (!traced_task(task)->fast)
        traced_task(task)->fast = NEW(struct fast_thread);
    return traced_task(task)->fast;
}

/* NULL if it has none. */
static inline struct thread_memory *task_thread_memory(const struct task *task)
{
    return traced_task(task)->fast ? traced_task(task)->fast->memory : NULL;
}

/* Is the agent loaded whether or not anything is hot? */
static inline bool fast_is_eager(const struct fast *fast)
{
    return fast->core->config->engine == CHOOSE_FAST;
}

static inline bool fast_has_offers(const struct fast_space *space)
{
    return traced_space(space->target)->offers.count > 0;
}

static inline struct remote_memory *fast_memory(const struct fast_space *space)
{
    return &space->target->base.memory;
}

static inline address_t fast_last_state(const struct fast_space *space)
{
    return space->agent.tables + offsetof(struct agent_tables, last_state);
}

static inline void fast_write_state(struct fast_space *space)
{
    if (space->state.active)
        space->state.active = agent_path_for(&space->state);
    space_must_write(space->target, fast_last_state(space), &space->state, sizeof space->state);
    space_must_write(space->target, space->agent.state, &space->state, sizeof space->state);
}

/* Counts a probe for fast_report(); FALLBACK_COUNT stands for the agent. */
static inline void fast_note_hit(struct fast *fast, const struct probe *probe, enum fallback reason)
{
    if (reason != FALLBACK_COUNT || !map_get(&fast->hits, probe->id))
        map_put(&fast->hits, probe->id, (void *)(uintptr_t)reason);
}
