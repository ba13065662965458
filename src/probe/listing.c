#include "probe/listing.h"

#include "base/demangle.h"
#include "module/survey.h"
#include "probe/selection.h"
#include "probe/unmatched.h"
#include "proto/describe.h"
#include "sysdeps/syscalls.h"

struct lister {
    struct listing *out;
    const struct trace_config *config;
    struct registry *registry;
    struct map listed; /* probes, by id */
    bool demangles, only_exports;
};

static void add_row(struct lister *lister, struct probe *probe, const struct address_space *space,
                    const struct module *home)
{
    static const char *const kinds[] = {[PROBE_IMPORT] = "import",
                                        [PROBE_ENTRY] = "entry",
                                        [PROBE_SYSCALL] = "syscall",
                                        [PROBE_USDT] = "probe"};
    if (!probe || map_put(&lister->listed, probe->id, probe))
        return;
    const char *module;
    struct proto_match match =
        registry_prototype(lister->registry, probe, space->abi, space, home, &module);
    struct buffer text = {0};
    prototype_describe(match.prototype, probe->name, &text);
    char *readable = lister->demangles ? demangle(probe->name, true) : NULL;
    struct arena *arena = &lister->out->arena;
    VECTOR_PUSH(
        &lister->out->rows,
        (struct listed){{[LISTED_KIND] = kinds[probe->kind],
                         [LISTED_NAME] = arena_string(arena, readable ? readable : probe->name),
                         [LISTED_MODULE] = arena_string(arena, module),
                         [LISTED_SOURCE] = arena_string(arena, match.source),
                         [LISTED_PROTOTYPE] = arena_string(arena, buffer_text(&text)),
                         [LISTED_CALLER] =
                             arena_string(arena, probe->kind == PROBE_IMPORT ? probe->home : "")}});
    free(readable);
    buffer_free(&text);
}

static void add_site(struct lister *lister, const struct address_space *space,
                     const struct probe_site *site)
{
    struct probe *probe = site->kind == SITE_RESOLVER ? site->resolved : site->probe;
    struct elf_symbol symbol;
    if (!probe ||
        (lister->only_exports && !elf_find_export(site->home->image, probe->name, &symbol)))
        return;
    /* What is only loaded from a slot may be a variable, or not be there at all. */
    if (site->kind == SITE_IMPORT_LOAD &&
        !(space_find_exporter(space, site->home, probe->name, &symbol) && symbol.is_function))
        return;
    add_row(lister, probe, space, site->home);
}

static void add_space(struct lister *lister, struct address_space *space)
{
    const struct trace_config *config = lister->config;
    struct selector selector = {.config = config, .registry = lister->registry, .space = space};
    VECTOR_EACH (module, &space->modules) {
        select_definitions(&selector, *module);
        select_imports(&selector, *module);
    }
    VECTOR_EACH (site, &selector.sites)
        add_site(lister, space, site);
    VECTOR_FREE(&selector.sites);

    for (long number = 0;
         number < SYSCALL_NUMBERS && (config->all_syscalls || config->syscalls.count); number++) {
        struct probe *probe = registry_syscall(lister->registry, space->abi, number);
        if (probe && (strncmp(probe->name, "SYS_", 4) != 0 || config->syscalls.count))
            add_row(lister, probe, space, NULL);
    }
}

/* A library makes no calls of its own accord, so by default it shows what it offers. */
static struct error *add_file(struct lister *lister, const struct survey *survey)
{
    const struct trace_config *config = lister->config;
    struct address_space space;
    struct error *error = survey_file(survey, config->command[0], &space);
    lister->only_exports = !error && !space.modules.items[0]->is_main && config->default_imports &&
                           filter_is_empty(config->entries) && filter_is_empty(config->usdt) &&
                           !config->all_syscalls && !config->syscalls.count;
    if (lister->only_exports)
        error = filter_add(config->entries, "*");
    if (!error)
        add_space(lister, &space);
    space_close(&space);
    return error;
}

static struct error *add_all(struct lister *lister, const struct survey *survey)
{
    const struct trace_config *config = lister->config;
    struct error *error = syscall_check_patterns(&config->syscalls);
    if (!error && config->pids.count)
        error = proc_check();
    for (size_t i = 0; i < config->pids.count && !error; i++) {
        struct address_space space;
        error = survey_process(survey, config->pids.items[i], &space);
        if (!error)
            add_space(lister, &space);
        space_close(&space);
    }
    return error || !config->command ? error : add_file(lister, survey);
}

static int by_cells(const void *a, const void *b)
{
    static const enum listed_cell order[] = {LISTED_KIND, LISTED_CALLER, LISTED_MODULE, LISTED_NAME,
                                             LISTED_PROTOTYPE};
    int difference = 0;
    for (size_t i = 0; i < COUNT_OF(order) && !difference; i++)
        difference = strcmp(((const struct listed *)a)->cells[order[i]],
                            ((const struct listed *)b)->cells[order[i]]);
    return difference;
}

struct error *listing_make(struct listing *listing, const struct trace_config *config,
                           bool demangles, struct reporter *reporter)
{
    *listing = (struct listing){0};
    struct survey survey = {image_store_new(reporter), memory_cache_new(), reporter};
    struct lister lister = {listing, config, registry_new(config, reporter),
                            .demangles = demangles};
    struct error *error = add_all(&lister, &survey);
    if (listing->rows.count)
        qsort(listing->rows.items, listing->rows.count, sizeof(struct listed), by_cells);
    if (!error && !lister.only_exports)
        unmatched_report(config, survey.store, reporter);
    map_free(&lister.listed);
    registry_free(lister.registry);
    image_store_free(survey.store);
    free(survey.cache);
    return error;
}

void listing_free(struct listing *listing)
{
    VECTOR_FREE(&listing->rows);
    arena_free(&listing->arena);
}
