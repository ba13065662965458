#include "proto/check.h"
#include "proto/debug_types.h"

#include <dwarf.h>
#include <limits.h>
#include <string.h>

enum { CC_LLVM_WIN64 = 0xc1 };

struct signature {
    const struct type_maker *maker;
    struct debug_module *module;
    Dwarf_Die *code;
    const char *name;
    bool promotes_floats;
    struct compiled_function compiled;
    struct parameter parameters[PROTOTYPE_MAX_PARAMETERS];
    struct parameter_location locations[PROTOTYPE_MAX_PARAMETERS];
    size_t count;
    struct field results[PROTOTYPE_MAX_PARAMETERS]; /* Go's */
};

/* A compiler's clone, such as f.isra.0, f.constprop.0, f.part.0 or f.cold, is described as the
 * function that it came from, but takes other arguments. A few suffixes only rename. */
static bool is_clone(const char *name)
{
    static const char renaming[][12] = {".lto_priv", ".localalias", ".llvm", ".__uniq", ".IFUNC"};
    for (const char *suffix = strchr(name, '.'); suffix; suffix = strchr(suffix + 1, '.')) {
        bool only_renames = suffix[1] >= '0' && suffix[1] <= '9';
        for (size_t at = 0; at < COUNT_OF(renaming); at++)
            only_renames |= !strncmp(suffix, renaming[at], strlen(renaming[at]));
        if (!only_renames)
            return true;
    }
    return false;
}

/* The entry that has all the parameters, in their order. */
static Dwarf_Die origin_of(Dwarf_Die *die)
{
    Dwarf_Die origin = *die;
    for (unsigned depth = 0; depth < 8 && dwarf_hasattr(&origin, DW_AT_abstract_origin); depth++)
        if (!die_reference(&origin, DW_AT_abstract_origin, &origin))
            return (Dwarf_Die){0};
    return origin;
}

/* The entry of a parameter in this copy of the function's code. */
static bool find_in_code(Dwarf_Die *code, Dwarf_Die *parameter, Dwarf_Die *found, bool in_pack)
{
    for (Dwarf_Die child = {0}; die_next_child(code, &child);) {
        if (child.addr == parameter->addr || origin_of(&child).addr == parameter->addr) {
            *found = child;
            return true;
        }
        if (!in_pack && dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack &&
            find_in_code(&child, parameter, found, true))
            return true;
    }
    return false;
}

static const struct type *type_of(struct signature *signature, Dwarf_Die *owner)
{
    const struct type *type =
        debug_type_of(signature->maker, signature->module, signature->compiled.language, owner);
    if (!type || type_fault(type, signature->maker->model))
        return NULL;
    bool is_array = type->kind == TYPE_ARRAY && !type->is_vector;
    if (!is_array)
        return type;
    struct type *wrapper = type_struct(signature->maker, &(struct field){.type = type}, 1, false);
    if (wrapper) /* Go and Rust pass arrays by value */
        wrapper->lens = LENS_INNER;
    return wrapper;
}

static const struct type *stand_in(const struct signature *signature)
{
    return type_integer(signature->maker, signature->maker->model->word_size, true, LENS_GUESS);
}

static const char *name_of(const struct signature *signature, Dwarf_Die *die)
{
    const char *name = die_name(die);
    return *name && *name != '~' ? arena_string(signature->maker->arena, name) : NULL;
}

/* Go lists a named result twice if the function defers a call. */
static bool add_go_result(struct signature *signature, Dwarf_Die *die)
{
    struct compiled_function *compiled = &signature->compiled;
    const char *name = die_name(die);
    for (size_t i = 0; i < compiled->go_result_count; i++)
        if (!strcmp(signature->results[i].name, name))
            return true;
    if (compiled->go_result_count == PROTOTYPE_MAX_PARAMETERS)
        return false;
    const struct type *type = type_of(signature, die);
    compiled->result_is_untyped |= !type || type->kind == TYPE_VOID;
    signature->results[compiled->go_result_count++] =
        (struct field){compiled->result_is_untyped ? stand_in(signature) : type, .name = name};
    return true;
}

static const struct type *go_result(struct signature *signature)
{
    size_t count = signature->compiled.go_result_count;
    if (count <= 1)
        return count ? signature->results[0].type : type_void(signature->maker);
    for (struct field *field = signature->results; field < signature->results + count; field++)
        field->name =
            *field->name == '~' ? NULL : arena_string(signature->maker->arena, field->name);
    struct type *tuple = type_struct(signature->maker, signature->results, count, false);
    if (tuple) {
        tuple->lens = LENS_LABELLED;
        tuple->label = "";
    }
    return tuple;
}

static const char *producer_of(Dwarf_Die *die)
{
    Dwarf_Die unit;
    Dwarf_Attribute attribute;
    const char *text = dwarf_diecu(die, &unit, NULL, NULL)
                           ? dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute))
                           : NULL;
    return text ? text : "";
}

/* GCC records its options, of which the last -O counts. */
static bool has_optimising_option(Dwarf_Die *code)
{
    bool optimises = false;
    for (const char *at = producer_of(code); (at = strstr(at, " -O")); at++)
        optimises = at[3] != '0';
    return optimises;
}

/* Unoptimised code keeps a parameter in memory; only LLVM has a list for that, and only if the
 * parameter is passed by reference. */
static bool shows_optimiser(const struct signature *signature,
                            const struct parameter_location *location)
{
    enum location_kind kind = location->piece_count ? location->pieces[0].kind : LOCATION_NONE;
    if (location->after_prologue && kind == LOCATION_MEMORY)
        return !signature->compiled.by_llvm && has_optimising_option(signature->code);
    if (location->after_prologue)
        return kind != LOCATION_NONE && kind != LOCATION_FRAME;
    return !signature->compiled.by_llvm || kind != LOCATION_MEMORY;
}

static bool add_parameter(struct signature *signature, Dwarf_Die *die)
{
    struct compiled_function *compiled = &signature->compiled;
    if (compiled->language == LANGUAGE_GO && die_flag(die, DW_AT_variable_parameter))
        return add_go_result(signature, die);

    /* GCC describes the variants of a constructor by one origin, with the hidden parameters of all.
     */
    Dwarf_Die in_code;
    bool is_in_code = find_in_code(signature->code, die, &in_code, false);
    bool is_hidden = die_flag(die, DW_AT_artificial);
    if (is_hidden && signature->count && !is_in_code)
        return true;
    if (signature->count == PROTOTYPE_MAX_PARAMETERS)
        return false;
    const struct type *type = is_hidden && die_type(die).tag == DW_TAG_pointer_type
                                  ? type_address(signature->maker)
                                  : type_of(signature, die);
    struct parameter_location *location = &signature->locations[signature->count];
    if (!type || type->kind == TYPE_VOID) {
        type = stand_in(signature);
        location->is_untyped = true;
    } else if (signature->promotes_floats && type->kind == TYPE_REAL &&
               type->format == REAL_BINARY32) {
        type = type_real(signature->maker, REAL_BINARY64);
    } else if (is_in_code && compiled->entry) {
        debug_read_location(&in_code, compiled->entry, type->size, location);
        compiled->is_optimised |= type->size && shows_optimiser(signature, location);
    }
    signature->parameters[signature->count++] =
        (struct parameter){.type = type, .name = name_of(signature, die)};
    return true;
}

static void take_ellipsis(struct signature *signature)
{
    struct parameter *parameter =
        signature->count ? &signature->parameters[signature->count - 1] : NULL;
    signature->compiled.is_variadic = true;
    const char *last = parameter && parameter->name ? parameter->name : "";
    if (parameter && type_is_string(parameter->type) && !strstr(signature->name, "scan") &&
        (strcasestr(last, "fmt") || strcasestr(last, "format") || strcasestr(last, "msg") ||
         strcasestr(last, "message") || strstr(signature->name, "printf")))
        parameter->is_format = true;
}

static bool add_parameters(struct signature *signature, Dwarf_Die *parent, bool is_pack)
{
    bool is_good = true;
    for (Dwarf_Die child = {0}; is_good && die_next_child(parent, &child);) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_formal_parameter)
            is_good = add_parameter(signature, &child);
        else if (tag == DW_TAG_GNU_formal_parameter_pack && !is_pack)
            is_good = add_parameters(signature, &child, true);
        else if (tag == DW_TAG_unspecified_parameters)
            take_ellipsis(signature);
        else
            is_good = tag > 0;
    }
    return is_good;
}

/* Unoptimised clang leaves out a parameter that is passed by reference and never used. */
static void add_omitted(struct signature *signature, Dwarf_Die *origin)
{
    uint64_t omitted = debug_omitted_parameters(origin);
    size_t count = signature->count + __builtin_popcountll(omitted);
    if (count > PROTOTYPE_MAX_PARAMETERS)
        return;
    for (size_t to = count, from = signature->count; to > from && from <= signature->count;) {
        bool is_omitted = omitted >> --to & 1;
        from -= !is_omitted;
        signature->parameters[to] = is_omitted ? (struct parameter){.type = stand_in(signature)}
                                               : signature->parameters[from];
        signature->locations[to] = is_omitted ? (struct parameter_location){.is_untyped = true}
                                              : signature->locations[from];
    }
    signature->count = count;
}

/* Generic Go code takes a dictionary, after a method's receiver. A closure in it has none. */
static size_t go_dictionary(const char *name)
{
    const char *end = strrchr(name, ']');
    if (!end || !strstr(name, "go.shape"))
        return SIZE_MAX;
    if (!end[1])
        return 0;
    const char *method = end + 2 + (end[1] == ')');
    bool is_closure = strchr(method, '.') || strstr(method, "-range") ||
                      !strncmp(method, "gowrap", 6) || !strncmp(method, "deferwrap", 9) ||
                      (!strncmp(method, "func", 4) && method[4] >= '0' && method[4] <= '9');
    return is_closure ? SIZE_MAX : 1;
}

/* The N of Go 1.N; LONG_MAX for any other compiler. */
static long go_minor_version(Dwarf_Die *code)
{
    const char *version = strstr(producer_of(code), " go1.");
    return version ? strtol(version + strlen(" go1."), NULL, 10) : LONG_MAX;
}

static void describe_code(struct signature *signature, address_t address)
{
    struct compiled_function *compiled = &signature->compiled;
    Dwarf_Die *code = signature->code;
    const char *producer = producer_of(code);
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(code, at, &base, &start, &end)) > 0;) {
        if (start <= address && address < end) {
            compiled->entry = address;
            compiled->size = end - address;
        }
    }
    uint64_t convention = die_number(code, DW_AT_calling_convention, DW_CC_normal);
    compiled->frame_base = debug_frame_base(code);
    compiled->by_llvm = strstr(producer, "clang") || compiled->language == LANGUAGE_RUST;
    compiled->is_optimised = compiled->by_llvm && (dwarf_hasattr(code, DW_AT_call_all_calls) ||
                                                   dwarf_hasattr(code, DW_AT_GNU_all_call_sites));
    compiled->is_local = !map_get(&signature->module->globals, address);
    compiled->is_clone = (compiled->language < LANGUAGE_GO && is_clone(signature->name)) ||
                         convention == DW_CC_nocall;
    compiled->has_own_convention = convention != DW_CC_normal && convention != DW_CC_nocall;
    compiled->has_windows_convention = convention == CC_LLVM_WIN64;
    compiled->go_uses_registers = strstr(producer, "regabi");
    compiled->go_omits_blanks = go_minor_version(code) < 22;
    compiled->go_dictionary = go_dictionary(signature->name);
}

/* Other languages, and assembly, do not say where the arguments are. */
static bool is_described(const struct signature *signature, struct debug_function *function,
                         Dwarf_Die *origin, const struct type *result)
{
    if (signature->compiled.language == LANGUAGE_GO)
        return !strstr(signature->name, ".abi0") &&
               strstr(producer_of(&function->die), "cmd/compile");

    /* With -g1 every function looks like void f(). */
    return signature->compiled.language != LANGUAGE_OTHER &&
           (signature->count || result->kind != TYPE_VOID || die_flag(origin, DW_AT_prototyped) ||
            function->unit_has_types);
}

static const struct prototype *convert_function(struct signature *signature,
                                                struct debug_function *function, address_t address)
{
    struct compiled_function *compiled = &signature->compiled;
    Dwarf_Die origin = origin_of(&function->die);
    if (!origin.addr)
        return NULL;
    compiled->language = die_language(&origin);
    if (compiled->language == LANGUAGE_OTHER) /* a partial unit names no language */
        compiled->language = die_language(&function->die);
    describe_code(signature, address);
    signature->promotes_floats =
        compiled->language == LANGUAGE_C && !die_flag(&origin, DW_AT_prototyped);

    /* Go leaves unnamed parameters out of the origin. */
    bool is_go = compiled->language == LANGUAGE_GO;
    if (!add_parameters(signature, is_go ? &function->die : &origin, false))
        return NULL;
    if (compiled->language == LANGUAGE_CXX && compiled->by_llvm && !compiled->is_optimised)
        add_omitted(signature, &origin);
    const struct type *result = is_go ? go_result(signature) : type_of(signature, &origin);
    if (go_minor_version(&function->die) == 17) /* it leaves out some results in registers */
        result = NULL;
    compiled->result_is_untyped |= !result;
    result = result ? result : stand_in(signature);
    if (!is_described(signature, function, &origin, result))
        return NULL;
    compiled->is_optimised |= compiled->language == LANGUAGE_RUST && !signature->count;
    if (compiled->language == LANGUAGE_RUST &&
        !dwarf_hasattr_integrate(&origin, DW_AT_linkage_name))
        compiled->language = LANGUAGE_C; /* #[no_mangle] extern "C" */

    struct arena *arena = signature->maker->arena;
    compiled->locations =
        arena_copy(arena, signature->locations, signature->count * sizeof *signature->locations);
    struct prototype prototype = {
        .result = result,
        .parameters = arena_copy(arena, signature->parameters,
                                 signature->count * sizeof *signature->parameters),
        .parameter_count = signature->count,
        .model = signature->maker->model,
        .compiled = arena_copy(arena, compiled, sizeof *compiled),
    };
    return prototype_fault(&prototype) ? NULL : arena_copy(arena, &prototype, sizeof prototype);
}

const struct prototype *debug_prototype(struct debug_importer *importer, Dwarf *dwarf,
                                        const char *name, address_t address)
{
    struct debug_function function;
    struct debug_module *module = debug_module_of(importer, dwarf);
    if (debug_is_indirect(module, dwarf, name, address))
        address = 0;
    bool is_found = address && debug_find_address(importer, dwarf, address, name, &function);
    if (!is_found && !debug_find_name(importer, dwarf, name, &function))
        return NULL;
    struct signature *signature = NEW(struct signature);
    signature->maker = &importer->maker;
    signature->module = module;
    signature->code = &function.die;
    signature->name = name;
    const struct prototype *prototype =
        convert_function(signature, &function, is_found ? address : 0);
    free(signature);
    return prototype;
}
