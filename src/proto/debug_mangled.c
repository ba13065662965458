/* Compares the parameters of a C++ function's entry with those of its mangled name. */
#include "base/demangle.h"
#include "proto/debug.h"

#include <dwarf.h>
#include <string.h>

struct spelling {
    const char *text;
    size_t length;
};

/* Splits the last list in parentheses, from its end. */
static size_t split_parameters(const char *name, struct spelling *items)
{
    const char *end = strrchr(name, ')');
    size_t count = 0;
    int depth = 0;
    for (const char *at = end; at && at-- > name && count < PROTOTYPE_MAX_PARAMETERS;) {
        if (!depth && (*at == ',' || *at == '(')) {
            const char *start = at + 1 + (*at == ',');
            if (start < end && strncmp(start, "...", 3) != 0) {
                memmove(items + 1, items, count++ * sizeof *items);
                items[0] = (struct spelling){start, end - start};
            }
            if (*at == '(')
                return count;
            end = at;
        } else {
            depth += !!strchr(")>]}", *at) - !!strchr("(<[{", *at);
        }
    }
    return 0;
}

/* Of ns::Outer<int>::Inner<char>, gives Inner. */
static struct spelling last_name(struct spelling type)
{
    struct spelling name = {type.text, 0};
    int depth = 0;
    for (const char *at = type.text; at < type.text + type.length; at++) {
        depth += (*at == '<') - (*at == '>');
        if (!depth && *at == ':')
            name = (struct spelling){at + 1, 0};
        else if (!depth && at == name.text + name.length)
            name.length++;
    }
    return name;
}

static bool is_class_or_enum(struct spelling type)
{
    static const char built_in[][10] = {"bool",    "char",     "signed",   "unsigned", "short",
                                        "int",     "long",     "float",    "double",   "wchar_t",
                                        "char8_t", "char16_t", "char32_t", "__int128", "decltype"};
    size_t first_word = MIN(strcspn(type.text, " ("), type.length);
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (first_word == strlen(built_in[i]) && !memcmp(type.text, built_in[i], first_word))
            return false;
    return !strchr("*&)]", type.text[type.length - 1]);
}

static bool is_spelled(Dwarf_Die *parameter, struct spelling spelling)
{
    struct peeled type = die_type(parameter);
    if (!die_is_aggregate(type.tag) && type.tag != DW_TAG_enumeration_type)
        return !is_class_or_enum(spelling);
    const char *name = die_name(&type.die);
    struct spelling last = last_name(spelling);
    return *name ? strcspn(name, "<") == last.length && !memcmp(name, last.text, last.length)
                 : is_class_or_enum(spelling);
}

/* Of several neighbours of one class, the last are taken to be missing. */
uint64_t debug_omitted_parameters(Dwarf_Die *function)
{
    char *name = demangle(die_symbol(function), true);
    struct spelling spellings[PROTOTYPE_MAX_PARAMETERS];
    size_t count = name ? split_parameters(name, spellings) : 0, next = 0, hidden = 0;
    uint64_t omitted = 0;
    bool agrees = true;
    for (Dwarf_Die child = {0}; agrees && die_next_child(function, &child);) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        if (die_flag(&child, DW_AT_artificial)) {
            hidden++;
            continue;
        }
        while (next < count && !is_spelled(&child, spellings[next]))
            omitted |= UINT64_C(1) << next++;
        agrees = next++ < count;
    }
    for (; next < count; next++)
        omitted |= UINT64_C(1) << next;
    for (size_t i = 0; i < count; i++)
        agrees &= !(omitted >> i & 1) || is_class_or_enum(spellings[i]);
    free(name);
    return agrees && hidden + count <= PROTOTYPE_MAX_PARAMETERS && count ? omitted << hidden : 0;
}
