#include "engine/patch/stubs.h"

#include "elf/frames.h"
#include "engine/core/callers.h"
#include "engine/patch/activation.h"
#include "engine/patch/threads.h"
#include "sysdeps/unwind.h"

enum supply { SUPPLY_ADDED, SUPPLY_HAD, SUPPLY_IMPOSSIBLE };

static bool read_memory(struct fast_space *space, address_t from, void *to, size_t size)
{
    return memory_read_all(&fast_memory(space)->reader, from, to, size);
}

/* The agent may be reading an entry, and takes it for valid by its epoch. */
static void publish(struct fast_space *space, address_t to, const void *entry, size_t size,
                    size_t epoch_offset)
{
    space_must_write(space->target, to, entry, size);
    space_must_write(space->target, to + epoch_offset, &space->state.epoch,
                     sizeof space->state.epoch);
}

static address_t stub_state_at(const struct fast_space *space, size_t index)
{
    return space->agent.tables + index % AGENT_STUBS * sizeof(struct agent_stub);
}

static bool read_stub(struct fast_space *space, address_t inside, struct agent_stub *stub)
{
    uint64_t index = (inside - space->agent.stubs) / AGENT_STUB_SIZE;
    return space->agent.stubs && index < AGENT_STUBS &&
           read_memory(space, stub_state_at(space, index), stub, sizeof *stub) && stub->origin;
}

address_t stubs_origin(struct fast_space *space, address_t address)
{
    struct agent_stub stub;
    return read_stub(space, address, &stub) ? stub.origin : address;
}

/* A stub of an earlier attachment serves again for the same return address. */
static enum supply supply_stub(struct fast_space *space, const struct agent_stub *wanted)
{
    address_t chosen = 0;
    struct agent_stub stub, entry = *wanted;
    for (size_t i = 0; i < AGENT_PROBES; i++) {
        address_t at = stub_state_at(space, agent_home(wanted->return_to, AGENT_STUBS) + i);
        if (!read_memory(space, at, &stub, sizeof stub))
            return SUPPLY_IMPOSSIBLE;
        bool is_old = stub.epoch < space->state.first_epoch;
        if (stub.return_to == wanted->return_to && !is_old && stub.target == wanted->target) {
            if (stub.epoch == space->state.epoch)
                return SUPPLY_HAD;
            entry.epoch = stub.epoch; /* calls may be open in it */
            chosen = at;
            break;
        }
        if (!chosen && (!stub.return_to || (stub.return_to == wanted->return_to && is_old)))
            chosen = at;
        if (!stub.return_to)
            break;
    }
    if (!chosen)
        return SUPPLY_IMPOSSIBLE;
    publish(space, chosen, &entry, sizeof entry, offsetof(struct agent_stub, epoch));
    return SUPPLY_ADDED;
}

static bool make_rule(const struct address_space *space, address_t pc, struct agent_rule *rule)
{
    const struct module *module = space_module_at(space, pc - 1);
    const struct unwind_machine *machine = unwind_machine_find(space->abi->machine);
    struct elf_frame_rule found = {.frame_register = machine->frame_pointer};
    if (!module || !elf_frame_rule(module->image, pc - 1 - module->bias, &found))
        return false;
    *rule =
        (struct agent_rule){.pc = pc,
                            .cfa_offset = (int32_t)found.cfa_offset,
                            .return_offset = (int32_t)found.return_address.offset,
                            .frame_pointer_offset = found.frame_pointer.kind == ELF_SAVED_ON_STACK
                                                        ? (int32_t)found.frame_pointer.offset
                                                        : 0,
                            .from_frame_pointer = found.cfa_register == machine->frame_pointer,
                            .is_outermost = found.is_outermost};
    return found.is_outermost ||
           (!found.is_signal && !found.needs_expression && rule->cfa_offset == found.cfa_offset &&
            found.return_address.kind == ELF_SAVED_ON_STACK &&
            found.frame_pointer.kind != ELF_SAVED_IN_REGISTER &&
            (rule->from_frame_pointer || found.cfa_register == machine->stack_pointer));
}

static enum supply supply_rule(struct task *task, address_t pc, struct agent_rule *rule)
{
    struct fast_space *space = task_fast_space(task);
    address_t vacant = 0;
    for (size_t i = 0; i < AGENT_PROBES; i++) {
        address_t at = space->agent.tables + offsetof(struct agent_tables, rules) +
                       (agent_home(pc, AGENT_RULES) + i) % AGENT_RULES * sizeof *rule;
        if (!read_memory(space, at, rule, sizeof *rule))
            return SUPPLY_IMPOSSIBLE;
        if (rule->epoch == space->state.epoch && rule->pc == pc)
            return SUPPLY_HAD;
        if (rule->epoch != space->state.epoch) {
            vacant = at;
            break;
        }
    }
    if (!vacant || !make_rule(&space->target->base, pc, rule))
        return SUPPLY_IMPOSSIBLE;
    struct stopped_thread thread = task_view(task);
    recorder_locate(&space->fast->core->recorder, &thread, pc);
    recorder_deliver(&space->fast->core->recorder);
    publish(space, vacant, rule, sizeof *rule, offsetof(struct agent_rule, epoch));
    return SUPPLY_ADDED;
}

/* Walks the stack just as the agent will. */
static enum supply supply_rules(struct task *task, address_t pc, address_t stack)
{
    struct fast_space *space = task_fast_space(task);
    const struct abi *abi = task_abi(task);
    struct memory_reader *memory = &fast_memory(space)->reader;
    uint64_t dwarf[UNWIND_REGISTERS];
    abi->dwarf_registers(&task->registers, dwarf);
    address_t frame_pointer = dwarf[unwind_machine_find(abi->machine)->frame_pointer];

    enum supply supply = SUPPLY_HAD;
    for (size_t count = 0; count < space->state.backtrace_depth; count++) {
        struct agent_rule rule;
        enum supply step = supply_rule(task, pc, &rule);
        if (step != SUPPLY_HAD)
            supply = step;
        if (step == SUPPLY_IMPOSSIBLE || rule.is_outermost)
            break;
        stack = (rule.from_frame_pointer ? frame_pointer : stack) + (uint64_t)rule.cfa_offset;
        if (rule.frame_pointer_offset)
            frame_pointer =
                memory_read_word(memory, stack + (uint64_t)rule.frame_pointer_offset, sizeof stack);
        pc = memory_read_word(memory, stack + (uint64_t)rule.return_offset, sizeof pc);
        pc = stubs_origin(space, registers_strip_signature(pc));
    }
    return supply;
}

static uint32_t counter_of(struct fast *fast, const struct probe *probe)
{
    uintptr_t number = (uintptr_t)map_get(&fast->counters, probe->id);
    if (!number) {
        VECTOR_PUSH(&fast->counted, probe->id);
        map_put(&fast->counters, probe->id, (void *)(number = fast->counted.count));
    }
    return (uint32_t)number - 1;
}

static address_t copy_name(struct task *task, const char *name)
{
    struct fast_space *space = task_fast_space(task);
    return scratch_put(&space->edits->scratch, task, space->agent.enter, name, strlen(name) + 1);
}

static bool complete_site(struct task *task, address_t thunk, const struct probe_site *site)
{
    struct fast_space *space = task_fast_space(task);
    struct address_space *base = &space->target->base;
    struct agent_site head;
    if (!read_memory(space, thunk, &head, sizeof head))
        return false;
    if (head.probe)
        return true;
    recorder_define(&space->fast->core->recorder, site->probe, base->abi, base, site->home);
    head.plan = activation_copy_plan(task, site->probe);
    head.name = space->state.hook ? copy_name(task, site->probe->name) : 0;
    head.errno_offset = space_errno_offset(base, site->address);
    head.probe = site->probe->id;
    head.counter = counter_of(space->fast, site->probe);
    return (head.plan || !site->probe->plan) && (head.name || !space->state.hook) &&
           remote_memory_write(fast_memory(space), thunk, &head, sizeof head);
}

/* Generated code and Go code read their own return addresses. */
static enum fallback judge_caller(struct task *task, address_t return_address)
{
    struct space *space = task_space(task);
    const struct abi *abi = space->base.abi;
    const struct module *module = space_module_at(&space->base, return_address);
    struct elf_range range;
    if (abi->classify_return_address(abi, &space_edits(space)->without_traps, return_address) ==
        RETURN_ADDRESS_INVALID)
        return FALLBACK_NOT_CALLED;
    if (!module || !module_code(module, return_address - 1, 1).size)
        return FALLBACK_GENERATED;
    return module->info->has_go &&
                   !elf_image_unwind_range(module->image, return_address - 1 - module->bias, &range)
               ? FALLBACK_GO
               : FALLBACK_NONE;
}

/* Fills in where the stub returns to. */
static enum fallback place_stub(struct task *task, const struct call_frame *call,
                                struct agent_stub *stub)
{
    struct fast_space *space = task_fast_space(task);
    struct agent_stub outer;
    stub->origin = call->return_address;
    if (!read_stub(space, call->return_address, &outer))
        return judge_caller(task, call->return_address);
    stub->origin = outer.origin;
    stub->depth = outer.depth + 1;
    return outer.depth < AGENT_DEEPEST_CHAIN ? FALLBACK_NONE : FALLBACK_NO_MEMORY;
}

static bool give_up(struct fast_space *space, const struct probe_site *site, enum fallback reason)
{
    fast_note_hit(space->fast, site->probe, reason);
    return false;
}

bool stubs_supply(struct task *task, const struct edit *edit)
{
    struct fast_space *space = task_fast_space(task);
    struct recorder *recorder = &space->fast->core->recorder;
    const struct abi *abi = task_abi(task);
    const struct probe_site *site = edit->sites.count ? edit->sites.items : NULL;
    address_t thunk = edit->address - thunk_layout.breakpoint;
    struct call_frame call =
        abi->frame_at_entry(abi, &task->registers, &fast_memory(space)->reader);
    struct agent_stub stub = {.target = thunk + thunk_layout.go,
                              .return_to = call.return_address,
                              .site_distance = (uint16_t)thunk_layout.go};
    enum fallback fallback = place_stub(task, &call, &stub);
    if (!site || (site->kind == SITE_IMPORT_TARGET &&
                  !callers_use_pointer(task, site, call.return_address))) {
        stub.use = STUB_UNTRACED;
        return call.return_address && supply_stub(space, &stub) == SUPPLY_ADDED;
    }

    /* A tail call from a function on a breakpoint must return with it. */
    struct fast_thread *own = task_fast_thread(task);
    address_t was_bound = own->binding;
    if (engines_await_return(space->target, &call) || !task_is_shown(task))
        return false;
    if (!threads_bind(task)) /* a child made by vfork has too little to do to need one */
        return !task->vforked_from && give_up(space, site, FALLBACK_NO_RING);
    if (fallback)
        return give_up(space, site, fallback);
    if (!complete_site(task, thunk, site))
        return give_up(space, site, FALLBACK_NO_MEMORY);
    stub.use = site->probe->entry_suffices ? STUB_ENTRY_ONLY : STUB_TRACED;
    enum supply rules =
        stub.use == STUB_TRACED ? supply_rules(task, stub.origin, call.stack) : SUPPLY_HAD;
    if (rules == SUPPLY_IMPOSSIBLE)
        return give_up(space, site, FALLBACK_UNWIND);

    /* Other threads may use the stub at once, so the definitions come first. */
    struct stopped_thread thread = task_view(task);
    if (recorder->config->wants_callers)
        recorder_locate(recorder, &thread, stub.origin);
    recorder_deliver(recorder);
    enum supply supply = supply_stub(space, &stub);
    if (supply == SUPPLY_IMPOSSIBLE)
        return give_up(space, site, FALLBACK_NO_MEMORY);
    fast_note_hit(space->fast, site->probe, FALLBACK_COUNT);

    /* Another thread may have asked for the same just before; but not twice in a row. */
    uint64_t request = hash_mix(registers_hash(&task->registers), thunk);
    bool repeated = own->last_request == request;
    own->last_request = request;
    return supply == SUPPLY_ADDED || rules == SUPPLY_ADDED || was_bound != own->binding ||
           !repeated;
}

static void adopt_chain(struct task *task, const struct call_frame *call,
                        const struct agent_stub *stub)
{
    struct fast_space *space = task_fast_space(task);
    struct agent_stub outer;
    if (read_stub(space, stub->return_to, &outer) && outer.depth < stub->depth)
        adopt_chain(task, call, &outer);
    const struct edit *edit =
        edit_at(space->edits, stub->target - thunk_layout.go + thunk_layout.breakpoint);
    if (stub->epoch >= space->state.first_epoch && edit && edit->sites.count)
        ENGINES_TELL(space->fast->core, adopt_call, task, call, edit->sites.items);
}

void stubs_step_aside(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    const struct abi *abi = task_abi(task);
    struct call_frame call =
        abi->frame_at_entry(abi, &task->registers, &fast_memory(space)->reader);
    struct agent_stub stub;
    if (!read_stub(space, call.return_address, &stub) ||
        !registers_set_return_address(task->tid, &task->registers, stub.origin))
        return;
    memory_cache_clear(space->fast->core->loop.cache);
    call.return_address = stub.origin;
    adopt_chain(task, &call, &stub);
}
