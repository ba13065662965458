#include "cli/option_table.h"

enum { HELP_COLUMN = 27 };

static const char usage[] = "Usage: ltrace [OPTIONS] [--] COMMAND [ARGUMENTS]\n"
                            "       ltrace [OPTIONS] -p PID\n"
                            "       ltrace [OPTIONS] --load FILE\n"
                            "       ltrace [OPTIONS] --list COMMAND | LIBRARY | -p PID\n"
                            "Show the library calls, system calls and signals of a program.\n";

static const char examples[] =
    "\nA FILTER is globs or /regexes/, joined by + and -: 'str*-strlen@MAIN'.\n"
    "The manual has the rest: man ltrace, man ltrace.conf.\n"
    "\nExamples:\n"
    "  ltrace ls                                    the calls that ls makes\n"
    "  ltrace -e 'malloc+free' -w 3 ./app           who allocates\n"
    "  ltrace --failed -e '*open*' ./app            files that are not there\n"
    "  ltrace -T --slower-than=100ms -p PID         the slow calls of a live process\n"
    "  ltrace -c --by=arg2 -gx mysql_real_query -p PID       SQL, by total time\n"
    "  ltrace -w 32 --format=flamegraph -o app.svg ./app     where the time goes\n";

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

static void add_help(struct buffer *out)
{
    buffer_add_text(out, usage);
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (!row->apply)
            buffer_add_format(out, "\n%s:\n", row->help);
        else if (row->help)
            add_row(row, out);
    }
    buffer_add_text(out, examples);
}

void options_describe(enum action action, struct buffer *out)
{
    if (action == ACTION_VERSION)
        buffer_add_text(out, "ltrace (ltrace-ng) " LTRACE_VERSION "\n");
    else if (action == ACTION_DEBUG_HELP)
        buffer_add_text(out, debug_help);
    else
        add_help(out);
}
