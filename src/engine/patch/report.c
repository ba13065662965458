#include "engine/patch/report.h"

#include "base/clock.h"
#include "engine/patch/fast.h"

static const uint64_t loading_patience_ns = 500 * NS_PER_MS;

static const char *const reasons[FALLBACK_COUNT] = {
    [FALLBACK_SHORT] = "too short to patch",
    [FALLBACK_JUMPED_INTO] = "with a jump into the first bytes",
    [FALLBACK_UNMOVABLE] = "with first instructions that cannot be moved",
    [FALLBACK_CALLER] = "looking at the caller or returning twice",
    [FALLBACK_NOT_CALLED] = "entered without a call",
    [FALLBACK_LOADER] = "inside the loader",
    [FALLBACK_GO] = "in Go code",
    [FALLBACK_USDT] = "with a USDT operand of an unknown form",
    [FALLBACK_OVERLAP] = "overlapping another probe",
    [FALLBACK_IN_USE] = "interrupted by a signal in the first bytes",
    [FALLBACK_NO_MEMORY] = "past the room for thunks or stubs",
    [FALLBACK_GENERATED] = "called from generated code",
    [FALLBACK_UNWIND] = "with a stack that only libunwind can walk",
    [FALLBACK_FAULTED] = "after a fault in the first bytes",
    [FALLBACK_INJECTED] = "named by --inject",
    [FALLBACK_NO_RING] = "on a thread that could not be given a ring",
};

const char *report_explain(struct engine *self, struct space *target, const struct edit *edit)
{
    (void)self;
    const struct fast_space *space = traced_space(target)->fast;
    if (!space || space->phase == AGENT_REFUSED)
        return space && space->refusal ? space->refusal : "it has no agent";
    if (space->phase != AGENT_READY)
        return space->wanted_since_ns &&
                       clock_now_ns() - space->wanted_since_ns > loading_patience_ns
                   ? "no thread has come to a point where the agent can be loaded safely"
                   : NULL;
    if (!(edit->roles & ROLE_AGENT) || !scratch_area_at(&space->edits->scratch, edit->address))
        return reasons[(uintptr_t)map_get(&space->fallbacks, edit->address)];

    /* The agent has passed a call on to the trap in its thunk. */
    uintptr_t reason = edit->sites.count
                           ? (uintptr_t)map_get(&space->fast->hits, edit->sites.items->probe->id)
                           : 0;
    return reason && reason < FALLBACK_COUNT ? reasons[reason]
                                             : "jumped to by a function that is on breakpoints";
}

void fast_report(const struct fast *fast)
{
    struct reporter *reporter = fast->core->reporter;
    size_t counts[FALLBACK_COUNT + 1] = {0};
    MAP_EACH (entry, &fast->hits)
        counts[(uintptr_t)entry->value]++;
    core_debug(fast->core, DEBUG_PROCESSES, "%zu called functions ran on trampolines",
               counts[FALLBACK_COUNT]);
    if (!fast_is_eager(fast))
        return;
    if (fast->hook_error && !fast->hook_loaded)
        report(reporter, "%s", error_message(fast->hook_error));
    else if (fast->missed_agent && !fast->agent_loaded)
        report(reporter, "--fast: all functions stayed on breakpoints: no thread came to a point "
                         "where the agent could be loaded safely");

    size_t fallen = fast->hits.count - counts[FALLBACK_COUNT];
    if (!fallen)
        return;
    struct buffer list = {0};
    for (size_t reason = 0; reason < FALLBACK_COUNT; reason++)
        if (counts[reason])
            buffer_add_format(&list, "%s%zu %s", list.size ? ", " : "", counts[reason],
                              reasons[reason]);
    report(reporter, "--fast: %zu of %zu called functions used breakpoints%s: %s", fallen,
           fast->hits.count, fast->hook.bytes ? ", without the hook" : "", buffer_text(&list));
    buffer_free(&list);
}
