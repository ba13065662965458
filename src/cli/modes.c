/* A mode is a fact about the command line, and a rule says which modes exclude or need others. */
#include "cli/modes.h"

enum mode {
    ALWAYS,

    /* Where the calls come from. */
    COMMAND,
    PIDS,
    TREE,
    CGROUP,
    LOAD,
    USER,

    /* Which calls. */
    NO_DEFAULT,
    IMPORTS,
    OTHER_SELECTION,
    SPAN,
    NARROW,
    MAX_CALLS,
    BEFORE,

    /* What is done with them. */
    VARIABLES,
    DROP,
    INJECT,
    HOOK,
    BREAKPOINTS,
    BUDGET,
    NOW,
    LIST,
    SAVE,
    ALLOCS,
    OUTPUT,
    SUMMARY,
    TOP,
    JSON,
    PROFILE_FORMAT, /* any other but text */
    RELATIVE_TIME,
    TIME_OF_DAY,

    MODE_COUNT
};

_Static_assert(MODE_COUNT <= 64, "a set of modes is one word");

#define M(mode) (UINT64_C(1) << (mode))
#define LIVE (M(COMMAND) | M(PIDS) | M(CGROUP))
#define ANY_FORMAT (M(JSON) | M(PROFILE_FORMAT))

static uint64_t modes_of(const struct options *options)
{
    const struct trace_config *config = &options->config;
    const bool holds[MODE_COUNT] = {
        [ALWAYS] = true,
        [COMMAND] = config->command,
        [PIDS] = config->pids.count,
        [TREE] = config->tree,
        [CGROUP] = config->cgroup,
        [LOAD] = options->load_path,
        [USER] = config->user,
        [NO_DEFAULT] = options->no_default,
        [IMPORTS] = !filter_is_empty(config->imports) || options->waits,
        [OTHER_SELECTION] = !filter_is_empty(config->libraries) ||
                            !filter_is_empty(config->entries) || !filter_is_empty(config->usdt) ||
                            config->all_syscalls || config->syscalls.count || options->sql,
        [SPAN] = options->span_start,
        [NARROW] = narrow_judges_calls(&options->narrow),
        [BEFORE] = options->narrow.before,
        [MAX_CALLS] = options->narrow.max_calls,
        [VARIABLES] = options->has_variables,
        [DROP] = config->drop,
        [INJECT] = config->injections.count,
        [HOOK] = config->hook_path,
        [BREAKPOINTS] = config->engine == CHOOSE_BREAKPOINTS,
        [BUDGET] = config->max_overhead > 0,
        [NOW] = config->now,
        [LIST] = options->list,
        [SAVE] = options->save_path,
        [ALLOCS] = options->allocs_path,
        [OUTPUT] = options->output_path,
        [SUMMARY] = options->summary,
        [TOP] = options->top,
        [JSON] = options->format == FORMAT_JSON,
        [PROFILE_FORMAT] = options->format > FORMAT_JSON,
        [RELATIVE_TIME] = options->relative_time,
        [TIME_OF_DAY] = options->time_count,
    };
    uint64_t modes = 0;
    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        modes |= holds[mode] ? M(mode) : 0;
    return modes;
}

/* With `mode`, none of `excludes` may hold, and one of `needs` must, if it has any. */
static const struct rule {
    enum mode mode;
    uint64_t excludes, needs;
    const char *message;
} rules[] = {
    {TREE, 0, M(PIDS), "--tree needs -p PID; for a command, -f follows all its children"},
    {NOW, M(COMMAND) | M(LOAD), M(PIDS) | M(CGROUP),
     "--now looks at running processes, so it needs -p PID or --cgroup, and no command or --load"},
    {NOW,
     M(IMPORTS) | M(OTHER_SELECTION) | M(SPAN) | M(NARROW) | M(MAX_CALLS) | M(VARIABLES) | M(LIST) |
         M(SAVE) | M(ALLOCS) | M(SUMMARY) | M(PROFILE_FORMAT),
     0,
     "--now traces no calls, and prints text or json; leave out --sql, --waits, -e, -x, -S, -c, "
     "--slower-than, --save and the like"},
    {LIST, M(TREE) | M(CGROUP), 0,
     "--list looks at the processes that -p names, so it has no --tree or --cgroup"},
    {LIST, M(LOAD), LIVE, "--list needs a command, -p PID or a library file"},
    {ALWAYS, 0, LIVE | M(LOAD),
     "nothing to trace: give a command, -p PID or --load FILE; ltrace --help says more"},
    {LOAD, LIVE | M(SAVE), 0,
     "--load shows a saved trace, so it cannot have a command, -p or --save"},
    {LOAD, M(VARIABLES), 0, "--show and --hook work on a live process; give them with --save"},
    {ALLOCS, M(DROP), 0, "--allocs needs every call, so it cannot have --drop"},
    {ALLOCS, M(BUDGET), 0, "--allocs needs every call, so it cannot have --max-overhead"},
    {INJECT, M(LOAD) | M(ALLOCS) | M(NOW), 0,
     "--inject changes the calls of a live trace, so it has no --load, --allocs or --now"},
    {INJECT, M(BUDGET), 0, "--inject counts every call, so it cannot have --max-overhead"},
    {HOOK, M(BREAKPOINTS), 0, "--hook runs inside the process, so leave out --engine=breakpoints"},
    {USER, 0, M(COMMAND), "-u needs a command to run as that user"},
    {NO_DEFAULT, M(IMPORTS), 0,
     "-L and -g drop the calls that -e selects; leave them out, or use -x"},
    {ALLOCS, M(IMPORTS) | M(OTHER_SELECTION) | M(SPAN) | M(MAX_CALLS) | M(NARROW), 0,
     "--allocs selects all allocation calls itself; leave out -e, -x, -l, -S, --max-calls and the "
     "like"},
    {ALLOCS, M(LOAD) | M(SAVE) | M(OUTPUT) | M(SUMMARY) | ANY_FORMAT | M(VARIABLES), 0,
     "--allocs writes only its own file, which ltrace-allocs stats shows; leave out -o, -c, "
     "--format, --save, --load and the like"},
    {BEFORE, M(SUMMARY), M(NARROW),
     "--before adds lines to those that --slower-than, --failed or --match keeps, so it needs one "
     "of them, and no summary"},
    {RELATIVE_TIME, M(TIME_OF_DAY), 0, "-r and -t both set the time of a line; choose one"},
    {SAVE, M(SUMMARY) | ANY_FORMAT | M(OUTPUT) | M(SPAN) | M(NARROW), 0,
     "--save keeps every selected call and shows none; give -o, -c, --format, --slower-than and "
     "the like to --load"},
    {LIST, M(SAVE) | M(ALLOCS) | M(TOP) | M(PROFILE_FORMAT), 0,
     "--list prints a table, as text or json, so it has no --save, --allocs, --top or other "
     "--format"},
    {SUMMARY, M(PROFILE_FORMAT), 0, "a summary is a table, so its --format is text or json"},
    {TOP, ANY_FORMAT, 0, "--top draws on a terminal, so it has no --format"},
};

bool modes_select_calls(const struct options *options)
{
    return modes_of(options) & (M(IMPORTS) | M(OTHER_SELECTION) | M(SPAN));
}

const char *modes_conflict(const struct options *options)
{
    uint64_t modes = modes_of(options);
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (modes & M(rule->mode) &&
            (modes & rule->excludes || (rule->needs && !(modes & rule->needs))))
            return rule->message;
    return NULL;
}
