/* The open calls of one process, by age and by frame. Every operation takes constant time. */
#pragma once

#include "decode/call.h"

struct open_call {
    struct call call;
    uint32_t probe_id;
    uint64_t frame;
    uint64_t outermost_frame; /* of the calls that it is inside, or its own */
    struct open_call *older, *newer;

    /* A bucket lists the newest call of each frame, and that the earlier ones. */
    struct open_call *next_frame, *same_frame;
    struct open_call **link; /* the pointer that leads here; NULL if it is not found by frame */

    struct open_call *copy; /* while a process is being forked */
};

/* All zeroes is empty. */
struct open_calls {
    struct open_call *oldest, *newest;
    struct open_call **buckets;
    size_t bucket_count, count;
};

void open_calls_grow(struct open_calls *calls);
void open_calls_free(struct open_calls *calls);

/* Where the newest call with `frame` is, or would be. */
static inline struct open_call **open_calls_place(struct open_calls *calls, uint64_t frame)
{
    if (UNLIKELY(calls->count >= calls->bucket_count))
        open_calls_grow(calls);
    struct open_call **place = &calls->buckets[hash_mix(0, frame) & (calls->bucket_count - 1)];
    while (*place && (*place)->frame != frame)
        place = &(*place)->next_frame;
    return place;
}

static inline void open_call_set_link(struct open_call **link, struct open_call *call)
{
    *link = call;
    if (call)
        call->link = link;
}

/* `place` is what open_calls_place() has just returned, or NULL for a system call. */
static inline void open_calls_add(struct open_calls *calls, struct open_call *call,
                                  struct open_call **place)
{
    call->older = calls->newest;
    call->newer = NULL;
    *(calls->newest ? &calls->newest->newer : &calls->oldest) = call;
    calls->newest = call;
    calls->count++;

    call->link = place;
    if (!place)
        return;
    struct open_call *earlier = *place;
    *place = call;
    call->same_frame = call->next_frame = NULL;
    if (earlier) {
        open_call_set_link(&call->same_frame, earlier);
        open_call_set_link(&call->next_frame, earlier->next_frame);
        earlier->next_frame = NULL;
    }
}

static inline void open_calls_remove(struct open_calls *calls, struct open_call *call)
{
    *(call->older ? &call->older->newer : &calls->oldest) = call->newer;
    *(call->newer ? &call->newer->older : &calls->newest) = call->older;
    calls->count--;

    if (!call->link)
        return;
    if (call->same_frame)
        open_call_set_link(&call->same_frame->next_frame, call->next_frame);
    open_call_set_link(call->link, call->same_frame ? call->same_frame : call->next_frame);
}
