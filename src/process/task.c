#include "process/task.h"

#include "process/loop.h"

#define TO(state) (1U << (state))

/* A thread may end in any state, and an exec may give its id to another. */
static const struct {
    const char *name;
    unsigned next;
} states[] = {
    [TASK_NEW] = {"new", TO(TASK_STOPPED)},
    [TASK_RUNNING] = {"running", TO(TASK_STOPPED) | TO(TASK_VFORKING)},
    [TASK_VFORKING] = {"in vfork", TO(TASK_STOPPED)},
    [TASK_LISTENING] = {"stopped by job control", TO(TASK_STOPPED)},
    [TASK_STOPPED] = {"stopped", TO(TASK_RUNNING) | TO(TASK_VFORKING) | TO(TASK_LISTENING) |
                                     TO(TASK_BORROWED) | TO(TASK_DYING) | TO(TASK_DETACHED)},
    [TASK_BORROWED] = {"borrowed", TO(TASK_STOPPED) | TO(TASK_DYING)},
    [TASK_DYING] = {"dying", TO(TASK_DYING)},
    [TASK_DETACHED] = {"detached", 0},
};

void task_set_state(struct task *task, enum task_state state)
{
    if (UNLIKELY(!(states[task->state].next & TO(state))))
        loop_break(task_space(task)->loop, "thread %d was %s, and cannot now be %s", task->tid,
                   states[task->state].name, states[state].name);
    task->state = state;
}

void task_request_pause(struct task *task)
{
    if (ptrace_interrupt(task->tid) && task->pause == PAUSE_NONE)
        task->pause = PAUSE_WANTED;
}

bool task_was_sent_on(const struct task *task)
{
    return task->sent_on == task_hash_registers(task);
}

void task_go_to(struct task *task, address_t pc)
{
    registers_move(&task->registers, pc, registers_stack(&task->registers));
    task->is_rewound = false;
    task->sent_on = task_hash_registers(task);
    if (!task_is_dying(task))
        registers_set_pc_only(task->tid, &task->registers);
}

void space_must_write(struct space *space, address_t to, const void *from, size_t size)
{
    struct remote_memory *memory = &space->base.memory;
    if (!remote_memory_write(memory, to, from, size) && !remote_memory_is_gone(memory))
        loop_fail(space->loop,
                  error_new("cannot write to thread %d at %#llx, so the trace ends here; the "
                            "program may have unmapped memory that was the tracer's",
                            memory->tid, (unsigned long long)to));
}
