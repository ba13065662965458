/* Says what has stayed on breakpoints. */
#include "engine/patch/fast.h"
#include "engine/patch/state.h"

static const char *const reasons[FALLBACK_COUNT] = {
    [FALLBACK_SHORT] = "too short to patch",
    [FALLBACK_JUMPED_INTO] = "with a jump into the first bytes",
    [FALLBACK_UNMOVABLE] = "with first instructions that cannot be moved",
    [FALLBACK_CALLER] = "looking at the caller or returning twice",
    [FALLBACK_NOT_CALLED] = "entered without a call",
    [FALLBACK_LOADER] = "inside the loader",
    [FALLBACK_GO] = "in Go code",
    [FALLBACK_USDT] = "USDT",
    [FALLBACK_OVERLAP] = "overlapping another probe",
    [FALLBACK_IN_USE] = "interrupted by a signal in the first bytes",
    [FALLBACK_NO_MEMORY] = "past the room for thunks or stubs",
    [FALLBACK_GENERATED] = "called from generated code",
    [FALLBACK_UNWIND] = "with a stack that only libunwind can walk",
    [FALLBACK_FAULTED] = "after a fault in the first bytes",
    [FALLBACK_NO_RING] = "on a thread that could not be given a ring",
};

void fast_report(const struct fast *fast)
{
    struct reporter *reporter = fast->core->reporter;
    if (fast->hook_error && !fast->hook_loaded)
        report(reporter, "%s", error_message(fast->hook_error));
    else if (fast->missed_agent && !fast->agent_loaded)
        report(reporter, "--fast: all functions stayed on breakpoints: no thread came to a point "
                         "where the agent could be loaded safely");

    size_t counts[FALLBACK_COUNT + 1] = {0};
    MAP_EACH (entry, &fast->hits)
        counts[(uintptr_t)entry->value]++;
    size_t fallen = fast->hits.count - counts[FALLBACK_COUNT];
    core_debug(fast->core, DEBUG_PROCESSES, "%zu called functions ran on trampolines",
               counts[FALLBACK_COUNT]);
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
