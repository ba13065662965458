#include "engine/core/read_ahead.h"

#include "elf/debug.h"
#include "module/branches.h"
#include "module/caller_kind.h"

/* Past these, the debug information has been opened and its slowest searches have been made. */
enum { MAX_LOOKUPS_PER_MODULE = 4096 };

/* An import is sought in all modules, and many libraries import the same. */
static void read_prototype(struct core *core, const struct address_space *space,
                           const struct probe_site *site)
{
    struct probe *probe = site->probe;
    probe->was_read_ahead = true;
    if (probe->kind == PROBE_IMPORT &&
        map_put(&core->imports_read, hash_bytes(probe->name, strlen(probe->name)), core))
        return;
    const char *module;
    registry_prototype(core->registry, probe, space->abi, space, site->home, &module);
}

void read_ahead_prototypes(struct core *core, const struct selector *selector)
{
    const struct module *home = NULL;
    size_t lookups = 0;
    for (size_t i = 0; core->config->wants_values && i < selector->sites.count; i++) {
        const struct probe_site *site = &selector->sites.items[i];
        lookups = site->home == home ? lookups : 0;
        home = site->home;
        if (site->probe->was_read_ahead || site->probe->prepared || site->kind == SITE_USDT ||
            (site->probe->kind == PROBE_ENTRY && lookups++ >= MAX_LOOKUPS_PER_MODULE))
            continue;
        read_prototype(core, selector->space, site);
    }
}

static void read_branches(const struct module *module, const site_list *sites)
{
    address_list entries = {0};
    VECTOR_EACH (site, sites)
        if (site->home == module && site->kind == SITE_ENTRY)
            VECTOR_PUSH(&entries, site->address);
    branches_search(module, &entries);
    VECTOR_FREE(&entries);
}

static uint64_t code_size(const struct module *module)
{
    uint64_t size = 0;
    for (size_t i = 0; i < module->info->segment_count; i++)
        size += module->info->segments[i].executable ? module->info->segments[i].file_size : 0;
    return size;
}

void read_ahead_code(struct core *core, const struct selector *selector, size_t first,
                     uint64_t min_size)
{
    bool may_patch = core->config->engine != CHOOSE_BREAKPOINTS && selector->sites.count;
    for (size_t i = first; i < selector->space->modules.count; i++) {
        const struct module *module = selector->space->modules.items[i];
        if (code_size(module) < min_size)
            continue;
        if (core->config->backtrace_depth &&
            (elf_image_has_section(module->image, ".debug_frame") ||
             elf_image_has_section(module->image, ".zdebug_frame")))
            elf_dwarf(module->image);
        if (core->config->limits.names)
            elf_symbol_at(module->image, module->info->start);
        if (may_patch && !module->is_ours) {
            caller_examine_module(module);
            read_branches(module, &selector->sites);
        }
    }
}
