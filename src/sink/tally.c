#include "sink/tally.h"

const char *column_name(enum column column)
{
    static const char *const names[COLUMN_COUNT] = {"time",     "average", "calls", "name", "self",
                                                    "failures", "min",     "p50",   "p99",  "max"};
    return names[column];
}

void tally_init(struct tally *tally, struct summary_options *options, const struct display *display)
{
    *tally = (struct tally){
        .wants_latency = options->stats || options->histogram,
        .key_writer = {.keys = &options->keys, .display = display, .json = options->json},
    };
}

/* A row's identity is a byte for its kind, its name, a NUL and its keys. */
static void begin_identity(struct tally *tally, const char *name, bool is_syscall)
{
    tally->identity.size = 0;
    buffer_add_char(&tally->identity, (char)is_syscall);
    buffer_add(&tally->identity, name, strlen(name) + 1);
}

static struct row *find_row(struct tally *tally)
{
    return name_map_get(&tally->by_identity, tally->identity.bytes, tally->identity.size);
}

static struct row *add_row(struct tally *tally)
{
    size_t size = tally->identity.size;
    const char *identity = arena_copy(&tally->arena, buffer_text(&tally->identity), size + 1);
    struct row *row = ARENA_NEW(&tally->arena, struct row);
    row->is_syscall = identity[0];
    row->name = identity + 1;
    row->keys = row->name + strlen(row->name) + 1;
    name_map_put(&tally->by_identity, identity, size, row);
    VECTOR_PUSH(&tally->rows, row);
    return row;
}

static inline struct row *plain_row(struct tally *tally, const struct decoded_probe *probe)
{
    void **slot = by_probe_slot(&tally->plain_rows, probe);
    if (UNLIKELY(!*slot)) {
        begin_identity(tally, probe->name, probe->definition.kind == PROBE_SYSCALL);
        struct row *row = find_row(tally);
        *slot = row ? row : add_row(tally);
    }
    return *slot;
}

static struct row *keyed_row(struct tally *tally, const struct call *call)
{
    begin_identity(tally, call->probe->name, call->probe->definition.kind == PROBE_SYSCALL);
    key_writer_add(&tally->key_writer, call, &tally->identity);
    struct row *row = find_row(tally);
    if (row)
        return row;
    if (tally->key_count < TALLY_MAX_KEYS && tally->key_bytes < TALLY_MAX_KEY_BYTES) {
        tally->key_count++;
        tally->key_bytes += tally->identity.size;
        row = add_row(tally);
        row->process = keys_find(tally->key_writer.keys, KEY_PROCESS) ? call->process : 0;
        row->thread = keys_find(tally->key_writer.keys, KEY_THREAD) ? call->thread : 0;
        return row;
    }
    if (!tally->rest) {
        tally->rest = ARENA_NEW(&tally->arena, struct row);
        tally->rest->keys = "";
        VECTOR_PUSH(&tally->rows, tally->rest);
    }
    return tally->rest;
}

/* A call's note holds the time that the calls inside it have added to a row, and in its top bits a
 * hash of that row. */
enum { COVERED_BITS = 48, MAX_RECURSION_CYCLE = 256 };

static uint64_t covered_time(const struct call *call, uint64_t row_hash)
{
    uint64_t ns = call->note.number ^ row_hash;
    return ns >> COVERED_BITS ? 0 : ns;
}

/* The time of a recursive call includes that of the calls inside it, and must not count twice. */
static void add_time(struct row *row, const struct call *call, uint64_t ns)
{
    uint64_t row_hash = hash_mix(0, (uintptr_t)row) << COVERED_BITS;
    uint64_t covered = covered_time(call, row_hash);
    ns = MAX(ns, covered);
    row->time_ns += ns - covered;
    struct call *outer = call_link_follow(call->parent);
    for (int left = MAX_RECURSION_CYCLE; outer && outer->probe != call->probe; left--)
        outer = left ? call_link_follow(outer->parent) : NULL;
    if (outer)
        outer->note.number = row_hash | (covered_time(outer, row_hash) + ns);
}

void tally_add_call(struct tally *tally, const struct call *call)
{
    if (UNLIKELY(call->inherited)) /* the parent's call is counted */
        return;
    struct row *row =
        tally->key_writer.keys->count ? keyed_row(tally, call) : plain_row(tally, call->probe);
    row->calls++;
    bool is_timed = call->outcome == CALL_RETURNED || call->was_left;
    add_time(row, call, is_timed ? call_duration(call) : 0);
    if (UNLIKELY(!is_timed))
        return;
    row->self_ns += call->self_ns;
    row->failures += call_failed(call);
    if (tally->wants_latency && call->outcome == CALL_RETURNED)
        latency_add(&row->latency, call_duration(call));
}

static void add_totals(struct row *row, const struct event *event)
{
    const struct record_totals *totals = &event->totals;
    row->calls += totals->calls;
    row->time_ns += totals->duration_ns;
    row->self_ns += totals->self_ns;
    row->failures += totals->failures;
    row->is_estimate |= event->is_estimate;
    if (totals->has_statistics)
        latency_add_range(&row->latency, totals->min_ns, totals->max_ns);
}

void tally_add_event(struct tally *tally, const struct event *event)
{
    thread_names_note(&tally->names, event);
    if (event->kind == EVENT_LOSS)
        tally->lost += event->count;
    if (event->kind == EVENT_TOTALS && (event->totals.calls || event->totals.duration_ns))
        add_totals(plain_row(tally, event->probe), event);
    if (event->kind == EVENT_BUCKET && event->count && tally->wants_latency)
        latency_add_bucket(&plain_row(tally, event->probe)->latency, (uint32_t)event->code,
                           event->count);
}

uint64_t row_figure(const struct row *row, enum column column)
{
    switch (column) {
    case COLUMN_TIME:
        return row->time_ns;
    case COLUMN_AVERAGE:
        return row->calls ? row->time_ns / row->calls : 0;
    case COLUMN_CALLS:
        return row->calls;
    case COLUMN_SELF:
        return row->self_ns;
    case COLUMN_FAILURES:
        return row->failures;
    case COLUMN_MIN:
        return row->latency.min_ns;
    case COLUMN_P50:
        return latency_percentile(&row->latency, 50);
    case COLUMN_P99:
        return latency_percentile(&row->latency, 99);
    case COLUMN_MAX:
        return row->latency.max_ns;
    default:
        return 0;
    }
}

static int compare_rows(const void *left, const void *right, void *by_name)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    if (!*(bool *)by_name && a->calls != b->calls)
        return a->calls > b->calls ? -1 : 1;
    if (!a->name || !b->name)
        return !a->name - !b->name;
    int order = strcmp(a->name, b->name);
    order = order ? order : a->is_syscall - b->is_syscall;
    return order ? order : strverscmp(a->keys, b->keys);
}

void tally_sort(struct tally *tally, enum column column)
{
    VECTOR_EACH (row, &tally->rows)
        (*row)->rank = row_figure(*row, column);
    if (tally->rows.count)
        qsort_r(tally->rows.items, tally->rows.count, sizeof *tally->rows.items, compare_rows,
                &(bool){column == COLUMN_NAME});
}

bool tally_is_ambiguous(struct tally *tally, const struct row *row)
{
    if (!row->is_syscall)
        return false;
    begin_identity(tally, row->name, false);
    buffer_add_text(&tally->identity, row->keys);
    return find_row(tally);
}

void tally_free(struct tally *tally)
{
    VECTOR_EACH (row, &tally->rows)
        latency_free(&(*row)->latency);
    VECTOR_FREE(&tally->rows);
    thread_names_free(&tally->names);
    VECTOR_FREE(&tally->plain_rows);
    key_writer_free(&tally->key_writer);
    name_map_free(&tally->by_identity);
    buffer_free(&tally->identity);
    arena_free(&tally->arena);
}
