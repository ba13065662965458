/* The state of the breakpoint engine, for its own files and for an accelerator. */
#pragma once

#include "engine/breakpoint/accelerator.h"
#include "engine/breakpoint/breakpoint.h"
#include "engine/breakpoint/frames.h"
#include "engine/breakpoint/scratch.h"
#include "engine/breakpoint/trap.h"
#include "recorder/recorder.h"
#include "sysdeps/ptrace.h"
#include "sysdeps/restart.h"

struct trap_space {
    struct address_space base;
    size_t users; /* processes */
    struct breakpoints breakpoints;
    struct scratch scratch;
    struct frames frames;
    VECTOR(address_t) semaphores; /* of USDT probes, which we have raised */

    /* Threads that were put back before a breakpoint for a signal's sake, and will hit it again:
     * how often in a row, by a hash of their registers. */
    struct map replays;

    bool attached;    /* was running before we came */
    bool populated;   /* its modules have been searched */
    bool catching_up; /* the loader was busy at the attach, so modules that are in use are still to
                         come */
    bool restored;    /* has its own code back, for good */
    bool sees_leaps;  /* longjmp and catch have breakpoints */
    address_t gadget; /* a system call instruction, once found */
    struct fast_space *fast; /* the accelerator's */
};

struct process {
    pid_t pid;
    struct trap_space *space;
    size_t tasks;
    bool is_command;
    bool starting; /* the command, before its exec */
    bool silent;   /* not followed, but shares a traced memory, and so its breakpoints */
    bool unwanted; /* to be detached at its first stop */
    bool filtered; /* has our seccomp filter */
    bool was_threaded, killed;
    bool own_traps; /* has been seen to get a SIGTRAP that was not ours */
};

struct task {
    pid_t tid;
    struct process *process;

    bool is_new;        /* its first stop is still to come */
    pid_t vforked_from; /* the thread that waits for this one */
    bool vforking;      /* waits for its child, and cannot be stopped */
    bool muted;         /* runs code on our behalf */
    bool signalled;     /* has had a signal since its last breakpoint */
    bool group_stopped; /* to be left stopped when resumed */
    bool was_stopped;   /* by job control, at its last pause */
    bool enters_trap_handler;
    bool lost;          /* died at this stop */
    bool awaited;       /* by hold_wait() */
    bool owes_pause;    /* has been interrupted, and has stopped only for system calls since */
    bool has_announced; /* the child of its present stop, which may still be in the queue */
    bool released;
    unsigned replayed;          /* how often its present breakpoint has been hit before */
    struct registers registers; /* at this stop, if its handler has read them */
    struct restart restart;

    address_t watches[WATCHES]; /* return addresses in code that must not be written to */
    unsigned next_watch;

    struct probe *syscall; /* the one that it is in */
    struct capture_kept syscall_kept;

    struct fast_thread *fast; /* the accelerator's */
};

/* Things that are said once, however often they happen. */
enum notice {
    NOTICE_STATIC = 1 << 0,
    NOTICE_FRAMES = 1 << 1,
    NOTICE_USDT = 1 << 2,
    NOTICE_UNPLANTED = 1 << 3,
    NOTICE_COPIED = 1 << 4,
};

enum { RESUME_BURST = 16 };

struct engine {
    const struct trace_config *config;
    struct record_consumer *consumer;
    struct reporter *reporter;
    const volatile sig_atomic_t *leave;
    struct accelerator *accelerator; /* or NULL */

    struct memory_cache *cache;
    struct image_store *store;
    struct registry *registry;
    struct recorder recorder;

    struct stop_queue stops;
    pid_t ready[RESUME_BURST]; /* threads past a breakpoint, to be resumed together */
    size_t ready_count;
    struct map tasks;     /* by thread id */
    struct map unclaimed; /* stops of children that no parent has announced yet */
    struct graveyard graveyard;

    struct launch *launch; /* until the command has started */
    struct error *failure; /* that ends the trace */
    bool command_ended;
    int command_status;

    bool privileged; /* programs that we trace keep their set-id rights */
    bool searched;   /* some program could be read */
    unsigned noticed;
    size_t refused; /* breakpoints that had to be lifted */
};

static inline struct task *engine_task(const struct engine *engine, pid_t tid)
{
    return map_get(&engine->tasks, (uint64_t)tid);
}

static inline struct trap_space *task_space(const struct task *task)
{
    return task->process->space;
}

/* NULL while the program is not known, or cannot be traced. */
static inline const struct abi *task_abi(const struct task *task)
{
    return task->process->space->base.abi;
}

static inline struct stopped_thread task_view(struct task *task)
{
    return (struct stopped_thread){task->tid, task->process->pid, &task_space(task)->base,
                                   &task->registers};
}

static inline bool task_is_shown(const struct task *task)
{
    return !task->muted && !task->process->silent && !task->process->starting;
}

/* True the first time. */
bool engine_first_notice(struct engine *engine, enum notice notice);

void engine_debug(struct engine *engine, enum debug_topic topic, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Handles a stop, and resumes its thread. */
void engine_dispatch(struct engine *engine, const struct stop *stop);

/* Only the stops that are in the queue now. Handling one may collect others, so a program that is
 * quicker than we are would keep it from ever being empty. */
void engine_dispatch_queued(struct engine *engine);

/* Ends the handling of a stop. */
void engine_resume(struct engine *engine, struct task *task, int signal);

/* The same after a breakpoint, but the thread may wait for a few others. */
void engine_resume_soon(struct engine *engine, struct task *task);
void engine_resume_ready(struct engine *engine);
