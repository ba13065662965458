/* USDT probes. One has a stub, as if it were a call of nothing, but never goes through it. */
#include "agent/agent.h"

struct agent_thread *agent_fire(struct agent_probe_frame *saved, const struct agent_site *site)
{
    const struct agent_probe *probe = (const void *)site->details;
    struct agent_frame frame;
    frame.registers.words[0] = (address_t)saved;
    frame.registers.stack = saved->registers[MACHINE_STACK_POINTER];
    frame.frame_pointer = saved->registers[MACHINE_FRAME_POINTER];
    frame.return_address = probe->next;
    struct agent_thread *thread = agent_enter_generally(&frame, site);
    saved->hands_over = frame.destination != site->go;
    return thread;
}

static bool read_operands(const struct event *event)
{
    const struct agent_probe *probe = (const void *)event->site->details;
    uint64_t *words = event->frame->registers.words;
    const struct agent_probe_frame *saved = (const void *)words[0];
    for (size_t i = 0; i < probe->operand_count; i++) {
        const struct operand *operand = &probe->operands[i];
        uint64_t value;
        if (!operand_evaluate(operand, operand->size, saved->registers,
                              &(struct memory_reader){agent_read}, &value))
            return false;
        words[i] = operand_extend(operand, value);
    }
    for (size_t i = probe->operand_count; i < CAPTURE_WORDS; i++)
        words[i] = 0;
    return true;
}

static void record_firing(const struct event *event)
{
    struct capture_kept kept;
    address_t stack = event->frame->registers.stack;
    bool complete = records_add_context(event);
    event->frame->registers.stack = 0; /* to a probe's plan, the operands that are unread */
    struct record *record = complete ? records_add_call(event, CAPTURE_ENTRY, &kept) : NULL;
    if (record) {
        record->frame = stack;
        record->flags |= RECORD_NO_RETURN;
        record->time_ns = agent_time();
    }
    ring_finish(event->thread, record);
}

/* It takes no time and cannot fail, so only a full trace has a use for its record. */
void usdt_fire(const struct event *event, struct agent_counter *counter)
{
    bool is_summed =
        agent_state.mode == AGENT_SUMS && (address_t)counter != event->thread->counters;
    if (is_summed || agent_state.mode == AGENT_NARROWS) {
        counter->calls++;
    } else if (read_operands(event)) {
        counter->calls++;
        record_firing(event);
    } else {
        agent_hand_over(event->frame, event->site);
    }
}
