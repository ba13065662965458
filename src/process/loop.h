/* The loop that takes the stops of traced threads, tells an observer of them, and resumes the
 * threads. It knows nothing of probes.
 *
 * A handler never resumes a thread, and never turns the loop: it returns what is to happen, and
 * queues a job (job.h) for work that takes further stops. One thread makes all the calls, with
 * SIGCHLD blocked. */
#pragma once

#include "process/crowd.h"
#include "process/task.h"
#include "sysdeps/launch.h"

struct observer {
    /* The loop allocates this much for each space and task, zeroed, with its own part first. */
    size_t space_size, task_size;

    /* `parent` is that of a forked space, else NULL. */
    void (*space_added)(struct observer *self, struct space *space, struct space *parent);

    /* With `abruptly`, a thread may have been killed in a fork, and left a copy of the memory. */
    void (*space_removed)(struct observer *self, struct space *space, bool abruptly);

    /* `copy` is a forked copy of `parent` that is not followed, and has no tasks; `parent` is NULL
     * if that has ended. After a crash too, so it must not allocate unless it fails. */
    void (*scrub)(struct observer *self, struct space *parent, struct space *copy);

    void (*task_added)(struct observer *self, struct task *task, pid_t forked_from);

    /* `exit` is NULL if the thread has not ended, or an exec has given it another id. */
    void (*task_removed)(struct observer *self, struct task *task, const struct stop *exit);

    /* Before and after an exec replaces the space. `former` is the thread that has called it. */
    void (*executing)(struct observer *self, struct task *leader, struct task *former);
    void (*executed)(struct observer *self, struct task *task, bool is_first);

    /* The thread is new, or was asked to pause, or job control has continued it. It may be
     * borrowed, unless job control has stopped it. */
    void (*paused)(struct observer *self, struct task *task, bool is_new);

    /* Returns the signal to deliver, or 0. */
    int (*signalled)(struct observer *self, struct task *task);

    void (*syscall)(struct observer *self, struct task *task, const struct syscall_stop *stop);

    /* The thread has waited for us for long, at a trap or a system call. May be NULL. */
    void (*delayed)(struct observer *self, struct task *task, uint64_t start_ns, uint64_t end_ns);

    /* Must the thread stop at its next entry to or exit from a system call? */
    bool (*wants_syscalls)(struct observer *self, const struct task *task);

    /* At the detach, the same as `signalled`, for every stopped thread and with our edits gone.
     * Changes the task's `registers`. Must not allocate. */
    int (*fix_up)(struct observer *self, struct task *task);
};

enum { RESUME_BURST = 16 };

struct loop {
    struct observer *observer;
    struct reporter *reporter;
    struct image_store *store;
    struct memory_cache *cache;
    bool follows;      /* forked children */
    bool uses_seccomp; /* the command gets our filter */
    bool tells_stops;  /* for debugging */

    struct map tasks; /* by thread id */
    struct stop_queue stops;
    struct crowd crowd;
    size_t crowd_size; /* from how many tasks on that is used */
    uint64_t stops_handled;
    uint64_t collected_ns;  /* since when the stops in hand count as having waited */
    uint64_t busy_since_ns; /* see loop_note_busy(); else 0 */
    struct map unclaimed;   /* stops of children that no parent has announced yet */
    pid_list deferred;      /* tasks with a deferred stop */
    pid_list parked;        /* those that wait for their `resume_at_ns` */
    struct job *jobs;
    pid_t ready[RESUME_BURST]; /* threads past a trap, to be resumed together */
    size_t ready_count;
    pid_t half_announced; /* a child that is being given its task, for a crash just then */
    bool has_crashed;     /* the tracer, so only a detach is left to do */

    bool is_turning;
    bool has_told_standstill;
    bool has_spare_core;
    bool is_brisk; /* the last stop came soon after the one before */
    unsigned vain_spins, spins_to_skip;

    struct launch *launch; /* until the command has started */
    pid_t command;
    struct stop command_exit; /* `tid` is 0 until then */
    struct error *failure;    /* that ends the trace; for the caller to take */
};

/* The caller has filled in the members up to `tells_stops`, but for `cache`. */
void loop_init(struct loop *loop);
void loop_free(struct loop *loop);

static inline struct task *loop_task(const struct loop *loop, pid_t tid)
{
    return map_get(&loop->tasks, (uint64_t)tid);
}

/* Waits up to `most_ns` for stops, and handles them and the jobs that are due. */
void loop_turn(struct loop *loop, uint64_t most_ns);

/* A handler has worked since `start_ns`. If that is long, threads have probably stopped meanwhile.
 * Nothing says when, so they count as delayed from the start: better that a call which has just
 * ended should seem quicker, than that every quick one should seem slow. */
void loop_note_busy(struct loop *loop, uint64_t start_ns);

/* Has the last tracee ended? If it seems so, this first waits a moment for orphans. */
bool loop_is_empty(struct loop *loop);

/* Ends the trace with this error, unless it has one. */
void loop_fail(struct loop *loop, struct error *error);

/* The same for an invariant of ours that does not hold. */
void loop_break(struct loop *loop, const char *format, ...) PRINTF_LIKE(2, 3);

/* For the files of this folder. */

bool loop_wants_syscalls(struct loop *loop, const struct task *task);
void loop_resume(struct loop *loop, struct task *task);
void loop_resume_ready(struct loop *loop);

/* Resumes all parked threads, early. */
void loop_unpark(struct loop *loop);
