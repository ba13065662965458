/* The command line. */
#pragma once

#include "base/arena.h"
#include "probe/config.h"
#include "sink/narrow.h"
#include "sink/tally.h"

enum action { ACTION_TRACE, ACTION_HELP, ACTION_FULL_HELP, ACTION_DEBUG_HELP, ACTION_VERSION };
enum colour_choice { COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER };

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CHROME,
    FORMAT_FOLDED,
    FORMAT_FLAMEGRAPH,
    FORMAT_PPROF,
};

/* In a number that has a default. */
#define OPTION_UNSET UINT32_MAX

struct options {
    enum action action;
    struct trace_config config;
    string_list header_names;
    const char *output_path, *save_path, *load_path, *allocs_path;

    struct display display; /* but for what depends on the output */
    unsigned format;        /* enum format */
    unsigned colour;        /* enum colour_choice */
    bool demangle, verbose, relative_time, no_default;
    uint32_t time_count; /* of -t */

    bool list;
    bool sql, waits, names;
    bool has_statements; /* the trace is one of --sql */
    bool summary, top;
    struct summary_options table;
    struct narrow_options narrow;
    const char *span_start, *span_end;
    bool wants_lines;   /* call_line() is going to be asked */
    bool has_variables; /* an option makes the engine send some */

    struct reporter *reporter;
    struct arena arena;
};

/* Warnings go to `reporter`. Call options_free() even after an error. */
struct error *options_parse(struct options *options, int argc, char **argv,
                            struct reporter *reporter);
void options_free(struct options *options);

/* For a trace of --sql, which a saved one turns out to be only when it is opened. */
void options_expect_statements(struct options *options);

/* The text that an action other than ACTION_TRACE prints. */
void options_describe(enum action action, struct buffer *out);
