#include "probe/variables.h"

#include <inttypes.h>

static char *name_of(const char *variable)
{
    return alloc_substring(variable, strcspn(variable, ":"));
}

/* NULL if none is given. */
static const char *type_of(const char *variable)
{
    const char *colon = strchr(variable, ':');
    return colon ? colon + 1 : NULL;
}

struct error *variables_check(struct registry *registry, const string_list *variables)
{
    if (variables->count > MAX_VARIABLES)
        return error_new("--show: at most %d variables can be shown", MAX_VARIABLES);
    VECTOR_EACH (variable, variables) {
        const struct type *type;
        const char *text = type_of(*variable);
        struct error *error =
            text ? proto_library_type(registry_library(registry, abi_all[0]), text, &type) : NULL;
        if (error)
            return error_wrap(error, "--show=%s", *variable);
    }
    return NULL;
}

/* Exports come first: a program may have its own copy of a library's variable. */
static address_t find(const struct address_space *space, const char *name, uint64_t *size)
{
    enum { EXPORTS, OWN_TABLES, DEBUG_FILES };
    struct elf_symbol symbol;
    for (int reach = EXPORTS; reach <= DEBUG_FILES; reach++) {
        VECTOR_EACH (each, &space->modules) {
            const struct module *module = *each;
            if (module->is_vdso ||
                !(reach == EXPORTS
                      ? elf_find_export(module->image, name, &symbol)
                      : elf_find_symbol(module->image, name, reach == DEBUG_FILES, &symbol)) ||
                symbol.is_function)
                continue;
            *size = symbol.size;
            return symbol.address + module->bias;
        }
    }
    return 0;
}

static char *type_by_size(uint64_t size)
{
    if (size == 1 || size == 2 || size == 4 || size == 8)
        return alloc_format("int%" PRIu64, 8 * size);
    return size ? alloc_format("string(array(char, zero(%" PRIu64 ")))", MIN(size, TYPE_MAX_SIZE))
                : alloc_string("int");
}

void variables_locate(struct registry *registry, const string_list *variables,
                      struct address_space *space)
{
    if (space->variables.count)
        return;
    VECTOR_EACH (variable, variables) {
        char *name = name_of(*variable);
        uint64_t size = 0;
        struct variable_place place = {.address = find(space, name, &size)};
        char *type = type_of(*variable) ? alloc_string(type_of(*variable)) : type_by_size(size);
        place.probe = registry_variable(registry, space->abi, name, type);
        if (place.probe) {
            place.probe->found |= place.address != 0;
            VECTOR_PUSH(&space->variables, place);
        }
        free(type);
        free(name);
    }
}

const struct prototype *variable_prototype(struct proto_library *library, const char *type,
                                           const struct abi_model *model, struct arena *arena)
{
    static const struct type nothing = {.kind = TYPE_VOID, .alignment = 1};
    struct type *pointer = ARENA_NEW(arena, struct type);
    *pointer = (struct type){
        .kind = TYPE_POINTER, .size = model->word_size, .alignment = model->word_size};
    struct error *error = proto_library_type(library, type, &pointer->target);
    if (error)
        pointer->target = &nothing;
    error_free(error);

    struct parameter *parameter = ARENA_NEW(arena, struct parameter);
    parameter->type = pointer;
    struct prototype *prototype = ARENA_NEW(arena, struct prototype);
    *prototype = (struct prototype){
        .result = &nothing, .parameters = parameter, .parameter_count = 1, .model = model};
    return prototype;
}

void variables_report_missing(const struct registry *registry, const string_list *variables,
                              struct reporter *reporter)
{
    VECTOR_EACH (variable, variables) {
        char *name = name_of(*variable);
        if (!registry_found_variable(registry, name))
            report(reporter,
                   "--show '%s' was not seen at any call: no loaded module has such a variable, or "
                   "it is stripped or thread-local",
                   name);
        free(name);
    }
}
