#include "proto/check.h"
#include "proto/debug.h"

#include <dwarf.h>
#include <string.h>

struct signature {
    const struct type_maker *maker;
    struct debug_module *module;
    Dwarf_Die *code;
    const char *name, *last_parameter_name;
    bool promotes_floats;
    struct parameter parameters[PROTOTYPE_MAX_PARAMETERS];
    size_t count;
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

enum language { LANGUAGE_OTHER, LANGUAGE_C, LANGUAGE_CXX };

/* Other languages, and assembly, do not say where the arguments are. */
static enum language language_of(Dwarf_Die *die)
{
    enum { LANG_CXX_17 = 0x2a, LANG_CXX_20 = 0x2b, LANG_C17 = 0x2c }; /* later than libdw 0.188 */
    Dwarf_Die unit;
    switch (dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case LANG_C17:
    case DW_LANG_ObjC:
        return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANG_CXX_17:
    case LANG_CXX_20:
    case DW_LANG_ObjC_plus_plus:
        return LANGUAGE_CXX;
    default:
        return LANGUAGE_OTHER;
    }
}

/* GCC describes the variants of a constructor by one origin, with the hidden parameters of all. */
static bool code_has_parameter(Dwarf_Die *code, Dwarf_Die *parameter)
{
    for (Dwarf_Die child = {0}; die_next_child(code, &child);)
        if (origin_of(&child).addr == parameter->addr)
            return true;
    return false;
}

static bool add_parameter(struct signature *signature, Dwarf_Die *die)
{
    bool is_hidden = die_flag(die, DW_AT_artificial);
    if (is_hidden && signature->count && !code_has_parameter(signature->code, die))
        return true;
    const struct type *type = is_hidden && die_type(die).tag == DW_TAG_pointer_type
                                  ? type_address(signature->maker)
                                  : debug_type_of(signature->maker, signature->module, die);
    if (!type || signature->count == PROTOTYPE_MAX_PARAMETERS)
        return false;
    if (signature->promotes_floats && type->kind == TYPE_REAL && type->format == REAL_BINARY32)
        type = type_real(signature->maker, REAL_BINARY64);
    signature->parameters[signature->count++] = (struct parameter){.type = type};
    signature->last_parameter_name = die_name(die);
    return true;
}

static void take_ellipsis(struct signature *signature)
{
    const char *last = signature->last_parameter_name;
    if (signature->count && type_is_string(signature->parameters[signature->count - 1].type) &&
        !strstr(signature->name, "scan") &&
        (strcasestr(last, "fmt") || strcasestr(last, "format") || strcasestr(last, "msg") ||
         strcasestr(last, "message") || strstr(signature->name, "printf")))
        signature->parameters[signature->count - 1].is_format = true;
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

static bool starts_in_register(Dwarf_Die *parameter, address_t entry)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;
    return dwarf_attr(parameter, DW_AT_location, &location) &&
           dwarf_getlocation_addr(&location, entry, &operations, &count, 1) == 1 && count &&
           operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31;
}

/* Where words are short, registers are few and arguments go on the stack; but optimizers pass
 * those of a static function in registers all the same, and say so only by their locations. */
static bool has_private_convention(const struct abi_model *model, Dwarf_Die *code, address_t entry)
{
    if (die_number(code, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
        return true;
    if (model->word_size > 4 || !entry || die_flag(code, DW_AT_external))
        return false;
    for (Dwarf_Die child = {0}; die_next_child(code, &child);)
        if (dwarf_tag(&child) == DW_TAG_formal_parameter && starts_in_register(&child, entry))
            return true;
    return false;
}

static const struct prototype *convert_function(struct signature *signature,
                                                struct debug_function *function)
{
    Dwarf_Die origin = origin_of(&function->die);
    enum language language = origin.addr ? language_of(&origin) : LANGUAGE_OTHER;
    if (language == LANGUAGE_OTHER && origin.addr) /* a partial unit names no language */
        language = language_of(&function->die);
    if (language == LANGUAGE_OTHER)
        return NULL;
    bool is_prototyped = die_flag(&origin, DW_AT_prototyped);
    signature->promotes_floats = language == LANGUAGE_C && !is_prototyped;
    const struct type *result = debug_type_of(signature->maker, signature->module, &origin);
    if (!result || !add_parameters(signature, &origin, false))
        return NULL;
    /* With -g1 every function looks like void f(). */
    if (!signature->count && result->kind == TYPE_VOID && !is_prototyped &&
        !function->unit_has_types)
        return NULL;

    struct arena *arena = signature->maker->arena;
    struct prototype prototype = {
        .result = result,
        .parameters = arena_copy(arena, signature->parameters,
                                 signature->count * sizeof *signature->parameters),
        .parameter_count = signature->count,
        .model = signature->maker->model,
    };
    return prototype_fault(&prototype) ? NULL : arena_copy(arena, &prototype, sizeof prototype);
}

const struct prototype *debug_prototype(struct debug_importer *importer, Dwarf *dwarf,
                                        const char *name, address_t address)
{
    if (is_clone(name))
        return NULL;
    struct debug_function function;
    struct signature signature = {.maker = &importer->maker,
                                  .module = debug_module_of(importer, dwarf),
                                  .code = &function.die,
                                  .name = name};
    if (debug_is_indirect(signature.module, dwarf, name, address))
        address = 0;
    bool is_found = address && debug_find_address(importer, dwarf, address, name, &function);
    if (!is_found && !debug_find_name(importer, dwarf, name, &function))
        return NULL;
    if (has_private_convention(importer->maker.model, &function.die, address))
        return NULL;
    return convert_function(&signature, &function);
}
