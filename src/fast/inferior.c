#include "fast/inferior.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "fast/state.h"

static const uint64_t head_start_ns = 20 * NS_PER_MS;

/* The next stop of `task`. */
static bool await(struct engine *engine, const struct task *task, uint64_t since_ns,
                  struct stop *stop)
{
    struct stop_queue *queue = &engine->stops;
    for (;;) {
        stop_queue_collect(queue, SIZE_MAX);
        if (stop_queue_has(queue, task->tid))
            return stop_queue_await(queue, task->tid, stop);
        if (queue->childless)
            return false;
        if (clock_now_ns() - since_ns > head_start_ns && stop_queue_pop(queue, stop))
            engine_dispatch(engine, stop);
        else
            stops_sleep(NS_PER_MS);
    }
}

static bool is_crash(const struct stop *stop)
{
    siginfo_t info;
    return stop->kind == STOP_SIGNAL && stop->signal != SIGTRAP &&
           !(ASYNCHRONOUS_SIGNALS >> (stop->signal - 1) & 1) &&
           ptrace_get_signal(stop->tid, &info) && info.si_code > 0;
}

/* The function returns to address 0, so its end is a crash too. */
static bool run_to_crash(struct engine *engine, struct task *task)
{
    uint64_t start = clock_now_ns();
    ptrace_resume(task->tid, 0, false);
    struct stop stop;
    while (await(engine, task, start, &stop)) {
        if (stop.kind == STOP_EXITED || stop.kind == STOP_EXEC) {
            stop_queue_push(&engine->stops, &stop);
            break;
        }
        if (is_crash(&stop))
            return true;
        engine_dispatch(engine, &stop);
    }
    return false;
}

static bool call(struct engine *engine, struct task *task, address_t function, address_t stack,
                 const uint64_t arguments[2], uint64_t *result)
{
    struct registers saved, registers;
    uint64_t mask;
    if (task->lost || !registers_get(task->tid, &saved) || !ptrace_get_mask(task->tid, &mask))
        return false;
    struct saved_state *state = patch_save_state(task->tid);
    if (!state)
        return false;
    struct restart restart = task->restart;
    task->restart = (struct restart){0};
    task->muted = true;
    registers = saved;
    patch_prepare_call(task->tid, &registers, function, stack, arguments[0], arguments[1]);
    ptrace_set_mask(task->tid, ASYNCHRONOUS_SIGNALS);
    registers_set(task->tid, &registers);

    task->lost = !run_to_crash(engine, task) || !registers_get(task->tid, &registers);
    task->muted = false;
    task->restart = restart;
    memory_cache_clear(engine->cache);
    task_space(task)->base.memory.tid = task->tid;
    if (task->lost) {
        free(state);
        return false;
    }
    uint64_t words[CAPTURE_WORDS];
    task_abi(task)->results(&registers, words);
    *result = words[0];
    patch_restore_state(task->tid, state);
    ptrace_set_mask(task->tid, mask);
    registers_set(task->tid, &saved);
    return registers_pc(&registers) == 0;
}

bool inferior_call(struct engine *engine, struct task *task, address_t function, address_t stack,
                   uint64_t first, uint64_t second, uint64_t *result)
{
    /* No handler of ours may find the thread with registers that are not its own. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    bool returned = call(engine, task, function, stack, (uint64_t[]){first, second}, result);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return returned;
}
