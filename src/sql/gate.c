#include "sql/gate.h"

#include "sql/source.h"
#include "sql/stage.h"

struct gate_thread {
    uint32_t process;
    bool reads_database; /* in its latest read */
};

struct sql_gate {
    struct record_consumer consumer;
    struct record_consumer *next;
    struct catalog *catalog;
    struct map probes;    /* those of sockets, by id */
    struct map threads;   /* by id */
    struct map databases; /* by process and handle */
    struct arena values;
    struct buffer joined;

    /* For --max-calls, statements are made only to be counted. */
    struct decoder *decoder; /* or NULL */
    struct sink counter;
    uint64_t calls_left;
};

static struct gate_thread *thread_of(struct sql_gate *gate, uint32_t id)
{
    struct gate_thread *thread = map_get(&gate->threads, id);
    if (!thread)
        map_put(&gate->threads, id, thread = NEW(struct gate_thread));
    return thread;
}

static bool admits_call(struct sql_gate *gate, const struct decoded_probe *probe,
                        const struct record *record)
{
    struct gate_thread *thread = thread_of(gate, record->thread);
    struct value_list values = values_at_entry(probe->prototype, record->payload,
                                               record_payload_size(record), &gate->values);
    uint64_t key = hash_mix(hash_mix(0, thread->process), source_item(values, 0)->integer);
    enum sql_role role = probe->definition.sql_role;
    if (role == SQL_ROLE_CLOSE)
        map_remove(&gate->databases, key);
    if (role == SQL_ROLE_RECEIVE)
        thread->reads_database = map_get(&gate->databases, key);
    if (role == SQL_ROLE_CLOSE || role == SQL_ROLE_RECEIVE || map_get(&gate->databases, key))
        return true;
    if (!wire_protocol_of(source_socket_data(values, &gate->joined)))
        return false;
    if (role != SQL_ROLE_LIBRARY_SEND)
        map_put(&gate->databases, key, gate);
    return true;
}

static void note(struct sql_gate *gate, const struct record *record)
{
    if (record->kind == RECORD_PROBE) {
        const struct decoded_probe *probe = catalog_add_probe(gate->catalog, record);
        if (probe && probe->prototype && probe->definition.sql_role &&
            sql_role_source(probe->definition.sql_role) == SQL_SOURCE_WIRE)
            map_put(&gate->probes, record->probe, (void *)probe);
    } else if (record->kind == RECORD_THREAD) {
        thread_of(gate, record->thread)->process =
            ((const struct record_thread *)record->payload)->process;
    } else if (record->kind == RECORD_EXIT) {
        free(map_remove(&gate->threads, record->thread));
    }
}

static bool admits(struct sql_gate *gate, const struct record *record)
{
    bool has_values = record->kind == RECORD_CALL || record->kind == RECORD_RETURN;
    const struct decoded_probe *probe = has_values ? map_get(&gate->probes, record->probe) : NULL;
    if (!probe)
        return true;
    if (record->kind == RECORD_RETURN)
        return probe->definition.sql_role != SQL_ROLE_RECEIVE ||
               thread_of(gate, record->thread)->reads_database;
    bool is_admitted = admits_call(gate, probe, record);
    arena_reset(&gate->values);
    return is_admitted;
}

static void consume(struct record_consumer *consumer, const struct record *record)
{
    struct sql_gate *gate = CONTAINER_OF(consumer, struct sql_gate, consumer);
    if (gate->decoder && !gate->calls_left)
        return;
    note(gate, record);
    struct record bare = *record;
    bare.size = sizeof bare;
    record = admits(gate, record) ? record : &bare;
    gate->next->consume(gate->next, record);
    if (gate->decoder)
        decoder_consumer(gate->decoder)->consume(decoder_consumer(gate->decoder), record);
    consumer->satisfied |= gate->next->satisfied;
}

static void count_call(struct sink *sink, struct call *call)
{
    (void)call;
    struct sql_gate *gate = CONTAINER_OF(sink, struct sql_gate, counter);
    gate->calls_left -= gate->calls_left != 0;
    gate->consumer.satisfied |= !gate->calls_left;
}

static void ignore_event(struct sink *sink, const struct event *event)
{
    (void)sink, (void)event;
}

static void keep_sink(struct sink *sink)
{
    (void)sink;
}

static void flush(struct record_consumer *consumer)
{
    struct sql_gate *gate = CONTAINER_OF(consumer, struct sql_gate, consumer);
    gate->next->flush(gate->next);
    consumer->satisfied |= gate->next->satisfied;
}

struct sql_gate *sql_gate_new(struct record_consumer *next, uint64_t max_calls)
{
    struct sql_gate *gate = NEW(struct sql_gate);
    gate->consumer = (struct record_consumer){.consume = consume, .flush = flush};
    gate->next = next;
    gate->catalog = catalog_new(&(struct catalog_options){0});
    if (!max_calls)
        return gate;
    gate->calls_left = max_calls;
    gate->counter = (struct sink){.leave = count_call, .event = ignore_event, .free = keep_sink};
    gate->decoder = decoder_new(gate->catalog);
    decoder_set_sink(gate->decoder, sql_stage_new(gate->catalog, gate->decoder, false, NULL, false,
                                                  &gate->counter));
    return gate;
}

struct record_consumer *sql_gate_consumer(struct sql_gate *gate)
{
    return &gate->consumer;
}

void sql_gate_free(struct sql_gate *gate)
{
    if (gate->decoder) {
        decoder_finish(gate->decoder, 0);
        decoder_free(gate->decoder);
    }
    catalog_free(gate->catalog);
    map_free(&gate->probes);
    map_free_with_values(&gate->threads);
    map_free(&gate->databases);
    arena_free(&gate->values);
    buffer_free(&gate->joined);
    free(gate);
}
