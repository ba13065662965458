#include "engine/patch/stubs.h"

#include "engine/core/callers.h"
#include "engine/patch/activation.h"
#include "engine/patch/counters.h"
#include "engine/patch/stub_table.h"
#include "engine/patch/threads.h"
#include "module/caller_kind.h"
#include "probe/usdt.h"

static bool read_memory(struct fast_space *space, address_t from, void *to, size_t size)
{
    return memory_read_all(&fast_memory(space)->reader, from, to, size);
}

static bool read_stub(struct fast_space *space, address_t inside, struct agent_stub *stub)
{
    const struct agent_stub *found = stub_table_at(space, inside);
    if (found)
        *stub = *found;
    return found;
}

address_t stubs_origin(struct fast_space *space, address_t address)
{
    struct agent_stub stub;
    return read_stub(space, address, &stub) ? stub.origin : address;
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
    if (space->state.hook && site->kind != SITE_USDT)
        head.details = copy_name(task, site->probe->name);
    head.errno_offset = (int32_t)space_errno_offset(base, site->address);
    head.probe = site->probe->id;
    head.counter = counters_index(space->fast, site->probe);
    head.blind_counter = site->kind == SITE_IMPORT_TARGET ? 0 : head.counter;
    return (head.plan || !site->probe->plan) && (head.details || !space->state.hook) &&
           remote_memory_write(fast_memory(space), thunk, &head, sizeof head);
}

static enum fallback judge_caller(struct task *task, address_t return_address)
{
    static const enum fallback by_kind[] = {[CALLER_ORDINARY] = FALLBACK_NONE,
                                            [CALLER_GENERATED] = FALLBACK_GENERATED,
                                            [CALLER_RUNTIME] = FALLBACK_GENERATED,
                                            [CALLER_UNKNOWN] = FALLBACK_GENERATED};
    struct space *space = task_space(task);
    const struct abi *abi = space->base.abi;
    if (abi->classify_return_address(abi, &space_edits(space)->original, return_address) ==
        RETURN_ADDRESS_INVALID)
        return FALLBACK_NOT_CALLED;
    enum caller_kind kind = caller_classify(&space->base, return_address);
    return kind == CALLER_RUNTIME && space_module_at(&space->base, return_address - 1)->info->has_go
               ? FALLBACK_GO
               : by_kind[kind];
}

/* Fills in where the stub returns to. */
static enum fallback place_stub(struct task *task, const struct call_frame *call,
                                struct agent_stub *stub)
{
    struct fast_space *space = task_fast_space(task);
    struct agent_stub outer;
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
    bool is_probe = site && site->kind == SITE_USDT;
    struct call_frame call =
        is_probe ? (struct call_frame){usdt_next(abi, site), 0}
                 : abi->frame_at_entry(abi, &task->registers, &fast_memory(space)->reader);
    struct agent_stub stub = {.target = thunk + thunk_layout.go,
                              .origin = call.return_address,
                              .return_to = call.return_address,
                              .site_distance = (uint16_t)thunk_layout.go};
    enum fallback fallback = is_probe ? FALLBACK_NONE : place_stub(task, &call, &stub);
    if (!site || (site->kind == SITE_IMPORT_TARGET &&
                  !callers_use_pointer(task, site, call.return_address))) {
        stub.use = STUB_UNTRACED;
        return call.return_address && stub_table_supply(task, &stub) == SUPPLY_ADDED;
    }

    /* A tail call from a function on a breakpoint must return with it. */
    struct fast_thread *own = task_fast_thread(task);
    address_t was_bound = own->binding;
    if ((!is_probe && engines_await_return(space->target, &call)) || !task_is_shown(task))
        return false;
    if (!threads_bind(task)) /* a child made by vfork has too little to do to need one */
        return !task->vforked_from && give_up(space, site, FALLBACK_NO_RING);
    if (fallback)
        return give_up(space, site, fallback);
    if (!complete_site(task, thunk, site))
        return give_up(space, site, FALLBACK_NO_MEMORY);
    stub.use = is_probe ? STUB_PROBE : site->probe->entry_suffices ? STUB_ENTRY_ONLY : STUB_TRACED;

    /* Other threads may use the stub at once, so the definitions come first. */
    struct stopped_thread thread = task_view(task);
    if (recorder->config->wants_callers)
        recorder_locate(recorder, &thread, stub.origin);
    recorder_deliver(recorder);
    enum supply supply = stub_table_supply(task, &stub);
    if (supply == SUPPLY_IMPOSSIBLE)
        return give_up(space, site, FALLBACK_NO_MEMORY);
    fast_note_hit(space->fast, site->probe, FALLBACK_COUNT);

    /* Another thread may have asked for the same just before; but not twice in a row. */
    uint64_t request = hash_mix(registers_hash(&task->registers), thunk);
    bool repeated = own->last_request == request;
    own->last_request = request;
    return supply == SUPPLY_ADDED || was_bound != own->binding || !repeated;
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

bool stubs_step_aside(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    const struct abi *abi = task_abi(task);
    struct call_frame call =
        abi->frame_at_entry(abi, &task->registers, &fast_memory(space)->reader);
    struct agent_stub stub;
    if (!read_stub(space, call.return_address, &stub) ||
        !registers_set_return_address(task->tid, &task->registers, stub.origin))
        return false;
    memory_cache_clear(space->fast->core->loop.cache);
    call.return_address = stub.origin;
    adopt_chain(task, &call, &stub);
    return true;
}
