/* The process core on scripted stops, in orders that a real program shows only by chance. */
#include "base/clock.h"
#include "kernel.h"
#include "process/detach.h"
#include "process/job.h"
#include "process/lifecycle.h"
#include "unit.h"

#include <sched.h>
#include <string.h>
#include <sys/wait.h>

enum { LEADER = FIRST_TID, THREAD, CHILD };

static struct loop loop;
static void (*at_signal)(struct task *task);

/* An observer that writes what it is told into the kernel's log. */

static void space_added(struct observer *self, struct space *space, struct space *parent)
{
    (void)self;
    kernel_note(parent ? "copied-space" : "space", space->base.memory.tid);
}

static void space_removed(struct observer *self, struct space *space, bool abruptly)
{
    (void)self, (void)abruptly;
    kernel_note("end-of-space", space->base.memory.tid);
}

static void scrub(struct observer *self, struct space *parent, struct space *copy)
{
    (void)self;
    kernel_note(parent ? "scrub" : "scrub-orphan", copy->base.memory.tid);
}

static void task_added(struct observer *self, struct task *task, pid_t forked_from)
{
    (void)self;
    kernel_note(forked_from ? "process" : "thread", task->tid);
}

static void task_removed(struct observer *self, struct task *task, const struct stop *exit)
{
    (void)self;
    kernel_note(exit ? "exit" : "gone", task->tid);
}

static void executing(struct observer *self, struct task *leader, struct task *former)
{
    (void)self, (void)leader;
    kernel_note("exec-by", former->tid);
}

static void executed(struct observer *self, struct task *task, bool is_first)
{
    (void)self, (void)is_first;
    kernel_note("executed", task->tid);
}

static int signalled(struct observer *self, struct task *task)
{
    (void)self;
    kernel_note("signal", task->tid);
    if (task->stop.signal != SIGTRAP)
        return task->stop.signal;
    if (at_signal)
        at_signal(task);
    return 0;
}

static bool wants_syscalls(struct observer *self, const struct task *task)
{
    (void)self, (void)task;
    return false;
}

static void start(bool follows, size_t threads)
{
    static struct observer observer = {.space_size = sizeof(struct space),
                                       .task_size = sizeof(struct task),
                                       .space_added = space_added,
                                       .space_removed = space_removed,
                                       .scrub = scrub,
                                       .task_added = task_added,
                                       .task_removed = task_removed,
                                       .executing = executing,
                                       .executed = executed,
                                       .signalled = signalled,
                                       .wants_syscalls = wants_syscalls};
    loop = (struct loop){.observer = &observer, .follows = follows};
    at_signal = NULL;
    loop_init(&loop);
    struct process *process = process_new(&loop, LEADER, LEADER, NULL, SPACE_ATTACHED);
    for (size_t i = 0; i < threads; i++)
        task_add(process, LEADER + (pid_t)i, 0, TASK_RUNNING);
    kernel_reset();
}

static int finish(void **state)
{
    (void)state;
    bool has_failed = loop.failure;
    loop_free(&loop);
    return has_failed;
}

static const char *turn(void)
{
    for (int i = 0; i < 4; i++)
        loop_turn(&loop, 0);
    return kernel_take_log();
}

#define EXPECT(log) assert_string_equal(turn(), log)

TEST(signals_are_passed_on_and_traps_are_not)
{
    start(true, 2);
    kernel_signal(LEADER, SIGTRAP);
    kernel_signal(THREAD, SIGINT);
    EXPECT("signal 0; cont 0; signal 1; cont(2) 1");
}

TEST(job_control_keeps_a_thread_stopped)
{
    start(true, 1);
    kernel_group_stop(LEADER);
    EXPECT("listen 0");
    assert_int_equal(loop_task(&loop, LEADER)->state, TASK_LISTENING);
}

TEST(exec_from_a_thread)
{
    start(true, 3);
    kernel_end(THREAD + 1, 0);
    kernel_exec(LEADER, THREAD);
    EXPECT("exit 2; exec-by 1; gone 1; end-of-space 0; space 0; executed 0; cont 0");
    assert_int_equal(loop.tasks.count, 1);
    assert_int_equal(task_space(loop_task(&loop, LEADER))->origin, SPACE_EXECUTED);
}

TEST(exec_from_a_thread_whose_leader_had_ended_before_the_attach)
{
    start(true, 2);
    task_remove(loop_task(&loop, LEADER), NULL);
    kernel_reset();
    kernel_exec(LEADER, THREAD);
    EXPECT("thread 0; exec-by 1; gone 1; end-of-space 0; space 0; executed 0; cont 0");
}

TEST(child_that_stops_before_its_parent_announces_it)
{
    start(true, 1);
    kernel_first_stop(CHILD);
    EXPECT("");
    kernel_clone(LEADER, CHILD, 0);
    EXPECT("copied-space 2; process 2; cont 0; cont 2");
}

TEST(thread_that_ends_before_it_is_announced)
{
    start(true, 1);
    kernel_end(THREAD, 0);
    EXPECT("");
    kernel_clone(LEADER, THREAD, CLONE_VM | CLONE_THREAD);
    EXPECT("thread 1; cont 0; exit 1");
}

TEST(child_that_is_not_followed_is_scrubbed_before_it_runs)
{
    start(false, 1);
    kernel_first_stop(CHILD);
    kernel_clone(LEADER, CHILD, 0);
    EXPECT("scrub 2; process 2; cont 0; detach 2; gone 2");
}

TEST(child_whose_parent_is_killed_before_it_announces_it)
{
    start(true, 1);
    kernel_first_stop(CHILD);
    kernel_end(LEADER, SIGKILL);
    EXPECT("exit 0; end-of-space 0");
    lifecycle_release_orphans(&loop, true);
    EXPECT("scrub-orphan 2; detach 2");
}

/* A job that holds the threads, pauses until the test wakes it, and ends. */

static struct job *job;
static unsigned steps;

static enum job_request step(struct job *self)
{
    static const enum job_request requests[] = {JOB_HOLD, JOB_PAUSE, JOB_DONE};
    if (steps == 1)
        kernel_note(self->holds_all ? "held" : "not-held", self->task->tid);
    return requests[steps++];
}

static void release(struct job *self)
{
    kernel_note(steps == 3 ? "job-done" : "job-cancelled", self->task->tid);
}

static void queue_job(struct task *task)
{
    job = NEW(struct job);
    *job = (struct job){.step = step,
                        .release = release,
                        .space = task_space(task),
                        .task = task,
                        .patience_ns = NS_PER_MS,
                        .pause_ns = 3600 * NS_PER_SECOND};
    steps = 0;
    at_signal = NULL;
    job_queue(job);
}

static void start_job(pid_t tid)
{
    at_signal = queue_job;
    kernel_signal(tid, SIGTRAP);
}

TEST(stops_of_held_threads_wait_for_the_end_of_the_job)
{
    start(true, 2);
    start_job(LEADER);
    kernel_signal(THREAD, SIGINT);
    EXPECT("signal 0; held 0");
    job->due_ns = 0;
    EXPECT("job-done 0; cont 0; signal 1; cont(2) 1");
}

TEST(death_in_the_middle_of_a_job)
{
    start(true, 2);
    start_job(THREAD);
    EXPECT("signal 1; held 1");
    kernel_end(THREAD, SIGKILL);
    EXPECT("job-cancelled 1; exit 1; cont 0");
    assert_null(loop.jobs);
}

TEST(death_of_a_held_thread)
{
    start(true, 2);
    start_job(LEADER);
    kernel_signal(THREAD, SIGINT);
    EXPECT("signal 0; held 0");
    kernel_end(THREAD, SIGKILL);
    job->due_ns = 0;
    EXPECT("job-done 0; cont 0; exit 1");
}

TEST(exec_in_the_middle_of_a_job)
{
    start(true, 2);
    start_job(LEADER);
    EXPECT("signal 0; held 0");
    kernel_exec(LEADER, THREAD);
    EXPECT("job-cancelled 0; exec-by 1; gone 1; end-of-space 0; space 0; executed 0; cont 0");
}

TEST(child_of_a_held_thread_gets_its_tables_before_the_job_goes_on)
{
    start(true, 2);
    start_job(LEADER);
    kernel_clone(THREAD, CHILD, 0);
    EXPECT("signal 0; copied-space 2; process 2; held 0");
    job->due_ns = 0;
    EXPECT("job-done 0; cont 0; cont 1");
}

static void expect_break(const char *reason)
{
    assert_non_null(loop.failure);
    assert_non_null(strstr(error_message(loop.failure), reason));
    error_free(loop.failure);
    loop.failure = NULL;
}

static void make_new(struct task *task)
{
    task_set_state(task, TASK_NEW);
    task->state = TASK_STOPPED;
}

TEST(impossible_transition_ends_in_a_detach)
{
    start(true, 2);
    at_signal = make_new;
    kernel_signal(LEADER, SIGTRAP);
    EXPECT("signal 0; cont 0");
    expect_break("thread 5000000 was stopped, and cannot now be new");
    kernel_signal(THREAD, SIGINT);
    detach_all(&loop);
    const char *log = kernel_take_log();
    assert_true(strstr(log, "detach 0") && strstr(log, "detach(2) 1"));
}

static void turn_again(struct task *task)
{
    loop_turn(task_space(task)->loop, 0);
}

TEST(the_loop_is_never_entered_twice)
{
    start(true, 1);
    at_signal = turn_again;
    kernel_signal(LEADER, SIGTRAP);
    EXPECT("signal 0; cont 0");
    expect_break("entered the loop again");
}

#define CASE(name) cmocka_unit_test_teardown(name, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(signals_are_passed_on_and_traps_are_not),
        CASE(job_control_keeps_a_thread_stopped),
        CASE(exec_from_a_thread),
        CASE(exec_from_a_thread_whose_leader_had_ended_before_the_attach),
        CASE(child_that_stops_before_its_parent_announces_it),
        CASE(thread_that_ends_before_it_is_announced),
        CASE(child_that_is_not_followed_is_scrubbed_before_it_runs),
        CASE(child_whose_parent_is_killed_before_it_announces_it),
        CASE(stops_of_held_threads_wait_for_the_end_of_the_job),
        CASE(death_in_the_middle_of_a_job),
        CASE(death_of_a_held_thread),
        CASE(exec_in_the_middle_of_a_job),
        CASE(child_of_a_held_thread_gets_its_tables_before_the_job_goes_on),
        CASE(impossible_transition_ends_in_a_detach),
        CASE(the_loop_is_never_entered_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
