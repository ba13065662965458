#include "engine/core/thread_names.h"

#include "engine/core/state.h"

enum { YOUNG_TICKS = 32 };

static void read_name(struct task *task)
{
    struct thread_name *name = &traced_task(task)->name;
    char text[THREAD_NAME_SIZE] = "";
    if (thread_read_name(task->tid, text) && strcmp(text, name->text) != 0) {
        memcpy(name->text, text, sizeof text);
        name->is_new = true;
    }
}

static void record_name(struct task *task)
{
    struct thread_name *name = &traced_task(task)->name;
    if (!name->is_new || !task_is_shown(task))
        return;
    name->is_new = false;
    recorder_add(&task_core(task)->recorder,
                 &(struct record){.kind = RECORD_NAME, .thread = (uint32_t)task->tid}, name->text,
                 strlen(name->text));
}

static void before_reaping(struct stop_queue *queue, pid_t tid)
{
    struct task *task = loop_task(CONTAINER_OF(queue, struct loop, stops), tid);
    if (task)
        read_name(task);
}

void thread_names_begin(struct task *task)
{
    struct core *core = task_core(task);
    if (!core->config->wants_names)
        return;
    core->loop.stops.before_reaping = before_reaping;
    traced_task(task)->name.age = 0;
    read_name(task);
    record_name(task);
}

void thread_names_end(struct task *task)
{
    record_name(task);
}

/* A look before each reaping costs a system call at every stop, so only young threads get it. */
void thread_names_update(struct core *core, bool is_last)
{
    if (!core->config->wants_names)
        return;
    core->loop.stops.before_reaping = NULL;
    MAP_EACH (entry, &core->loop.tasks) {
        struct task *task = entry->value;
        unsigned age = ++traced_task(task)->name.age;
        if (age < YOUNG_TICKS)
            core->loop.stops.before_reaping = before_reaping;
        if (is_last || !(age & (age - 1)) || age % YOUNG_TICKS == 0) {
            read_name(task);
            record_name(task);
        }
    }
}
