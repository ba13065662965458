#include "process/job.h"

#include "base/clock.h"
#include "process/borrow.h"
#include "process/hold.h"
#include "process/lifecycle.h"
#include "process/loan.h"
#include "process/signals.h"
#include "sysdeps/inferior.h"

/* How long a call runs alone. */
static const uint64_t head_start_ns = 20 * NS_PER_MS;

enum { MAX_RESULT_WORDS = 16 };

void job_queue(struct job *job)
{
    struct job **link = &job->space->loop->jobs;
    while (*link)
        link = &(*link)->next;
    *link = job;
    job->space->jobs++;
    if (job->task)
        job->task->jobs++;
}

static bool is_first_of_space(const struct job *job)
{
    const struct job *first = job->space->loop->jobs;
    while (first->space != job->space)
        first = first->next;
    return first == job;
}

static void end(struct loop *loop, struct job *job)
{
    struct space *space = job->space;
    if (is_first_of_space(job)) {
        space->held_until_ns = 0;
        SPACE_EACH_TASK (task, space)
            task->passes_holds = false;
    }
    struct job **link = &loop->jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    space->jobs--;
    if (job->task)
        job->task->jobs--;
    if (job->loan) {
        job->loan->task->call = NULL;
        loan_forfeit(job->loan);
        free(job->loan);
    }
    if (job->release)
        job->release(job);
    free(job);
}

void jobs_cancel(struct space *space, struct task *task)
{
    for (struct job *job = space->loop->jobs, *next; job; job = next) {
        next = job->next;
        if (job->space == space && (!task || job->task == task))
            end(space->loop, job);
    }
}

void job_detach_task(struct job *job)
{
    struct task *task = job->task;
    job->task = NULL;
    task_set_state(task, TASK_DETACHED);
    ptrace_detach(task->tid, 0);
    task_remove(task, NULL);
}

static void hold(struct job *job)
{
    struct space *space = job->space;
    struct loop *loop = space->loop;
    job->holds_all = hold_space(space, job->patience_ns);
    space->held_until_ns = UINT64_MAX;
    stop_queue_collect(&loop->stops, SIZE_MAX);

    VECTOR(struct task *) parents = {0};
    STOP_QUEUE_EACH (stop, &loop->stops) {
        struct task *task = stop->kind == STOP_CLONE ? loop_task(loop, stop->tid) : NULL;
        if (task && task_space(task) == space)
            VECTOR_PUSH(&parents, task);
    }
    SPACE_EACH_TASK (task, space)
        if (task->deferred.tid && task->deferred.kind == STOP_CLONE)
            VECTOR_PUSH(&parents, task);
    memory_cache_clear(loop->cache);
    VECTOR_EACH (parent, &parents)
        lifecycle_announce_child(*parent, false);
    VECTOR_FREE(&parents);
}

static void lend(struct job *job)
{
    struct task *task = job->task;
    struct inferior_call *call = &job->call;
    call->has_returned = false;
    if (task_is_dying(task))
        return;
    struct loan *loan = NEW(struct loan);
    if (!loan_begin(loan, task, true)) {
        loan_end(loan, false);
        free(loan);
        return;
    }
    job->suspends_seccomp = task_is_confined(task);
    if (job->suspends_seccomp &&
        !ptrace_suspend_seccomp(task->tid, task->process->has_our_filter, true)) {
        loan_end(loan, true);
        free(loan);
        return;
    }
    struct registers registers = loan->registers;
    inferior_prepare_call(&registers, call->function, call->stack, call->arguments[0],
                          call->arguments[1]);
    ptrace_set_mask(task->tid, ASYNCHRONOUS_SIGNALS);
    registers_set(task->tid, &registers);
    job->loan = loan;
    job->restart = task->restart;
    job->state = JOB_CALLING;
    job->due_ns = clock_now_ns() + head_start_ns;
    if (job->space->held_until_ns)
        job->space->held_until_ns = MIN(job->space->held_until_ns, job->due_ns);
    task->call = job;
    task->restart = (struct restart){0};
    task->stop = (struct stop){.tid = task->tid, .kind = STOP_INTERRUPT};
    task_set_state(task, TASK_STOPPED);
    loop_resume(job->space->loop, task);
}

static void start_call(struct job *job)
{
    sigset_t before = loan_block_signals();
    lend(job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The function returns to address 0, so its end is a crash too. */
bool job_call_is_over(const struct stop *stop)
{
    siginfo_t info;
    return stop->kind == STOP_SIGNAL && stop->signal != SIGTRAP &&
           ptrace_get_signal(stop->tid, &info) && signal_is_fault(&info);
}

void job_abandon_call(struct task *task)
{
    struct job *job = task->call;
    sigset_t before = loan_block_signals();
    task->call = NULL;
    task->restart = job->restart;
    task->state = TASK_BORROWED;
    if (job->suspends_seccomp)
        ptrace_suspend_seccomp(task->tid, task->process->has_our_filter, false);
    loan_end(job->loan, loan_pause(job->loan)); /* or a detach would pass the fault on */
    job->loan = NULL;
    job->state = JOB_READY;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool job_ends_call(struct task *task)
{
    if (!job_call_is_over(&task->stop))
        return false;
    struct job *job = task->call;
    struct loan *loan = job->loan;
    struct registers registers;
    if (registers_get(task->tid, &registers)) {
        uint64_t words[MAX_RESULT_WORDS];
        task_abi(task)->results(&registers, words);
        job->call.result = words[0];
        job->call.has_returned = registers_pc(&registers) == 0;
    }
    job->call.ran_alone = clock_now_ns() < job->space->held_until_ns;
    if (job->call.ran_alone)
        job->space->held_until_ns = UINT64_MAX;
    job_abandon_call(task);
    free(loan);
    return true;
}

/* Returns whether the job has ended. */
static bool advance(struct loop *loop, struct job *job)
{
    struct task *task;
    if (job->state == JOB_PAUSING && clock_now_ns() >= job->due_ns)
        job->state = JOB_READY;
    while (job->state == JOB_READY) {
        loop_resume_ready(loop);
        memory_cache_clear(loop->cache);
        if (job->task)
            job->space->base.memory.tid = job->task->tid;
        switch (job->task && task_is_dying(job->task) ? JOB_DONE : job->step(job)) {
        case JOB_DONE:
            task = job->task;
            end(loop, job);
            if (task && !task->jobs)
                loop_resume(loop, task);
            return true;
        case JOB_HOLD:
            hold(job);
            break;
        case JOB_CALL:
            start_call(job);
            break;
        case JOB_PAUSE:
            job->state = JOB_PAUSING;
            job->due_ns = clock_now_ns() + job->pause_ns;
            break;
        }
    }
    return false;
}

void jobs_run(struct loop *loop)
{
    for (struct job *job = loop->jobs; job;) // NOLINTNEXTLINE(*.Malloc): end() has unlinked it
        job = is_first_of_space(job) && advance(loop, job) ? loop->jobs : job->next;
}

uint64_t jobs_due_in_ns(const struct loop *loop)
{
    uint64_t now = clock_now_ns(), soonest = UINT64_MAX;
    for (const struct job *job = loop->jobs; job; job = job->next) {
        if (job->state == JOB_PAUSING || (job->state == JOB_CALLING && job->due_ns > now))
            soonest = MIN(soonest, job->due_ns - MIN(now, job->due_ns));
    }
    return soonest;
}
