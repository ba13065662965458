/* What an engine is: a way to turn the calls at probe sites into records. Every site starts as a
 * trap, which the breakpoint engine serves; the patch engine takes over those that policy.h offers
 * it. Neither knows the other. Any member may be NULL. */
#pragma once

#include "code/edits.h"

/* Why a trap is there, besides its sites: the bits of an edit's `roles`. */
enum trap_role {
    ROLE_LOADER = 1 << 0,     /* the list of modules may have changed */
    ROLE_RETURN = 1 << 1,     /* a traced call will return here */
    ROLE_LONGJMP = 1 << 2,    /* frames are about to be abandoned */
    ROLE_CATCH = 1 << 3,      /* frames have been abandoned */
    ROLE_AGENT = 1 << 4,      /* the patch engine's own */
    ROLE_BARRIER = 1 << 5,    /* the program is about to write, so its calls so far must be shown */
    ROLE_EXIT = 1 << 6,       /* the program is about to end */
    ROLE_LEAK_CHECK = 1 << 7, /* see leak_check.h */
};

/* What is to become of a thread that has stopped for a trap or a signal. */
enum verdict {
    VERDICT_DECLINED,     /* ask the next engine; at last, pass the trap or deliver the signal */
    VERDICT_RESUME,       /* from where it is now, without a signal */
    VERDICT_DELIVER,      /* `stop.signal`, with no further question */
    VERDICT_OTHER_SIGNAL, /* it has moved on, and `stop.signal` has come instead */
};

struct probe_calls {
    uint32_t probe_id;
    uint64_t traced;  /* recorded or timed */
    uint64_t skipped; /* only counted */
};

/* One call in so many is traced at a patch. */
enum { PERIOD_MAX = 16384, PERIOD_NEVER = UINT16_MAX };

struct engine {
    /* The space's modules have been searched; or it is a forked copy of `parent`. */
    void (*space_started)(struct engine *self, struct space *space, struct space *parent);
    void (*space_ended)(struct engine *self, struct space *space);
    void (*module_changed)(struct engine *self, struct space *space, const struct module *module,
                           bool is_loaded);

    /* At a new thread's first stop, and when it ends or executes a program. */
    void (*task_started)(struct engine *self, struct task *task);
    void (*task_ended)(struct engine *self, struct task *task);

    /* The task's registers have been read, and at a hit put back to the armed trap. */
    enum verdict (*hit)(struct engine *self, struct task *task, struct edit *edit);
    enum verdict (*signal)(struct engine *self, struct task *task);

    /* The task is about to be resumed from a stop where it can be borrowed, or be given a job. */
    void (*idle)(struct engine *self, struct task *task);

    /* The stopped task has waited this long for us. Its records say so already. */
    void (*delayed)(struct engine *self, struct task *task, uint64_t delay_ns);

    /* Passes on what the tracees have recorded. Returns how long the loop may sleep. */
    uint64_t (*poll)(struct engine *self);

    /* The trace is over. It may queue jobs, unless the tracer has crashed. */
    void (*release)(struct engine *self, bool crashed);

    /* For the policy and the budget, from the patch engine. */

    /* Why the trap's sites cannot be patched, as a constant text; NULL if they may yet be. */
    const char *(*explain)(struct engine *self, struct space *space, const struct edit *edit);

    /* A thread's calls through patches so far, one probe at a time. `*cursor` starts as 0. */
    bool (*next_calls)(const struct task *task, size_t *cursor, struct probe_calls *calls);

    /* These are for every space. The second gives the probe's sites back to traps. */
    void (*set_period)(struct engine *self, uint32_t probe_id, unsigned period);
    void (*withdraw)(struct engine *self, uint32_t probe_id);

    /* About what a call through a patch costs its thread. */
    double traced_call_ns, skipped_call_ns;

    /* A call that one engine has seen may jump to a function that the other serves. */

    /* The program's own return address, for one that this engine has put in its place. */
    address_t (*true_return_address)(struct engine *self, struct space *space, address_t address);

    /* Does this engine await the return of such a call? */
    bool (*awaits_return)(struct engine *self, struct space *space, const struct call_frame *call);

    /* The task is leaving its calls whose frames are no higher than `stack`, by an exception or
     * longjmp. Any of them that the engine has kept back is recorded now, or never. */
    void (*calls_left)(struct engine *self, struct task *task, address_t stack);

    /* Has this engine follow to its return a call that the other has recorded. */
    void (*adopt_call)(struct engine *self, struct task *task, const struct call_frame *call,
                       const struct probe_site *site);
};
