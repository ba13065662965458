#include "engine/breakpoint/modules.h"

#include "module/loader.h"

static const struct {
    const char *name;
    enum breakpoint_role role;
} leaps[] = {
    {"longjmp", ROLE_LONGJMP},         {"_longjmp", ROLE_LONGJMP},
    {"siglongjmp", ROLE_LONGJMP},      {"__longjmp_chk", ROLE_LONGJMP},
    {"__cxa_begin_catch", ROLE_CATCH},
};

void modules_read_program(struct engine *engine, struct trap_space *space)
{
    struct error *error =
        space->base.memory.fd >= 0 ? loader_read_program(&space->base, engine->reporter) : NULL;
    if (error)
        report_error(engine->reporter, error_wrap(error, "library calls are not shown"));
}

static void plant(struct engine *engine, struct trap_space *space)
{
    size_t failed = breakpoints_plant(&space->breakpoints);
    struct proc_status status;
    if (failed && proc_read_status(space->base.memory.tid, &status) && status.state != 'Z' &&
        engine_first_notice(engine, NOTICE_UNPLANTED))
        report(engine->reporter,
               "calls will be missed at %zu places in process %d: the code there cannot be "
               "written, or has another tool's breakpoint",
               failed, status.process);
}

static void change_semaphore(struct remote_memory *memory, address_t address, int change)
{
    uint16_t count;
    if (remote_memory_peek(memory, address, &count, sizeof count) != sizeof count ||
        (change < 0 && count == 0))
        return;
    count += change;
    remote_memory_write(memory, address, &count, sizeof count);
}

void modules_lower_semaphores(const struct trap_space *space, struct remote_memory *memory)
{
    VECTOR_EACH (semaphore, &space->semaphores)
        change_semaphore(memory, *semaphore, -1);
}

static void want_site(struct engine *engine, struct trap_space *space,
                      const struct probe_site *site, bool unused)
{
    struct accelerator *accelerator = engine->accelerator;
    if (accelerator && accelerator->has_site(accelerator, space, site))
        return;
    struct breakpoint *breakpoint = breakpoint_want(&space->breakpoints, site->address);
    if (!breakpoint_add_site(breakpoint, site))
        return;
    engine_debug(engine, DEBUG_FUNCTIONS, "%s of %s is caught at %#llx", site->probe->name,
                 site->probe->home, (unsigned long long)site->address);
    if (site->kind == SITE_USDT && site->semaphore) {
        VECTOR_PUSH(&space->semaphores, site->semaphore);
        change_semaphore(&space->base.memory, site->semaphore, +1);
    }
    if (accelerator)
        accelerator->site_added(accelerator, space, breakpoint, unused);
}

void modules_add_site(struct engine *engine, struct trap_space *space,
                      const struct probe_site *site)
{
    want_site(engine, space, site, false);
    plant(engine, space);
}

static void want_leaps(struct trap_space *space, const struct module *module)
{
    for (size_t i = 0; i < COUNT_OF(leaps); i++) {
        struct elf_symbol symbol;
        bool found = module_is_static(module)
                         ? elf_find_symbol(module->image, leaps[i].name, false, &symbol)
                         : elf_find_export(module->image, leaps[i].name, &symbol);
        if (found && symbol.is_function && !symbol.is_ifunc)
            breakpoint_want(&space->breakpoints, symbol.address + module->bias)->roles |=
                leaps[i].role;
    }
}

void modules_see_leaps(struct trap_space *space)
{
    space->sees_leaps = true;
    VECTOR_EACH (module, &space->base.modules)
        want_leaps(space, *module);
    breakpoints_plant(&space->breakpoints);
}

/* Reading a library's debug information can take a quarter of a second, for which a thread of a
 * running program must not wait at its first call. One lookup in it does the reading. */
static void read_ahead(struct engine *engine, const struct selector *selector)
{
    const struct module *done = NULL;
    for (size_t i = 0; engine->config->wants_values && i < selector->sites.count; i++) {
        const struct probe_site *site = &selector->sites.items[i];
        bool is_entry = site->probe->kind == PROBE_ENTRY;
        if (site->probe->prepared || site->kind == SITE_USDT || (is_entry && site->home == done))
            continue;
        const char *module;
        struct proto_match match =
            registry_prototype(engine->registry, site->probe, selector->space->abi, selector->space,
                               site->home, &module);
        if (is_entry && !strcmp(match.source, PROTO_SOURCE_DEBUG))
            done = site->home;
    }
}

/* Searches the modules from index `first` on. With `running`, their code has been in use. */
static void search_modules(struct engine *engine, struct trap_space *space, size_t first,
                           bool running)
{
    const module_list *modules = &space->base.modules;
    struct selector selector = {engine->config, engine->registry, &space->base, {0}};
    bool new_exports = false;
    for (size_t i = first; i < modules->count; i++) {
        const struct module *module = modules->items[i];
        engine_debug(engine, DEBUG_PROCESSES, "%s is loaded at %#llx", module->info->path,
                     (unsigned long long)module->start);
        select_definitions(&selector, module);
        select_imports(&selector, module);
        new_exports |= selects_library(engine->config, module);
        if (space->sees_leaps)
            want_leaps(space, module);
    }
    size_t in_new_modules = selector.sites.count;
    select_resolved(&selector);
    for (size_t i = 0; new_exports && i < first; i++)
        select_imports(&selector, modules->items[i]);

    if (running)
        read_ahead(engine, &selector);

    for (size_t i = 0; i < selector.sites.count; i++) {
        const struct probe_site *site = &selector.sites.items[i];
        /* A running program may have loaded the pointer long ago. */
        struct probe_site target;
        if (running && site->kind == SITE_IMPORT_LOAD &&
            select_import_target(&space->base, site, &target))
            site = &target;
        want_site(engine, space, site, !running && i < in_new_modules);
    }
    VECTOR_FREE(&selector.sites);
    plant(engine, space);
}

static void forget_module(struct engine *engine, struct trap_space *space, struct module *module)
{
    engine_debug(engine, DEBUG_PROCESSES, "%s is unloaded", module->info->path);
    if (engine->accelerator)
        engine->accelerator->module_removed(engine->accelerator, space, module);
    breakpoints_bury(&space->breakpoints, module, &engine->graveyard);
    scratch_forget(&space->scratch, module);
    size_t kept = 0;
    VECTOR_EACH (semaphore, &space->semaphores)
        if (!module_contains(module, *semaphore))
            space->semaphores.items[kept++] = *semaphore;
    space->semaphores.count = kept;
    module_release(module, engine->store);
}

static void hook_loader(struct engine *engine, struct trap_space *space, address_t address)
{
    breakpoint_want(&space->breakpoints, address)->roles |= ROLE_LOADER;
    plant(engine, space);
}

/* Returns how many modules are new. */
static size_t follow_loader(struct engine *engine, struct trap_space *space)
{
    module_list removed = {0};
    address_t hook = space->base.loader_hook;
    size_t added = loader_update(&space->base, &removed, engine->reporter);
    if (space->base.loader_hook != hook)
        hook_loader(engine, space, space->base.loader_hook);
    VECTOR_EACH (module, &removed)
        forget_module(engine, space, *module);
    VECTOR_FREE(&removed);
    return added;
}

void modules_update(struct engine *engine, struct trap_space *space)
{
    size_t added = follow_loader(engine, space);
    if (added)
        search_modules(engine, space, space->base.modules.count - added, space->catching_up);
    space->catching_up &= space->base.loader_busy;
}

static void explain_static(struct engine *engine, const struct module *program)
{
    const struct trace_config *config = engine->config;
    bool wants_imports = config->default_imports || !filter_is_empty(config->imports) ||
                         !filter_is_empty(config->libraries);
    if (wants_imports && filter_is_empty(config->entries) && module_is_static(program) &&
        engine_first_notice(engine, NOTICE_STATIC))
        report(engine->reporter,
               "%s is statically linked, so it makes no library calls; select its functions with "
               "-x, as in -x 'malloc+free' or -x '*', or its system calls with -S",
               program->name);
}

void modules_populate(struct engine *engine, struct trap_space *space)
{
    if (!space->base.modules.count)
        return;
    space->populated = engine->searched = true;
    const struct module *program = space->base.modules.items[0];
    explain_static(engine, program);

    /* With the hook in place, no thread can unload a module while we read it. A loader without
     * the usual symbol has told where its hook is by the time that the program starts. */
    if (space->base.loader_hook)
        hook_loader(engine, space, space->base.loader_hook);
    else if (program->info->interpreter)
        hook_loader(engine, space, program->info->entry + program->bias);
    memory_cache_clear(engine->cache);
    follow_loader(engine, space);
    search_modules(engine, space, 0, space->attached);
    space->catching_up = space->attached && space->base.loader_busy;
    if (engine->accelerator)
        engine->accelerator->space_populated(engine->accelerator, space);
}
