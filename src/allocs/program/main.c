/* The ltrace-allocs program. */
#include "allocs/replay/progress.h"
#include "allocs/replay/race.h"
#include "allocs/replay/stats.h"
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COMPARE_REPEATS = 5, DEFAULT_TOP = 10, MAX_TOP = 1000000, PLOT_MODE = 0666 };

static const char help[] =
    "Usage: ltrace-allocs stats FILE\n"
    "       ltrace-allocs replay FILE [ALLOCATOR]\n"
    "       ltrace-allocs compare FILE ALLOCATOR...\n"
    "Sum up a FILE from 'ltrace --allocs=FILE', or replay it under other allocators.\n"
    "An ALLOCATOR is glibc, a soname such as libjemalloc.so.2, or a path.\n"
    "\n"
    "  --json           print JSON\n"
    "  --top=N          stats: show N sites for the peak and for leaks (10)\n"
    "  --repeats=N      replay N times (compare: 5, replay: 1)\n"
    "  --plot=FILE.svg  draw RSS over time\n"
    "  --no-touch       replay without writing to the blocks\n"
    "  -h, --help       print this help\n"
    "  -V, --version    print the version\n";

struct request {
    const char *text; /* to print instead of any work */
    const char *command, *path, *plot_path;
    char **allocators;
    size_t allocator_count;
    unsigned repeats, top; /* 0 if not given */
    bool json, no_touch;
};

static void say(struct reporter *reporter, const char *message)
{
    (void)reporter;
    fprintf(stderr, "ltrace-allocs: %s\n", message);
}

static struct error *read_count(const char *option, const char *text, unsigned most,
                                unsigned *count)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || !number || number > most)
        return error_new("%s: '%s' is not a number from 1 to %u", option, text, most);
    *count = (unsigned)number;
    return NULL;
}

static struct error *apply(struct request *request, int code, const char *word)
{
    switch (code) {
    case 'j':
        request->json = true;
        return NULL;
    case 'n':
        request->no_touch = true;
        return NULL;
    case 'p':
        request->plot_path = optarg;
        return NULL;
    case 'r':
        return read_count("--repeats", optarg, RACE_MAX_REPEATS, &request->repeats);
    case 't':
        return read_count("--top", optarg, MAX_TOP, &request->top);
    case 'h':
        request->text = help;
        return NULL;
    case 'V':
        request->text = "ltrace-allocs (ltrace-ng) " LTRACE_VERSION "\n";
        return NULL;
    case ':':
        return error_new("%s needs a value", word);
    default:
        return error_new("'%s' is no option; ltrace-allocs --help lists them", word);
    }
}

static struct error *check(const struct request *request)
{
    bool is_stats = !strcmp(request->command, "stats");
    bool is_replay = !strcmp(request->command, "replay");
    if (!is_stats && !is_replay && strcmp(request->command, "compare") != 0)
        return error_new("the command is stats, replay or compare; ltrace-allocs --help says more");
    if (!*request->path)
        return error_new("%s needs a file, which ltrace --allocs=FILE records", request->command);
    if (is_stats &&
        (request->allocator_count || request->repeats || request->plot_path || request->no_touch))
        return error_new("stats takes one file; allocators, --repeats, --plot and --no-touch are "
                         "for replay and compare");
    if (!is_stats && request->top)
        return error_new("--top is for stats");
    if (is_replay && request->allocator_count > 1)
        return error_new("replay takes one allocator; compare takes several");
    if (!is_stats && !is_replay &&
        (!request->allocator_count || request->allocator_count > RACE_MAX_ENTRANTS))
        return error_new("compare takes 1 to %d allocators, as in: compare FILE glibc "
                         "libjemalloc.so.2",
                         RACE_MAX_ENTRANTS);
    return NULL;
}

static struct error *parse(struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},       {"no-touch", no_argument, NULL, 'n'},
        {"plot", required_argument, NULL, 'p'}, {"repeats", required_argument, NULL, 'r'},
        {"top", required_argument, NULL, 't'},  {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},    {0}};
    for (int code; (code = getopt_long(argc, argv, ":hV", options, NULL)) != -1;) {
        struct error *error = apply(request, code, argv[optind - 1]);
        if (error || request->text)
            return error;
    }
    if (optind < argc)
        request->command = argv[optind++];
    if (optind < argc)
        request->path = argv[optind++];
    request->allocators = argv + optind;
    request->allocator_count = (size_t)(argc - optind);
    return check(request);
}

static struct error *run_stats(const struct request *request, int fd, struct reporter *reporter,
                               struct buffer *out)
{
    struct allocs_reader *reader;
    struct error *error = allocs_reader_open(fd, &reader);
    if (error)
        return error_wrap(error, "cannot read %s", request->path);
    const struct allocs_facts *facts = allocs_reader_facts(reader);
    struct progress progress = progress_start(fd, 1);
    struct stats stats = {0};
    const struct allocs_event *events;
    for (size_t count; (count = allocs_reader_next(reader, &events));) {
        stats_add(&stats, events, count, facts);
        progress_show(&progress, "read", facts->file_bytes);
    }
    progress_clear(&progress);
    struct stats_report report = {&stats, reader, request->top ? request->top : DEFAULT_TOP,
                                  allocs_reader_judge(reader, request->path, reporter)};
    (request->json ? stats_write_json : stats_write_text)(&report, out);
    stats_free(&stats);
    allocs_reader_free(reader);
    return NULL;
}

/* Opened before the long work, and emptied only after it. */
static struct error *open_plot(const char *path, int input, int *fd)
{
    struct stat plot, file;
    *fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, PLOT_MODE);
    if (*fd < 0)
        return error_from_errno(errno, "cannot write to %s", path);
    if (!fstat(*fd, &plot) && !fstat(input, &file) && plot.st_dev == file.st_dev &&
        plot.st_ino == file.st_ino)
        return error_new("--plot would overwrite %s, which is being replayed; name another file",
                         path);
    return NULL;
}

static struct error *finish_output(struct output *output, const char *name)
{
    output_flush(output);
    buffer_free(&output->buffer);
    return output->failure ? error_from_errno(output->failure, "cannot write to %s", name) : NULL;
}

static struct error *run_race(const struct request *request, int fd, struct reporter *reporter,
                              struct buffer *out)
{
    unsigned usual_repeats = strcmp(request->command, "compare") != 0 ? 1 : COMPARE_REPEATS;
    struct race race = {.path = request->path,
                        .repeats = request->repeats ? request->repeats : usual_repeats,
                        .touches = !request->no_touch,
                        .entrant_count = MAX(request->allocator_count, 1)};
    race.entrants = alloc_zeroed(race.entrant_count, sizeof *race.entrants);
    for (size_t i = 0; i < race.entrant_count; i++)
        race.entrants[i].name = request->allocator_count ? request->allocators[i] : "glibc";

    struct output plot = {.fd = -1};
    struct error *error = request->plot_path ? open_plot(request->plot_path, fd, &plot.fd) : NULL;
    if (!error && !(error = race_run(&race, fd, reporter)))
        (request->json ? race_write_json : race_write_table)(&race, out);
    if (!error && request->plot_path) {
        (void)!ftruncate(plot.fd, 0);
        race_write_plot(&race, &plot.buffer);
        error = finish_output(&plot, request->plot_path);
    }
    if (plot.fd >= 0)
        close(plot.fd);
    race_free(&race);
    free(race.entrants);
    return error;
}

static struct error *run(const struct request *request, struct reporter *reporter,
                         struct buffer *out)
{
    if (request->text) {
        buffer_add_text(out, request->text);
        return NULL;
    }
    int fd = open(request->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_from_errno(errno, "cannot read %s", request->path);
    struct error *error =
        (strcmp(request->command, "stats") != 0 ? run_race : run_stats)(request, fd, reporter, out);
    close(fd);
    return error;
}

int main(int argc, char **argv)
{
    struct reporter reporter = {say};
    struct request request = {.command = "", .path = ""};
    struct output output = {.fd = STDOUT_FILENO};
    struct error *error = parse(&request, argc, argv);
    if (!error)
        error = run(&request, &reporter, &output.buffer);
    struct error *unwritten = finish_output(&output, "stdout");
    int status = error || unwritten ? EXIT_FAILURE : EXIT_SUCCESS;
    report_error(&reporter, error);
    report_error(&reporter, unwritten);
    return status;
}
