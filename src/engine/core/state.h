/* What the engines have in common: the process loop, each space's edits, and the recorder. */
#pragma once

#include "code/retired.h"
#include "engine/core/core.h"
#include "engine/core/engine.h"
#include "engine/core/naming.h"
#include "engine/core/sightings.h"
#include "engine/core/thread_names.h"
#include "process/pace.h"
#include "process/service.h"
#include "recorder/recorder.h"

enum search_state {
    SEARCH_NOT_BEGUN,
    SEARCH_CATCHING_UP, /* the loader was busy at the attach, so modules in use are still to come */
    SEARCH_COMPLETE,
};

/* A trap whose sites the patch engine may take over. */
struct offer {
    address_t address;
    uint64_t unused_at; /* no thread can be in its module during this stop of the loop's; or 0 */
};

/* What some of a space's traps have cost beyond the share of its time that is tolerated. */
struct excess {
    uint64_t ns, updated_ns;
    VECTOR(address_t) recent; /* the traps that have added to it */
};

/* The policy's own. */
struct heat {
    uint64_t hits;
    struct map uses; /* by the address of a trap that has been hit */
    struct excess patchable, staying;
    bool has_offered, lacks_barriers;
};

/* See backlog.h. */
struct backlog {
    site_list sites;
    size_t done;
};

struct traced_space {
    struct space space;
    struct edits edits;
    enum search_state search;
    bool watches_exit;
    bool has_own_traps; /* the program has been seen to get a SIGTRAP that was not ours */
    VECTOR(struct offer) offers;
    struct heat heat;
    struct backlog backlog;

    struct breakpoint_space *breakpoint; /* each engine's own, or NULL */
    struct fast_space *fast;
};

struct traced_task {
    struct task task;
    bool was_signalled; /* since its last trap */
    unsigned replays;   /* how often its present trap has been hit before */

    struct probe *syscall; /* the one that it is in */
    struct capture_kept syscall_kept;

    struct record_fault last_fault;
    address_t last_fault_pc;
    uint64_t survived_signals;                  /* caught or ignored, when that was last asked */
    const struct inject_rule *replaced_syscall; /* until its exit; or NULL */
    address_t counted_import; /* the stack pointer of its last call, if --inject counted that */
    struct thread_name name;
    struct vigil vigil;

    struct account *account; /* with --max-overhead */
    bool omits_syscalls;     /* for its sake */

    /* Set while it runs an engine's code, whose system calls are not shown. May be NULL. */
    const volatile uint8_t *is_busy;
    struct fast_thread *fast;
};

/* Things that are said once, however often they happen. */
enum notice {
    NOTICE_STATIC = 1 << 0,
    NOTICE_FRAMES = 1 << 1,
    NOTICE_USDT = 1 << 2,
    NOTICE_UNPLANTED = 1 << 3,
    NOTICE_COPIED = 1 << 4,
    NOTICE_ASLEEP = 1 << 5,
    NOTICE_LEAK_CHECK = 1 << 7,
    NOTICE_DROPPED = 1 << 8,
    NOTICE_REWRITTEN = 1 << 9,
    NOTICE_NOT_INJECTED = 1 << 12,
    NOTICE_EXITS = 1 << 14,
};

/* In the order in which they are asked. */
enum engine_kind { ENGINE_PATCH, ENGINE_BREAKPOINT, ENGINE_KINDS };

struct core {
    struct observer observer;
    struct loop loop;
    struct service service;
    struct sighting *sighting;            /* that waits for its thread to pause, or NULL */
    struct engine *engines[ENGINE_KINDS]; /* one that is not in use has no members */

    const struct trace_config *config;
    struct record_consumer *consumer; /* the recorder's may be an engine's, in front of this */
    struct reporter *reporter;
    struct registry *registry;
    struct recorder recorder;
    struct naming naming; /* with -y, it is `consumer` */
    struct retired_traps retired;
    struct rehearsal *rehearsals;
    struct map imports_read; /* ahead, by the hash of their names */
    VECTOR(struct space *) backlogged;
    struct pace pace;      /* of the backlogs, and of lifting at the end */
    struct budget *budget; /* or NULL */
    struct map warnings;   /* of hot traps: by probe, and how many by reason */
    bool has_barriers;     /* some space has traps with ROLE_BARRIER */

    bool is_privileged; /* programs that we trace keep their set-id rights */
    bool has_searched;  /* some program could be read */
    bool has_vigils;
    unsigned noticed;
    size_t searched; /* places in the table of tasks, for spaces to keep up */
    size_t refused;  /* traps that had to be lifted */
};

/* Calls a member of each engine that has it. */
#define ENGINES_TELL(core, member, ...)                                                            \
    do {                                                                                           \
        for (size_t kind_ = 0; kind_ < ENGINE_KINDS; kind_++)                                      \
            if ((core)->engines[kind_]->member)                                                    \
                (core)->engines[kind_]->member((core)->engines[kind_], __VA_ARGS__);               \
    } while (0)

static inline struct traced_space *traced_space(const struct space *space)
{
    return CONTAINER_OF(space, struct traced_space, space);
}

static inline struct traced_task *traced_task(const struct task *task)
{
    return CONTAINER_OF(task, struct traced_task, task);
}

static inline struct core *space_core(const struct space *space)
{
    return CONTAINER_OF(space->loop, struct core, loop);
}

static inline struct core *task_core(const struct task *task)
{
    return space_core(task_space(task));
}

static inline struct edits *space_edits(const struct space *space)
{
    return &traced_space(space)->edits;
}

static inline struct edits *task_edits(const struct task *task)
{
    return space_edits(task_space(task));
}

static inline struct stopped_thread task_view(struct task *task)
{
    return (struct stopped_thread){.tid = task->tid,
                                   .pid = task->process->pid,
                                   .space = &task_space(task)->base,
                                   .registers = &task->registers};
}

/* What a stop costs a thread besides our handling of it: more if our processor had gone idle. */
static inline uint64_t stop_cost_ns(const struct loop *loop)
{
    return loop->is_brisk ? 5000 : 25000;
}

/* True the first time. */
bool core_first_notice(struct core *core, enum notice notice);

void core_debug(struct core *core, enum debug_topic topic, const char *format, ...)
    PRINTF_LIKE(3, 4);
