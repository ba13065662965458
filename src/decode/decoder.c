#include "decode/decoder.h"

#include "base/cursor.h"
#include "decode/pairing.h"
#include "record/buckets.h"

enum {
    PROBES_PER_PAGE = 4096,
    MAX_THREADS = 1 << 18,
    MAX_FRAMES = 1 << 16,
    MAX_HELD_SIZE = 512,
    MAX_NAME_SIZE = 64,
};

struct decoder {
    struct record_consumer consumer;
    struct pairing pairing;
    struct decoded_thread *recent;
    uint64_t last_ns;

    /* A call of `recent` that waits for the next record, in case that is its return, or for a
     * flush. */
    const struct decoded_probe *held_probe; /* or NULL */
    struct record *held;

    struct map processes;
    struct catalog *catalog;
    struct reporter *reporter; /* or NULL */
    const struct decoded_probe *undefined;
    const struct decoded_probe **probes[RECORD_MAX_PROBES / PROBES_PER_PAGE];
};

static const struct decoded_probe *probe_of(const struct decoder *decoder, uint32_t id)
{
    const struct decoded_probe **page =
        id < RECORD_MAX_PROBES ? decoder->probes[id / PROBES_PER_PAGE] : 0;
    const struct decoded_probe *probe = page ? page[id % PROBES_PER_PAGE] : NULL;
    return LIKELY(probe) ? probe : decoder->undefined;
}

static void define_probe(struct decoder *decoder, const struct record *record)
{
    if (record->probe >= RECORD_MAX_PROBES)
        return;
    const struct decoded_probe ***page = &decoder->probes[record->probe / PROBES_PER_PAGE];
    if (!*page)
        *page = alloc_zeroed(PROBES_PER_PAGE, sizeof **page);
    (*page)[record->probe % PROBES_PER_PAGE] = catalog_add_probe(decoder->catalog, record);
}

static void send(struct decoder *decoder, const struct decoded_thread *thread,
                 const struct record *record, struct event event)
{
    event.process = thread ? thread->process->id : 0;
    event.thread = thread ? thread->id : 0;
    event.time_ns = record->time_ns;
    event.code = record->code;
    event.pc = record->address;
    decoder->pairing.sink->event(decoder->pairing.sink, &event);
}

static struct decoded_thread *add_thread(struct decoder *decoder, const struct record *record,
                                         uint32_t process_id)
{
    if (decoder->pairing.threads.count >= MAX_THREADS)
        return NULL;
    struct decoded_process *process = map_get(&decoder->processes, process_id);
    if (!process) {
        process = NEW(struct decoded_process);
        process->id = process_id;
        map_put(&decoder->processes, process_id, process);
    }
    struct decoded_thread *thread = NEW(struct decoded_thread);
    thread->id = record->thread;
    thread->process = process;
    thread->position = process->threads.count;
    thread->last_ns = record->time_ns;
    VECTOR_PUSH(&process->threads, thread);
    map_put(&decoder->pairing.threads, thread->id, thread);
    send(decoder, thread, record, (struct event){.kind = EVENT_THREAD});
    return thread;
}

static void remove_thread(struct decoder *decoder, struct decoded_thread *thread)
{
    struct decoded_process *process = thread->process;
    struct decoded_thread *last = process->threads.items[--process->threads.count];
    process->threads.items[thread->position] = last;
    last->position = thread->position;
    map_remove(&decoder->pairing.threads, thread->id);
    VECTOR_FREE(&thread->stack);
    VECTOR_FREE(&thread->delays.all);
    buffer_free(&thread->variables);
    free(thread);
    decoder->recent = NULL;
}

static void free_process(struct decoder *decoder, struct decoded_process *process)
{
    for (size_t left = process->threads.count; left; left--)
        remove_thread(decoder, process->threads.items[left - 1]);
    VECTOR_FREE(&process->threads);
    open_calls_free(&process->calls);
    map_free(&process->locations);
    free(process);
}

/* `is_seen` is false for a thread that is known to be gone only because its id is used again. */
static void end_thread(struct decoder *decoder, struct decoded_thread *thread,
                       const struct record *record, bool is_seen)
{
    struct decoded_process *process = thread->process;
    enum call_outcome outcome = is_seen ? CALL_NO_RETURN : CALL_UNFINISHED;
    bool is_last = thread->id == process->id || process->threads.count == 1;
    if (is_last)
        pairing_stop_process(&decoder->pairing, process, NULL, outcome, record->time_ns);
    else
        pairing_stop_thread(&decoder->pairing, thread, outcome, record->time_ns);
    if (is_seen)
        send(decoder, thread, record, (struct event){.kind = EVENT_EXIT});
    if (is_last)
        free_process(decoder, map_remove(&decoder->processes, process->id));
    else
        remove_thread(decoder, thread);
}

static void begin_thread(struct decoder *decoder, const struct record *record)
{
    struct record_thread birth;
    if (record_payload_size(record) < sizeof birth)
        return;
    memcpy(&birth, record->payload, sizeof birth);
    struct decoded_thread *thread = map_get(&decoder->pairing.threads, record->thread);
    if (thread)
        end_thread(decoder, thread, record, false);
    thread = add_thread(decoder, record, birth.process);

    struct decoded_thread *parent = map_get(&decoder->pairing.threads, birth.forked_from);
    if (!thread || !birth.forked_from || !parent || parent->process == thread->process)
        return;
    MAP_EACH (entry, &parent->process->locations)
        map_put(&thread->process->locations, entry->key, entry->value);
    pairing_inherit(&decoder->pairing, thread, parent);
}

static void replace_program(struct decoder *decoder, struct decoded_thread *thread,
                            const struct record *record)
{
    struct decoded_process *process = thread->process;
    struct decoded_thread *former = map_get(&decoder->pairing.threads, record->probe);
    if (!record->probe || !former || former->process != process)
        former = thread;
    struct event event = {.kind = EVENT_EXEC, .former_thread = former->id};

    struct call *syscall = call_link_follow(former->syscall);
    former->syscall = call_link_to(NULL);
    pairing_stop_process(&decoder->pairing, process, syscall, CALL_NO_RETURN, record->time_ns);
    for (size_t left = process->threads.count; left; left--)
        if (process->threads.items[left - 1] != thread)
            remove_thread(decoder, process->threads.items[left - 1]);
    map_free(&process->locations);
    thread->syscall = call_link_to(syscall);
    send(decoder, thread, record, event);
}

static void define_location(struct decoder *decoder, struct decoded_process *process,
                            const struct record *record)
{
    const struct location *location = catalog_add_location(decoder->catalog, record);
    if (location)
        map_put(&process->locations, record->address, (void *)location);
    else
        map_remove(&process->locations, record->address);
}

/* Past the frames that are shown, only the one for call_line() is kept. */
static void note_app_frames(struct decoded_thread *thread, struct cursor *in, uint32_t shown)
{
    size_t first = thread->stack.count;
    bool has_line = false;
    while (in->left >= sizeof(uint64_t) && (!has_line || thread->stack.count - first < shown)) {
        uint64_t id = cursor_integer(in, sizeof id);
        const struct location *location = map_get(&thread->process->locations, id);
        if (!location || !(location->flags & LOCATION_APPLICATION) || !location->positions->line)
            continue;
        bool is_own = !(location->flags & LOCATION_LIBRARY);
        if (is_own || thread->stack.count - first < MAX(shown, 1))
            VECTOR_PUSH(&thread->stack, (struct stack_frame){id, location});
        has_line |= is_own;
    }
    thread->app_size = (uint32_t)(thread->stack.count - first);
    thread->app_shown = shown;
}

static void note_backtrace(struct decoded_thread *thread, const struct record *record)
{
    struct cursor in = cursor_over(record->payload, record_payload_size(record));
    size_t count = in.left / sizeof(address_t);
    thread->stack.count = 0;
    for (count -= MIN(count, record->probe); count; count--) {
        address_t address = cursor_integer(&in, sizeof address);
        const struct location *location = map_get(&thread->process->locations, address);
        if (thread->stack.count < MAX_FRAMES)
            VECTOR_PUSH(&thread->stack, (struct stack_frame){address, location});
    }
    note_app_frames(thread, &in, record->code);
}

static void note_variable(struct decoder *decoder, struct decoded_thread *thread,
                          const struct record *record)
{
    if (thread->variables.size < RECORD_MAX_SIZE)
        variables_add(&thread->variables, probe_of(decoder, record->probe), record->payload,
                      record_payload_size(record));
}

static void note_name(struct decoder *decoder, const struct decoded_thread *thread,
                      const struct record *record)
{
    char name[MAX_NAME_SIZE + 1] = "";
    memcpy(name, record->payload, MIN(record_payload_size(record), MAX_NAME_SIZE));
    send(decoder, thread, record, (struct event){.kind = EVENT_NAME, .name = name});
}

static void send_signal(struct decoder *decoder, struct decoded_thread *thread,
                        const struct record *record)
{
    struct event event = {.kind = EVENT_SIGNAL};
    struct record_crash crash;
    struct call origin = {0};
    if (record_payload_size(record) >= sizeof crash) {
        event.crash = memcpy(&crash, record->payload, sizeof crash);
        event.origin = &origin;
        pairing_take_stack(thread, &origin);
    }
    send(decoder, thread, record, event);
}

/* Returns false for a record that is about a thread. */
static bool consume_general(struct decoder *decoder, const struct record *record)
{
    struct cursor in = cursor_over(record->payload, record_payload_size(record));
    struct event event = {0};
    switch (record->kind) {
    case RECORD_START:
        event.kind = EVENT_START;
        event.wall_ns = cursor_integer(&in, sizeof event.wall_ns);
        send(decoder, NULL, record, event);
        return true;
    case RECORD_PROBE:
        define_probe(decoder, record);
        return true;
    case RECORD_THREAD:
        begin_thread(decoder, record);
        return true;
    case RECORD_NOTICE:
        report(decoder->reporter, "%.*s", (int)record_payload_size(record),
               (const char *)record->payload);
        return true;
    case RECORD_TOTALS:
        event.kind = EVENT_TOTALS;
        event.probe = probe_of(decoder, record->probe);
        event.is_estimate = record->flags & RECORD_ESTIMATE;
        memcpy(&event.totals, record->payload, MIN(in.left, sizeof event.totals));
        if (in.left >= offsetof(struct record_totals, has_statistics) && event.probe->selected)
            send(decoder, NULL, record, event);
        return true;
    case RECORD_LEFT_OUT:
        event.kind = EVENT_LEFT_OUT;
        event.probe = probe_of(decoder, record->probe);
        send(decoder, NULL, record, event);
        return true;
    case RECORD_BUCKET:
        event.kind = EVENT_BUCKET;
        event.probe = probe_of(decoder, record->probe);
        event.count = record->frame;
        if (record->code < BUCKET_COUNT && event.probe->selected)
            send(decoder, NULL, record, event);
        return true;
    case RECORD_NAME:
    case RECORD_LEFT:
    case RECORD_DELAY:
        return false;
    default:
        return record->kind < RECORD_START || record->kind > RECORD_VARIABLE;
    }
}

static inline struct decoded_thread *thread_of(struct decoder *decoder, const struct record *record)
{
    struct decoded_thread *thread = map_get(&decoder->pairing.threads, record->thread);
    return decoder->recent = thread ? thread : add_thread(decoder, record, record->thread);
}

__attribute__((noinline)) static void consume_rare(struct decoder *decoder,
                                                   const struct record *record)
{
    if (consume_general(decoder, record))
        return;
    struct decoded_thread *thread = thread_of(decoder, record);
    if (!thread)
        return;
    switch (record->kind) {
    case RECORD_LOCATION:
        define_location(decoder, thread->process, record);
        break;
    case RECORD_BACKTRACE:
        note_backtrace(thread, record);
        break;
    case RECORD_VARIABLE:
        note_variable(decoder, thread, record);
        break;
    case RECORD_NAME:
        note_name(decoder, thread, record);
        break;
    case RECORD_LEFT:
        pairing_left(&decoder->pairing, thread, record);
        break;
    case RECORD_DELAY:
        pairing_delay(thread, record->address - record->frame, record->address);
        break;
    case RECORD_SIGNAL:
        send_signal(decoder, thread, record);
        break;
    case RECORD_LOSS:
        send(decoder, thread, record, (struct event){.kind = EVENT_LOSS, .count = record->frame});
        break;
    case RECORD_EXEC:
        replace_program(decoder, thread, record);
        break;
    case RECORD_EXIT:
        end_thread(decoder, thread, record, true);
        break;
    default:
        break;
    }
}

static void release_held(struct decoder *decoder)
{
    if (decoder->held_probe)
        pairing_call(&decoder->pairing, decoder->recent, decoder->held_probe, decoder->held);
    decoder->held_probe = NULL;
}

static inline void consume_call(struct decoder *decoder, struct decoded_thread *thread,
                                const struct record *record)
{
    const struct decoded_probe *probe = probe_of(decoder, record->probe);
    if (UNLIKELY(!probe->selected)) {
        thread->stack.count = thread->variables.size = 0;
    } else if (record->size <= MAX_HELD_SIZE && probe->definition.kind <= PROBE_ENTRY &&
               !(record->flags | thread->stack.count | thread->variables.size)) {
        decoder->held_probe = probe;
        decoder->held->probe = record->probe;
        decoder->held->time_ns = record->time_ns;
        decoder->held->frame = record->frame;
        decoder->held->address = record->address;
        decoder->held->size = record->size;
        if (record_payload_size(record))
            memcpy(decoder->held->payload, record->payload, record_payload_size(record));
    } else if (UNLIKELY(record->flags & RECORD_FOUND)) {
        pairing_found(&decoder->pairing, thread, probe, record);
    } else {
        pairing_call(&decoder->pairing, thread, probe, record);
    }
}

__attribute__((noinline)) static void consume_any(struct decoder *decoder,
                                                  const struct record *record)
{
    release_held(decoder);
    if (record->kind != RECORD_CALL && record->kind != RECORD_RETURN) {
        consume_rare(decoder, record);
        return;
    }
    struct decoded_thread *thread = thread_of(decoder, record);
    if (thread && record->kind == RECORD_CALL)
        consume_call(decoder, thread, record);
    else if (thread)
        pairing_return(&decoder->pairing, thread, record);
}

__attribute__((noinline)) static void consume_after_held(struct decoder *decoder,
                                                         const struct record *record)
{
    const struct record *held = decoder->held;
    if (record->kind == RECORD_RETURN && record->probe == held->probe &&
        record->frame == held->frame &&
        pairing_leaf(&decoder->pairing, decoder->recent, decoder->held_probe, held, record))
        decoder->held_probe = NULL;
    else
        consume_any(decoder, record);
}

static void consume(struct record_consumer *consumer, const struct record *record)
{
    struct decoder *decoder = CONTAINER_OF(consumer, struct decoder, consumer);
    struct decoded_thread *thread = decoder->recent;
    if (UNLIKELY(record->size < sizeof *record))
        return;
    if (LIKELY(record->time_ns > decoder->last_ns))
        decoder->last_ns = record->time_ns;

    bool is_recent = thread && thread->id == record->thread;
    if (is_recent && decoder->held_probe)
        consume_after_held(decoder, record);
    else if (is_recent && record->kind == RECORD_CALL)
        consume_call(decoder, thread, record);
    else if (is_recent && record->kind == RECORD_RETURN)
        pairing_return(&decoder->pairing, thread, record);
    else
        consume_any(decoder, record);
}

static void flush(struct record_consumer *consumer)
{
    struct decoder *decoder = CONTAINER_OF(consumer, struct decoder, consumer);
    release_held(decoder);
    sink_flush(decoder->pairing.sink, false);
}

struct decoder *decoder_new(struct catalog *catalog)
{
    struct decoder *decoder = NEW(struct decoder);
    decoder->consumer = (struct record_consumer){.consume = consume, .flush = flush};
    decoder->catalog = catalog;
    decoder->held = alloc_zeroed(1, MAX_HELD_SIZE);
    decoder->undefined = catalog_invent_probe(catalog, "?", NULL);
    return decoder;
}

void decoder_set_sink(struct decoder *decoder, struct sink *sink)
{
    decoder->pairing.sink = sink;
}

void decoder_repeat_notices(struct decoder *decoder, struct reporter *reporter)
{
    decoder->reporter = reporter;
}

struct record_consumer *decoder_consumer(struct decoder *decoder)
{
    return &decoder->consumer;
}

uint64_t *decoder_last_serial(struct decoder *decoder)
{
    return &decoder->pairing.last_serial;
}

void decoder_break(struct decoder *decoder)
{
    release_held(decoder);
    MAP_EACH (entry, &decoder->processes)
        pairing_stop_process(&decoder->pairing, entry->value, NULL, CALL_UNFINISHED,
                             decoder->last_ns);
}

void decoder_finish(struct decoder *decoder, uint64_t end_ns)
{
    decoder->last_ns = MAX(decoder->last_ns, end_ns);
    decoder_break(decoder);
    sink_finish(decoder->pairing.sink, decoder->last_ns);
}

void decoder_free(struct decoder *decoder)
{
    MAP_EACH (entry, &decoder->processes)
        free_process(decoder, entry->value);
    map_free(&decoder->processes);
    if (decoder->pairing.sink)
        decoder->pairing.sink->free(decoder->pairing.sink);
    pairing_free(&decoder->pairing);
    for (size_t i = 0; i < COUNT_OF(decoder->probes); i++)
        free(decoder->probes[i]);
    free(decoder->held);
    free(decoder);
}
