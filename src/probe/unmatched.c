#include "probe/unmatched.h"

#include "base/nearest.h"
#include "elf/symbols.h"

struct search {
    struct image_visitor visitor;
    struct nearest nearest;
    struct filter *filter;
    bool names_library;
};

static const char *name_of(const struct elf_image *image)
{
    const struct elf_info *info = elf_image_info(image);
    const char *slash = strrchr(info->path, '/');
    return info->soname ? info->soname : slash ? slash + 1 : info->path;
}

/* The wanted name itself is worth showing only with another library. */
static void offer(struct search *search, const struct elf_image *image, const char *name)
{
    if (search->names_library || strcmp(name, search->nearest.wanted) != 0)
        nearest_offer(&search->nearest, name, search->names_library ? name_of(image) : NULL);
}

static void offer_imports(struct image_visitor *visitor, struct elf_image *image)
{
    size_t count;
    const struct elf_got_slot *slots = elf_got_slots(image, &count);
    for (size_t i = 0; i < count; i++)
        offer(CONTAINER_OF(visitor, struct search, visitor), image, slots[i].name);
}

static void offer_library(struct image_visitor *visitor, struct elf_image *image)
{
    struct search *search = CONTAINER_OF(visitor, struct search, visitor);
    const char *name = name_of(image);
    if (strcmp(name, search->nearest.wanted) != 0)
        nearest_offer(&search->nearest, name, NULL);
}

/* No debug file is looked for, or fetched, for a library that the filter leaves out. */
static void offer_functions(struct image_visitor *visitor, struct elf_image *image)
{
    struct search *search = CONTAINER_OF(visitor, struct search, visitor);
    const struct elf_info *info = elf_image_info(image);
    if (info->path[0] != '/') /* the vDSO */
        return;
    struct filter_module module = {name_of(image), info->path, !info->soname};
    struct filter_view *view = filter_view_new(search->filter, &module);
    size_t count = 0;
    const struct elf_symbol *symbols = view ? elf_functions(image, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        offer(search, image, symbols[i].name);
    struct elf_symbol symbol;
    if (!view && elf_find_export(image, search->nearest.wanted, &symbol) && symbol.is_function)
        offer(search, image, symbol.name);
    filter_view_free(view);
}

static void offer_probes(struct image_visitor *visitor, struct elf_image *image)
{
    size_t count;
    const struct elf_usdt *notes = elf_usdt_probes(image, &count);
    for (size_t i = 0; i < count; i++) {
        char *name = alloc_format("%s:%s", notes[i].provider, notes[i].name);
        offer(CONTAINER_OF(visitor, struct search, visitor), image, name);
        free(name);
    }
}

static char *suggest(const char *rule, struct filter *filter, struct image_visitor visitor,
                     const struct image_store *store)
{
    const char *library = strchr(rule, '@'), *end = library ? library : rule + strlen(rule);
    for (const char *scope; (scope = strstr(rule, "::")) && scope < end;)
        rule = scope + 2; /* the last part is spelled out in a mangled name */
    struct search search = {.visitor = visitor, .filter = filter, .names_library = library};
    if (library == rule) {
        search.visitor.visit = offer_library;
        end = ++rule + strlen(library + 1);
    }
    nearest_init(&search.nearest, rule, (size_t)(end - rule));
    image_store_visit(store, &search.visitor);
    return nearest_finish(&search.nearest);
}

void unmatched_report(const struct trace_config *config, const struct image_store *store,
                      struct reporter *reporter)
{
    const struct {
        const char *option, *advice;
        struct filter *filter;
        struct image_visitor candidates;
    } kinds[] = {
        {config->injections_select ? "--inject" : "-e",
         "no such function is called through a PLT or GOT; -x also finds calls within a library",
         config->imports,
         {offer_imports}},
        {"-l",
         "no such library was loaded, or none of its functions is imported",
         config->libraries,
         {offer_library}},
        {"-x",
         "no loaded module has such a function, or its symbols are stripped",
         config->entries,
         {offer_functions}},
        {"--probe",
         "no loaded module has such a probe; an interpreter may have been built without them",
         config->usdt,
         {offer_probes}},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        size_t at = 0;
        for (const char *rule; (rule = filter_next_unmatched(kinds[i].filter, &at));) {
            char *question = suggest(rule, kinds[i].filter, kinds[i].candidates, store);
            report(reporter, "%s '%s' matched nothing: %s%s", kinds[i].option, rule,
                   kinds[i].advice, question);
            free(question);
        }
    }
}
