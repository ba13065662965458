#include "cli/option_table.h"

enum { HELP_COLUMN = 26, HELP_WIDTH = 80 };

static const char usage[] = "Usage: ltrace [OPTIONS] [--] COMMAND [ARGUMENTS]\n"
                            "       ltrace [OPTIONS] -p PID | --load FILE\n"
                            "Show the library calls, system calls and signals of a program.\n";

static const char questions[] =
    "\n"
    "  Which SQL is slow?      ltrace --sql -c --by=line --tree -p PID\n"
    "  What else is slow?      ltrace --waits --slower-than=100ms -w 5 --tree -p PID\n"
    "  Where is it stuck?      ltrace --now -p PID\n"
    "  What does it call?      ltrace ls\n"
    "  What fails, and why?    ltrace --failed ls /nowhere\n"
    "  Who calls a function?   ltrace -e 'malloc+free' -w 3 ls\n"
    "  Where does the time go? ltrace -w 32 --format=flamegraph -o app.svg -p PID\n";

static const char filters[] =
    "\nA FILTER is globs, /regexes/ or %groups, joined by + and -: 'str*-strlen@MAIN'.\n";

static const char debug_help[] = "The MASK of -D is an octal sum of:\n"
                                 "   1  general progress\n"
                                 "  10  each event of a tracee\n"
                                 "  20  processes, threads and their modules\n"
                                 "  40  the functions that are selected\n"
                                 "-D 77 shows all. The messages may change between releases.\n";

static void add_row(const struct option_row *row, struct buffer *out)
{
    size_t start = out->size;
    if (row->letter)
        buffer_add_format(out, "  -%c%s", row->letter, row->name ? ", " : "");
    else
        buffer_add_text(out, "  ");
    if (row->name)
        buffer_add_format(out, "--%s", row->name);
    if (row->argument && *row->argument == '[')
        buffer_add_format(out, "[=%s", row->argument + 1);
    else if (row->argument)
        buffer_add_format(out, "%c%s", row->name ? '=' : ' ', row->argument);
    size_t width = out->size - start;
    buffer_add_repeated(out, ' ', width < HELP_COLUMN ? HELP_COLUMN - width : 1);
    buffer_add_format(out, "%s\n", row->help);
}

static void add_other_names(struct buffer *out)
{
    size_t line_start = out->size + 1;
    buffer_add_text(out, "\nAlso:");
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (!row->apply || !row->help || row->is_common)
            continue;
        size_t width = row->letter ? strlen(" -x") : strlen(" --") + strlen(row->name);
        if (out->size - line_start + width > HELP_WIDTH) {
            line_start = out->size + 1;
            buffer_add_text(out, "\n ");
        }
        if (row->letter)
            buffer_add_format(out, " -%c", row->letter);
        else
            buffer_add_format(out, " --%s", row->name);
    }
    buffer_add_char(out, '\n');
}

/* It fits two screens of 24 lines. */
static void add_short_help(struct buffer *out)
{
    buffer_add_format(out, "%s%s\nCommon options:\n", usage, questions);
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++)
        if (row->is_common)
            add_row(row, out);
    add_other_names(out);
    buffer_add_format(out, "%sltrace --help=all describes every option, and man ltrace the rest.\n",
                      filters);
}

static void add_full_help(struct buffer *out)
{
    buffer_add_text(out, usage);
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (!row->apply)
            buffer_add_format(out, "\n%s:\n", row->help);
        else if (row->help)
            add_row(row, out);
    }
    buffer_add_format(out, "%sThe manuals have the rest: man ltrace, man ltrace.conf.\n", filters);
}

void options_describe(enum action action, struct buffer *out)
{
    if (action == ACTION_VERSION)
        buffer_add_text(out, "ltrace (ltrace-ng) " LTRACE_VERSION "\n");
    else if (action == ACTION_DEBUG_HELP)
        buffer_add_text(out, debug_help);
    else if (action == ACTION_FULL_HELP)
        add_full_help(out);
    else
        add_short_help(out);
}
