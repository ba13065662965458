#include "tracer/losses.h"

/* Calls that never return must not pile up for ever. */
enum { MAX_OPEN = 1 << 20 };

static uint64_t key_of(const struct record *record)
{
    return hash_mix(hash_mix(record->frame, record->thread), record->probe);
}

static void note_call(struct losses *losses, const struct record *record)
{
    if (!losses->loses_call) {
        map_remove(&losses->open, key_of(record));
        return;
    }
    uintptr_t count = (uintptr_t)map_get(&losses->counts, record->thread);
    map_put(&losses->counts, record->thread, (void *)(count + 1));
    if (losses->open.count >= MAX_OPEN)
        map_free(&losses->open);
    if (!(record->flags & RECORD_NO_RETURN))
        map_put(&losses->open, key_of(record), losses);
}

bool losses_take(struct losses *losses, const struct record *record, bool is_full)
{
    if (record->kind == RECORD_RETURN) {
        losses->in_call = false;
        return map_remove(&losses->open, key_of(record));
    }
    if (record->kind != RECORD_CALL && !record_goes_before_call(record))
        return false;
    if (!losses->in_call)
        losses->loses_call = is_full;
    losses->in_call = record->kind != RECORD_CALL;
    if (record->kind == RECORD_CALL)
        note_call(losses, record);
    return losses->loses_call;
}

bool losses_next(struct losses *losses, uint32_t thread, struct record *record)
{
    const struct map_entry *any = thread ? NULL : map_next(&losses->counts, NULL);
    *record = (struct record){
        .size = sizeof *record, .kind = RECORD_LOSS, .thread = any ? (uint32_t)any->key : thread};
    record->frame = (uintptr_t)map_remove(&losses->counts, record->thread);
    return record->frame > 0;
}

void losses_free(struct losses *losses)
{
    map_free(&losses->counts);
    map_free(&losses->open);
}
