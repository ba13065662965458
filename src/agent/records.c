/* Makes records by the capture interpreter. */
#include "agent/descriptors.h"
#include "agent/quick.h"

struct agent_run {
    struct capture_run run;
    struct memory_reader memory;
    const struct event *event;
};

static int read_errno(struct capture_run *run)
{
    const int *place = event_errno(CONTAINER_OF(run, struct agent_run, run)->event);
    int number = 0;
    if (place)
        machine_copy(&number, (address_t)place, sizeof number);
    return number;
}

struct capture_job {
    const struct capture_plan *plan; /* or NULL */
    enum capture_phase phase;
    struct capture_registers *registers;
    struct capture_kept *kept;
};

static size_t run_job(const struct event *event, const struct capture_job *job,
                      struct record *record, size_t room)
{
    if (!job->plan)
        return 0;
    uint8_t needs = job->plan->needs[job->phase];
    if (UNLIKELY(needs))
        machine_save_vectors(job->registers, needs & CAPTURE_NEEDS_EXTENDED);
    struct agent_run run = {.run = {.registers = job->registers,
                                    .kept = job->kept,
                                    .memory = &run.memory,
                                    .read_errno = read_errno,
                                    .descriptors = &agent_descriptors,
                                    .payload = record->payload,
                                    .room = room},
                            .memory.read = agent_read,
                            .event = event};
    size_t size = capture_execute(job->plan, job->phase, &run.run);
    if (UNLIKELY(run.run.failed)) {
        record->flags |= RECORD_FAILED;
        record->code = run.run.error_number;
    }
    return size;
}

/* Without what it has kept, a return shows no values. */
static struct capture_job job_of(const struct event *event, enum capture_phase phase,
                                 struct capture_kept *kept)
{
    const struct capture_plan *plan = event_plan(event);
    return (struct capture_job){plan && (kept || !plan->kept_count) ? plan : NULL, phase,
                                &event->frame->registers, kept};
}

NEVER_INLINE size_t records_capture(const struct event *event, enum capture_phase phase,
                                    struct capture_kept *kept, struct record *record, size_t room)
{
    struct capture_job job = job_of(event, phase, kept);
    return run_job(event, &job, record, room);
}

/* A record may take an eighth of the ring. If a payload may have been cut for that, the ring grows.
 */
static struct record *add_captured(const struct event *event, const struct capture_job *job,
                                   const struct record *header)
{
    struct agent_thread *thread = event->thread;
    size_t most = job->plan ? job->plan->payload_max[job->phase] : 0;
    for (;;) {
        size_t room = MIN(most, thread->ring_size / 8);
        struct record *record =
            ring_reserve(thread, sizeof *record + align_up(room, RECORD_ALIGNMENT));
        if (UNLIKELY(!record))
            return NULL;
        *record = *header;
        size_t size = run_job(event, job, record, room);
        if (UNLIKELY(room < most && size > room / 2)) {
            ring_publish(thread);
            if (agent_request(thread, REQUEST_RING))
                continue;
        }
        ring_add(thread, record, size);
        return record;
    }
}

struct record *records_add_call(const struct event *event, enum capture_phase phase,
                                struct capture_kept *kept)
{
    struct capture_job job = job_of(event, phase, kept);
    struct record header;
    quick_header(event, phase, &header);
    return add_captured(event, &job, &header);
}

bool records_add_variable(const struct event *event, const struct agent_variable *variable,
                          address_t address)
{
    struct capture_registers registers;
    struct capture_kept kept;
    registers.words[0] = address;
    struct capture_job job = {address ? (const void *)variable->plan : NULL, CAPTURE_ENTRY,
                              &registers, &kept};
    return add_captured(event, &job,
                        &(struct record){.kind = RECORD_VARIABLE, .probe = variable->probe});
}

bool records_add_context(const struct event *event)
{
    struct agent_caller caller = event_caller(event);
    const struct capture_plan *plan = event_plan(event);
    bool complete = (plan && plan->skips_stack) || agent_add_stack(event->thread, &caller);
    for (size_t i = 0; complete && i < agent_state.variable_count; i++)
        complete = records_add_variable(event, &agent_state.variables[i],
                                        agent_state.variables[i].address);
    return complete;
}

NEVER_INLINE void records_enter(const struct event *event)
{
    bool returns = event->stub->use == STUB_TRACED;
    struct agent_open_call *call = NULL;
    if (returns && records_keep_state(event->site) &&
        (agent_state.mode != AGENT_RECORDS || !(call = open_call_claim(event)))) {
        agent_hand_over(event->frame, event->site);
        return;
    }
    struct record *record = !returns || records_add_context(event)
                                ? records_add_call(event, CAPTURE_ENTRY, call ? &call->kept : NULL)
                                : NULL;
    if (LIKELY(record)) {
        record->flags |= returns ? 0 : RECORD_NO_RETURN;
        record->time_ns = agent_time();
    }
    ring_finish(event->thread, record);
    if (record && returns)
        event_watch_return(event);
    else if (call)
        open_call_release(call);
}

NEVER_INLINE void records_leave(const struct event *event, struct agent_open_call *call,
                                uint64_t now)
{
    struct record *record = records_add_call(event, CAPTURE_RETURN, call ? &call->kept : NULL);
    if (LIKELY(record))
        record->time_ns = now;
    ring_finish(event->thread, record);
}
