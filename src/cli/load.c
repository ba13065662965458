#include "cli/load.h"

#include "cli/view.h"
#include "record/saved.h"
#include "sysdeps/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { KEY_WAIT_MS = 50 };

static volatile sig_atomic_t interruption;

/* A saved trace has no paths, and does not say which module is the executable. */
static bool selects(struct filter *filter, const char *symbol, const char *module)
{
    struct filter_view *view =
        filter_view_new(filter, &(struct filter_module){module, module, !strstr(module, ".so")});
    if (!view)
        return false;
    bool is_selected = filter_view_selects(view, symbol);
    filter_view_free(view);
    return is_selected;
}

bool load_selects(void *context, const struct probe_definition *probe)
{
    const struct options *options = context;
    const struct trace_config *config = &options->config;
    if (config->default_imports && filter_is_empty(config->entries) &&
        filter_is_empty(config->usdt) && !config->syscalls.count)
        return true;
    if (probe->sql_role)
        return options->sql;
    if (probe->kind == PROBE_USDT)
        return selects(config->usdt, probe->name, probe->module);
    if (probe->kind == PROBE_SYSCALL)
        return config->syscalls.count ? syscall_matches(&config->syscalls, probe->name)
                                      : config->all_syscalls;
    return selects(config->imports, probe->name, *probe->caller ? probe->caller : probe->module) ||
           selects(config->entries, probe->name, probe->module) ||
           selects(config->libraries, probe->name, probe->module);
}

static void note_interruption(int number)
{
    interruption = number;
}

/* So that the output is finished. A second signal ends the program at once. */
static void catch_interruptions(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESETHAND}, former;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!sigaction(numbers[i], NULL, &former) && former.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
}

static void show(const struct options *options, struct saved_reader *reader, struct view *view)
{
    struct record_consumer *consumer = view_consumer(view);
    for (enum saved_step step = SAVED_MORE, last = step; step != SAVED_END && !interruption;) {
        step = saved_reader_step(reader, consumer);
        if (step == SAVED_GAP && last != SAVED_GAP)
            view_break(view);
        else if (step == SAVED_MORE)
            consumer->flush(consumer);
        last = step;
    }
    if (!options->top)
        return;
    view_break(view);
    while (!consumer->satisfied && !interruption) {
        consumer->flush(consumer);
        poll(NULL, 0, KEY_WAIT_MS);
    }
}

static struct error *load_from(struct options *options, struct saved_reader *reader)
{
    if (saved_reader_has_statements(reader))
        options_expect_statements(options);
    else if (options->sql)
        return error_new("%s has no statements; give --sql together with --save",
                         options->load_path);
    struct view *view;
    struct error *error = view_open(options, &view);
    if (error)
        return error;
    catch_interruptions();
    show(options, reader, view);
    error = view_finish(view, saved_reader_end_ns(reader));
    view_free(view);
    if (error || interruption)
        return error;
    error = saved_reader_verdict(reader);
    return error ? error_wrap(error, "%s", options->load_path) : NULL;
}

static bool shows_values(const struct options *options)
{
    return options->narrow.patterns.count || options->table.keys.count ||
           (!options->summary && options->format < FORMAT_FOLDED);
}

struct error *load_run(struct options *options, int *status)
{
    const char *path = options->load_path;
    int fd = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (fd < 0)
        return error_from_errno(errno, "cannot load %s", path);
    struct saved_reader *reader;
    struct error *error = saved_reader_open(
        fd, (struct saved_reader_options){options->config.duration_ns, !shows_values(options)},
        &reader);
    if (error) {
        error = error_wrap(error, "cannot load %s", path);
    } else {
        error = load_from(options, reader);
        saved_reader_free(reader);
    }
    close(fd);
    *status = interruption; /* as if killed by it */
    return error;
}
