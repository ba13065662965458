#include "engine/core/backlog.h"

#include "engine/core/sites.h"

static void work_off(struct space *space)
{
    struct backlog *backlog = &traced_space(space)->backlog;
    size_t end = MIN(backlog->sites.count, backlog->done + SITES_PER_SLICE);
    while (backlog->done < end)
        sites_want_running(space, &backlog->sites.items[backlog->done++],
                           backlog->sites.count > MAX_EAGER_SITES);
    sites_plant(space);
    if (backlog->done == backlog->sites.count) {
        VECTOR_FREE(&backlog->sites);
        backlog->done = 0;
    }
}

void backlog_drop(struct space *space)
{
    struct core *core = space_core(space);
    size_t kept = 0;
    VECTOR_EACH (other, &core->backlogged)
        if (*other != space)
            core->backlogged.items[kept++] = *other;
    core->backlogged.count = kept;
    VECTOR_FREE(&traced_space(space)->backlog.sites);
    traced_space(space)->backlog.done = 0;
}

/* A job may have taken the traps out for a while, and the loader may be unmapping a module. */
uint64_t backlog_work_off(struct core *core)
{
    VECTOR_EACH (each, &core->backlogged) {
        struct space *space = *each;
        if (space->jobs ||
            (space->base.loader_busy && traced_space(space)->search == SEARCH_COMPLETE))
            continue;
        uint64_t rest_ns = pace_begin_slice(&core->pace, &core->loop);
        if (rest_ns)
            return rest_ns;
        memory_cache_clear(core->loop.cache);
        work_off(space);
        if (!traced_space(space)->backlog.sites.count)
            backlog_drop(space);
        pace_end_slice(&core->pace);
        return 0;
    }
    return UINT64_MAX;
}

void backlog_take(struct space *space, site_list *sites)
{
    struct backlog *backlog = &traced_space(space)->backlog;
    if (backlog->sites.count) {
        VECTOR_EACH (site, sites)
            VECTOR_PUSH(&backlog->sites, *site);
        VECTOR_FREE(sites);
        return;
    }
    backlog->sites = *sites;
    *sites = (site_list){0};
    VECTOR_PUSH(&space_core(space)->backlogged, space);
}

void backlog_inherit(struct space *space, const struct space *parent)
{
    const struct backlog *theirs = &traced_space(parent)->backlog;
    if (!theirs->sites.count)
        return;
    site_list sites = sites_copy(&theirs->sites);
    backlog_take(space, &sites);
    traced_space(space)->backlog.done = theirs->done;
}

void backlog_forget_module(struct space *space, const struct module *module)
{
    struct backlog *backlog = &traced_space(space)->backlog;
    size_t kept = backlog->done;
    for (size_t i = backlog->done; i < backlog->sites.count; i++) {
        const struct probe_site *site = &backlog->sites.items[i];
        if (site->home != module && !module_contains(module, site->address))
            backlog->sites.items[kept++] = *site;
    }
    backlog->sites.count = kept;
    if (kept == backlog->done)
        backlog_drop(space);
}
