/* The filters of -e, -x and -l: which symbols of which modules are selected. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* A union of the options of one kind. */
struct filter;

struct filter_module {
    const char *name; /* SONAME, else base name */
    const char *path;
    bool is_main;
};

struct filter *filter_new(void);
void filter_free(struct filter *filter);

/* Adds the text of one -e or -x option. */
struct error *filter_add(struct filter *filter, const char *text);

/* Adds the text of one -l option: every symbol of the libraries that it matches. */
struct error *filter_add_library(struct filter *filter, const char *text);

struct filter_groups {
    /* Appends the names and globs of a group, which must outlive the filter. */
    struct error *(*expand)(struct filter_groups *self, const char *name, string_list *members);
};

/* Makes each rule for a symbol "%NAME" one for the members of that group. */
struct error *filter_resolve_groups(struct filter *filter, struct filter_groups *groups);

/* From now on a symbol also matches by its demangled name, with or without its parameters. */
void filter_match_demangled(struct filter *filter);

bool filter_is_empty(const struct filter *filter);

/* A filter narrowed to one module, quick to ask about many symbols. NULL if it can select
 * nothing there. */
struct filter_view *filter_view_new(struct filter *filter, const struct filter_module *module);
void filter_view_free(struct filter_view *view);

/* Also notes which rules have selected something. A function's name stands for its clones too. */
bool filter_view_selects(struct filter_view *view, const char *symbol);

/* The addresses that rules give in place of names, one per call; start with *at = 0. */
bool filter_view_next_address(struct filter_view *view, size_t *at, address_t *address);

/* The selecting rules that have selected nothing, as typed, one per call; start with *at = 0.
 * NULL at the end. A wildcard counts only if its whole option has selected nothing. */
const char *filter_next_unmatched(const struct filter *filter, size_t *at);
