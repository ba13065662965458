/* Calls end in another order than they begin in, and a long one may have many inside it. So a
 * thread has a list for each depth: the last calls, in order of entry, that have ended inside the
 * open call above. When that call ends, they follow it in the list of its own depth. */
#include "sink/history.h"

#include "base/vector.h"

/* Deeper calls share the last list. */
enum { MAX_LEVELS = 256 };

struct past_call {
    struct past_call *next;
    bool was_shown;
    struct call call;
    struct buffer results, statement;
};

struct level {
    struct past_call *first, *last;
    size_t count;
};

struct past {
    VECTOR(struct level) levels;
    struct past_call *spare;
};

static void past_call_free(struct past_call *entry)
{
    if (!entry)
        return;
    buffer_free(&entry->call.kept);
    buffer_free(&entry->results);
    buffer_free(&entry->statement);
    free(entry);
}

static void keep_results(struct past_call *entry)
{
    struct call *call = &entry->call;
    struct buffer *results = &entry->results;
    results->size = 0;
    if (call->outcome != CALL_RETURNED)
        return;
    buffer_add(results, call->return_variables.bytes, call->return_variables.size);
    buffer_add(results, call->returned.bytes, call->returned.size);
    buffer_add(results, call->postponed.bytes, call->is_span ? call->postponed.size : 0);
    call->return_variables.bytes = (const uint8_t *)buffer_text(results);
    call->returned.bytes = call->return_variables.bytes + call->return_variables.size;
    call->postponed.bytes = call->returned.bytes + call->returned.size;
}

static void append(struct level *level, struct level more)
{
    if (!more.count)
        return;
    *(level->count ? &level->last->next : &level->first) = more.first;
    level->last = more.last;
    level->count += more.count;
}

static void trim(struct past *past, struct level *level, size_t length)
{
    for (; level->count > length; level->count--) {
        past_call_free(past->spare);
        past->spare = level->first;
        level->first = level->first->next;
    }
}

static struct past *past_of(struct history *history, uint32_t thread)
{
    struct past *past = map_get(&history->threads, thread);
    if (!past)
        map_put(&history->threads, thread, past = NEW(struct past));
    return past;
}

static void add(struct history *history, const struct call *call, bool was_shown)
{
    struct past *past = past_of(history, call->thread);
    struct past_call *entry = past->spare ? past->spare : NEW(struct past_call);
    past->spare = entry->next = NULL;
    entry->was_shown = was_shown;
    call_copy(&entry->call, call);
    keep_results(entry);
    if (call->statement) {
        entry->statement.size = 0;
        buffer_add_text(&entry->statement, call->statement);
        entry->call.statement = buffer_text(&entry->statement);
    }
    entry->call.parent = call_link_to(NULL);

    size_t depth = MIN(call->depth, MAX_LEVELS - 1);
    while (past->levels.count <= depth)
        VECTOR_PUSH(&past->levels, (struct level){0});
    struct level *level = &past->levels.items[depth];
    append(level, (struct level){entry, entry, 1});
    for (size_t inner = depth + 1; inner < past->levels.count; inner++)
        append(level, past->levels.items[inner]);
    past->levels.count = depth + 1;
    trim(past, level, history->length);
}

void history_add(struct history *history, const struct call *call)
{
    add(history, call, false);
}

static void replay(struct history *history, uint32_t thread, size_t max_depth, struct sink *sink)
{
    struct past *past = past_of(history, thread);
    size_t levels = MIN(past->levels.count, max_depth + 1), left = 0;
    for (size_t depth = 0; depth < levels; depth++)
        left += past->levels.items[depth].count;
    for (size_t depth = 0; depth < levels; depth++) {
        for (struct past_call *entry = past->levels.items[depth].first; entry;
             entry = entry->next) {
            if (left-- > history->length || entry->was_shown)
                continue;
            entry->was_shown = true;
            sink_enter(sink, &entry->call);
            sink->leave(sink, &entry->call);
        }
    }
}

void history_replay(struct history *history, const struct call *call, struct sink *sink)
{
    replay(history, call->thread, call->depth, sink);
    add(history, call, true);
}

void history_replay_latest(struct history *history, uint32_t thread, struct sink *sink)
{
    replay(history, thread, MAX_LEVELS, sink);
}

static void past_free(struct past *past)
{
    VECTOR_EACH (level, &past->levels)
        trim(past, level, 0);
    past_call_free(past->spare);
    VECTOR_FREE(&past->levels);
    free(past);
}

void history_forget(struct history *history, uint32_t thread)
{
    struct past *past = map_remove(&history->threads, thread);
    if (past)
        past_free(past);
}

void history_free(struct history *history)
{
    MAP_EACH (entry, &history->threads)
        past_free(entry->value);
    map_free(&history->threads);
}
