#include "recorder/recorder.h"

#include "base/clock.h"
#include "probe/variables.h"
#include "recorder/descriptors.h"

void recorder_free(struct recorder *recorder)
{
    buffer_free(&recorder->pending);
    buffer_free(&recorder->payload);
    free(recorder->backtrace.frames);
    free(recorder->pages);
    map_free(&recorder->refused);
}

static struct record *begin(struct recorder *recorder, const struct record *header, size_t room)
{
    struct record *record = (struct record *)buffer_reserve(
        &recorder->pending, sizeof *record + room + RECORD_ALIGNMENT);
    *record = *header;
    return record;
}

static void commit(struct recorder *recorder, struct record *record, size_t size)
{
    record->size = (uint32_t)(sizeof *record + size);
    recorder->pending.size += align_up(record->size, RECORD_ALIGNMENT);
}

void recorder_add(struct recorder *recorder, const struct record *header, const void *payload,
                  size_t size)
{
    struct record *record = begin(recorder, header, size);
    if (size)
        memcpy(record->payload, payload, size);
    record->time_ns = clock_now_ns();
    commit(recorder, record, size);
}

static void add_built(struct recorder *recorder, const struct record *header)
{
    recorder_add(recorder, header, recorder->payload.bytes, recorder->payload.size);
    recorder->payload.size = 0;
}

void recorder_define(struct recorder *recorder, struct probe *probe, const struct abi *abi,
                     const struct address_space *space, const struct module *home)
{
    if (LIKELY(probe->prepared))
        return;
    registry_prepare(recorder->registry, probe, abi, space, home, &recorder->payload);
    add_built(recorder, &(struct record){.kind = RECORD_PROBE, .probe = probe->id});
}

struct remote_run {
    struct capture_run run;
    const struct stopped_thread *thread;
    address_t code;
};

static int read_errno(struct capture_run *run)
{
    const struct remote_run *remote = CONTAINER_OF(run, struct remote_run, run);
    const struct stopped_thread *thread = remote->thread;
    return thread->registers
               ? space_read_errno(thread->space, thread->tid, thread->registers, remote->code)
               : 0;
}

void recorder_capture(struct recorder *recorder, const struct stopped_thread *thread,
                      const struct record *header, const struct capture_request *request)
{
    const struct capture_plan *plan = request->probe->plan;
    if (!plan) {
        recorder_add(recorder, header, NULL, 0);
        return;
    }

    /* Our own work is kept out of the call's duration. */
    enum capture_phase phase = header->kind == RECORD_RETURN ? CAPTURE_RETURN : CAPTURE_ENTRY;
    struct record *record = begin(recorder, header, plan->payload_max[phase]);
    if (phase == CAPTURE_RETURN)
        record->time_ns = clock_now_ns();
    if (plan->needs[phase])
        registers_get_vectors(thread->tid, request->registers->vectors,
                              request->registers->extended);
    struct remote_descriptors descriptors = remote_descriptors_of(thread->tid, thread->pid);
    struct remote_run remote = {
        .run = {.registers = request->registers,
                .kept = request->kept,
                .memory = thread->memory ? thread->memory : &thread->space->memory.reader,
                .read_errno = read_errno,
                .descriptors = &descriptors.calls,
                .payload = record->payload,
                .room = plan->payload_max[phase]},
        .thread = thread,
        .code = request->code};
    size_t size = capture_execute(plan, phase, &remote.run);
    if (phase == CAPTURE_ENTRY) {
        record->time_ns = clock_now_ns();
    } else if (remote.run.failed) {
        record->flags |= RECORD_FAILED;
        record->code = remote.run.error_number;
    }
    commit(recorder, record, size);
}

void recorder_variables(struct recorder *recorder, const struct stopped_thread *thread)
{
    struct address_space *space = thread->space;
    if (LIKELY(!recorder->config->variables.count) || !space->abi)
        return;
    variables_locate(recorder->registry, &recorder->config->variables, space);
    VECTOR_EACH (place, &space->variables) {
        struct record header = {
            .kind = RECORD_VARIABLE, .thread = (uint32_t)thread->tid, .probe = place->probe->id};
        struct capture_registers values = {.words = {place->address}};
        struct capture_kept kept;
        recorder_define(recorder, place->probe, space->abi, space, NULL);
        if (place->address)
            recorder_capture(recorder, thread, &header,
                             &(struct capture_request){place->probe, &values, &kept, 0});
        else
            recorder_add(recorder, &header, NULL, 0);
    }
}

void recorder_deliver(struct recorder *recorder)
{
    struct record_consumer *consumer = recorder->consumer;
    size_t size = recorder->pending.size;
    recorder->pending.size = 0;
    for (size_t at = 0; consumer && at < size;) {
        const struct record *record = (const struct record *)(recorder->pending.bytes + at);
        consumer->consume(consumer, record);
        at += align_up(record->size, RECORD_ALIGNMENT);
    }
}
