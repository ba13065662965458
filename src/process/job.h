/* Work that takes several stops. The loop runs a job step by step between its handlers, and does
 * for it what each step asks. The jobs of one space run one after the other. */
#pragma once

#include "process/loop.h"

/* What is to happen before the next step. */
enum job_request {
    JOB_DONE,

    /* Stop all threads of the space, and handle no stop of theirs until the job is done. Children
     * that they have forked are announced, so they get their tables before the job changes any. */
    JOB_HOLD,

    /* Have the job's task run `call`, and put it back as it was. Held threads go on if that takes
     * long, since it may be waiting for one of them. Its seccomp filters are suspended meanwhile.
     */
    JOB_CALL,

    /* Let `pause_ns` pass. Held threads that have `passes_holds` set go on meanwhile. */
    JOB_PAUSE,
};

struct inferior_call {
    address_t function;
    address_t stack; /* the top of zeroed memory */
    uint64_t arguments[2];

    bool has_returned; /* else it has crashed */
    bool ran_alone;    /* no held thread went on */
    uint64_t result;
};

enum job_state { JOB_READY, JOB_CALLING, JOB_PAUSING };

struct job {
    enum job_request (*step)(struct job *self);

    /* After its last step, or instead of the next if its task or space has ended. May be NULL. The
     * loop then frees the job, which must be the start of a block from malloc. */
    void (*release)(struct job *self);

    struct space *space;
    struct task *task; /* which stays stopped for it; or NULL */

    uint64_t patience_ns; /* for JOB_HOLD */
    bool holds_all;       /* its result: no thread is left in the program's code */
    struct inferior_call call;
    uint64_t pause_ns;

    /* The loop's. */
    enum job_state state;
    uint64_t due_ns;
    struct loan *loan;
    bool suspends_seccomp;
    struct restart restart;
    struct job *next;
};

/* The caller has filled in the members up to `task`, which is stopped; the others may be zero. */
void job_queue(struct job *job);

/* Detaches and removes the job's task. The job goes on without one. */
void job_detach_task(struct job *job);

/* For the files of this folder. */

void jobs_run(struct loop *loop);
uint64_t jobs_due_in_ns(const struct loop *loop);

/* Releases the jobs of a task, or with NULL all those of the space. */
void jobs_cancel(struct space *space, struct task *task);

/* Is this stop of a thread that runs a call the end of that? */
bool job_call_is_over(const struct stop *stop);

/* If so, puts the thread back, and makes its job ready. */
bool job_ends_call(struct task *task);

/* Puts a stopped thread back, whether or not its call is over. */
void job_abandon_call(struct task *task);
