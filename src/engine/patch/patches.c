#include "engine/patch/patches.h"

#include "base/clock.h"
#include "code/displaced.h"
#include "code/jumps.h"
#include "engine/patch/activation.h"
#include "engine/patch/safe_point.h"
#include "engine/patch/threads.h"
#include "engine/patch/thunks.h"
#include "process/job.h"

enum { REST_PER_HOLD = 8, MAX_DOUBLINGS = 5 };

static const uint64_t first_patience_ns = 50 * NS_PER_MS, shortest_rest_ns = 2 * NS_PER_MS;

uint64_t patches_hold_patience_ns(const struct fast_space *space)
{
    return first_patience_ns << MIN(space->failed_holds, MAX_DOUBLINGS);
}

void patches_rest(struct fast_space *space, uint64_t held_ns, bool held_all)
{
    uint64_t now = clock_now_ns();
    space->failed_holds = held_all ? 0 : space->failed_holds + 1;
    space->rests_until_ns = now + shortest_rest_ns + REST_PER_HOLD * (now - held_ns);
}

/* A thread that has hit the trap, and whose stop is still to be handled, will be put back
 * to its address. */
static bool is_at_trap(const struct task *task, const struct task *current)
{
    struct stop stop;
    return task != current && ptrace_current_stop(task->tid, &stop) &&
           (stop.signal == SIGTRAP || ptrace_trap_is_pending(task->tid));
}

/* A signal handler may be about to return into the middle of a patch. */
static void spare_interrupted_code(struct task *task, const candidate_list *candidates)
{
    address_t frames[SAFE_POINT_DEPTH];
    size_t count = safe_point_backtrace(task, frames);
    for (size_t i = 1; i < count; i++) {
        struct candidate *candidate = candidates_find(candidates, frames[i]);
        if (candidate && frames[i] != candidate->edit->address)
            candidate->fallback = FALLBACK_IN_USE;
    }
}

/* A thread in the replaced code, or in its displaced copy, goes on in the thunk. */
static void move_out(struct task *task, const struct task *current,
                     const candidate_list *candidates)
{
    struct registers registers;
    if (!registers_get(task->tid, &registers))
        return;
    bool displaced = displaced_leave(task_edits(task), &registers);
    address_t pc = registers_pc(&registers);
    const struct candidate *candidate = candidates_find(candidates, pc);
    if (!candidate)
        return;
    size_t offset = pc - candidate->edit->address;
    if (!displaced &&
        (!offset || (offset == task_abi(task)->trap_advance && is_at_trap(task, current))))
        return;
    if (candidate->extent.instructions < 2) /* its copy leads past the patch */
        return;
    for (size_t i = 0; i < candidate->jump.moves.count; i++) {
        if (candidate->jump.moves.items[i].from == offset) {
            registers_move(&registers, candidate->jump.thunk + candidate->jump.moves.items[i].to,
                           registers_stack(&registers));
            registers_set(task->tid, &registers);
        }
    }
}

static void clear_the_way(struct task *current, const candidate_list *candidates)
{
    bool any_long = false;
    VECTOR_EACH (candidate, candidates)
        any_long |= !candidate->fallback && candidate->extent.instructions > 1;
    if (!any_long)
        return;
    SPACE_EACH_TASK (task, task_space(current))
        spare_interrupted_code(task, candidates);
    SPACE_EACH_TASK (task, task_space(current))
        move_out(task, current, candidates);
}

struct patching {
    struct job job;
    candidate_list candidates;
    uint64_t held_ns; /* 0 before the hold */
};

/* Returns whether threads may be in the candidates' code. */
static bool prepare(struct task *task, candidate_list *candidates)
{
    struct fast_space *space = task_fast_space(task);
    bool in_use = candidates_gather(space, candidates);
    VECTOR_EACH (candidate, candidates)
        if (!candidate->fallback && !thunks_make(task, candidate))
            candidate->fallback = FALLBACK_NO_MEMORY;
    edits_plant(space->edits);
    return in_use;
}

static void offer_again(struct fast_space *space, const struct candidate *candidate)
{
    VECTOR_PUSH(&traced_space(space->target)->offers,
                (struct offer){.address = candidate->edit->address});
}

/* Returns false if some must wait. */
static bool install(struct fast_space *space, const candidate_list *candidates)
{
    bool all = true;
    VECTOR_EACH (candidate, candidates) {
        if (!candidate->fallback && displaced_awaits_replay(candidate->edit)) {
            offer_again(space, candidate);
            all = false;
            continue;
        }
        if (!candidate->fallback && !jumps_install(space->edits, candidate->edit, &candidate->jump))
            candidate->fallback = FALLBACK_UNMOVABLE;
        if (candidate->fallback)
            map_put(&space->fallbacks, candidate->edit->address,
                    (void *)(uintptr_t)candidate->fallback);
    }
    return all;
}

static enum job_request patch_step(struct job *job)
{
    struct patching *patching = CONTAINER_OF(job, struct patching, job);
    struct fast_space *space = traced_space(job->space)->fast;
    if (!patching->held_ns && prepare(job->task, &patching->candidates)) {
        patching->held_ns = clock_now_ns();
        return JOB_HOLD;
    }
    if (patching->held_ns && !job->holds_all) { /* so one may be in the bytes: try again later */
        VECTOR_EACH (candidate, &patching->candidates)
            offer_again(space, candidate);
        patches_rest(space, patching->held_ns, false);
        return JOB_DONE;
    }
    if (patching->held_ns)
        clear_the_way(job->task, &patching->candidates);
    if (install(space, &patching->candidates))
        space->failed_holds = 0;
    else
        patches_rest(space, patching->held_ns ? patching->held_ns : clock_now_ns(), false);
    return JOB_DONE;
}

static void release_candidates(struct job *job)
{
    VECTOR_FREE(&CONTAINER_OF(job, struct patching, job)->candidates);
}

void patches_catch_up(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    if (space->version != space->target->base.version)
        activation_refresh(task);
    if (!task_fast_thread(task)->binding)
        threads_bind(task);
    if (!fast_has_offers(space) || (space->failed_holds && clock_now_ns() < space->rests_until_ns))
        return;
    struct patching *patching = NEW(struct patching);
    patching->job = (struct job){.step = patch_step,
                                 .release = release_candidates,
                                 .space = space->target,
                                 .task = task,
                                 .patience_ns = patches_hold_patience_ns(space)};
    job_queue(&patching->job);
}

struct withdrawal {
    struct job job;
    address_t address;
    enum fallback reason;
    bool is_held;
};

/* Threads that are in its thunks carry on there. */
static enum job_request withdraw_step(struct job *job)
{
    struct withdrawal *withdrawal = CONTAINER_OF(job, struct withdrawal, job);
    struct fast_space *space = traced_space(job->space)->fast;
    if (!withdrawal->is_held) {
        withdrawal->is_held = true;
        return JOB_HOLD;
    }
    struct edit *edit = edit_at(space->edits, withdrawal->address);
    if (edit && edit->jump)
        jumps_withdraw(space->edits, edit);
    map_put(&space->fallbacks, withdrawal->address, (void *)(uintptr_t)withdrawal->reason);
    return JOB_DONE;
}

static void queue_withdrawal(struct task *task, address_t address, enum fallback reason)
{
    struct withdrawal *withdrawal = NEW(struct withdrawal);
    withdrawal->job = (struct job){.step = withdraw_step,
                                   .space = task_space(task),
                                   .task = task,
                                   .patience_ns = first_patience_ns};
    withdrawal->address = address;
    withdrawal->reason = reason;
    job_queue(&withdrawal->job);
}

struct probe_withdrawal {
    struct job job;
    uint32_t probe_id;
    bool is_held;
};

static bool serves_only(const struct jump *jump, uint32_t probe_id)
{
    bool serves = false;
    VECTOR_EACH (site, &jump->sites) {
        if (!site->probe->is_left_out)
            return false;
        serves |= site->probe->id == probe_id;
    }
    return serves;
}

static enum job_request withdraw_probe_step(struct job *job)
{
    struct probe_withdrawal *withdrawal = CONTAINER_OF(job, struct probe_withdrawal, job);
    struct edits *edits = space_edits(job->space);
    if (!withdrawal->is_held) {
        withdrawal->is_held = true;
        return JOB_HOLD;
    }
    MAP_EACH (entry, &edits->by_address) {
        struct edit *edit = entry->value;
        if (job->holds_all && edit->jump && serves_only(edit->jump, withdrawal->probe_id))
            jumps_withdraw(edits, edit);
    }
    return JOB_DONE;
}

void patches_withdraw_probe(struct fast_space *space, uint32_t probe_id)
{
    struct probe_withdrawal *withdrawal = NEW(struct probe_withdrawal);
    withdrawal->job = (struct job){
        .step = withdraw_probe_step, .space = space->target, .patience_ns = first_patience_ns};
    withdrawal->probe_id = probe_id;
    job_queue(&withdrawal->job);
}

address_t patches_redirect(struct task *task, address_t pc)
{
    const struct edit *edit = jumps_pun_at(task_edits(task), pc);
    const struct jump *jump = edit ? edit->jump : NULL;
    for (size_t i = 0; jump && i < jump->moves.count; i++) {
        if (edit->address + jump->moves.items[i].from != pc)
            continue;
        if (task_fast_space(task)->state.active)
            queue_withdrawal(task, edit->address, FALLBACK_JUMPED_INTO);
        return jump->thunk + jump->moves.items[i].to;
    }
    return 0;
}

address_t patches_withdraw(struct task *task, address_t pc)
{
    struct fast_space *space = task_fast_space(task);
    MAP_EACH (entry, &space->edits->by_address) {
        const struct jump *jump = ((const struct edit *)entry->value)->jump;
        for (size_t i = 0; jump && i < jump->moves.count; i++) {
            if (jump->thunk + jump->moves.items[i].to != pc || !space->state.active)
                continue;
            queue_withdrawal(task, entry->key, FALLBACK_FAULTED);
            return entry->key + jump->moves.items[i].from;
        }
    }
    return 0;
}

address_t patches_rewind(const struct fast_space *space, address_t pc)
{
    const struct edit *in_thunk = edit_at(space->edits, pc);
    const struct edit *edit = in_thunk && in_thunk->sites.count
                                  ? edit_at(space->edits, in_thunk->sites.items->address)
                                  : NULL;
    if (!edit || !edit->jump ||
        edit->jump->destination != pc - thunk_layout.breakpoint + thunk_layout.entry)
        return 0;
    VECTOR_EACH (site, &edit->jump->sites)
        if (site->kind == SITE_IMPORT_CALL) /* which has changed the registers */
            return 0;
    return edit->address;
}
