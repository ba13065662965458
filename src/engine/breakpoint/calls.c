#include "engine/breakpoint/calls.h"

#include "engine/breakpoint/nonlocal_exits.h"
#include "engine/breakpoint/returns.h"
#include "engine/core/callers.h"
#include "engine/core/modules.h"
#include "engine/core/tampering.h"
#include "probe/usdt.h"

/* How far before its trap a PLT entry may begin. */
enum { PLT_PREAMBLE = 5 };

static uint64_t frame_key(struct task *task, address_t stack, bool in_go)
{
    const struct abi *abi = task_abi(task);
    return in_go
               ? abi->go_frame(abi, task->tid, &task->registers, &task_memory(task)->reader, stack)
               : stack;
}

/* What an entry is to the open call that has the same stack pointer. */
enum relation { REPLACES_IT, TAIL_CALL, LOOPS };

static bool loops_to_entry(const struct abi *abi, const struct probe_site *site)
{
    struct code code = module_code(site->home, site->address, site->size);
    return site->kind == SITE_ENTRY && abi->jumps_into(abi, &code, site->address, site->address);
}

static enum relation relate(struct task *task, const struct frame *open, const struct frame *new,
                            const struct probe_site *site)
{
    if (open->return_address != new->return_address || site->kind == SITE_IMPORT_CALL)
        return REPLACES_IT;
    if (open->probe == new->probe)
        return !open->may_be_abandoned &&
                       open->tid == new->tid &&loops_to_entry(task_abi(task), site)
                   ? LOOPS
                   : REPLACES_IT;

    /* A function that jumps to another has put back the registers that it must preserve. */
    if (open->preserved != new->preserved)
        return REPLACES_IT;
    size_t length = 1;
    for (; open->outer; open = open->outer)
        if (open->outer->probe == new->probe || ++length == MAX_TAIL_CALL_CHAIN)
            return REPLACES_IT;

    /* If the call instruction leads straight here, it has run again. */
    struct call_target target;
    address_t lowest = site->address - (site->kind == SITE_IMPORT_JUMP ? PLT_PREAMBLE : 0);
    bool direct = callers_lead_to(task, new->return_address, lowest, site->address, &target);
    return direct && !open->at_call_site && target.address != open->entry ? REPLACES_IT : TAIL_CALL;
}

static void push_frame(struct task *task, const struct frame *frame, const uint64_t *kept)
{
    struct core *core = task_core(task);
    struct breakpoint_space *space = task_breakpoint_space(task);
    if (!frames_push(&space->frames, frame, kept) && core_first_notice(core, NOTICE_FRAMES))
        report(core->reporter,
               "more than %d calls are open or abandoned; the oldest will show no return",
               MAX_OPEN_FRAMES);
    if (UNLIKELY(!space->sees_nonlocal_exits))
        nonlocal_exits_watch(space);
}

/* Completes `header`, and adds it with all that goes before a call. */
static void record_call(struct task *task, const struct probe_site *site,
                        const struct call_frame *call, struct record *header,
                        struct capture_kept *kept)
{
    struct recorder *recorder = &task_core(task)->recorder;
    struct stopped_thread thread = task_view(task);
    struct call_frame origin = {engines_true_return_address(task_space(task), call->return_address),
                                call->stack};
    if (site->uncalled)
        origin = (struct call_frame){site->address, registers_stack(&task->registers)};
    else if (origin.return_address != call->return_address && !(header->flags & RECORD_NO_RETURN))
        header->flags |= RECORD_TAIL_CALL;
    header->address = origin.return_address;

    struct capture_registers values;
    task_abi(task)->arguments(&task->registers, call->stack, values.words, &values.stack);
    recorder_define(recorder, site->probe, task_abi(task), thread.space, site->home);
    recorder_variables(recorder, &thread);
    if (!site->probe->plan || !site->probe->plan->skips_stack)
        recorder_origin(recorder, &thread, &origin, !site->uncalled);
    recorder_capture(recorder, &thread, header,
                     &(struct capture_request){site->probe, &values, kept, site->address});
}

static void record_return(struct task *task, const struct frame *frame, const uint64_t *kept_words);

/* `chained` says that this stop has already made a call with this frame. Returns whether it has
 * now. */
static bool enter(struct task *task, const struct probe_site *site, bool chained)
{
    struct frames *frames = &task_breakpoint_space(task)->frames;
    const struct abi *abi = task_abi(task);
    const struct registers *registers = &task->registers;
    bool at_call_site = site->kind == SITE_IMPORT_CALL;
    struct call_frame call =
        at_call_site ? (struct call_frame){site->address + site->size, registers_stack(registers)}
                     : abi->frame_at_entry(abi, registers, &task_memory(task)->reader);
    if (site->kind == SITE_IMPORT_TARGET && !callers_use_pointer(task, site, call.return_address))
        return chained;

    struct frame frame = {.return_address = call.return_address,
                          .entry = site->address,
                          .probe = site->probe,
                          .tid = task->tid,
                          .preserved = abi->preserved_hash(registers),
                          .at_call_site = at_call_site,
                          .resolves = site->kind == SITE_RESOLVER};
    bool in_go = false, returns = !site->uncalled && returns_watch(task, &frame, &in_go);
    frame.key = frame_key(task, call.stack, in_go);
    const struct frame *open = returns ? frames_find(frames, frame.key) : NULL;
    enum relation relation = REPLACES_IT;
    if (open)
        relation = chained && !at_call_site ? TAIL_CALL : relate(task, open, &frame, site);
    if (relation == LOOPS) {
        returns_unwatch(frames, &frame);
        return chained;
    }
    /* Coroutines that take turns on one stack, like greenlets, may yet return from the old call. */
    frame.may_be_abandoned = open && relation == REPLACES_IT && !in_go;
    if (open && relation == REPLACES_IT)
        frames_drop(frames, frame.key);

    struct record header = {.kind = RECORD_CALL,
                            .flags = !returns                ? RECORD_NO_RETURN
                                     : relation == TAIL_CALL ? RECORD_TAIL_CALL
                                                             : 0,
                            .thread = (uint32_t)task->tid,
                            .probe = site->probe->id,
                            .frame = frame.key};
    struct capture_kept kept;
    const struct inject_rule *rule =
        UNLIKELY(site->probe->is_injected) ? tampering_judge_call(task, site, &call) : NULL;
    header.flags |= rule ? RECORD_INJECTED : 0;
    record_call(task, site, &call, &header, &kept);
    frame.kept_count = site->probe->plan ? site->probe->plan->kept_count : 0;
    if (UNLIKELY(rule) && !rule->delay_ns) {
        tampering_skip_call(task, rule, site, &call);
        record_return(task, &frame, kept.words);
        returns_unwatch(frames, &frame);
    } else if (returns) {
        push_frame(task, &frame, kept.words);
    }
    return returns;
}

static void fire_usdt(struct task *task, const struct probe_site *site)
{
    struct core *core = task_core(task);
    struct address_space *space = &task_space(task)->base;
    struct stopped_thread thread = task_view(task);
    struct call_frame here = {usdt_next(space->abi, site), registers_stack(&task->registers)};
    struct record header = {.kind = RECORD_CALL,
                            .flags = RECORD_NO_RETURN,
                            .thread = (uint32_t)task->tid,
                            .probe = site->probe->id,
                            .frame = here.stack,
                            .address = here.return_address};
    struct capture_registers values;
    struct capture_kept kept;
    recorder_define(&core->recorder, site->probe, space->abi, space, site->home);
    recorder_variables(&core->recorder, &thread);
    recorder_origin(&core->recorder, &thread, &here, true);
    bool is_whole =
        usdt_arguments(site->probe->operands, space, site->home, &task->registers, &values);
    recorder_capture(&core->recorder, &thread, &header,
                     &(struct capture_request){site->probe, &values, &kept, site->address});
    if (!is_whole && core_first_notice(core, NOTICE_USDT))
        report(core->reporter, "the arguments of %s cannot be read from '%s'", site->probe->name,
               site->probe->operands);
}

static bool uses_its_got_slot(struct task *task, const struct edit *edit,
                              const struct probe_site *site)
{
    const struct abi *abi = task_abi(task);
    struct code code = {edit->original, edit->original_size, edit->address};
    return !site->unconfirmed || abi->uses_got_slot(abi, &code, &task->registers,
                                                    &task_memory(task)->reader, site->got_slot);
}

/* One load is enough to learn where the GOT slot leads. */
static void follow_loads(struct space *space, struct edit *edit)
{
    site_list loads = {0};
    while (edit->sites.count && edit->sites.items[edit->sites.count - 1].kind == SITE_IMPORT_LOAD)
        VECTOR_PUSH(&loads, edit->sites.items[--edit->sites.count]);
    edits_drop_roles(space_edits(space), edit, 0);
    struct probe_site target;
    VECTOR_EACH (load, &loads)
        if (select_import_target(&space->base, load, &target))
            modules_add_site(space, &target);
    VECTOR_FREE(&loads);
}

void calls_enter(struct task *task, struct edit *edit)
{
    bool chained = false;
    for (size_t i = 0; i < edit->sites.count && !calls_has_skipped(task, edit); i++) {
        const struct probe_site site = edit->sites.items[i];
        if (!uses_its_got_slot(task, edit, &site))
            continue;
        if (site.kind == SITE_IMPORT_LOAD) { /* always the last */
            follow_loads(task_space(task), edit);
            return;
        }
        if (!task_is_shown(task) || site.probe->is_left_out)
            continue;
        if (site.kind == SITE_USDT)
            fire_usdt(task, &site);
        else
            chained = enter(task, &site, chained);
    }
}

void calls_adopt(struct task *task, const struct call_frame *call, const struct probe_site *site)
{
    struct frame frame = {.key = call->stack,
                          .return_address = call->return_address,
                          .entry = site->address,
                          .probe = site->probe,
                          .tid = task->tid,
                          .preserved = task_abi(task)->preserved_hash(&task->registers),
                          .at_call_site = true};
    bool in_go;
    if (returns_watch(task, &frame, &in_go))
        push_frame(task, &frame, &(uint64_t){0});
}

static void trace_implementation(struct space *space, const struct frame *frame, address_t result)
{
    const struct edit *resolver = edit_at(space_edits(space), frame->entry);
    struct probe_site entry;
    for (size_t i = 0; resolver && i < resolver->sites.count; i++)
        if (resolver->sites.items[i].kind == SITE_RESOLVER &&
            select_implementation(&space->base, &resolver->sites.items[i], result, &entry))
            modules_add_site(space, &entry);
}

static void record_return(struct task *task, const struct frame *frame, const uint64_t *kept_words)
{
    struct core *core = task_core(task);
    struct capture_registers values;
    struct capture_kept kept;
    values.stack = registers_stack(&task->registers); /* Go leaves results there */
    task_abi(task)->results(&task->registers, values.words);
    memcpy(kept.words, kept_words, frame->kept_count * sizeof *kept.words);
    struct stopped_thread thread = task_view(task);
    struct record header = {
        .kind = RECORD_RETURN,
        .thread = (uint32_t)task->tid,
        .probe = frame->probe->id,
        .frame = frame->key,
        .address = engines_true_return_address(task_space(task), frame->return_address)};
    const struct capture_plan *plan = frame->probe->plan;
    if (plan && plan->kept_count > frame->kept_count) /* adopted, without its arguments */
        recorder_add(&core->recorder, &header, NULL, 0);
    else
        recorder_capture(&core->recorder, &thread, &header,
                         &(struct capture_request){frame->probe, &values, &kept, frame->entry});
    if (frame->resolves)
        trace_implementation(task_space(task), frame, values.words[0]);
}

/* A child made by vfork returns first, and then makes calls on the stack that its parent will
 * return on. Meanwhile the parent's call has this key, which is no stack pointer. */
static uint64_t vfork_key(pid_t parent)
{
    return (uint64_t)parent << 1 | 1;
}

void calls_return(struct task *task, address_t address, bool in_go)
{
    struct frames *frames = &task_breakpoint_space(task)->frames;
    const struct abi *abi = task_abi(task);
    struct call_frame call = {address, registers_stack(&task->registers)};
    if (!frames->count || !task_is_shown(task))
        return;
    uint64_t key = frame_key(task, call.stack, in_go);
    const struct frame *vfork = frames_find(frames, vfork_key(task->tid));
    if (UNLIKELY(vfork) && vfork->return_address == address)
        frames_move(frames, vfork->key, key);
    const struct frame *frame = frames_find(frames, key);
    if ((!frame || frame->return_address != address) && abi->callee_pops) {
        frame = frames_find_popped(frames, task->tid, address, call.stack, abi->callee_pops);
        call.stack = frame ? frame->key : 0;
    }
    if (!frame || frame->return_address != address ||
        (frame->may_be_abandoned && frame->preserved != abi->preserved_hash(&task->registers)))
        return;

    key = frame->key;
    bool is_parents = task->vforked_from && frame->tid == task->vforked_from;
    if (abi->has_returned(abi, &task->registers, &task_memory(task)->reader, &call,
                          traced_task(task)->was_signalled))
        for (; frame; frame = frame->outer)
            record_return(task, frame, frame->kept);
    if (is_parents)
        frames_move(frames, key, vfork_key(task->vforked_from));
    else
        frames_drop(frames, key);
}
