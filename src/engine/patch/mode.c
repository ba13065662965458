#include "engine/patch/mode.h"

/* A call whose arguments take more than this is recorded at its entry. */
enum { LEAST_STAGING = 320, MOST_STAGING = 4096, CACHE_LINE = 64 };

static size_t open_call_size(const struct trace_config *config, const struct agent_state *state)
{
    size_t staging = LEAST_STAGING + 2 * (size_t)config->limits.string;
    if (state->mode == AGENT_NARROWS)
        return offsetof(struct agent_open_call, staged) + MIN(staging, MOST_STAGING);
    if (state->hook)
        return sizeof(struct agent_open_call);
    return config->wants_values ? offsetof(struct agent_open_call, staged)
                                : offsetof(struct agent_open_call, kept);
}

void mode_choose(struct fast *fast, struct agent_state *state)
{
    const struct trace_config *config = fast->core->config;
    const struct trace_digest *digest = &config->digest;
    state->mode = digest->sums ? AGENT_SUMS : digest->narrows ? AGENT_NARROWS : AGENT_RECORDS;
    state->wants_statistics = digest->sums && digest->statistics;
    state->wants_failed = digest->narrows && digest->failed;
    state->backtrace_depth = digest->sums ? 0 : config->backtrace_depth;
    state->app_depth = digest->sums ? 0 : config->app_depth;
    state->shows_native = config->shown_depth > 0;
    fast->drain.shown_depth = (uint16_t)config->shown_depth;
    state->open_call_size = (uint32_t)align_up(open_call_size(config, state), CACHE_LINE);
    state->samples = fast->samples;
    state->drops = config->drop;
    state->exact_order = config->exact_order;

    /* The clock's rate is only measured, and the exact test is made after the records. */
    drain_now(&fast->drain);
    state->least_time = drain_duration(&fast->drain, digest->least_ns) / 64 * 63;
    state->ns_per_time = drain_duration_ns(&fast->drain, UINT64_C(1) << AGENT_SCALE_SHIFT);
}
