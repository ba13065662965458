#include "engine/breakpoint/calls.h"

#include "engine/breakpoint/modules.h"
#include "probe/usdt.h"

/* How far before its breakpoint a PLT entry may begin. */
enum { PLT_PREAMBLE = 5 };

/* Code outside every module may be moved or overwritten, and a breakpoint with it. */
static bool watch_in_hardware(struct task *task, address_t site)
{
    for (size_t i = 0; i < WATCHES; i++)
        if (task->watches[i] == site)
            return true;
    address_t *watch = &task->watches[task->next_watch++ % WATCHES];
    *watch = site;
    if (registers_watch(task->tid, task->watches))
        return true;
    *watch = 0;
    return false;
}

/* An unwinder that has no table for a signal trampoline knows it by its bytes. */
static bool has_unwind_table(const struct module *module, address_t address)
{
    struct elf_range range;
    return elf_image_unwind_range(module->image, address - module->bias, &range);
}

/* Makes sure that a return to `site` stops the thread. */
static bool watch_return(struct task *task, address_t site, bool *in_go)
{
    struct trap_space *space = task_space(task);
    struct breakpoint *breakpoint = breakpoint_at(&space->breakpoints, site);
    if (UNLIKELY(!breakpoint || !(breakpoint->roles & ROLE_RETURN))) {
        const struct abi *abi = space->base.abi;
        enum return_address_kind kind =
            abi->classify_return_address(abi, &space->breakpoints.clean, site);
        const struct module *module = space_module_at(&space->base, site);
        if (kind == RETURN_ADDRESS_INVALID || (module && !module_code(module, site, 1).size))
            return false;
        if (!module || (kind == RETURN_ADDRESS_SIGRETURN && !has_unwind_table(module, site)))
            return watch_in_hardware(task, site);
        breakpoint = breakpoint_want(&space->breakpoints, site);
        breakpoint->roles |= ROLE_RETURN;
        breakpoints_plant(&space->breakpoints);
    }
    *in_go = breakpoint->in_go;
    return breakpoint->state == BREAKPOINT_ARMED || watch_in_hardware(task, site);
}

static uint64_t frame_key(struct task *task, address_t stack, bool in_go)
{
    const struct abi *abi = task_abi(task);
    return in_go ? abi->go_frame(abi, task->tid, &task->registers,
                                 &task_space(task)->base.memory.reader, stack)
                 : stack;
}

static bool call_leads_to(struct task *task, address_t return_address, address_t lowest,
                          address_t highest, struct call_target *target)
{
    const struct abi *abi = task_abi(task);
    return abi->call_leads_to(abi, &task->registers, &task_space(task)->breakpoints.clean,
                              return_address, lowest, highest, target);
}

/* A call through the GOT is seen at its own instruction, and under the name of its own slot. */
static bool is_import_slot(const struct task *task, const struct module *module, address_t address)
{
    size_t count = 0;
    const struct elf_got_slot *slots =
        module_contains(module, address) ? elf_got_slots(module->image, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (slots[i].address + module->bias == address)
            return slots[i].type == task_abi(task)->glob_dat;
    return false;
}

bool calls_is_through_pointer(struct task *task, const struct probe_site *site,
                              address_t return_address)
{
    struct call_target target;
    return module_contains(site->home, return_address) &&
           call_leads_to(task, return_address, site->address, site->address, &target) &&
           target.indirect && !is_import_slot(task, site->home, target.through);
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
    bool direct = call_leads_to(task, new->return_address, lowest, site->address, &target);
    return direct && !open->at_call_site && target.address != open->entry ? REPLACES_IT : TAIL_CALL;
}

static void push_frame(struct engine *engine, struct trap_space *space, const struct frame *frame,
                       const uint64_t *kept)
{
    if (!frames_push(&space->frames, frame, kept) && engine_first_notice(engine, NOTICE_FRAMES))
        report(engine->reporter,
               "more than %d calls are open or abandoned; the oldest will show no return",
               MAX_OPEN_FRAMES);
    if (UNLIKELY(!space->sees_leaps))
        modules_see_leaps(space);
}

static address_t true_site(struct engine *engine, struct trap_space *space, address_t site)
{
    struct accelerator *accelerator = engine->accelerator;
    return accelerator ? accelerator->true_site(accelerator, space, site) : site;
}

/* `chained` says that this stop has already made a call with this frame. Returns whether it has
 * now. */
static bool enter(struct engine *engine, struct task *task, const struct probe_site *site,
                  bool chained)
{
    struct trap_space *space = task_space(task);
    const struct abi *abi = space->base.abi;
    const struct registers *registers = &task->registers;
    bool at_call_site = site->kind == SITE_IMPORT_CALL;
    struct call_frame call =
        at_call_site ? (struct call_frame){site->address + site->size, registers_stack(registers)}
                     : abi->frame_at_entry(abi, registers, &space->base.memory.reader);
    if (site->kind == SITE_IMPORT_TARGET &&
        !calls_is_through_pointer(task, site, call.return_address))
        return chained;

    bool in_go = false,
         returns = !site->uncalled && watch_return(task, call.return_address, &in_go);
    struct frame frame = {.key = frame_key(task, call.stack, in_go),
                          .return_address = call.return_address,
                          .entry = site->address,
                          .probe = site->probe,
                          .tid = task->tid,
                          .preserved = abi->preserved_hash(registers),
                          .at_call_site = at_call_site,
                          .resolves = site->kind == SITE_RESOLVER};
    const struct frame *open = returns ? frames_find(&space->frames, frame.key) : NULL;
    enum relation relation = REPLACES_IT;
    if (open)
        relation = chained && !at_call_site ? TAIL_CALL : relate(task, open, &frame, site);
    if (relation == LOOPS)
        return chained;
    /* Coroutines that take turns on one stack, as greenlets do, may yet return from the old call.
     */
    frame.may_be_abandoned = open && relation == REPLACES_IT && !in_go;
    if (open && relation == REPLACES_IT)
        frames_drop(&space->frames, frame.key);

    struct stopped_thread thread = task_view(task);
    struct call_frame origin = {true_site(engine, space, call.return_address), call.stack};
    if (site->uncalled)
        origin = (struct call_frame){site->address, registers_stack(registers)};
    struct record header = {.kind = RECORD_CALL,
                            .flags = returns ? 0 : RECORD_NO_RETURN,
                            .thread = (uint32_t)task->tid,
                            .probe = site->probe->id,
                            .frame = frame.key,
                            .address = origin.return_address};
    if (returns && (relation == TAIL_CALL || origin.return_address != call.return_address))
        header.flags |= RECORD_TAIL_CALL;

    struct capture_registers values;
    struct capture_kept kept;
    abi->arguments(registers, call.stack, values.words, &values.stack);
    recorder_define(&engine->recorder, site->probe, abi, &space->base, site->home);
    recorder_variables(&engine->recorder, &thread);
    recorder_origin(&engine->recorder, &thread, &origin, !site->uncalled);
    recorder_capture(&engine->recorder, &thread, &header,
                     &(struct capture_request){site->probe, &values, &kept, site->address});
    frame.kept_count = site->probe->plan ? site->probe->plan->kept_count : 0;
    if (returns)
        push_frame(engine, space, &frame, kept.words);
    return returns;
}

static void fire_usdt(struct engine *engine, struct task *task, const struct probe_site *site)
{
    struct address_space *space = &task_space(task)->base;
    struct stopped_thread thread = task_view(task);
    struct call_frame here = {site->address, registers_stack(&task->registers)};
    struct record header = {.kind = RECORD_CALL,
                            .flags = RECORD_NO_RETURN,
                            .thread = (uint32_t)task->tid,
                            .probe = site->probe->id,
                            .frame = here.stack,
                            .address = here.return_address};
    struct capture_registers values = {0};
    struct capture_kept kept;
    recorder_define(&engine->recorder, site->probe, space->abi, space, site->home);
    recorder_variables(&engine->recorder, &thread);
    recorder_origin(&engine->recorder, &thread, &here, false);
    if (usdt_arguments(site->probe->operands, space, site->home, &task->registers, values.words)) {
        recorder_capture(&engine->recorder, &thread, &header,
                         &(struct capture_request){site->probe, &values, &kept, site->address});
        return;
    }
    recorder_add(&engine->recorder, &header, NULL, 0);
    if (engine_first_notice(engine, NOTICE_USDT))
        report(engine->reporter, "the arguments of %s cannot be read from '%s'", site->probe->name,
               site->probe->operands);
}

static bool uses_its_slot(struct task *task, const struct breakpoint *breakpoint,
                          const struct probe_site *site)
{
    const struct abi *abi = task_abi(task);
    struct code code = {breakpoint->original, breakpoint->original_size, breakpoint->address};
    return !site->unconfirmed ||
           abi->uses_got_slot(abi, &code, &task->registers, &task_space(task)->base.memory.reader,
                              site->got_slot);
}

/* One load is enough to learn where the slot leads. */
static void follow_load(struct engine *engine, struct trap_space *space,
                        struct breakpoint *breakpoint)
{
    struct probe_site target, load = breakpoint->sites.items[--breakpoint->sites.count];
    if (!breakpoint->sites.count && !breakpoint->roles)
        breakpoint_lift(&space->breakpoints, breakpoint);
    if (select_import_target(&space->base, &load, &target))
        modules_add_site(engine, space, &target);
}

void calls_enter(struct engine *engine, struct task *task, struct breakpoint *breakpoint)
{
    bool chained = false;
    for (size_t i = 0; i < breakpoint->sites.count; i++) {
        const struct probe_site site = breakpoint->sites.items[i];
        if (!uses_its_slot(task, breakpoint, &site))
            continue;
        if (site.kind == SITE_IMPORT_LOAD) { /* always the last */
            follow_load(engine, task_space(task), breakpoint);
            return;
        }
        if (!task_is_shown(task))
            continue;
        if (site.kind == SITE_USDT)
            fire_usdt(engine, task, &site);
        else
            chained = enter(engine, task, &site, chained);
    }
}

void calls_adopt(struct engine *engine, struct task *task, const struct call_frame *call,
                 struct probe *probe, address_t entry)
{
    bool in_go = false;
    if (!watch_return(task, call->return_address, &in_go))
        return;
    struct frame frame = {.key = call->stack,
                          .return_address = call->return_address,
                          .entry = entry,
                          .probe = probe,
                          .tid = task->tid,
                          .preserved = task_abi(task)->preserved_hash(&task->registers),
                          .at_call_site = true};
    push_frame(engine, task_space(task), &frame, &(uint64_t){0});
}

static void trace_implementation(struct engine *engine, struct trap_space *space,
                                 const struct frame *frame, address_t result)
{
    const struct breakpoint *resolver = breakpoint_at(&space->breakpoints, frame->entry);
    struct probe_site entry;
    for (size_t i = 0; resolver && i < resolver->sites.count; i++)
        if (resolver->sites.items[i].kind == SITE_RESOLVER &&
            select_implementation(&space->base, &resolver->sites.items[i], result, &entry))
            modules_add_site(engine, space, &entry);
}

static void record_return(struct engine *engine, struct task *task, const struct frame *frame)
{
    struct capture_registers values;
    struct capture_kept kept;
    task_abi(task)->results(&task->registers, values.words);
    memcpy(kept.words, frame->kept, frame->kept_count * sizeof *kept.words);
    struct stopped_thread thread = task_view(task);
    struct record header = {.kind = RECORD_RETURN,
                            .thread = (uint32_t)task->tid,
                            .probe = frame->probe->id,
                            .frame = frame->key,
                            .address = true_site(engine, task_space(task), frame->return_address)};
    const struct capture_plan *plan = frame->probe->plan;
    if (plan && plan->kept_count > frame->kept_count) /* adopted, without its arguments */
        recorder_add(&engine->recorder, &header, NULL, 0);
    else
        recorder_capture(&engine->recorder, &thread, &header,
                         &(struct capture_request){frame->probe, &values, &kept, frame->entry});
    if (frame->resolves)
        trace_implementation(engine, task_space(task), frame, values.words[0]);
}

void calls_return(struct engine *engine, struct task *task, address_t site, bool in_go)
{
    struct trap_space *space = task_space(task);
    const struct abi *abi = space->base.abi;
    struct call_frame call = {site, registers_stack(&task->registers)};
    if (!space->frames.count || !task_is_shown(task))
        return;
    const struct frame *frame = frames_find(&space->frames, frame_key(task, call.stack, in_go));
    if ((!frame || frame->return_address != site) && abi->callee_pops) {
        call.stack -= abi->callee_pops;
        frame = frames_find(&space->frames, call.stack);
    }
    if (!frame || frame->return_address != site ||
        (frame->may_be_abandoned && frame->preserved != abi->preserved_hash(&task->registers)))
        return;

    uint64_t key = frame->key;
    if (abi->has_returned(abi, &task->registers, &space->base.memory.reader, &call,
                          task->signalled))
        for (; frame; frame = frame->outer)
            record_return(engine, task, frame);

    /* A child made by vfork returns first, on the stack that its parent will return on. */
    const struct frame *innermost = frames_find(&space->frames, key);
    if (!task->vforked_from || innermost->tid != task->vforked_from)
        frames_drop(&space->frames, key);
}

void calls_leap(struct task *task, unsigned roles)
{
    struct trap_space *space = task_space(task);
    const struct abi *abi = space->base.abi;
    struct memory_reader *memory = &space->base.memory.reader;
    if (!space->frames.count)
        return;
    if (roles & ROLE_CATCH) {
        /* The call that begins the catch may be traced, and then has the catcher's frame. */
        struct call_frame call = abi->frame_at_entry(abi, &task->registers, memory);
        const struct frame *own = frames_find(&space->frames, call.stack);
        address_t stack = call.stack - (own && own->return_address == call.return_address);
        frames_leap(&space->frames, task->tid, stack - FRAMES_SHORT_LEAP, stack);
        return;
    }
    address_t stacks[2];
    abi->longjmp_stacks(task->tid, &task->registers, memory, stacks);
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        frames_leap(&space->frames, task->tid, registers_stack(&task->registers), stacks[i]);
}
