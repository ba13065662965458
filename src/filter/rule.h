/* The rules that the text of a filter stands for. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "filter/filter.h"
#include "filter/pattern.h"

struct filter_rule {
    char *text; /* as typed */
    bool selects;
    struct pattern symbol, library;
    bool library_is_path;
    address_t address; /* if `symbol` is one; else 0 */

    /* The library's path with symbolic links resolved, or NULL. For a glob, that of the
     * directories before the first wildcard, and `glob_rest` is what follows them. */
    char *real_path;
    const char *glob_rest;

    /* Of the group that `symbol` names. */
    bool is_group;
    struct name_map member_names;
    string_list member_globs;

    size_t index, option;
    struct filter_rule *next_of_name;
    char *clue; /* text that a mangled name must hold to be worth demangling, or NULL */
    bool has_selected;
};

typedef VECTOR(struct filter_rule *) filter_rule_list;

/* These append to `rules`, even when they fail. */
struct error *filter_parse(const char *text, filter_rule_list *rules);
struct error *filter_parse_library(const char *text, filter_rule_list *rules);

void filter_rule_free(struct filter_rule *rule);
