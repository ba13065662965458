/* What the breakpoint engine tells a faster one that works under it. The accelerator takes over
 * sites from breakpoints; all else stays with the breakpoint engine. */
#pragma once

#include "probe/selection.h"
#include "record/record.h"
#include "sysdeps/stops.h"

struct breakpoint;
struct task;
struct trap_space;

struct accelerator {
    /* Takes the breakpoint engine's records, to merge them with its own. */
    struct record_consumer consumer;

    /* Passes on what the tracees have recorded, and returns how long the engine may sleep. */
    uint64_t (*poll)(struct accelerator *self);

    /* `breakpoint` has a new site. `unused` says that no thread can be in its module yet. */
    void (*site_added)(struct accelerator *self, struct trap_space *space,
                       struct breakpoint *breakpoint, bool unused);

    /* Has the accelerator taken this site over? */
    bool (*has_site)(struct accelerator *self, struct trap_space *space,
                     const struct probe_site *site);

    void (*space_populated)(struct accelerator *self, struct trap_space *space);
    void (*module_removed)(struct accelerator *self, struct trap_space *space,
                           const struct module *module);
    void (*space_ended)(struct accelerator *self, struct trap_space *space);

    /* A forked copy of `space` is followed as `child`, or is about to run free. */
    void (*space_forked)(struct accelerator *self, struct trap_space *space,
                         struct trap_space *child);
    void (*scrub)(struct accelerator *self, struct trap_space *space, struct remote_memory *copy);

    /* Puts the original code over its patches in `bytes`, which were read at `from`. */
    void (*hide)(struct accelerator *self, struct trap_space *space, address_t from, uint8_t *bytes,
                 size_t size);

    /* At a thread's first stop. */
    void (*task_started)(struct accelerator *self, struct task *task);
    void (*task_ended)(struct accelerator *self, struct task *task);

    /* A thread is at a stop where it can be made to run code. */
    void (*idle)(struct accelerator *self, struct task *task);

    /* These return true if they have dealt with the stop, and resumed the thread. */
    bool (*signal)(struct accelerator *self, struct task *task, int signal);
    bool (*hit)(struct accelerator *self, struct task *task, struct breakpoint *breakpoint);

    /* Is the thread making a record, or running a hook? Its system calls are then not shown. */
    bool (*is_busy)(struct accelerator *self, const struct task *task);

    /* The return address that `site` stands for, which is `site` itself outside the accelerator. */
    address_t (*true_site)(struct accelerator *self, struct trap_space *space, address_t site);

    /* Undoes its work in all tracees, before they are released. */
    void (*release)(struct accelerator *self, bool crashed);
};
