#include "engine/core/policy.h"

#include "base/clock.h"
#include "engine/core/budget.h"

/* Traps may take this share of the time for ever. What they take beyond it adds up, until it is
 * about what it costs to load the agent, or later to hold the threads for more patches. */
static const double tolerated_share = 0.01;
static const uint64_t first_offer_ns = 20 * NS_PER_MS, later_offer_ns = 2 * NS_PER_MS;

/* The same for traps that cannot be patched, until the user is told. */
static const uint64_t warning_ns = 100 * NS_PER_MS;

/* On a busy machine stops take longer, but a short program is still to be spared the agent. */
enum { MIN_HITS_FOR_AGENT = 1200 };

enum { MAX_WARNINGS_PER_REASON = 3 };

struct trap_use {
    uint64_t cost_ns; /* since the last offer or warning; not 0 while it is among the recent */
    bool stays;       /* which list of the recent that is */
};

void policy_site_added(struct space *space, const struct edit *edit, enum offer_time time)
{
    struct core *core = space_core(space);
    bool is_eager = core->config->engine == CHOOSE_FAST;
    traced_space(space)->heat.has_offered |= is_eager;
    if (is_eager && (time != OFFER_WHEN_HOT || core->config->hook_path))
        VECTOR_PUSH(
            &traced_space(space)->offers,
            (struct offer){edit->address, time == OFFER_UNUSED ? space->loop->stops_handled : 0});
    if (core->budget)
        VECTOR_EACH (site, &edit->sites)
            budget_add_probe(core->budget, site->probe);
}

/* Order on a terminal. */

static bool keeps_order(const struct core *core)
{
    return core->config->in_step && core->config->command && !core->budget &&
           core->config->engine == CHOOSE_AUTO;
}

/* Only glibc is known to write through these alone. */
static const char *const writers[] = {"__write_nocancel", "write",  "writev",
                                      "sendfile",         "splice", "copy_file_range"};

static const struct module *find_writers(const struct address_space *space)
{
    struct elf_symbol symbol;
    VECTOR_EACH (module, &space->modules) {
        if ((*module)->info->has_go)
            return NULL;
        if (elf_find_export((*module)->image, writers[0], &symbol))
            return *module;
    }
    return NULL;
}

/* What the agent has recorded is shown at each stop, so the program must stop before it writes. */
static bool plant_barriers(struct space *space)
{
    const struct module *library = find_writers(&space->base);
    struct elf_symbol symbol;
    for (size_t i = 0; library && i < COUNT_OF(writers); i++)
        if (elf_find_export(library->image, writers[i], &symbol))
            edits_want_trap(space_edits(space), symbol.address + library->bias)->roles |=
                ROLE_BARRIER;
    space_core(space)->has_barriers |= library != NULL;
    return edits_plant(space_edits(space)) == 0 && library;
}

/* NULL if the patch engine may yet take the trap's sites. */
static const char *why_it_stays(struct space *space, const struct edit *edit)
{
    struct engine *patch = space_core(space)->engines[ENGINE_PATCH];
    const char *reason = patch->explain ? patch->explain(patch, space, edit) : "";
    if (!reason && (edit->roles & ROLE_BARRIER || traced_space(space)->heat.lacks_barriers))
        return "its lines could not be kept in order with the program's output; use -o FILE";
    return reason;
}

/* Returns what the traps have cost beyond their share. */
static uint64_t add_excess(struct excess *excess, const struct core *core, uint64_t cost_ns,
                           uint64_t now)
{
    double budget = core->config->max_overhead;
    double share = budget > 0 ? MIN(tolerated_share, budget / 8) : tolerated_share;
    uint64_t tolerated_ns = (uint64_t)((double)(now - excess->updated_ns) * share);
    excess->updated_ns = now;
    return excess->ns += cost_ns - MIN(excess->ns, tolerated_ns);
}

static void start_afresh(struct heat *heat, struct excess *excess)
{
    VECTOR_EACH (address, &excess->recent)
        ((struct trap_use *)map_get(&heat->uses, *address))->cost_ns = 0;
    excess->recent.count = excess->ns = 0;
}

static void offer_recent(struct space *space)
{
    struct traced_space *traced = traced_space(space);
    struct heat *heat = &traced->heat;
    if (!heat->has_offered && keeps_order(space_core(space)))
        heat->lacks_barriers = !plant_barriers(space);
    heat->has_offered = true;
    VECTOR_EACH (address, &heat->patchable.recent) {
        const struct edit *edit = edit_at(&traced->edits, *address);
        if (edit && !why_it_stays(space, edit))
            VECTOR_PUSH(&traced->offers, (struct offer){.address = *address});
    }
    start_afresh(heat, &heat->patchable);
}

static void warn_of(struct space *space, const struct edit *edit)
{
    struct core *core = space_core(space);
    const struct probe *probe = edit->sites.items->probe;
    const char *reason = why_it_stays(space, edit);
    uintptr_t said = (uintptr_t)map_get(&core->warnings, (uintptr_t)reason);
    if (!reason || said == MAX_WARNINGS_PER_REASON ||
        map_put(&core->warnings, (uintptr_t)probe, core))
        return;
    map_put(&core->warnings, (uintptr_t)reason, (void *)(said + 1));
    report(core->reporter,
           "%s is hot, and slows %s, but stays on breakpoints (%s); --max-overhead bounds the cost",
           probe->name, space->base.modules.items[0]->name, reason);
}

/* Those that have had a fifth of the cost, or else the hottest. */
static void warn_of_hottest(struct space *space)
{
    struct heat *heat = &traced_space(space)->heat;
    uint64_t all_ns = 0, most_ns = 0;
    VECTOR_EACH (address, &heat->staying.recent) {
        const struct trap_use *use = map_get(&heat->uses, *address);
        all_ns += use->cost_ns;
        most_ns = MAX(most_ns, use->cost_ns);
    }
    VECTOR_EACH (address, &heat->staying.recent) {
        const struct trap_use *use = map_get(&heat->uses, *address);
        const struct edit *edit = edit_at(space_edits(space), *address);
        if (use->cost_ns >= MIN(most_ns, all_ns / 5) && edit && edit->sites.count)
            warn_of(space, edit);
    }
    start_afresh(heat, &heat->staying);
}

static void warm_up(struct space *space, address_t address, struct trap_use *use, bool stays,
                    uint64_t cost_ns, uint64_t now)
{
    struct traced_space *traced = traced_space(space);
    struct heat *heat = &traced->heat;
    struct excess *excess = stays ? &heat->staying : &heat->patchable;
    if (!use->cost_ns || use->stays != stays)
        VECTOR_PUSH(&excess->recent, address);
    *use = (struct trap_use){use->cost_ns + cost_ns, stays};
    uint64_t excess_ns = add_excess(excess, space_core(space), cost_ns, now);
    heat->hits++;
    bool is_due = heat->has_offered
                      ? excess_ns > later_offer_ns
                      : excess_ns > first_offer_ns && heat->hits >= MIN_HITS_FOR_AGENT;
    if (stays && excess_ns > warning_ns)
        warn_of_hottest(space);
    else if (!stays && is_due && !traced->offers.count && !space->jobs)
        offer_recent(space);
}

void policy_hit(struct task *task, struct edit *edit, uint64_t since_ns)
{
    struct space *space = task_space(task);
    struct core *core = space_core(space);
    struct heat *heat = &traced_space(space)->heat;
    struct trap_use *use = map_get(&heat->uses, edit->address);
    if (!use) { /* a patch would cost more than the first hit */
        map_put(&heat->uses, edit->address, NEW(struct trap_use));
        return;
    }
    uint64_t now = clock_now_ns();
    uint64_t cost_ns = (now - since_ns) + stop_cost_ns(space->loop);
    if (edit->sites.items->kind != SITE_USDT) /* and one for the return */
        cost_ns += stop_cost_ns(space->loop);

    if (core->budget && budget_withholds_trap(task, edit, now))
        return;
    bool stays = why_it_stays(space, edit);
    if (core->budget && stays)
        budget_charge_trap(task, edit, cost_ns, now);
    else if (core->config->engine != CHOOSE_BREAKPOINTS)
        warm_up(space, edit->address, use, stays, cost_ns, now);
}

void policy_inherit(struct space *space, const struct space *parent)
{
    struct traced_space *traced = traced_space(space);
    traced->heat.has_offered = traced_space(parent)->heat.has_offered;
    traced->heat.lacks_barriers = traced_space(parent)->heat.lacks_barriers;
    VECTOR_EACH (offer, &traced_space(parent)->offers)
        VECTOR_PUSH(&traced->offers, (struct offer){.address = offer->address});
}

void policy_space_ended(struct space *space)
{
    struct traced_space *traced = traced_space(space);
    map_free_with_values(&traced->heat.uses);
    VECTOR_FREE(&traced->heat.patchable.recent);
    VECTOR_FREE(&traced->heat.staying.recent);
    VECTOR_FREE(&traced->offers);
}
