#include "cli/destination.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_ALIGN = 50, MAX_COLUMNS = 10000, PUBLIC_MODE = 0666 };

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool destination_is_shared(int fd, int other)
{
    struct stat a, b;
    return !fstat(fd, &a) && !fstat(other, &b) && is_same_file(&a, &b);
}

static const char *recording_path(const struct options *options)
{
    return options->allocs_path ? options->allocs_path : options->save_path;
}

static const char *path_of(const struct options *options)
{
    return recording_path(options) ? recording_path(options) : options->output_path;
}

static bool uses_stdout(const struct options *options)
{
    return options->load_path || options->list || options->config.now;
}

const char *destination_name(const struct options *options)
{
    return path_of(options) ? path_of(options) : uses_stdout(options) ? "stdout" : "stderr";
}

static struct error *open_file(const struct options *options, const char *path, int *fd)
{
    struct stat file, loaded;
    if (options->load_path && !stat(options->load_path, &loaded) && !stat(path, &file) &&
        S_ISREG(file.st_mode) && is_same_file(&file, &loaded))
        return error_new("-o would overwrite %s, which is being loaded; name another file", path);

    if (!recording_path(options)) {
        *fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, PUBLIC_MODE);
    } else {
        struct error *error = file_create_private(path, 0, options->reporter, fd);
        if (error)
            return error;
    }
    if (*fd >= 0 && *fd <= STDERR_FILENO) { /* it was closed; messages must not end up here */
        int low = *fd;
        *fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low);
    }
    return *fd < 0 ? error_from_errno(errno, "cannot write to %s", path) : NULL;
}

static struct error *check_allocs(const struct options *options, int fd)
{
    const struct trace_config *config = &options->config;
    struct stat file;
    if (isatty(fd))
        return error_new("--allocs writes binary data, and %s is a terminal; name a file",
                         options->allocs_path);
    if ((config->follow || config->pids.count + (config->command != NULL) > 1) &&
        !fstat(fd, &file) && !S_ISREG(file.st_mode))
        return error_new("--allocs puts a file for each further process beside %s, so name an "
                         "ordinary file",
                         options->allocs_path);
    return NULL;
}

struct error *destination_open(const struct options *options, int *fd)
{
    *fd = uses_stdout(options) ? STDOUT_FILENO : STDERR_FILENO;
    struct error *error = path_of(options) ? open_file(options, path_of(options), fd) : NULL;
    if (error)
        return error;
    if (options->allocs_path)
        return check_allocs(options, *fd);
    if (options->top && !isatty(*fd))
        return error_new("--top needs a terminal, and %s is not one; -c prints the same table",
                         destination_name(options));
    if ((options->format == FORMAT_PPROF || options->save_path) && isatty(*fd))
        return error_new("%s writes binary data, and %s is a terminal; name a file%s",
                         options->save_path ? "--save" : "--format=pprof",
                         destination_name(options), options->save_path ? "" : " with -o");
    return NULL;
}

static uint32_t default_align(int fd)
{
    const char *text = getenv("COLUMNS");
    long columns = text ? strtol(text, NULL, 10) : 0;
    struct winsize size;
    if (columns <= 0 && !ioctl(fd, TIOCGWINSZ, &size))
        columns = size.ws_col;
    return columns > 0 ? (uint32_t)MIN(columns, MAX_COLUMNS) * 5 / 8 : DEFAULT_ALIGN;
}

static bool terminal_wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return !(refusal && *refusal) && terminal && *terminal && strcmp(terminal, "dumb") != 0;
}

/* Not /dev/null, where order is nothing to pay for. */
static bool is_file_or_pipe(int fd)
{
    struct stat file;
    return !fstat(fd, &file) && !S_ISCHR(file.st_mode);
}

void destination_adapt(struct options *options, int fd)
{
    struct display *display = &options->display;
    bool is_terminal = isatty(fd);
    if (display->align == OPTION_UNSET)
        display->align = default_align(fd);
    bool suits_colour = is_terminal && !options->config.classic && terminal_wants_colour();
    display->colour =
        options->colour == COLOUR_AUTO ? suits_colour : options->colour == COLOUR_ALWAYS;
    bool has_lines =
        !options->summary && !recording_path(options) && options->format <= FORMAT_JSON;
    options->config.in_step = has_lines && trace_may_wait_for_reader(&options->config) &&
                              (is_terminal || (options->config.command && is_file_or_pipe(fd) &&
                                               destination_is_shared(fd, STDOUT_FILENO)));
}
