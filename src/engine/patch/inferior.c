#include "engine/patch/inferior.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "engine/patch/state.h"
#include "sysdeps/borrow.h"
#include "sysdeps/inferior.h"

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

/* `registers` start the call, and become those at its end. */
static bool run(struct engine *engine, struct task *task, struct registers *registers)
{
    struct restart restart = task->restart;
    task->restart = (struct restart){0};
    task->muted = true;
    ptrace_set_mask(task->tid, ASYNCHRONOUS_SIGNALS);
    registers_set(task->tid, registers);
    bool is_alive = run_to_crash(engine, task) && registers_get(task->tid, registers);
    task->muted = false;
    task->restart = restart;
    memory_cache_clear(engine->cache);
    task_space(task)->base.memory.tid = task->tid;
    return is_alive;
}

bool inferior_call(struct engine *engine, struct task *task, address_t function, address_t stack,
                   uint64_t first, uint64_t second, uint64_t *result)
{
    if (task->lost)
        return false;
    struct loan loan = {
        .queue = &engine->stops, .tid = task->tid, .abi = task_abi(task), .keeps_vectors = true};
    bool is_alive = borrow_thread(&loan);
    struct registers registers = loan.registers;
    inferior_prepare_call(&registers, function, stack, first, second);
    task->lost = !borrow_give_back(&loan, is_alive && run(engine, task, &registers));
    task->group_stopped |= loan.group_stopped;
    if (task->lost)
        return false;
    uint64_t words[CAPTURE_WORDS];
    task_abi(task)->results(&registers, words);
    *result = words[0];
    return registers_pc(&registers) == 0;
}
