#include "probe/registry.h"

#include "base/arena.h"
#include "elf/debug.h"
#include "header/header.h"
#include "probe/usdt.h"
#include "probe/variables.h"
#include "proto/build.h"
#include "proto/codec.h"
#include "proto/parse.h"
#include "sysdeps/syscalls.h"

#include <fnmatch.h>
#include <string.h>

enum { MAX_SYSCALL_NUMBERS = 1 << 16 };

struct registry {
    const struct trace_config *config;
    struct reporter *reporter;
    struct arena arena;
    struct map libraries; /* by ABI */
    struct name_map by_key;
    struct map syscalls; /* by ABI and number */
    struct probe unselected;
    VECTOR(struct probe *) probes;
    struct buffer key;
    bool has_warned;     /* that the headers are for another ABI */
    struct map debugged; /* images that the libraries know by their debug information */
};

struct registry *registry_new(const struct trace_config *config, struct reporter *reporter)
{
    struct registry *registry = NEW(struct registry);
    registry->config = config;
    registry->reporter = reporter;
    return registry;
}

void registry_free(struct registry *registry)
{
    VECTOR_EACH (probe, &registry->probes)
        free((*probe)->plan);
    VECTOR_FREE(&registry->probes);
    MAP_EACH (entry, &registry->libraries)
        proto_library_free(entry->value);
    map_free(&registry->libraries);
    map_free(&registry->syscalls);
    map_free(&registry->debugged);
    name_map_free(&registry->by_key);
    buffer_free(&registry->key);
    arena_free(&registry->arena);
    free(registry);
}

struct reporter *registry_reporter(const struct registry *registry)
{
    return registry->reporter;
}

/* Preprocessing has settled the sizes of types, so the headers serve one ABI. */
static void use_headers(struct registry *registry, struct proto_library *library,
                        const struct abi *abi)
{
    struct scope *scope = headers_scope(registry->config->headers);
    if (scope->maker.model == abi->model)
        proto_library_use_headers(library, scope);
}

static void explain_unused_headers(struct registry *registry, const struct abi *abi)
{
    struct headers *headers = registry->config->headers;
    if (!headers || headers_scope(headers)->maker.model == abi->model || registry->has_warned)
        return;
    registry->has_warned = true;
    report(registry->reporter,
           "--header is not used for %s programs; name their compiler, as in CC='cc -m%d'",
           abi->model->name, 8 * abi->model->word_size);
}

struct proto_library *registry_library(struct registry *registry, const struct abi *abi)
{
    struct proto_library *library = map_get(&registry->libraries, abi->audit_arch);
    if (!library) {
        /* A second ABI reads the same files, and would only repeat their errors. */
        library = proto_library_new(abi->model, &registry->config->prototype_paths,
                                    registry->libraries.count ? NULL : registry->reporter);
        if (registry->config->headers)
            use_headers(registry, library, abi);
        if (registry->config->classic)
            proto_library_follow_inner_pointers(library);
        map_put(&registry->libraries, abi->audit_arch, library);
    }
    return library;
}

static struct probe *add_probe(struct registry *registry, const char *home,
                               const struct probe *wanted)
{
    if (registry->probes.count + 1 >= RECORD_MAX_PROBES)
        return NULL;
    struct probe *probe = arena_copy(&registry->arena, wanted, sizeof *wanted);
    probe->id = (uint32_t)registry->probes.count + 1;
    probe->name = arena_string(&registry->arena, wanted->name);
    probe->home = arena_string(&registry->arena, home);
    if (wanted->operands)
        probe->operands = arena_string(&registry->arena, wanted->operands);
    bool is_function = (probe->kind == PROBE_IMPORT || probe->kind == PROBE_ENTRY) && !probe->sql;
    VECTOR_EACH (rule, &registry->config->injections)
        if (is_function && !rule->only_syscalls && !fnmatch(rule->name, probe->name, 0))
            probe->is_injected = rule->names_function = true;
    VECTOR_PUSH(&registry->probes, probe);
    return probe;
}

struct probe *registry_probe(struct registry *registry, const struct module *home,
                             const struct probe *wanted)
{
    const uint64_t facts[] = {
        wanted->kind,        wanted->qualified,
        wanted->own_address, (uintptr_t)wanted->sql,
        home->info->end,     hash_bytes(home->info->build_id, home->info->build_id_size)};
    struct buffer *key = &registry->key;
    key->size = 0;
    buffer_add(key, &(uint64_t){hash_bytes(facts, sizeof facts)}, sizeof(uint64_t));
    buffer_add(key, home->name, strlen(home->name) + 1);
    buffer_add_text(key, wanted->name);

    struct probe *probe = name_map_get(&registry->by_key, key->bytes, key->size);
    if (!probe && (probe = add_probe(registry, home->name, wanted)))
        name_map_put(&registry->by_key, arena_copy(&registry->arena, key->bytes, key->size),
                     key->size, probe);
    return probe;
}

struct probe *registry_variable(struct registry *registry, const struct abi *abi, const char *name,
                                const char *type)
{
    char *key = alloc_format("%s %s:%s", abi->model->name, name, type);
    struct probe *probe = name_map_get(&registry->by_key, key, strlen(key));
    struct probe wanted = {.kind = PROBE_VARIABLE, .name = name, .operands = type};
    if (!probe && (probe = add_probe(registry, "", &wanted)))
        name_map_put(&registry->by_key, arena_string(&registry->arena, key), strlen(key), probe);
    free(key);
    return probe;
}

const struct probe *registry_found_variable(const struct registry *registry, const char *name)
{
    VECTOR_EACH (probe, &registry->probes)
        if ((*probe)->found && !strcmp((*probe)->name, name))
            return *probe;
    return NULL;
}

struct probe *registry_syscall(struct registry *registry, const struct abi *abi, long number)
{
    uint64_t key = (uint64_t)abi->audit_arch << 32 | (uint32_t)number;
    struct probe *probe = map_get(&registry->syscalls, key);
    if (!probe && registry->syscalls.count < MAX_SYSCALL_NUMBERS) {
        char *name = syscall_name(abi, number);
        const string_list *only = &registry->config->syscalls;
        if (only->count ? syscall_matches(only, name) : registry->config->all_syscalls)
            probe =
                add_probe(registry, "SYS",
                          &(struct probe){.kind = PROBE_SYSCALL, .name = name, .qualified = true});
        free(name);
        map_put(&registry->syscalls, key, probe ? probe : &registry->unselected);
    }
    return probe == &registry->unselected ? NULL : probe;
}

struct probe *registry_any_syscall(struct registry *registry, const struct abi *abi, long number)
{
    uint64_t key = ~((uint64_t)abi->audit_arch << 32) ^ (uint32_t)number;
    struct probe *probe = map_get(&registry->syscalls, key);
    if (probe || registry->syscalls.count >= MAX_SYSCALL_NUMBERS)
        return probe;
    char *name = number < 0 ? alloc_string(NO_SYSCALL_NAME) : syscall_name(abi, number);
    probe = add_probe(registry, "SYS",
                      &(struct probe){.kind = PROBE_SYSCALL, .name = name, .qualified = true});
    free(name);
    if (probe)
        map_put(&registry->syscalls, key, probe);
    return probe;
}

struct definer {
    struct registry *registry;
    const struct module *module;
    address_t address;
};

static struct Dwarf *debug_information(void *context, address_t *address)
{
    const struct definer *definer = context;
    struct Dwarf *dwarf = definer->module ? elf_dwarf(definer->module->image) : NULL;
    /* The library keeps an index of it, so the image stays for good. */
    if (dwarf && !map_put(&definer->registry->debugged, definer->module->file->identity, dwarf))
        definer->module->file->users++;
    *address = definer->address;
    return dwarf;
}

static struct proto_match import_prototype(struct proto_library *library, struct proto_query query,
                                           const struct address_space *space,
                                           const struct module *definer)
{
    string_list near = {0}, far = {0};
    if (definer)
        VECTOR_PUSH(&far, definer->name);
    VECTOR_EACH (module, &space->modules) {
        if ((*module)->is_main)
            VECTOR_PUSH(&near, (*module)->name);
        else if (*module != definer && !(*module)->is_vdso)
            VECTOR_PUSH(&far, (*module)->name);
    }
    query.near_modules = near.items;
    query.near_count = near.count;
    query.far_modules = far.items;
    query.far_count = far.count;
    struct proto_match match = proto_library_function(library, &query);
    VECTOR_FREE(&near);
    VECTOR_FREE(&far);
    return match;
}

static const struct prototype *resolver_prototype(const struct abi_model *model,
                                                  struct arena *arena)
{
    struct type_maker maker = {model, arena};
    struct prototype prototype = {.result = type_address(&maker), .model = model};
    return arena_copy(arena, &prototype, sizeof prototype);
}

static const char *own_text(const struct registry *registry, const struct probe *probe)
{
    unsigned rank;
    return registry->config->own_entry && probe->kind == PROBE_ENTRY
               ? registry->config->own_entry(probe->name, &rank)
               : NULL;
}

static const struct prototype *own_prototype(struct registry *registry, const struct probe *probe,
                                             const struct abi *abi, const struct module *home)
{
    const char *text = own_text(registry, probe);
    const struct prototype *prototype = NULL;
    if (probe->sql)
        report_error(registry->reporter,
                     sql_prototype(probe->sql, home, abi, &registry->arena, &prototype));
    else if (text)
        report_error(registry->reporter,
                     prototype_parse(text, abi->model, &registry->arena, &prototype));
    return prototype;
}

static bool is_c_library(const struct module *module)
{
    struct elf_symbol symbol;
    return !strncmp(module->name, "libm.so", 7) || !strncmp(module->name, "ld-", 3) ||
           elf_find_export(module->image, "__libc_start_main", &symbol);
}

/* A function that is private to its module, while the C library exports that name, is another
 * function. Debug information is not fetched for a library's exports just to find that out. */
static void consider_namesake(struct proto_query *query, const struct address_space *space,
                              const struct module *definer)
{
    struct elf_symbol symbol;
    if (!definer || is_c_library(definer))
        return;
    bool is_exported = elf_find_export(definer->image, query->name, &symbol);
    query->may_be_namesake = !is_exported || definer->is_main || elf_has_own_dwarf(definer->image);
    VECTOR_EACH (module, &space->modules)
        query->is_namesake |= !is_exported &&
                              elf_find_export((*module)->image, query->name, &symbol) &&
                              is_c_library(*module);
}

struct proto_match registry_prototype(struct registry *registry, const struct probe *probe,
                                      const struct abi *abi, const struct address_space *space,
                                      const struct module *home, const char **module)
{
    *module = probe->home;
    const struct prototype *own = own_prototype(registry, probe, abi, home);
    if (own && probe->kind == PROBE_IMPORT) {
        struct elf_symbol symbol;
        const struct module *exporter = space_find_exporter(space, home, probe->name, &symbol);
        *module = exporter ? exporter->name : "";
    }
    if (own)
        return (struct proto_match){own, probe->sql ? "--sql" : "built-in", true};
    struct proto_library *library = registry_library(registry, abi);
    if (probe->kind == PROBE_SYSCALL)
        return proto_library_syscall(library, probe->name);
    if (probe->kind == PROBE_VARIABLE)
        return (struct proto_match){
            variable_prototype(library, probe->operands, abi->model, &registry->arena), "--show",
            true};

    explain_unused_headers(registry, abi);
    struct definer definer = {registry, home, probe->own_address};
    struct proto_query query = {.name = probe->name,
                                .near_modules = &probe->home,
                                .near_count = 1,
                                .debug_information = debug_information,
                                .context = &definer};
    if (probe->kind == PROBE_ENTRY) {
        consider_namesake(&query, space, home);
        struct proto_match match = proto_library_function(library, &query);
        if (!match.known && probe->is_resolver)
            match.prototype = resolver_prototype(abi->model, &registry->arena);
        return match;
    }
    if (probe->kind == PROBE_USDT) {
        query.debug_information = NULL;
        struct proto_match match = proto_library_function(library, &query);
        const struct prototype *noted =
            usdt_prototype(probe->operands, abi->model, &registry->arena);
        /* Another version of a program may give a probe other arguments. */
        if (!match.known || (!strcmp(match.source, "built-in") &&
                             match.prototype->parameter_count != noted->parameter_count))
            match = (struct proto_match){noted, "unknown", false};
        return match;
    }

    struct elf_symbol symbol = {0};
    definer.module = space_find_exporter(space, home, probe->name, &symbol);
    definer.address = symbol.is_ifunc ? 0 : symbol.address;
    *module = definer.module ? definer.module->name : "";
    consider_namesake(&query, space, definer.module);
    return import_prototype(library, query, space, definer.module);
}

static struct error *compile_plan(const struct registry *registry, struct probe *probe,
                                  const struct prototype *prototype, const struct abi *abi,
                                  const struct address_space *space, const struct module *home)
{
    const struct plan_limits *limits = probe->sql ? &sql_limits : &registry->config->limits;
    if (probe->kind != PROBE_IMPORT && probe->kind != PROBE_ENTRY)
        return plan_compile(prototype,
                            probe->kind == PROBE_USDT ? &convention_usdt : &convention_words,
                            limits, &probe->plan);
    struct elf_symbol symbol;
    const struct module *definer = home;
    if (prototype->compiled && probe->kind == PROBE_IMPORT)
        definer = space_find_exporter(space, home, probe->name, &symbol);
    struct plan_function function = {abi, .is_imported = definer != home};
    for (size_t i = 0; prototype->compiled && definer && i < definer->info->segment_count; i++) {
        const struct elf_segment *segment = &definer->info->segments[i];
        struct code *code = &function.segment;
        if (segment->executable &&
            prototype->compiled->entry - segment->address < segment->file_size) {
            code->address = segment->address;
            code->bytes = elf_image_bytes(definer->image, segment->address, &code->size);
            code->size = code->bytes ? code->size : 0;
        }
    }
    if (prototype->compiled && prototype->compiled->go_omits_blanks && definer)
        function.go_arguments = elf_go_arguments(definer->image, prototype->compiled->entry);
    return plan_compile_function(prototype, &function, limits, &probe->plan);
}

void registry_prepare(struct registry *registry, struct probe *probe, const struct abi *abi,
                      const struct address_space *space, const struct module *home,
                      struct buffer *definition)
{
    bool is_import = probe->kind == PROBE_IMPORT;
    struct probe_definition out = {.kind = probe->kind,
                                   .qualified = probe->qualified,
                                   .name = probe->name,
                                   .module = probe->home,
                                   .caller = is_import ? probe->home : "",
                                   .sql_role = probe->sql ? probe->sql->role : SQL_ROLE_NONE};
    struct buffer encoded = {0};
    if (registry->config->wants_values) {
        const struct prototype *prototype =
            registry_prototype(registry, probe, abi, space, home, &out.module).prototype;
        probe->entry_suffices =
            (probe->sql || own_text(registry, probe)) && prototype->result->kind == TYPE_VOID;
        struct error *error = compile_plan(registry, probe, prototype, abi, space, home);
        if (error) {
            probe->plan = NULL;
            report_error(registry->reporter, error_wrap(error, "%s shows no values", probe->name));
        } else {
            prototype_encode(prototype, &encoded);
            probe->plan->skips_stack = probe->sql && !sql_role_begins_statement(probe->sql->role);
        }
    } else if (is_import) {
        struct elf_symbol symbol;
        const struct module *definer = space_find_exporter(space, home, probe->name, &symbol);
        out.module = definer ? definer->name : "";
    }
    out.prototype = (const uint8_t *)encoded.bytes;
    out.prototype_size = encoded.size;
    probe_definition_write(&out, definition);
    buffer_free(&encoded);
    probe->prepared = true;
}
