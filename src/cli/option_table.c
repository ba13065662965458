#include "cli/option_table.h"

#include "cli/inject_option.h"
#include "cli/option_values.h"
#include "sink/history.h"
#include "sysdeps/members.h"

#include <ctype.h>

#define AT(member) .field = offsetof(struct options, member)
#define COMMON .is_common = true

#define UNUSED __attribute__((unused))

static struct error *add_pid(struct options *options, const char *text)
{
    uint64_t pid;
    struct error *error = option_read_number(text, 10, 1, INT32_MAX, &pid);
    if (error) {
        error_free(error);
        if (isalpha((unsigned char)*text))
            return error_new("'%s' is not a process id; for a name, write -p $(pidof %s)", text,
                             text);
        return error_new("'%s' is not a process id; write -p 812 or -p 812,813", text);
    }
    VECTOR_EACH (earlier, &options->config.pids)
        if (*earlier == (pid_t)pid)
            return NULL;
    VECTOR_PUSH(&options->config.pids, (pid_t)pid);
    return NULL;
}

static struct error *add_pids(struct options *options, UNUSED const struct option_row *row,
                              const char *text)
{
    static const char separators[] = ", \t\r\n";
    struct error *error = NULL;
    if (!text[strspn(text, separators)])
        return error_new("the list of processes is empty");
    while (!error && *(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        error = add_pid(options, arena_substring(&options->arena, text, length));
        text += length;
    }
    return error;
}

static struct error *set_cgroup(struct options *options, UNUSED const struct option_row *row,
                                const char *text)
{
    if (options->config.cgroup)
        return error_new("there can be only one; name a group that is above both");
    char *folder;
    struct error *error = members_find_cgroup(text, &folder);
    if (error)
        return error;
    options->config.cgroup = arena_substring(&options->arena, folder, strlen(folder));
    free(folder);
    return NULL;
}

static struct error *add_library(struct options *options, UNUSED const struct option_row *row,
                                 const char *text)
{
    return filter_add_library(options->config.libraries, text);
}

static struct error *add_startup_symbol(struct options *options,
                                        UNUSED const struct option_row *row, const char *text)
{
    report(options->reporter, "-X is obsolete, and taken as -x");
    return filter_add(options->config.entries, text);
}

static struct error *add_syscalls(struct options *options, UNUSED const struct option_row *row,
                                  const char *text)
{
    size_t before = options->config.syscalls.count;
    option_split(options, text, ',', &options->config.syscalls);
    if (options->config.syscalls.count == before)
        return error_new("name a system call, as in --syscalls=openat,close");
    return NULL;
}

static struct error *add_prototypes(struct options *options, UNUSED const struct option_row *row,
                                    const char *text)
{
    option_split(options, text, ':', &options->config.prototype_paths);
    return NULL;
}

static struct error *add_header(struct options *options, UNUSED const struct option_row *row,
                                const char *text)
{
    VECTOR_PUSH(&options->header_names, text);
    return NULL;
}

static struct error *add_variable(struct options *options, UNUSED const struct option_row *row,
                                  const char *text)
{
    if (!*text || *text == ':')
        return error_new("name a variable, as in --show=optind or --show=optarg:string");
    VECTOR_PUSH(&options->config.variables, text);
    return NULL;
}

static struct error *add_time(struct options *options, UNUSED const struct option_row *row,
                              UNUSED const char *text)
{
    options->time_count++;
    return NULL;
}

static struct error *set_colour(struct options *options, UNUSED const struct option_row *row,
                                const char *text)
{
    static const char *const words[] = {"auto", "always", "never", NULL};
    return option_read_word(text ? text : "always", words, &options->colour);
}

static struct error *set_format(struct options *options, UNUSED const struct option_row *row,
                                const char *text)
{
    static const char *const words[] = {"text",       "json",  "chrome", "folded",
                                        "flamegraph", "pprof", NULL};
    return option_read_word(text, words, &options->format);
}

static struct error *set_engine(struct options *options, UNUSED const struct option_row *row,
                                const char *text)
{
    static const char *const words[] = {"auto", "breakpoints", "fast", NULL};
    return option_read_word(text ? text : "fast", words, &options->config.engine);
}

static struct error *set_overhead(struct options *options, UNUSED const struct option_row *row,
                                  const char *text)
{
    char *end;
    double percent = strtod(text, &end);
    options->config.max_overhead = percent / 100;
    if (end == text + strspn(text, "0123456789.") && (!*end || !strcmp(end, "%")) &&
        percent >= 0.1 && percent <= 10000)
        return NULL;
    return error_new("'%s' is not a percentage from 0.1 to 10000, such as 5%%", text);
}

static struct error *set_sort(struct options *options, UNUSED const struct option_row *row,
                              const char *text)
{
    const char *words[COLUMN_COUNT + 1] = {0};
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        words[column] = column_name(column);
    unsigned column;
    struct error *error = option_read_word(text, words, &column);
    options->table.sort = (enum column)column;
    options->table.stats |= column >= COLUMN_SELF;
    options->summary = true;
    return error;
}

static struct error *add_keys(struct options *options, UNUSED const struct option_row *row,
                              const char *text)
{
    string_list names = {0};
    option_split(options, text, ',', &names);
    struct error *error = names.count ? NULL : error_new("name a key, as in --by=arg1");
    for (size_t i = 0; i < names.count && !error; i++)
        error = keys_add(&options->table.keys, names.items[i]);
    VECTOR_FREE(&names);
    return error;
}

static struct error *set_match(struct options *options, UNUSED const struct option_row *row,
                               const char *text)
{
    return narrow_add_pattern(&options->narrow, text);
}

/* A bare number is seconds, as for --duration, but here milliseconds are often what was meant. */
static struct error *set_threshold(struct options *options, const struct option_row *row,
                                   const char *text)
{
    struct error *error = option_set_duration(options, row, text);
    if (!error && options->narrow.slower_than_ns && !text[strspn(text, "0123456789.")])
        report(options->reporter,
               "--slower-than: %s has no unit, so it is taken as seconds; write %ss or %sms", text,
               text, text);
    return error;
}

static struct error *set_span(struct options *options, UNUSED const struct option_row *row,
                              const char *text)
{
    const char *dots = strstr(text, "..");
    if (options->span_start)
        return error_new("there can be only one span");
    if (!dots || dots == text || !dots[2] || dots[2] == '.')
        return error_new("'%s' is not two names, as in --span=send_query..read_result", text);
    options->span_start = arena_substring(&options->arena, text, dots - text);
    options->span_end = dots + 2;
    return NULL;
}

static struct error *set_debug(struct options *options, UNUSED const struct option_row *row,
                               const char *text)
{
    if (!strcmp(text, "h") || !strcmp(text, "help")) {
        options->action = ACTION_DEBUG_HELP;
        return NULL;
    }
    uint64_t mask;
    struct error *error = option_read_number(text, 8, 0, UINT32_MAX, &mask);
    options->config.debug = (unsigned)mask;
    if (!error)
        return NULL;
    error_free(error);
    return error_new("'%s' is not an octal mask; -Dh explains it", text);
}

static struct error *ask_help(struct options *options, UNUSED const struct option_row *row,
                              const char *text)
{
    options->action = text ? ACTION_FULL_HELP : ACTION_HELP;
    return text && strcmp(text, "all") != 0 ? error_new("'%s' is not known; use all", text) : NULL;
}

static struct error *ask_version(struct options *options, UNUSED const struct option_row *row,
                                 UNUSED const char *text)
{
    options->action = ACTION_VERSION;
    return NULL;
}

/* An argument in brackets is optional, and only the long name takes it. */
/* clang-format off */
const struct option_row option_rows[] = {
    {.help = "What to trace (by default, the calls that the program makes to libraries)"},
    {'p', NULL, "PIDS", "attach to running processes; Ctrl-C detaches", .apply = add_pids, COMMON},
    {0, "tree", NULL, "with -p, all their present and later descendants too", option_set_flag, AT(config.tree), COMMON},
    {0, "cgroup", "PATH", "attach to a systemd unit or a container", .apply = set_cgroup},
    {'f', NULL, NULL, "follow child processes", option_set_flag, AT(config.follow), COMMON},
    {'u', NULL, "USER", "run the command as that user", option_set_text, AT(config.user)},
    {0, "sql", NULL, "statements for MySQL, MariaDB, PostgreSQL and SQLite", option_set_flag, AT(sql), COMMON},
    {0, "waits", NULL, "calls that wait: network, disk, locks, sleeps...", option_set_flag, AT(waits), COMMON},
    {'e', NULL, "FILTER", "calls to SYMBOL[@LIBRARY that makes them]", option_add_filter, AT(config.imports), COMMON},
    {'x', NULL, "FILTER", "entries to SYMBOL[@LIBRARY that defines it]", option_add_filter, AT(config.entries), COMMON},
    {'l', "library", "LIBRARY", "calls to all that a library exports", .apply = add_library},
    {'L', NULL, NULL, "drop the default, the program's calls to libraries", option_set_flag, AT(no_default), COMMON},
    {'g', "no-plt", NULL, "as -L, and show names without their library", option_set_flag, AT(config.bare_names)},
    {'X', NULL, "SYMBOL", NULL, .apply = add_startup_symbol},
    {'S', NULL, NULL, "system calls too", option_set_flag, AT(config.all_syscalls), COMMON},
    {0, "syscalls", "LIST", "only these system calls", .apply = add_syscalls},
    {0, "no-seccomp", NULL, "with -f, do not select them by a seccomp filter", option_set_flag, AT(config.no_seccomp)},
    {0, "probe", "PROVIDER:NAME", "USDT probes; globs are allowed", option_add_filter, AT(config.usdt)},
    {0, "now", NULL, "print where every thread is, and detach", option_set_flag, AT(config.now), COMMON},
    {0, "list", NULL, "print what is selected, and run nothing", option_set_flag, AT(list)},

    {.help = "Which calls to keep"},
    {0, "slower-than", "TIME", "only calls that take longer, such as 100ms", set_threshold, AT(narrow.slower_than_ns), COMMON},
    {0, "failed", NULL, "only calls that fail", option_set_flag, AT(narrow.failed), COMMON},
    {0, "match", "REGEX", "only calls whose 'name(arguments) = result' matches", .apply = set_match},
    {0, "before", "N", "and the N calls that a thread made before each", option_set_number, AT(narrow.before), .least = 1, .most = HISTORY_MAX_LENGTH},
    {0, "span", "START..END", "from START's entry to END's return, as one call", .apply = set_span},
    {0, "max-calls", "N", "detach after N calls", option_set_count, AT(narrow.max_calls)},
    {0, "duration", "TIME", "detach after that time", option_set_duration, AT(config.duration_ns), .least = 1, COMMON},

    {.help = "What to show"},
    {'F', "config", "PATHS", "prototype files and folders, separated by ':'", .apply = add_prototypes, COMMON},
    {0, "header", "FILE", "prototypes from a C header, such as libxml/parser.h", .apply = add_header},
    {'s', NULL, "N", "at most N characters of a string (32)", option_set_number, AT(config.limits.string), .most = INT32_MAX, COMMON},
    {'A', NULL, "N", "at most N elements of an array (4)", option_set_number, AT(config.limits.array), .most = INT32_MAX},
    {'y', "decode-fds", NULL, "name descriptors, streams, functions and variables", option_set_flag, AT(names), COMMON},
    {'v', "verbose", NULL, "names of parameters and fields, and UTF-8 as text", option_set_flag, AT(verbose)},
    {'t', NULL, NULL, "the time; -tt with microseconds, -ttt since 1970", .apply = add_time, COMMON},
    {'r', NULL, NULL, "the time since the line before", option_set_flag, AT(relative_time)},
    {'T', NULL, NULL, "how long each call took", option_set_flag, AT(display.durations), COMMON},
    {'i', NULL, NULL, "each call's return address", option_set_flag, AT(display.addresses)},
    {'w', "where", "N", "N native frames, and N of the application", option_set_number, AT(config.shown_depth), .least = 1, .most = 10000, COMMON},
    {0, "show", "NAME[:TYPE]", "a global variable's value at each call", .apply = add_variable},
    {'C', "demangle", NULL, "C++ and Rust names; filters match them too", option_set_flag, AT(demangle)},
    {'n', "indent", "N", "indent nested calls by N spaces", option_set_number, AT(display.indent), .most = 20},
    {'a', "align", "N", "put '=' in column N", option_set_number, AT(display.align), .most = 10000},
    {'b', "no-signals", NULL, "leave out signals", option_set_flag, AT(display.hide_signals)},
    {0, "classic", NULL, "lines as ltrace 0.8.1 writes them, for old scripts", option_set_flag, AT(config.classic)},
    {0, "color", "[WHEN]", "auto, always or never", .apply = set_colour},

    {.help = "Summaries"},
    {'c', NULL, NULL, "a table of time and calls, instead of lines", option_set_flag, AT(summary), COMMON},
    {0, "stats", NULL, "add self time, failures, min, p50, p99 and max", option_set_flag, AT(table.stats)},
    {0, "histogram", NULL, "draw each row's durations", option_set_flag, AT(table.histogram)},
    {0, "by", "KEYS", "split by line, argN, result, caller, stack, thread...", .apply = add_keys, COMMON},
    {0, "sort", "COLUMN", "time, average, calls, name, or a column of --stats", .apply = set_sort},
    {0, "top", NULL, "the table, live on the terminal", option_set_flag, AT(top)},

    {.help = "Changing what the program sees"},
    {0, "inject", "NAME:HOW", "error=ERRNO, retval=N or delay=TIME; :when=FIRST+STEP", .apply = inject_option_add},

    {.help = "Cost"},
    {0, "max-overhead", "PERCENT", "slow no thread by more; the hottest calls give way", .apply = set_overhead, COMMON},
    {0, "engine", "ENGINE", "auto, breakpoints or fast (patches from the start)", .apply = set_engine},
    {0, "fast", NULL, "--engine=fast", .apply = set_engine},
    {0, "drop", NULL, "--fast, but lose calls rather than wait for output", option_set_flag, AT(config.drop)},
    {0, "hook", "FILE.so", "--fast, and run your own code at each call", option_set_text, AT(config.hook_path)},

    {.help = "Output"},
    {'o', "output", "FILE", "write there instead of to stderr", option_set_text, AT(output_path), COMMON},
    {0, "format", "FORMAT", "text, json, chrome, folded, flamegraph or pprof", .apply = set_format, COMMON},
    {0, "save", "FILE", "save the trace instead of showing it", option_set_text, AT(save_path)},
    {0, "load", "FILE", "show a saved trace, on stdout", option_set_text, AT(load_path)},
    {0, "allocs", "FILE", "record every allocation, for ltrace-allocs", option_set_text, AT(allocs_path)},
    {'D', "debug", "MASK", "ltrace's own diagnostics; -Dh explains MASK", .apply = set_debug},
    {'h', "help", "[all]", "print the common options, or all", .apply = ask_help},
    {'V', "version", NULL, "print the version", .apply = ask_version},
};
/* clang-format on */

const size_t option_row_count = COUNT_OF(option_rows);
