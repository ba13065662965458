/* Unwinds by the rules that the tracer has worked out for the return addresses seen so far. Each
 * thread remembers its recent stacks, and only checks that the words of one are still there. */
#include "agent/agent.h"

static inline const struct agent_rule *find_rule(const struct agent_thread *thread, address_t pc)
{
    const struct agent_rule *rules = (const void *)thread->rules;
    size_t at = agent_home(pc, thread->rule_count);
    for (size_t tries = 0; rules && tries < AGENT_PROBES; tries++) {
        const struct agent_rule *rule = &rules[(at + tries) & (thread->rule_count - 1)];
        if (LIKELY(AGENT_LOAD(rule->epoch) == agent_state.epoch && rule->pc == pc))
            return rule;
    }
    return NULL;
}

static inline uint64_t load(address_t address)
{
    uint64_t word;
    return machine_try_load(address, &word) ? word : 0;
}

static inline void note_word(struct agent_known_stack *known, address_t address, uint64_t value)
{
    if (!known)
        return;
    known->words[known->word_count].address = address;
    known->words[known->word_count++].value = value;
}

static address_t program_address(uint64_t saved)
{
    address_t pc = machine_code_address(saved);
    uint64_t number = (pc - (address_t)machine_stubs) / AGENT_STUB_SIZE;
    const struct agent_stub_table *table = agent_stub_table();
    return number < table->capacity ? agent_stub(table, number)->origin : pc;
}

/* Returns how many addresses it wrote, or 0 if a rule is missing. A frame pointer is read only when
 * a rule needs it, since the register may as well hold a number that is never the same. */
static size_t unwind(const struct agent_thread *thread, const struct agent_caller *caller,
                     address_t *addresses, size_t room, struct agent_known_stack *known)
{
    address_t pc = caller->pc, stack = caller->stack, frame_pointer_place = 0;
    for (size_t count = 0;;) {
        const struct agent_rule *rule = find_rule(thread, pc);
        if (!rule)
            return 0;
        addresses[count++] = pc;
        if (rule->is_outermost || count == room)
            return count;
        if (rule->from_frame_pointer) {
            stack = frame_pointer_place ? load(frame_pointer_place) : caller->frame_pointer;
            if (frame_pointer_place)
                note_word(known, frame_pointer_place, stack);
            else if (known)
                known->caller.frame_pointer = stack;
        }
        stack += (uint64_t)rule->cfa_offset;
        if (rule->frame_pointer_offset)
            frame_pointer_place = stack + (uint64_t)rule->frame_pointer_offset;
        uint64_t saved = load(stack + (uint64_t)rule->return_offset);
        note_word(known, stack + (uint64_t)rule->return_offset, saved);
        pc = program_address(saved);
    }
}

static bool still_holds(const struct agent_known_stack *known, const struct agent_caller *caller)
{
    if (known->caller.pc != caller->pc || known->caller.stack != caller->stack ||
        known->epoch != agent_state.epoch ||
        (known->caller.frame_pointer && known->caller.frame_pointer != caller->frame_pointer))
        return false;
    for (size_t i = 0; i < known->word_count; i++)
        if (load(known->words[i].address) != known->words[i].value)
            return false;
    return true;
}

static void add_with_app_frames(struct agent_thread *thread, struct record *record,
                                size_t native_count, size_t app_count)
{
    record->probe = (uint32_t)app_count;
    if (app_count)
        machine_copy(record->payload + native_count * sizeof(address_t),
                     thread->app_frames + offsetof(struct agent_app_frames, ids),
                     app_count * sizeof(address_t));
    ring_add(thread, record, (native_count + app_count) * sizeof(address_t));
}

/* Adds the record, or returns false if a rule is missing. The tracer has a copy of each known
 * stack; `code` is its place plus 1, and a record without native frames repeats it. */
static bool add_backtrace(struct agent_thread *thread, const struct agent_caller *caller,
                          struct record *record, size_t depth, size_t app_count)
{
    size_t place = agent_home(caller->pc + 64 * caller->stack, AGENT_KNOWN_STACKS), count = 0;
    struct agent_known_stack *known =
        thread->known_stacks ? (void *)(thread->known_stacks + place * known_stack_size(depth))
                             : NULL;
    *record = (struct record){.kind = RECORD_BACKTRACE, .code = known ? place + 1 : 0};
    if (!known || !still_holds(known, caller)) {
        if (known)
            *known =
                (struct agent_known_stack){.caller = {.pc = caller->pc, .stack = caller->stack}};
        count = unwind(thread, caller, (address_t *)record->payload, depth, known);
        if (!count)
            return false;
        if (known)
            known->epoch = agent_state.epoch;
    }
    add_with_app_frames(thread, record, count, app_count);
    if (count) /* the tracer must get it, even if the call is dropped */
        ring_publish(thread);
    return true;
}

bool agent_add_stack(struct agent_thread *thread, const struct agent_caller *caller)
{
    size_t depth = MIN(agent_state.backtrace_depth, thread->ring_size / 8 / sizeof(address_t));
    if (!depth)
        return true;
    size_t app_count =
        agent_state.interpreters.count ? app_frames_walk(thread, caller->app_frame) : 0;
    if (UNLIKELY(app_count == SIZE_MAX))
        return false;
    struct record *record =
        ring_reserve(thread, sizeof *record + (depth + app_count) * sizeof(address_t));
    if (!record)
        return false;
    if (app_count && !agent_state.shows_native) {
        *record = (struct record){.kind = RECORD_BACKTRACE};
        add_with_app_frames(thread, record, 0, app_count);
        return true;
    }
    if (caller->stack && add_backtrace(thread, caller, record, depth, app_count))
        return true;

    /* The tracer clears `caller` if it has made the record itself. */
    thread->caller = *caller;
    if (agent_request(thread, REQUEST_RULES) && thread->caller.pc)
        add_backtrace(thread, caller, record, depth, app_count);
    return true;
}
