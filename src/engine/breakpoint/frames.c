#include "engine/breakpoint/frames.h"

enum { MAX_FRAMES_SEARCHED = 4096 };

bool frames_push(struct frames *frames, const struct frame *frame, const uint64_t *kept)
{
    size_t kept_size = frame->kept_count * sizeof *kept;
    struct frame *copy = alloc_resize(NULL, 1, sizeof *copy + kept_size);
    *copy = *frame;
    memcpy(copy->kept, kept, kept_size);
    copy->outer = map_put(&frames->by_key, copy->key, copy);
    copy->older = frames->newest;
    copy->newer = NULL;
    *(frames->newest ? &frames->newest->newer : &frames->oldest) = copy;
    frames->newest = copy;
    if (++frames->count <= MAX_OPEN_FRAMES)
        return true;
    frames_drop(frames, frames->oldest->key);
    return false;
}

void frames_drop(struct frames *frames, uint64_t key)
{
    for (struct frame *frame = map_remove(&frames->by_key, key), *outer; frame; frame = outer) {
        outer = frame->outer;
        *(frame->older ? &frame->older->newer : &frames->oldest) = frame->newer;
        *(frame->newer ? &frame->newer->older : &frames->newest) = frame->older;
        frames->count--;
        if (frames->dropped)
            frames->dropped(frames, frame);
        free(frame);
    }
}

void frames_move(struct frames *frames, uint64_t from, uint64_t to)
{
    frames_drop(frames, to);
    struct frame *frame = map_remove(&frames->by_key, from);
    if (frame)
        map_put(&frames->by_key, to, frame);
    for (; frame; frame = frame->outer)
        frame->key = to;
}

const struct frame *frames_find_popped(const struct frames *frames, pid_t tid,
                                       address_t return_address, address_t stack, uint64_t most)
{
    const struct frame *frame = frames->newest, *best = NULL;
    for (size_t steps = 0; frame && steps < MAX_FRAMES_SEARCHED; steps++, frame = frame->older) {
        if (frame->tid == tid && frame->key >= stack)
            break;
        if (frame->return_address == return_address && stack - frame->key <= most &&
            (!best || frame->key > best->key))
            best = frame;
    }
    return best ? frames_find(frames, best->key) : NULL;
}

void frames_abandon(struct frames *frames, pid_t tid, address_t from, address_t to)
{
    VECTOR(uint64_t) dead = {0};
    bool same_stack = from <= to && to - from <= FRAMES_SAME_STACK;
    VECTOR_PUSH(&dead, to);
    struct frame *frame = frames->newest;
    for (size_t steps = 0; frame && steps < MAX_FRAMES_SEARCHED; steps++, frame = frame->older) {
        if (frame->tid != tid)
            continue;
        if (frame->key > to)
            break;
        frame->may_be_abandoned = true;
        if (same_stack && frame->key >= from)
            VECTOR_PUSH(&dead, frame->key);
    }
    VECTOR_EACH (key, &dead)
        frames_drop(frames, *key);
    VECTOR_FREE(&dead);
}

void frames_inherit(struct frames *frames, const struct frames *parent)
{
    for (const struct frame *frame = parent->oldest; frame; frame = frame->newer)
        frames_push(frames, frame, frame->kept);
}

void frames_free(struct frames *frames)
{
    for (struct frame *frame = frames->oldest, *newer; frame; frame = newer) {
        newer = frame->newer;
        free(frame);
    }
    map_free(&frames->by_key);
    *frames = (struct frames){0};
}
