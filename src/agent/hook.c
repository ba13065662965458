/* Runs the user's callbacks. */
#include "agent/agent.h"

#include <string.h>

static int *errno_of(const struct event *event)
{
    int64_t offset = event->site->errno_offset;
    return offset ? (int *)(event->thread_pointer + (uint64_t)offset) : NULL;
}

bool agent_run_hook(const struct event *event, enum capture_phase phase, struct open_call *open,
                    struct ltrace_call *call)
{
    const struct ltrace_hook *hook = (const void *)agent_state.hook;
    struct capture_registers *registers = &event->frame->registers;
    int *error = errno_of(event), error_before = error ? *error : 0;
    bool at_entry = phase == CAPTURE_ENTRY;
    machine_save_vectors(registers, false);
    if (at_entry) {
        memset(open->hook_arguments, 0, sizeof open->hook_arguments);
        memcpy(open->hook_arguments, registers->words, MACHINE_ARGUMENT_WORDS * sizeof(uint64_t));
        open->hook_data = 0;
    }

    *call = (struct ltrace_call){0};
    call->function = (const char *)event->site->name;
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

void agent_apply_hook(const struct event *event, const struct ltrace_call *call)
{
    int *error = errno_of(event);
    if (call->changes & LTRACE_SET_RESULT)
        machine_set_result(event->frame, call->result);
    if (call->changes & LTRACE_SET_REAL_RESULT)
        machine_set_real_result(&call->real_result);
    if (call->changes & LTRACE_SET_ERRNO && error)
        *error = call->error;
}
