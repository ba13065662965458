/* Unwinds by the rules that the tracer has worked out for the return addresses seen so far. */
#include "agent/agent.h"

static inline const struct agent_rule *find_rule(address_t pc)
{
    size_t at = agent_home(pc, AGENT_RULES);
    for (size_t tries = 0; tries < AGENT_PROBES; tries++, at = (at + 1) % AGENT_RULES) {
        const struct agent_rule *rule = &agent_tables.rules[at];
        if (LIKELY(AGENT_LOAD(rule->epoch) == agent_state.epoch && rule->pc == pc))
            return rule;
    }
    return NULL;
}

size_t agent_backtrace(const struct event *event, address_t *addresses, size_t room)
{
    address_t pc = event->stub->origin, stack = event->frame->registers.stack;
    address_t frame_pointer = event->frame->frame_pointer;
    for (size_t count = 0;;) {
        const struct agent_rule *rule = find_rule(pc);
        if (!rule)
            return 0;
        addresses[count++] = pc;
        if (rule->is_outermost || count == room)
            return count;
        stack = (rule->from_frame_pointer ? frame_pointer : stack) + (uint64_t)rule->cfa_offset;
        if (rule->frame_pointer_offset)
            frame_pointer = machine_load(stack + (uint64_t)rule->frame_pointer_offset);
        pc = machine_code_address(machine_load(stack + (uint64_t)rule->return_offset));
        const struct agent_stub *stub = agent_stub_at(pc);
        if (stub)
            pc = stub->origin;
    }
}
