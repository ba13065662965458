/* One row for each option, from which both the parser and --help work. */
#pragma once

#include "cli/options.h"

struct option_row {
    char letter;          /* or 0 */
    const char *name;     /* or NULL */
    const char *argument; /* how the help calls it; NULL if there is none */
    const char *help;     /* NULL leaves it out. A row with nothing else is a heading */

    /* The error need not name the option. */
    struct error *(*apply)(struct options *options, const struct option_row *row, const char *text);

    /* For an `apply` that serves many options. */
    size_t field; /* offset in struct options */
    uint32_t least, most;

    bool is_common; /* the short help describes it, and only names the others */
};

extern const struct option_row option_rows[];
extern const size_t option_row_count;
