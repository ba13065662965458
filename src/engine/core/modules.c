#include "engine/core/modules.h"

#include "code/jumps.h"
#include "engine/core/policy.h"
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

static void plant(struct space *space)
{
    struct core *core = space_core(space);
    size_t failed = edits_plant(space_edits(space));
    struct proc_status status;
    if (failed && proc_read_status(space->base.memory.tid, &status) && status.state != 'Z' &&
        core_first_notice(core, NOTICE_UNPLANTED))
        report(core->reporter,
               "calls will be missed at %zu places in process %d: the code there cannot be "
               "written, or has another tool's breakpoint",
               failed, status.process);
}

/* A site may be served by a jump already, or lie among the bytes that one has replaced. */
static bool makes_room(struct space *space, const struct probe_site *site)
{
    struct edits *edits = space_edits(space);
    struct edit *around = jumps_around(edits, site->address);
    if (around && site->kind != SITE_IMPORT_LOAD) {
        plant(space);
        jumps_withdraw(edits, around);
    }
    const struct edit *edit = edit_at(edits, site->address);
    return !(around && around->jump) &&
           !(edit && edit->jump && sites_contain(&edit->jump->sites, site));
}

/* With `is_unused`, no thread can be in the site's module yet. */
static void want_site(struct space *space, const struct probe_site *site, bool is_unused)
{
    struct edits *edits = space_edits(space);
    if (edits->jumps && !makes_room(space, site))
        return;
    struct edit *edit = edits_want_trap(edits, site->address);
    if (!edit_add_site(edit, site))
        return;
    core_debug(space_core(space), DEBUG_FUNCTIONS, "%s of %s is caught at %#llx", site->probe->name,
               site->probe->home, (unsigned long long)site->address);
    if (site->kind == SITE_USDT && site->semaphore &&
        semaphore_change(&space->base.memory, site->semaphore, +1))
        VECTOR_PUSH(&edits->semaphores, site->semaphore);
    policy_site_added(space, edit, is_unused);
}

void modules_add_site(struct space *space, const struct probe_site *site)
{
    want_site(space, site, false);
    plant(space);
}

/* Reading a library's debug information can take a quarter of a second, for which a thread of a
 * running program must not wait at its first call. One lookup in it does the reading. */
static void read_ahead(struct core *core, const struct selector *selector)
{
    const struct module *done = NULL;
    for (size_t i = 0; core->config->wants_values && i < selector->sites.count; i++) {
        const struct probe_site *site = &selector->sites.items[i];
        bool is_entry = site->probe->kind == PROBE_ENTRY;
        if (site->probe->prepared || site->kind == SITE_USDT || (is_entry && site->home == done))
            continue;
        const char *module;
        struct proto_match match =
            registry_prototype(core->registry, site->probe, selector->space->abi, selector->space,
                               site->home, &module);
        if (is_entry && !strcmp(match.source, PROTO_SOURCE_DEBUG))
            done = site->home;
    }
}

/* Searches the modules from index `first` on. With `running`, their code has been in use. */
static void search_modules(struct space *space, size_t first, bool running)
{
    struct core *core = space_core(space);
    const module_list *modules = &space->base.modules;
    struct selector selector = {core->config, core->registry, &space->base, {0}};
    bool new_exports = false;
    for (size_t i = first; i < modules->count; i++) {
        const struct module *module = modules->items[i];
        core_debug(core, DEBUG_PROCESSES, "%s is loaded at %#llx", module->info->path,
                   (unsigned long long)module->start);
        select_definitions(&selector, module);
        select_imports(&selector, module);
        new_exports |= selects_library(core->config, module);
        ENGINES_TELL(core, module_changed, space, module, true);
    }
    size_t in_new_modules = selector.sites.count;
    select_resolved(&selector);
    for (size_t i = 0; new_exports && i < first; i++)
        select_imports(&selector, modules->items[i]);

    if (running)
        read_ahead(core, &selector);

    for (size_t i = 0; i < selector.sites.count; i++) {
        const struct probe_site *site = &selector.sites.items[i];
        /* A running program may have loaded the pointer long ago. */
        struct probe_site target;
        if (running && site->kind == SITE_IMPORT_LOAD &&
            select_import_target(&space->base, site, &target))
            site = &target;
        want_site(space, site, !running && i < in_new_modules);
    }
    if (space_edits(space)->by_address.count > 1 && !traced_space(space)->watches_exit)
        traced_space(space)->watches_exit = upkeep_watch_exit(space);
    VECTOR_FREE(&selector.sites);
    plant(space);
}

static void forget_module(struct space *space, struct module *module)
{
    struct core *core = space_core(space);
    core_debug(core, DEBUG_PROCESSES, "%s is unloaded", module->info->path);
    ENGINES_TELL(core, module_changed, space, module, false);
    edits_retire(space_edits(space), module, &core->retired);
    module_release(module, core->loop.store);
}

static void hook_loader(struct space *space, address_t address)
{
    edits_want_trap(space_edits(space), address)->roles |= ROLE_LOADER;
    plant(space);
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
    size_t added = follow_loader(space);
    if (added)
        search_modules(space, space->base.modules.count - added,
                       traced->search == SEARCH_CATCHING_UP);
    if (!space->base.loader_busy)
        traced->search = SEARCH_COMPLETE;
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
