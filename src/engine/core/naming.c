#include "engine/core/naming.h"

#include "recorder/symbols.h"

static void consume(struct record_consumer *consumer, const struct record *record)
{
    struct naming *naming = CONTAINER_OF(consumer, struct naming, consumer);
    bool has_values = record->kind == RECORD_CALL || record->kind == RECORD_RETURN ||
                      record->kind == RECORD_VARIABLE;
    const struct task *task = has_values ? loop_task(naming->loop, (pid_t)record->thread) : NULL;
    if (task)
        record = symbols_name(&task_space(task)->base, record, &naming->room);
    naming->next->consume(naming->next, record);
    consumer->satisfied |= naming->next->satisfied;
}

static void flush(struct record_consumer *consumer)
{
    struct record_consumer *next = CONTAINER_OF(consumer, struct naming, consumer)->next;
    next->flush(next);
    consumer->satisfied |= next->satisfied;
}

struct record_consumer *naming_init(struct naming *naming, const struct loop *loop,
                                    struct record_consumer *next)
{
    *naming = (struct naming){{.consume = consume, .flush = flush}, next, loop, {0}};
    return &naming->consumer;
}
