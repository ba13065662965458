#include "proto/debug.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_STEPS = 20000, MAX_MEMBER_DEPTH = 8 };

bool die_flag(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    bool flag = false;
    return !dwarf_formflag(dwarf_attr_integrate(die, attribute, &value), &flag) && flag;
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
    Dwarf_Attribute value;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number) ? otherwise
                                                                                  : number;
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute value;
    return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &value), target);
}

static const char *die_text(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

const char *die_name(Dwarf_Die *die)
{
    const char *name = die_text(die, DW_AT_name);
    return name ? name : "";
}

const char *die_symbol(Dwarf_Die *die)
{
    const char *name = die_text(die, DW_AT_linkage_name);
    if (!name)
        name = die_text(die, DW_AT_MIPS_linkage_name);
    return name ? name : die_name(die);
}

static bool is_wrapper(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

struct peeled die_type(Dwarf_Die *owner)
{
    struct peeled type = {.die = *owner};
    for (unsigned depth = 0; depth < TYPE_MAX_DEPTH; depth++) {
        if (!dwarf_hasattr_integrate(&type.die, DW_AT_type)) {
            type.tag = 0;
            return type;
        }
        if (!die_reference(&type.die, DW_AT_type, &type.die) ||
            (dwarf_hasattr(&type.die, DW_AT_signature) &&
             !die_reference(&type.die, DW_AT_signature, &type.die)))
            break;
        type.tag = dwarf_tag(&type.die);
        if (type.tag <= 0)
            break;
        type.is_const |= type.tag == DW_TAG_const_type;
        if (type.tag == DW_TAG_typedef || type.tag == DW_TAG_base_type)
            type.is_wide_character |= !strcmp(die_name(&type.die), "wchar_t");
        if (!is_wrapper(type.tag))
            return type;
    }
    return (struct peeled){.tag = -1};
}

bool die_is_aggregate(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool die_is_field(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_inheritance || (tag == DW_TAG_member && !die_flag(die, DW_AT_declaration));
}

enum language die_language(Dwarf_Die *die)
{
    enum { LANG_RUST = 0x1c, LANG_CXX_17 = 0x2a, LANG_CXX_20 = 0x2b, LANG_C17 = 0x2c };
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
    case DW_LANG_Go:
        return LANGUAGE_GO;
    case LANG_RUST:
        return LANGUAGE_RUST;
    default:
        return LANGUAGE_OTHER;
    }
}

static bool find_member(Dwarf_Die *class, const char *name, Dwarf_Die *member, uint64_t *offset,
                        unsigned depth, unsigned *steps)
{
    for (Dwarf_Die child = {0};
         depth < MAX_MEMBER_DEPTH && ++*steps < MAX_STEPS && die_next_child(class, &child);) {
        if (!die_is_field(&child))
            continue;
        uint64_t inner = die_number(&child, DW_AT_data_member_location, 0);
        struct peeled type = die_type(&child);
        *member = child;
        if (!strcmp(die_name(&child), name) ||
            (die_is_aggregate(type.tag) &&
             find_member(&type.die, name, member, &inner, depth + 1, steps))) {
            *offset += inner;
            return true;
        }
    }
    return false;
}

bool die_find_member(Dwarf_Die *class, const char *name, Dwarf_Die *member, uint64_t *offset)
{
    unsigned steps = 0;
    for (*member = (Dwarf_Die){0}; ++steps < MAX_STEPS && die_next_child(class, member);) {
        if (die_is_field(member) && !strcmp(die_name(member), name)) {
            *offset += die_number(member, DW_AT_data_member_location, 0);
            return true;
        }
    }
    return find_member(class, name, member, offset, 0, &steps);
}

/* A class of another namespace may have the same name. */
static bool is_reference_to(Dwarf_Die *parameter, Dwarf_Die *class)
{
    struct peeled reference = die_type(parameter);
    if (reference.tag != DW_TAG_reference_type && reference.tag != DW_TAG_rvalue_reference_type)
        return false;
    struct peeled target = die_type(&reference.die);
    return die_is_aggregate(target.tag) &&
           (target.die.addr == class->addr ||
            (target.die.cu != class->cu && !strcmp(die_name(&target.die), die_name(class))));
}

/* Returns the number of its parameters if `method` is a constructor that begins with a reference to
 * its class, and else 0. */
static unsigned copying_parameters(Dwarf_Die *method, Dwarf_Die *class)
{
    const char *class_name = die_name(class), *name = die_name(method);
    size_t length = strcspn(class_name, "<");
    if (strncmp(name, class_name, length) != 0 || name[length])
        return 0;
    unsigned count = 0;
    for (Dwarf_Die child = {0}; die_next_child(method, &child);)
        if (dwarf_tag(&child) == DW_TAG_formal_parameter && !die_flag(&child, DW_AT_artificial) &&
            !count++ && !is_reference_to(&child, class))
            return 0;
    return count;
}

static bool is_written_by_user(Dwarf_Die *method)
{
    return !die_flag(method, DW_AT_artificial) && !die_flag(method, DW_AT_deleted) &&
           die_number(method, DW_AT_defaulted, DW_DEFAULTED_no) != DW_DEFAULTED_in_class;
}

static enum passing passing_of(Dwarf_Die *class, unsigned depth, unsigned *steps);

static enum passing passing_of_field(Dwarf_Die *field, unsigned depth, unsigned *steps)
{
    struct peeled type = die_type(field);
    for (; type.tag == DW_TAG_array_type && depth < TYPE_MAX_DEPTH; depth++)
        type = die_type(&type.die);
    return die_is_aggregate(type.tag) ? passing_of(&type.die, depth + 1, steps) : PASSED_BY_VALUE;
}

/* "Non-trivial for the purposes of calls" in the Itanium C++ ABI. Clang says it outright. */
static enum passing passing_of(Dwarf_Die *class, unsigned depth, unsigned *steps)
{
    uint64_t convention = die_number(class, DW_AT_calling_convention, 0);
    if (convention == DW_CC_pass_by_reference || convention == DW_CC_pass_by_value)
        return convention == DW_CC_pass_by_reference ? PASSED_BY_REFERENCE : PASSED_BY_VALUE;
    enum passing passing = PASSED_BY_VALUE;
    unsigned constructors = 0, deleted = 0;
    for (Dwarf_Die child = {0}; passing != PASSED_BY_REFERENCE && depth < TYPE_MAX_DEPTH &&
                                ++*steps < MAX_STEPS && die_next_child(class, &child);) {
        if (dwarf_hasattr(&child, DW_AT_virtuality) && die_number(&child, DW_AT_virtuality, 0))
            return PASSED_BY_REFERENCE;
        enum passing own = die_is_field(&child) ? passing_of_field(&child, depth, steps) : passing;
        if (dwarf_tag(&child) == DW_TAG_subprogram) {
            unsigned count = copying_parameters(&child, class);
            if ((count || *die_name(&child) == '~') && is_written_by_user(&child))
                own = count > 1 ? PASSED_PERHAPS_BY_REFERENCE : PASSED_BY_REFERENCE;
            constructors += count == 1;
            deleted += count == 1 && die_flag(&child, DW_AT_deleted);
        }
        passing = MAX(passing, own);
    }
    return constructors && constructors == deleted ? PASSED_BY_REFERENCE : passing;
}

enum passing die_passing(Dwarf_Die *die)
{
    unsigned steps = 0;
    return passing_of(die, 0, &steps);
}
