#include "probe/selection.h"

#include "filter/clones.h"
#include "module/loader.h"
#include "probe/addresses.h"

#include <string.h>

bool sites_contain(const site_list *sites, const struct probe_site *site)
{
    VECTOR_EACH (known, sites)
        if (known->kind == site->kind && (known->home == site->home || site->kind == SITE_ENTRY) &&
            (known->probe == site->probe ||
             (site->kind != SITE_USDT && site->kind != SITE_IMPORT_LOAD)) &&
            !known->probe->sql == !site->probe->sql)
            return true;
    return false;
}

site_list sites_copy(const site_list *sites)
{
    return (site_list){alloc_copy(sites->items, sites->count * sizeof *sites->items), sites->count,
                       sites->count};
}

void sites_drop(site_list *sites, const struct module *module)
{
    size_t kept = 0;
    VECTOR_EACH (site, sites)
        if (site->home != module)
            sites->items[kept++] = *site;
    sites->count = kept;
}

static struct filter_view *view_of(struct filter *filter, const struct module *module)
{
    if (module->is_vdso || module->is_ours || filter_is_empty(filter))
        return NULL;
    return filter_view_new(
        filter, &(struct filter_module){module->name, module->info->path, module->is_main});
}

static void view_free(struct filter_view *view)
{
    if (view)
        filter_view_free(view);
}

static void add_site(struct selector *selector, const struct probe_site *site)
{
    if (site->probe)
        VECTOR_PUSH(&selector->sites, *site);
}

/* Definitions. */

static struct probe *entry_probe(struct selector *selector, const struct module *module,
                                 const char *name, address_t own_address, bool is_resolver)
{
    struct probe wanted = {.kind = PROBE_ENTRY,
                           .name = name,
                           .own_address = own_address,
                           .is_resolver = is_resolver,
                           .qualified = !module->is_main && !selector->config->bare_names};
    return registry_probe(selector->registry, module, &wanted);
}

static void add_entry(struct selector *selector, const struct module *module,
                      const struct elf_symbol *symbol)
{
    const struct abi *abi = selector->space->abi;
    struct probe_site site = {.kind = SITE_ENTRY,
                              .address = symbol->address + module->bias,
                              .home = module,
                              .size = symbol->size};
    site.uncalled = is_cold_part(symbol->name) || (symbol->address == module->info->entry &&
                                                   (module->is_main || module->by_kernel));
    if (symbol->is_ifunc) {
        char *name = alloc_format("%s.IFUNC", symbol->name);
        site.kind = SITE_RESOLVER;
        site.probe = entry_probe(selector, module, name, symbol->address, true);
        site.resolved = entry_probe(selector, module, symbol->name, 0, false);
        free(name);
    } else {
        site.probe = entry_probe(selector, module, symbol->name, symbol->address, false);
    }
    if (module->info->has_go) {
        struct code code = module_code(module, site.address, symbol->size);
        size_t skipped = abi->go_prologue(abi, &code);
        site.address += skipped;
        site.size -= skipped;
    }
    /* A function that begins with a trap of its own shows as that signal. */
    struct code first = module_code(module, site.address, abi->trap_size);
    if (first.size < abi->trap_size || memcmp(first.bytes, abi->trap, abi->trap_size) != 0)
        add_site(selector, &site);
}

static void add_address(struct selector *selector, const struct module *module, address_t address)
{
    struct addressed found;
    char *number = alloc_format("%#llx", (unsigned long long)address);
    struct error *error = address_examine(module, selector->space->abi, address, &found);
    size_t first = selector->sites.count;
    if (error) {
        report_error(registry_reporter(selector->registry),
                     error_wrap(error, "-x %s is refused", number));
    } else {
        found.symbol.name = found.symbol.name ? found.symbol.name : number;
        add_entry(selector, module, &found.symbol);
        if (selector->sites.count > first)
            selector->sites.items[first].uncalled |= !found.is_entry;
    }
    free(number);
}

static void select_entries(struct selector *selector, const struct module *module)
{
    struct filter_view *view = view_of(selector->config->entries, module);
    size_t count = 0;
    const struct elf_symbol *symbols = view ? elf_functions(module->image, &count) : NULL;
    for (size_t at = 0, end; at < count; at = end) {
        /* Ask about every alias, so that no rule counts as unmatched; show the best one. A
         * resolver may also have a plain name, which does not make it less of a resolver. */
        const struct elf_symbol *chosen = NULL;
        for (end = at; end < count && symbols[end].address == symbols[at].address; end++)
            if (filter_view_selects(view, symbols[end].name) &&
                (!chosen || symbols[end].is_ifunc > chosen->is_ifunc))
                chosen = &symbols[end];
        if (chosen)
            add_entry(selector, module, chosen);
    }
    address_t address;
    for (size_t at = 0; view && filter_view_next_address(view, &at, &address);)
        add_address(selector, module, address);
    view_free(view);
}

static void select_own_entries(struct selector *selector, const struct module *module)
{
    size_t count = 0;
    /* Up to glibc 2.31, the loader exports the allocator that it uses until the real one works. */
    if (!selector->config->own_entry || module->is_vdso || module_is_bare_loader(module))
        return;
    const struct elf_symbol *symbols = elf_functions(module->image, &count);
    for (size_t at = 0, end; at < count; at = end) {
        const struct elf_symbol *chosen = NULL;
        unsigned rank, best = 0;
        for (end = at; end < count && symbols[end].address == symbols[at].address; end++) {
            if (selector->config->own_entry(symbols[end].name, &rank) && (!chosen || rank < best)) {
                chosen = &symbols[end];
                best = rank;
            }
        }
        if (chosen)
            add_entry(selector, module, chosen);
    }
}

static void select_sql_entries(struct selector *selector, const struct module *module)
{
    sql_definition_list definitions = sql_definitions(module, selector->config->sql);
    VECTOR_EACH (each, &definitions) {
        struct probe wanted = {.kind = PROBE_ENTRY,
                               .name = each->function->name,
                               .own_address = each->symbol.address,
                               .sql = each->function};
        add_site(selector,
                 &(struct probe_site){.kind = SITE_ENTRY,
                                      .address = each->symbol.address + module->bias,
                                      .probe = registry_probe(selector->registry, module, &wanted),
                                      .home = module,
                                      .size = each->symbol.size});
    }
    VECTOR_FREE(&definitions);
}

static void select_usdt(struct selector *selector, const struct module *module)
{
    struct filter_view *view = view_of(selector->config->usdt, module);
    size_t count = 0;
    const struct elf_usdt *notes = view ? elf_usdt_probes(module->image, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const struct elf_usdt *note = &notes[i];
        char *name = alloc_format("%s:%s", note->provider, note->name);
        struct probe wanted = {.kind = PROBE_USDT,
                               .name = name,
                               .own_address = note->address,
                               .operands = note->operands};
        if (module_code(module, note->address + module->bias, 1).size &&
            filter_view_selects(view, name))
            add_site(selector,
                     &(struct probe_site){
                         .kind = SITE_USDT,
                         .address = note->address + module->bias,
                         .probe = registry_probe(selector->registry, module, &wanted),
                         .home = module,
                         .semaphore = note->semaphore ? note->semaphore + module->bias : 0,
                         .uncalled = true});
        free(name);
    }
    view_free(view);
}

void select_definitions(struct selector *selector, const struct module *module)
{
    select_entries(selector, module);
    select_own_entries(selector, module);
    select_sql_entries(selector, module);
    select_usdt(selector, module);
}

/* Imports. */

struct exporter {
    const struct module *module;
    struct filter_view *view;
};

struct import_search {
    struct got_slot_search search;
    struct selector *selector;
    const struct module *module;
    struct filter_view *view;
    VECTOR(struct exporter) exporters; /* that -l selects */
    struct map names;                  /* of the selected slots, by address */
    struct map sighted;                /* the slots that some instruction uses */
    bool beyond_stubs;                 /* some slot may be used outside the PLT */
    enum sql_importer sql;             /* if it is not 0, only the imports of --sql are sought */
};

bool selects_library(const struct trace_config *config, const struct module *module)
{
    struct filter_view *view = view_of(config->libraries, module);
    view_free(view);
    return view != NULL;
}

/* The start-up files and the unwinder reach these through slots, not the program. */
static bool is_runtime_plumbing(const char *name)
{
    return !strcmp(name, "__libc_start_main") || !strcmp(name, "__cxa_finalize") ||
           !strcmp(name, "__gmon_start__") || !strncmp(name, "_ITM_", 5) ||
           !strcmp(name, "__gxx_personality_v0") || !strcmp(name, "__gcc_personality_v0");
}

static bool is_selected(const struct import_search *imports, const char *name, bool by_got)
{
    if (imports->sql)
        return sql_import(imports->sql, name);
    bool selected = imports->view && filter_view_selects(imports->view, name);
    if (by_got && is_runtime_plumbing(name))
        return selected;
    struct elf_symbol symbol;
    VECTOR_EACH (exporter, &imports->exporters)
        selected |= elf_find_export(exporter->module->image, name, &symbol) &&
                    filter_view_selects(exporter->view, name);
    return selected || (imports->selector->config->default_imports && imports->module->is_main);
}

/* A module calls its own indirect functions through slots that name only their resolvers. */
static const char *selected_ifunc(const struct import_search *imports, address_t resolver)
{
    size_t count;
    const struct elf_symbol *symbols = elf_indirect_functions(imports->module->image, &count);
    for (size_t i = 0; i < count; i++)
        if (symbols[i].address == resolver && is_selected(imports, symbols[i].name, false))
            return symbols[i].name;
    return NULL;
}

static void select_slots(struct import_search *imports)
{
    const struct abi *abi = imports->selector->space->abi;
    size_t count;
    const struct elf_got_slot *slots = elf_got_slots(imports->module->image, &count);
    for (size_t i = 0; i < count; i++) {
        const struct elf_got_slot *slot = &slots[i];
        bool by_got = slot->type == abi->glob_dat;
        const char *name = NULL;
        if (slot->type == abi->irelative)
            name = selected_ifunc(imports, slot->addend);
        else if ((by_got || slot->type == abi->jump_slot) && *slot->name)
            name = is_selected(imports, slot->name, by_got) ? slot->name : NULL;
        if (!name)
            continue;
        address_t address = slot->address + imports->module->bias;
        map_put(&imports->names, address, (void *)name);
        imports->search.lowest = MIN(imports->search.lowest, address);
        imports->search.highest = MAX(imports->search.highest, address);
        imports->beyond_stubs |= by_got;
    }
}

static struct probe *import_probe(const struct import_search *imports, const char *name)
{
    struct probe wanted = {.kind = PROBE_IMPORT,
                           .name = name,
                           .qualified = !imports->selector->config->default_imports,
                           .sql = sql_import(imports->sql, name)};
    return registry_probe(imports->selector->registry, imports->module, &wanted);
}

static void found_use(struct got_slot_search *search, const struct got_slot_use *use)
{
    static const enum site_kind kinds[] = {[GOT_SLOT_JUMP] = SITE_IMPORT_JUMP,
                                           [GOT_SLOT_CALL] = SITE_IMPORT_CALL,
                                           [GOT_SLOT_LOAD] = SITE_IMPORT_LOAD};
    struct import_search *imports = CONTAINER_OF(search, struct import_search, search);
    struct selector *selector = imports->selector;
    const struct module *module = imports->module;
    const char *name = map_get(&imports->names, use->slot);
    if (!name ||
        (use->unconfirmed && !module_has_instruction(module, selector->space->abi, use->address)))
        return;
    map_put(&imports->sighted, use->slot, imports);
    add_site(selector, &(struct probe_site){.kind = kinds[use->kind],
                                            .address = use->address,
                                            .probe = import_probe(imports, name),
                                            .home = module,
                                            .got_slot = use->slot,
                                            .size = use->size,
                                            .unconfirmed = use->unconfirmed});
}

/* A table of pointers is filled by plain relocations, and the large code model computes the address
 * of a GOT slot. What the module defines itself, as for its virtual methods, is no import. */
static void add_unsighted(struct import_search *imports)
{
    const struct abi *abi = imports->selector->space->abi;
    const struct module *module = imports->module;
    address_t start = module->is_main ? module->info->entry : module->info->init;
    size_t count;
    const struct elf_got_slot *slots = elf_got_slots(module->image, &count);
    for (const struct elf_got_slot *slot = slots; start && slot < slots + count; slot++) {
        address_t address = slot->address + module->bias;
        bool in_table = slot->type == abi->absolute && !slot->addend && *slot->name;
        bool is_unsighted = slot->type == abi->glob_dat && map_get(&imports->names, address) &&
                            !map_get(&imports->sighted, address);
        struct elf_symbol own;
        if ((!in_table && !is_unsighted) || is_runtime_plumbing(slot->name) ||
            elf_find_export(module->image, slot->name, &own) ||
            !is_selected(imports, slot->name, true))
            continue;
        add_site(imports->selector, &(struct probe_site){.kind = SITE_IMPORT_LOAD,
                                                         .address = start + module->bias,
                                                         .probe = import_probe(imports, slot->name),
                                                         .home = module,
                                                         .got_slot = address,
                                                         .in_table = in_table,
                                                         .unsighted = true});
    }
}

static void search_code(struct import_search *imports)
{
    const struct abi *abi = imports->selector->space->abi;
    const struct module *module = imports->module;
    imports->search =
        (struct got_slot_search){module->info->got + module->bias, UINT64_MAX, 0, found_use};
    select_slots(imports);
    size_t count = 0;
    const struct elf_range *ranges =
        imports->names.count ? elf_image_code(module->image, !imports->beyond_stubs, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        struct code code =
            module_code(module, ranges[i].start + module->bias, ranges[i].end - ranges[i].start);
        abi->find_got_slot_uses(abi, &code, &imports->search);
    }
    add_unsighted(imports);
    map_free(&imports->names);
    map_free(&imports->sighted);
}

void select_imports(struct selector *selector, const struct module *module)
{
    const struct trace_config *config = selector->config;
    if (module->is_vdso || module->is_ours || module_is_static(module))
        return;
    struct import_search imports = {
        .selector = selector, .module = module, .view = view_of(config->imports, module)};
    VECTOR_EACH (other, &selector->space->modules) {
        struct filter_view *view = view_of(config->libraries, *other);
        if (view)
            VECTOR_PUSH(&imports.exporters, (struct exporter){*other, view});
    }
    if (imports.view || imports.exporters.count || (config->default_imports && module->is_main))
        search_code(&imports);
    VECTOR_EACH (exporter, &imports.exporters)
        filter_view_free(exporter->view);
    VECTOR_FREE(&imports.exporters);
    view_free(imports.view);

    enum sql_importer sql = sql_importer_of(module, config->sql);
    if (sql)
        search_code(&(struct import_search){.selector = selector, .module = module, .sql = sql});
}

/* What is known only once the loader has done its work. */

static bool is_code(const struct address_space *space, address_t address)
{
    const struct module *module = space_module_at(space, address);
    return module && module_code(module, address, 1).size;
}

bool select_import_target(struct address_space *space, const struct probe_site *load,
                          struct probe_site *target)
{
    /* An undefined symbol need not say whether it is a function. */
    struct elf_symbol symbol;
    address_t address =
        memory_read_word(&space->memory.reader, load->got_slot, abi_word(space->abi));
    if (!address && !load->in_table) /* a weak symbol that nothing defines */
        return false;
    const struct module *exporter =
        space_find_exporter(space, load->home, load->probe->name, &symbol);
    if (exporter && load->in_table && !symbol.is_ifunc) /* the program may have changed its table */
        address = symbol.address + exporter->bias;
    if (!exporter || !symbol.is_function || !is_code(space, address) ||
        (load->unsighted && module_contains(load->home, address)))
        return false;
    *target = (struct probe_site){.kind = SITE_IMPORT_TARGET,
                                  .address = address,
                                  .probe = load->probe,
                                  .home = load->home,
                                  .got_slot = load->got_slot,
                                  .unsighted = load->unsighted};
    return true;
}

bool select_implementation(const struct address_space *space, const struct probe_site *resolver,
                           address_t result, struct probe_site *entry)
{
    *entry = (struct probe_site){
        .kind = SITE_ENTRY, .address = result, .probe = resolver->resolved, .home = resolver->home};
    return resolver->resolved && is_code(space, result);
}

/* The resolver, among `resolvers`, that has filled a slot of `module`. */
static const struct probe_site *resolver_of(const struct address_space *space,
                                            const struct map *resolvers,
                                            const struct module *module,
                                            const struct elf_got_slot *slot)
{
    const struct abi *abi = space->abi;
    if (slot->type == abi->irelative)
        return map_get(resolvers, slot->addend + module->bias);
    if (slot->type != abi->jump_slot && slot->type != abi->glob_dat)
        return NULL;
    struct elf_symbol symbol;
    const struct module *exporter = space_find_exporter(space, module, slot->name, &symbol);
    return exporter && symbol.is_ifunc ? map_get(resolvers, symbol.address + exporter->bias) : NULL;
}

void select_resolved(struct selector *selector)
{
    struct address_space *space = selector->space;
    struct map resolvers = {0};
    VECTOR_EACH (site, &selector->sites)
        if (site->kind == SITE_RESOLVER)
            map_put(&resolvers, site->address, alloc_copy(site, sizeof *site));

    size_t word = abi_word(space->abi);
    for (size_t m = 0; resolvers.count && m < space->modules.count; m++) {
        const struct module *module = space->modules.items[m];
        size_t count;
        const struct elf_got_slot *slots = elf_got_slots(module->image, &count);
        for (size_t i = 0; i < count; i++) {
            const struct probe_site *resolver = resolver_of(space, &resolvers, module, &slots[i]);
            if (!resolver)
                continue;
            /* A slot that is not yet bound still has the file's value, or that and the bias. */
            uint64_t initial = 0;
            size_t size;
            const uint8_t *bytes = elf_image_bytes(module->image, slots[i].address, &size);
            if (bytes && size >= word)
                memcpy(&initial, bytes, word);
            address_t value =
                memory_read_word(&space->memory.reader, slots[i].address + module->bias, word);
            /* Another version of the symbol, or a program's own PLT entry, is not the resolver's.
             */
            const struct module *owner = space_module_at(space, value);
            struct probe_site entry;
            if (value != initial && value != initial + module->bias && owner &&
                (owner == resolver->home || owner->is_vdso) &&
                select_implementation(space, resolver, value, &entry))
                add_site(selector, &entry);
        }
    }
    map_free_with_values(&resolvers);
}
