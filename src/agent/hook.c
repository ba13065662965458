/* Runs the user's callbacks. */
#include "agent/sums.h"

#include <string.h>

/* Fills `call`, and runs one of the callbacks on it. Returns whether the function is to be skipped.
 */
static bool run_callback(const struct event *event, enum capture_phase phase,
                         struct agent_open_call *open, struct ltrace_call *call)
{
    const struct ltrace_hook *hook = (const void *)agent_state.hook;
    struct capture_registers *registers = &event->frame->registers;
    int *error = event_errno(event), error_before = error ? *error : 0;
    bool at_entry = phase == CAPTURE_ENTRY;
    machine_save_vectors(registers, false);
    if (at_entry) {
        memset(open->hook_arguments, 0, sizeof open->hook_arguments);
        memcpy(open->hook_arguments, registers->words, MACHINE_ARGUMENT_WORDS * sizeof(uint64_t));
        open->hook_data = 0;
    }

    *call = (struct ltrace_call){0};
    call->function = (const char *)event->site->details;
    call->caller = (const void *)event->stub->origin;
    call->error = error_before;
    call->data = open->hook_data;
    memcpy(call->arguments, open->hook_arguments, sizeof call->arguments);
    if (at_entry) {
        call->stack_arguments = (const void *)registers->stack;
        for (size_t i = 0; i < COUNT_OF(call->real_arguments); i++)
            memcpy(&call->real_arguments[i], registers->vectors[i], sizeof(double));
    } else {
        call->result = registers->words[0];
        memcpy(&call->real_result, registers->vectors[0], sizeof(double));
    }

    void (*callback)(struct ltrace_call *) = at_entry ? hook->enter : hook->leave;
    if (callback)
        machine_call_out(callback, call);
    if (error)
        *error = error_before;
    call->label[sizeof call->label - 1] = '\0';
    open->hook_data = call->data;
    if (at_entry) {
        memcpy(open->hook_arguments, call->arguments, MACHINE_ARGUMENT_WORDS * sizeof(uint64_t));
        memcpy(registers->words, call->arguments, MACHINE_ARGUMENT_WORDS * sizeof(uint64_t));
    }

    bool skips = at_entry && call->changes & LTRACE_SKIP;
    if (skips) /* the result is 0 unless it has been set */
        call->changes |= LTRACE_SET_RESULT;
    return skips;
}

/* Makes the result and errno what the callback has asked for. */
static void apply_changes(const struct event *event, const struct ltrace_call *call)
{
    int *error = event_errno(event);
    if (call->changes & LTRACE_SET_RESULT)
        machine_set_result(event->frame, call->result);
    if (call->changes & LTRACE_SET_REAL_RESULT)
        machine_set_real_result(&call->real_result);
    if (call->changes & LTRACE_SET_ERRNO && error)
        *error = call->error;
}

static bool add_label(const struct event *event, const struct ltrace_call *call)
{
    return !call->label[0] ||
           records_add_variable(event, &agent_state.label, (address_t)call->label);
}

static bool add_call(const struct event *event, enum capture_phase phase,
                     struct agent_open_call *open, uint64_t now)
{
    struct record *record = records_add_call(event, phase, &open->kept);
    if (record)
        record->time_ns = now ? now : agent_time();
    return record;
}

/* The function is run, or skipped, whether or not there is room to say so. */
NEVER_INLINE void hook_enter(const struct event *event, struct agent_counter *counter)
{
    bool sums = agent_state.mode == AGENT_SUMS;
    struct agent_open_call *open = sums ? sums_claim(event, counter) : open_call_claim(event);
    if (!open) {
        agent_hand_over(event->frame, event->site);
        return;
    }
    bool complete = sums || records_add_context(event);
    struct ltrace_call call;
    bool skips = run_callback(event, CAPTURE_ENTRY, open, &call);
    if (sums) {
        sums_enter(event, counter, open, 1);
    } else {
        counter->calls++;
        complete = complete && add_label(event, &call) && add_call(event, CAPTURE_ENTRY, open, 0);
    }
    if (skips) {
        apply_changes(event, &call);
        if (sums)
            sums_leave(event, open, agent_time());
        else
            complete = complete && add_call(event, CAPTURE_RETURN, open, 0);
        open_call_release(open);
        event->frame->destination = (address_t)machine_return;
    } else {
        event_watch_return(event);
    }
    ring_finish(event->thread, complete);
}

NEVER_INLINE void hook_leave(const struct event *event, uint64_t now)
{
    struct agent_open_call *open = open_call_find(event);
    if (!open) {
        records_leave(event, NULL, now);
        return;
    }
    struct ltrace_call call;
    run_callback(event, CAPTURE_RETURN, open, &call);
    apply_changes(event, &call);
    if (agent_state.mode == AGENT_SUMS)
        sums_leave(event, open, now);
    else
        ring_finish(event->thread,
                    add_label(event, &call) && add_call(event, CAPTURE_RETURN, open, now));
    open_call_release(open);
}
