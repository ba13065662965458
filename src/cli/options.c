/* Reads the command line, checks that its options agree, and works out what they imply. */
#include "cli/options.h"

#include "allocs/format/functions.h"
#include "base/nearest.h"
#include "cli/groups.h"
#include "cli/inject_option.h"
#include "cli/modes.h"
#include "cli/option_table.h"
#include "header/header.h"

#include <getopt.h>
#include <limits.h>

enum {
    FIRST_LONG_CODE = 256, /* plus the index of the row */
    DEFAULT_STRING = 32,
    DEFAULT_KEY_STRING = 256, /* strings that differ late must not share a row */
    DEFAULT_ARRAY = 4,
    DEFAULT_KEY_FRAMES = 16,
    DEFAULT_NOW_FRAMES = 64,
    SEARCHED_NATIVE_FRAMES = 32, /* for the line that made a call */
    SEARCHED_APP_FRAMES = 256,
};

static const double waits_overhead = 0.05;

static const struct option_row *row_of(int code)
{
    if (code >= FIRST_LONG_CODE)
        return &option_rows[code - FIRST_LONG_CODE];
    for (size_t i = 0; code && i < option_row_count; i++)
        if (option_rows[i].letter == code)
            return &option_rows[i];
    return NULL;
}

static void describe_to_getopt(struct buffer *letters, struct option *names)
{
    buffer_add_text(letters, "+:");
    for (size_t i = 0; i < option_row_count; i++) {
        const struct option_row *row = &option_rows[i];
        int argument = !row->argument          ? no_argument
                       : *row->argument == '[' ? optional_argument
                                               : required_argument;
        if (row->letter) {
            buffer_add_char(letters, row->letter);
            buffer_add_repeated(letters, ':', argument == required_argument);
        }
        if (row->name)
            *names++ = (struct option){row->name, argument, NULL, FIRST_LONG_CODE + (int)i};
    }
}

/* `word` is --NAME or --NAME=VALUE, and NAME starts no option or several. */
static struct error *explain_unknown(const char *word)
{
    int length = (int)strcspn(word, "=");
    struct buffer matches = {0};
    struct nearest nearest;
    nearest_init(&nearest, word, (size_t)length);
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (!row->name)
            continue;
        char *name = alloc_format("--%s", row->name);
        if (length > 2 && !strncmp(name, word, length))
            buffer_add_format(&matches, "%s%s", matches.size ? ", " : "", name);
        nearest_offer(&nearest, name, NULL);
        free(name);
    }
    char *question = nearest_finish(&nearest);
    struct error *error = matches.size
                              ? error_new("%.*s is short for several options; write one of %s",
                                          length, word, buffer_text(&matches))
                              : error_new("there is no option %.*s; ltrace --help lists them%s",
                                          length, word, question);
    free(question);
    buffer_free(&matches);
    return error;
}

/* -sql is -s with the value "ql", so the error says nothing of what was meant. */
static struct error *explain_single_dash(struct error *error, char **words, int count)
{
    for (int i = 1; i < count; i++) {
        const char *word = words[i];
        int length = (int)strcspn(word, "=");
        for (size_t j = 0; *word == '-' && j < option_row_count; j++) {
            const char *name = option_rows[j].name;
            if (!name || (int)strlen(name) != length - 1 ||
                strncmp(name, word + 1, length - 1) != 0)
                continue;
            struct error *longer =
                error_new("%s; for --%s, write two dashes", error_message(error), name);
            error_free(error);
            return longer;
        }
    }
    return error;
}

static struct error *apply(struct options *options, int code, const char *word)
{
    bool is_wrong = code == '?' || code == ':';
    int meant = is_wrong ? optopt : code;
    const struct option_row *row = row_of(meant);
    if (!row && meant)
        return error_new("there is no option -%c; ltrace --help lists them", meant);
    if (!row)
        return explain_unknown(word);

    struct error *error = code == ':'   ? error_new("its %s is missing", row->argument)
                          : code == '?' ? error_new("it takes no value")
                                        : row->apply(options, row, optarg);
    if (!error)
        return NULL;
    return meant >= FIRST_LONG_CODE ? error_wrap(error, "--%s", row->name)
                                    : error_wrap(error, "-%c", row->letter);
}

static bool is_number(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

static struct error *read_words(struct options *options, int argc, char **argv)
{
    struct buffer letters = {0};
    struct option *names = alloc_zeroed(option_row_count + 1, sizeof *names);
    describe_to_getopt(&letters, names);
    struct error *error = NULL;
    optind = 0;
    while (!error && options->action == ACTION_TRACE) {
        int code = getopt_long(argc, argv, buffer_text(&letters), names, NULL);
        if (code == -1)
            break;
        error = apply(options, code, argv[optind - 1]);

        /* The shell has split -p $(pidof nginx). No command is named by digits alone. */
        while (!error && code == 'p' && optind < argc && is_number(argv[optind])) {
            optarg = argv[optind++];
            error = apply(options, code, optarg);
        }
    }
    options->config.command = optind < argc ? argv + optind : NULL;
    buffer_free(&letters);
    free(names);
    return error;
}

static struct error *check(const struct options *options)
{
    const char *conflict = modes_conflict(options);
    if (conflict)
        return error_new("%s", conflict);
    if (keys_find(&options->table.keys, KEY_STATEMENT) && !options->sql && !options->load_path)
        return error_new("--by=statement needs --sql");
    const struct key *variable = keys_find(&options->table.keys, KEY_VARIABLE);
    if (variable && !options->has_variables && !options->load_path)
        return error_new("--by: '%s' is not known; use argN, result, line, caller, stack, module, "
                         "thread or process",
                         variable->name);
    return NULL;
}

/* A name that another filter selects too still makes one span. */
static struct error *select_span_end(struct options *options, const char *name)
{
    const char *colon = strchr(name, ':');
    VECTOR_EACH (syscall, &options->config.syscalls)
        if (!strcmp(*syscall, name))
            return NULL;
    bool is_usdt = colon && colon[1] != ':';
    struct error *error =
        filter_add(is_usdt ? options->config.usdt : options->config.entries, name);
    return error ? error_wrap(error, "--span") : NULL;
}

static struct error *settle_selection(struct options *options)
{
    struct trace_config *config = &options->config;
    struct error *error = options->waits ? filter_add(config->imports, "%wait") : NULL;
    bool names_callers = !filter_is_empty(config->imports) || !filter_is_empty(config->libraries);
    bool is_only_span = options->span_start && filter_is_empty(config->entries);
    config->default_imports =
        !options->no_default && !names_callers && !is_only_span && !options->sql;

    error = error ? error : groups_resolve(options);
    if (options->span_start && !error) {
        error = select_span_end(options, options->span_start);
        error = error ? error : select_span_end(options, options->span_end);
    }
    if (options->demangle) {
        filter_match_demangled(config->imports);
        filter_match_demangled(config->entries);
    }
    return error;
}

static uint32_t or_default(uint32_t number, uint32_t otherwise)
{
    return number == OPTION_UNSET ? otherwise : number;
}

static void settle_depths(struct options *options)
{
    struct trace_config *config = &options->config;
    bool by_stack = keys_find(&options->table.keys, KEY_STACK);
    uint32_t shown = config->shown_depth;
    if (options->load_path)
        return;
    if (config->now && !shown)
        shown = DEFAULT_NOW_FRAMES;
    else if (by_stack && !shown)
        shown = DEFAULT_KEY_FRAMES;
    else if (options->summary && !by_stack)
        shown = 0;
    config->shown_depth = config->backtrace_depth = config->app_depth = shown;
    if (options->wants_lines)
        config->backtrace_depth = MAX(shown, SEARCHED_NATIVE_FRAMES);
    if (options->wants_lines || (options->save_path && shown))
        config->app_depth = MAX(shown, SEARCHED_APP_FRAMES);
}

static void settle_digest(struct options *options)
{
    const struct summary_options *table = &options->table;
    const struct narrow_options *narrow = &options->narrow;
    struct trace_config *config = &options->config;
    struct trace_digest *digest = &config->digest;
    bool has_syscalls = config->all_syscalls || config->syscalls.count;
    if (options->top || options->span_start || options->sql)
        return;
    digest->statistics = table->stats || table->histogram;
    digest->sums = options->summary && !table->keys.count && !narrow->max_calls &&
                   !narrow_judges_calls(narrow) && !(table->stats && has_syscalls);

    /* A call's own time takes all the calls inside it, and a variable is read at the entry. */
    bool shows_own_time = table->stats || options->format >= FORMAT_FOLDED;
    bool by_time = narrow->slower_than_ns != NARROW_ANY_TIME;
    digest->narrows = (by_time || narrow->failed) && !shows_own_time && !has_syscalls &&
                      !options->has_variables && !narrow->before;
    digest->failed = narrow->failed;
    digest->least_ns = by_time ? narrow->slower_than_ns : 0;
}

void options_expect_statements(struct options *options)
{
    options->has_statements = options->display.open_times = true;
    if (options->summary || options->format >= FORMAT_FOLDED)
        keys_begin_with_statement(&options->table.keys);
}

static void settle_sql(struct options *options)
{
    bool shows_values = (!options->summary && options->format < FORMAT_FOLDED) ||
                        options->narrow.patterns.count ||
                        keys_find(&options->table.keys, KEY_ARGUMENT);
    if (!options->sql || options->load_path)
        return;
    options->config.sql = shows_values ? SQL_NEEDS_VALUES : SQL_NEEDS_STATEMENTS;
    options_expect_statements(options);
}

static void settle_capture(struct options *options)
{
    struct trace_config *config = &options->config;
    const struct summary_options *table = &options->table;
    struct plan_limits *limits = &config->limits;
    limits->path = limits->string == OPTION_UNSET && !config->classic ? PATH_MAX : 0;
    if (options->load_path) { /* all that was saved */
        limits->string = or_default(limits->string, INT32_MAX);
        limits->array = or_default(limits->array, INT32_MAX);
    }
    settle_depths(options);
    limits->string =
        or_default(limits->string, table->keys.count ? DEFAULT_KEY_STRING : DEFAULT_STRING);
    limits->array = or_default(limits->array, DEFAULT_ARRAY);

    /* Without values an engine may send mere totals, which only the plain table can use. */
    config->wants_values = !options->summary || options->top || table->stats || table->histogram ||
                           table->keys.count || options->span_start || options->narrow.max_calls ||
                           narrow_judges_calls(&options->narrow);
    limits->names = (options->names || options->waits) &&
                    (!options->summary || table->keys.count || options->narrow.patterns.count);
    config->wants_callers = options->save_path || keys_find(&table->keys, KEY_CALLER);
}

static void settle_service(struct options *options)
{
    struct trace_config *config = &options->config;
    const key_list *keys = &options->table.keys;
    uint64_t threshold_ns = options->narrow.slower_than_ns;
    bool shows_each_call = !options->summary && options->format <= FORMAT_CHROME;
    config->follow = !config->now && (config->follow || config->tree || config->cgroup);
    config->expects_service = config->follow || config->now || options->sql || options->waits;
    if (config->now)
        config->engine = CHOOSE_BREAKPOINTS; /* of which it plants none */
    if (trace_attaches(config) && shows_each_call && threshold_ns != NARROW_ANY_TIME)
        config->stuck_ns = MAX(threshold_ns, 1);
    config->wants_names = config->now || options->save_path || options->format == FORMAT_CHROME ||
                          keys_find(keys, KEY_THREAD) || keys_find(keys, KEY_PROCESS);
}

static void settle_display(struct options *options)
{
    const struct trace_config *config = &options->config;
    struct display *display = &options->display;
    display->limits =
        (struct render_limits){config->limits.string, config->limits.array, config->classic,
                               options->verbose,      config->limits.path,  options->demangle};
    if (config->limits.path) /* which holds for a statement's text and its error too */
        display->limits.path = sql_limits.string;
    display->backtrace_depth = config->shown_depth;
    display->hides_stacks = options->wants_lines && !config->shown_depth && !options->load_path;
    display->open_times |= options->waits;
    display->bare_names = config->bare_names;
    display->thread_exits = config->follow;
    display->bare_thread_id = options->output_path;
    display->thread_ids = config->follow || (options->output_path && config->pids.count);
    display->time_style = options->relative_time
                              ? TIME_RELATIVE
                              : (enum time_style)MIN(options->time_count, TIME_EPOCH);
    /* The time is what these are about. */
    display->durations |= options->span_start || options->narrow.slower_than_ns != NARROW_ANY_TIME;
    options->config.times_left_calls =
        !config->classic && (display->durations || options->save_path ||
                             (!options->summary && options->format != FORMAT_TEXT));
    options->table.json = options->format == FORMAT_JSON;
}

static bool environment_wants_classic(void)
{
    const char *value = getenv("LTRACE_CLASSIC");
    return value && *value && strcmp(value, "0") != 0;
}

struct error *options_parse(struct options *options, int argc, char **argv,
                            struct reporter *reporter)
{
    *options = (struct options){
        .config = {.imports = filter_new(),
                   .libraries = filter_new(),
                   .entries = filter_new(),
                   .usdt = filter_new(),
                   .limits = {.string = OPTION_UNSET, .array = OPTION_UNSET}},
        .display.align = OPTION_UNSET,
        .narrow.slower_than_ns = NARROW_ANY_TIME,
        .reporter = reporter,
    };
    struct error *error = read_words(options, argc, argv);
    if (error)
        return explain_single_dash(error, argv, optind);
    if (options->action != ACTION_TRACE)
        return NULL;
    const struct summary_options *table = &options->table;
    options->summary |= options->top || table->stats || table->histogram ||
                        (table->keys.count && options->format < FORMAT_FOLDED);
    options->wants_lines = keys_find(&table->keys, KEY_LINE);
    options->no_default |= options->config.bare_names && !options->load_path;
    struct trace_config *config = &options->config;
    config->classic |= environment_wants_classic();
    if (options->waits && !options->load_path && !config->injections.count &&
        !(config->max_overhead > 0))
        config->max_overhead = waits_overhead;
    config->exact_order = options->allocs_path;
    if (config->engine == CHOOSE_AUTO &&
        (config->drop || config->hook_path || options->allocs_path))
        config->engine = CHOOSE_FAST;
    options->has_variables = config->variables.count || config->hook_path;
    error = check(options);
    if (error)
        return explain_single_dash(error, argv, optind);
    if (config->hook_path && (config->all_syscalls || config->syscalls.count))
        report(reporter, "--hook: system calls are shown but do not run the hook; to hook one, "
                         "select the C library's function, as in -x openat");
    if (options->allocs_path) {
        options->no_default = true;
        options->config.own_entry = allocs_symbol_prototype;
    }
    settle_service(options);
    if (config->injections.count && !modes_select_calls(options) &&
        (error = inject_option_select(options)))
        return error;
    settle_sql(options);
    settle_capture(options);
    settle_digest(options);
    settle_display(options);
    return settle_selection(options);
}

void options_free(struct options *options)
{
    struct trace_config *config = &options->config;
    filter_free(config->imports);
    filter_free(config->libraries);
    filter_free(config->entries);
    filter_free(config->usdt);
    VECTOR_FREE(&config->pids);
    VECTOR_FREE(&config->syscalls);
    VECTOR_FREE(&config->variables);
    VECTOR_FREE(&config->injections);
    VECTOR_FREE(&config->prototype_paths);
    VECTOR_FREE(&options->header_names);
    headers_free(config->headers);
    VECTOR_FREE(&options->table.keys);
    narrow_options_free(&options->narrow);
    arena_free(&options->arena);
}
