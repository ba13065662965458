#include "decode/open_calls.h"

enum { FIRST_BUCKETS = 16 };

void open_calls_grow(struct open_calls *calls)
{
    size_t count = MAX(2 * calls->bucket_count, FIRST_BUCKETS);
    struct open_call **buckets = alloc_zeroed(count, sizeof *buckets);
    for (size_t i = 0; i < calls->bucket_count; i++) {
        for (struct open_call *call = calls->buckets[i], *next; call; call = next) {
            struct open_call **bucket = &buckets[hash_mix(0, call->frame) & (count - 1)];
            next = call->next_frame;
            open_call_set_link(&call->next_frame, *bucket);
            open_call_set_link(bucket, call);
        }
    }
    free(calls->buckets);
    calls->buckets = buckets;
    calls->bucket_count = count;
}

void open_calls_free(struct open_calls *calls)
{
    free(calls->buckets);
    *calls = (struct open_calls){0};
}
