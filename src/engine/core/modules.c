#include "engine/core/modules.h"

#include "base/clock.h"
#include "engine/core/backlog.h"
#include "engine/core/leak_check.h"
#include "engine/core/read_ahead.h"
#include "engine/core/rehearsal.h"
#include "engine/core/sites.h"
#include "engine/core/upkeep.h"
#include "module/loader.h"

void modules_read_program(struct space *space)
{
    struct reporter *reporter = space_core(space)->reporter;
    struct error *error =
        space->base.memory.fd >= 0 ? loader_read_program(&space->base, reporter) : NULL;
    if (error)
        report_error(reporter, error_wrap(error, "library calls are not shown"));
}

void modules_add_site(struct space *space, const struct probe_site *site)
{
    sites_want(space, site, OFFER_AT_ONCE);
    sites_plant(space);
}

/* The resolvers go in first, so that none can choose unseen after its slot has been looked at. */
static void want_running_sites(struct space *space, struct selector *selector)
{
    VECTOR_EACH (site, &selector->sites)
        if (site->kind == SITE_RESOLVER)
            sites_want(space, site, OFFER_AT_ONCE);
    sites_plant(space);
    memory_cache_clear(space->loop->cache);
    select_resolved(selector);
    if (selector->sites.count > SITES_PER_SLICE)
        backlog_take(space, &selector->sites);
    else
        VECTOR_EACH (site, &selector->sites)
            sites_want_running(space, site, false);
}

/* The sites so far are in modules that no thread can be in yet. */
static void want_new_sites(struct space *space, struct selector *selector, size_t first,
                           bool new_exports)
{
    size_t in_new_modules = selector->sites.count;
    select_resolved(selector);
    for (size_t i = 0; new_exports && i < first; i++)
        select_imports(selector, space->base.modules.items[i]);
    read_ahead_prototypes(space_core(space), selector);
    read_ahead_code(space_core(space), selector, first, LARGE_CODE_SIZE);
    for (size_t i = 0; i < selector->sites.count; i++)
        sites_want(space, &selector->sites.items[i],
                   selector->sites.count > MAX_EAGER_SITES ? OFFER_WHEN_HOT
                   : i < in_new_modules                    ? OFFER_UNUSED
                                                           : OFFER_AT_ONCE);
}

/* Searches the modules from index `first` on. With `running`, their code has been in use. */
static void search_modules(struct space *space, size_t first, bool running)
{
    struct core *core = space_core(space);
    const module_list *modules = &space->base.modules;
    struct selector selector = {core->config, core->registry, &space->base, {0}};
    bool new_exports = false, is_rehearsed = !first && rehearsal_recall(core, &selector);
    for (size_t i = first; i < modules->count; i++) {
        const struct module *module = modules->items[i];
        core_debug(core, DEBUG_PROCESSES, "%s is loaded at %#llx", module->info->path,
                   (unsigned long long)module->start);
        if (!is_rehearsed) {
            select_definitions(&selector, module);
            select_imports(&selector, module);
        }
        new_exports |= selects_library(core->config, module);
        leak_check_watch(space, module);
        ENGINES_TELL(core, module_changed, space, module, true);
    }
    bool has_sites = selector.sites.count;
    if (running) {
        for (size_t i = 0; new_exports && i < first; i++)
            select_imports(&selector, modules->items[i]);
        if (!is_rehearsed)
            read_ahead_prototypes(core, &selector);
        want_running_sites(space, &selector);
    } else {
        want_new_sites(space, &selector, first, new_exports);
    }
    if ((has_sites || space_edits(space)->by_address.count > 1) &&
        !traced_space(space)->watches_exit)
        traced_space(space)->watches_exit = upkeep_watch_exit(space);
    VECTOR_FREE(&selector.sites);
    sites_plant(space);
}

static void forget_module(struct space *space, struct module *module)
{
    struct core *core = space_core(space);
    core_debug(core, DEBUG_PROCESSES, "%s is unloaded", module->info->path);
    ENGINES_TELL(core, module_changed, space, module, false);
    backlog_forget_module(space, module);
    edits_retire(space_edits(space), module, &core->retired);
    module_release(module, core->loop.store);
}

static void hook_loader(struct space *space, address_t address)
{
    edits_want_trap(space_edits(space), address)->roles |= ROLE_LOADER;
    sites_plant(space);
}

/* Returns how many modules are new. */
static size_t follow_loader(struct space *space)
{
    module_list removed = {0};
    address_t hook = space->base.loader_hook;
    size_t added = loader_update(&space->base, &removed, space_core(space)->reporter);
    if (space->base.loader_hook != hook)
        hook_loader(space, space->base.loader_hook);
    VECTOR_EACH (module, &removed)
        forget_module(space, *module);
    VECTOR_FREE(&removed);
    return added;
}

void modules_update(struct space *space)
{
    struct traced_space *traced = traced_space(space);
    uint64_t start_ns = clock_now_ns();
    size_t added = follow_loader(space);
    if (added)
        search_modules(space, space->base.modules.count - added,
                       traced->search == SEARCH_CATCHING_UP);
    if (!space->base.loader_busy)
        traced->search = SEARCH_COMPLETE;
    loop_note_busy(space->loop, start_ns);
}

static void explain_static(struct core *core, const struct module *program)
{
    const struct trace_config *config = core->config;
    bool wants_imports = config->default_imports || !filter_is_empty(config->imports) ||
                         !filter_is_empty(config->libraries);
    if (wants_imports && filter_is_empty(config->entries) && module_is_static(program) &&
        core_first_notice(core, NOTICE_STATIC))
        report(core->reporter,
               "%s is statically linked, so it makes no library calls; select its functions with "
               "-x, as in -x 'malloc+free' or -x '*', or its system calls with -S",
               program->name);
}

void modules_list(struct space *space)
{
    module_list removed = {0};
    memory_cache_clear(space->loop->cache);
    loader_update(&space->base, &removed, space_core(space)->reporter);
    VECTOR_EACH (module, &removed)
        module_release(*module, space->loop->store);
    VECTOR_FREE(&removed);
}

void modules_search(struct space *space)
{
    struct core *core = space_core(space);
    if (!space->base.modules.count)
        return;
    core->has_searched = true;
    const struct module *program = space->base.modules.items[0];
    explain_static(core, program);

    /* With the hook in place, no thread can unload a module while we read it. A loader without
     * the usual symbol has told where its hook is by the time that the program starts. */
    if (space->base.loader_hook)
        hook_loader(space, space->base.loader_hook);
    else if (program->info->interpreter)
        hook_loader(space, program->info->entry + program->bias);
    memory_cache_clear(core->loop.cache);
    follow_loader(space);
    bool running = space->origin != SPACE_EXECUTED;
    search_modules(space, 0, running);
    traced_space(space)->search =
        running && space->base.loader_busy ? SEARCH_CATCHING_UP : SEARCH_COMPLETE;
    ENGINES_TELL(core, space_started, space, NULL);
}
