/* Runs the walkers of src/runtime. A thread sends the name of a frame before its first use. */
#include "agent/agent.h"

struct agent_walk {
    struct walk walk;
    struct agent_thread *thread;
    struct record *record;
    bool lacked_room;
};

static struct agent_app_frames *frames_of(const struct agent_thread *thread)
{
    return (struct agent_app_frames *)thread->app_frames;
}

static inline uint64_t *named_pair(struct agent_app_frames *frames, uint64_t id)
{
    return frames->named[id % COUNT_OF(frames->named)];
}

static inline bool is_named(struct agent_app_frames *frames, uint64_t id)
{
    const uint64_t *pair = named_pair(frames, id);
    return pair[0] == id || pair[1] == id;
}

static uint8_t *begin_definition(struct walk *walk, uint64_t id)
{
    struct agent_walk *self = CONTAINER_OF(walk, struct agent_walk, walk);
    if (is_named(frames_of(self->thread), id))
        return NULL;
    self->record = ring_reserve(self->thread, sizeof(struct record) + APP_MAX_DEFINITION);
    self->lacked_room |= !self->record;
    return self->record ? self->record->payload : NULL;
}

/* The tracer must get it, even if the call is dropped. */
static void end_definition(struct walk *walk, uint64_t id, size_t size)
{
    struct agent_walk *self = CONTAINER_OF(walk, struct agent_walk, walk);
    *self->record = (struct record){.kind = RECORD_LOCATION, .address = id};
    ring_add(self->thread, self->record, size);
    ring_publish(self->thread);
    uint64_t *pair = named_pair(frames_of(self->thread), id);
    pair[1] = pair[0];
    pair[0] = id;
}

static struct agent_walk prepare_walk(struct agent_thread *thread, uint64_t innermost, size_t room)
{
    return (struct agent_walk){.walk = {.thread_pointer = machine_thread_pointer(),
                                        .hint = &frames_of(thread)->hint,
                                        .innermost = innermost,
                                        .ids = frames_of(thread)->ids,
                                        .room = room},
                               .thread = thread};
}

uint64_t app_frames_innermost(struct agent_thread *thread)
{
    if (!thread->app_frames)
        return WALK_NO_FRAME;
    struct agent_walk self = prepare_walk(thread, WALK_FROM_TOP, 1);
    return runtime_walk(&agent_state.interpreters, &self.walk) ? self.walk.mark : WALK_NO_FRAME;
}

static size_t walk_and_define(struct agent_walk *self)
{
    self->walk.begin = begin_definition;
    self->walk.end = end_definition;
    size_t count = runtime_walk(&agent_state.interpreters, &self->walk);
    return self->lacked_room ? SIZE_MAX : count;
}

size_t app_frames_walk(struct agent_thread *thread, uint64_t innermost)
{
    if (!thread->app_frames)
        return 0;
    struct agent_app_frames *frames = frames_of(thread);
    struct agent_walk self = prepare_walk(thread, innermost, agent_state.app_depth);
    size_t count = runtime_walk(&agent_state.interpreters, &self.walk);

    /* One look-up will do for a stack that has come before. */
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += frames->ids[i];
    uint64_t *known = &frames->named_stacks[sum % COUNT_OF(frames->named_stacks)];
    if (LIKELY(*known == sum))
        return count;
    for (size_t i = 0; i < count; i++)
        if (UNLIKELY(!is_named(frames, frames->ids[i])))
            return walk_and_define(&self);
    *known = sum;
    return count;
}
