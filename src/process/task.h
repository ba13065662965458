/* Threads, processes and address spaces under ptrace. A traced thread is a task, as in the kernel.
 */
#pragma once

#include "module/space.h"
#include "sysdeps/ptrace.h"
#include "sysdeps/restart.h"

struct job;
struct loop;

enum space_origin {
    SPACE_ATTACHED, /* it was running before we came */
    SPACE_FORKED,
    SPACE_EXECUTED,
    SPACE_UNKNOWN, /* the command's before its exec, or an orphan's */
};

/* Threads share a space, and so do processes made by vfork or CLONE_VM. */
struct space {
    struct address_space base;
    struct loop *loop;
    enum space_origin origin;
    size_t processes;
    struct task *tasks;
    address_t gadget; /* a system call instruction, once found */
    bool is_partial;  /* some thread in it has refused us, and would die of an edit */

    size_t jobs;            /* that are queued or under way */
    uint64_t held_until_ns; /* a job keeps the stops of its tasks from being handled */
};

enum process_state {
    PROCESS_STARTING, /* the command, before its exec */
    PROCESS_FOLLOWED,
    PROCESS_SILENT,   /* not followed, but shares a traced space, and so its edits */
    PROCESS_UNWANTED, /* to be detached at its next stop */
};

struct process {
    pid_t pid;
    struct space *space;
    size_t tasks;
    enum process_state state;
    bool has_our_filter; /* of seccomp */
    bool may_orphan;     /* a thread of it may be killed between a fork and the stop for that */
};

/* task.c has the transitions that can be. A stop in the queue has not changed the state yet. */
enum task_state {
    TASK_NEW,       /* its first stop is still to come */
    TASK_RUNNING,   /* or asleep in a system call */
    TASK_VFORKING,  /* waits for its child, and cannot be stopped */
    TASK_LISTENING, /* job control has stopped it */
    TASK_STOPPED,   /* a handler or a job has it */
    TASK_BORROWED,  /* makes a system call or a single step for us */
    TASK_DYING,     /* killed at this stop; its end, or an exec in its name, is still to come */
    TASK_DETACHED,
};

/* What the loop is to do at the next PTRACE_EVENT_STOP. */
enum pause_request {
    PAUSE_NONE,
    PAUSE_WANTED,
    PAUSE_TO_UNBLOCK_TRAP, /* before the first instruction of the program's SIGTRAP handler */
};

/* A run of signals that have all found a thread in the same state. */
struct standstill {
    uint64_t registers; /* their hash */
    uint64_t since_ns, user_ns;
    unsigned signals;
};

struct task {
    pid_t tid;
    struct process *process;
    struct task *next, **link; /* among the tasks of its space */
    enum task_state state;

    struct stop stop;           /* the present one; `signal` is delivered when it ends */
    struct registers registers; /* at a signal or a pause; else if the handler has read them */
    pid_t announced_child;      /* of the present stop, which may still be in the queue */
    uint64_t sent_on;           /* a hash of the registers that task_go_to() has last given it */
    bool is_rewound;            /* to before the trap that it has hit, in `registers` alone */
    struct stop deferred;       /* while a job holds its space; `tid` is 0 if there is none */

    enum pause_request pause;
    bool awaited;       /* by a hold */
    bool in_syscall;    /* its last stop was the entry of one, and the next may be the exit */
    pid_t vforked_from; /* the thread that waits for this one */
    struct restart restart;
    struct standstill standstill;
    uint64_t waits_since_ns; /* at a trap or a system call; else 0 */
    uint64_t delay_told_ns;  /* the end of the last wait that the observer has heard of */

    uint64_t park_ns; /* a handler may set it, to keep the thread stopped for that much longer */
    uint64_t resume_at_ns; /* while it is parked */

    size_t jobs;       /* that keep it stopped */
    struct job *call;  /* whose function it runs */
    bool passes_holds; /* a job lets it run */

    address_t watches[WATCHES]; /* hardware breakpoints */
    unsigned watches_set;       /* so far */
};

#define SPACE_EACH_TASK(each, space)                                                               \
    for (struct task * (each) = (space)->tasks; (each); (each) = (each)->next)

static inline struct space *task_space(const struct task *task)
{
    return task->process->space;
}

/* NULL while the program is not known, or cannot be traced. */
static inline const struct abi *task_abi(const struct task *task)
{
    return task_space(task)->base.abi;
}

static inline struct remote_memory *task_memory(const struct task *task)
{
    return &task_space(task)->base.memory;
}

/* Is what it does the work of a program that we follow? */
static inline bool task_is_shown(const struct task *task)
{
    return !task->call && task->process->state == PROCESS_FOLLOWED;
}

static inline bool task_is_dying(const struct task *task)
{
    return task->state == TASK_DYING;
}

/* A transition that cannot be ends the trace, with a detach and a message. */
void task_set_state(struct task *task, enum task_state state);

/* Has the thread come to the observer's `paused` soon, wherever it is. */
void task_request_pause(struct task *task);

/* Of the registers that have been read, with the program counter. */
static inline uint64_t task_hash_registers(const struct task *task)
{
    return hash_mix(registers_hash(&task->registers), registers_pc(&task->registers));
}

/* Moves a stopped thread whose registers have been read. */
void task_go_to(struct task *task, address_t pc);

/* Are its registers, which have been read, just as task_go_to() has left them? */
bool task_was_sent_on(const struct task *task);

/* For a write that can only fail if the process has ended. If it fails otherwise, the trace ends,
 * with a detach and a message. */
void space_must_write(struct space *space, address_t to, const void *from, size_t size);
