#include "cli/list.h"
#include "cli/load.h"
#include "cli/options.h"
#include "cli/view.h"
#include "header/header.h"
#include "sysdeps/abi.h"
#include "tracer/trace.h"

#include <locale.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct error *describe(enum action action)
{
    struct output output = {.fd = STDOUT_FILENO};
    options_describe(action, &output.buffer);
    output_flush(&output);
    buffer_free(&output.buffer);
    return output.failure ? error_from_errno(output.failure, "cannot write to stdout") : NULL;
}

static struct error *read_headers(struct options *options)
{
    VECTOR(const struct abi_model *) models = {0};
    for (const struct abi *const *abi = abi_all; *abi; abi++)
        VECTOR_PUSH(&models, (*abi)->model);
    VECTOR_PUSH(&models, NULL);
    struct error *error =
        headers_read(&options->header_names, models.items, &options->config.headers);
    VECTOR_FREE(&models);
    return error;
}

static struct error *run(struct options *options, int *status)
{
    if (options->header_names.count && options->load_path)
        return error_new("a saved trace has its prototypes; give --header together with --save");
    struct error *error = options->header_names.count ? read_headers(options) : NULL;
    if (error)
        return error;
    if (options->list)
        return list_run(options, status);
    if (options->load_path)
        return load_run(options, status);
    struct view *view;
    error = view_open(options, &view);
    if (error)
        return error;
    bool is_tracer;
    *status = trace_run(&options->config, view_viewer(view), &is_tracer);
    view_free(view);
    return NULL;
}

/* Dies as the command did. A core dump would be of the wrong program, and replace the right one. */
static void raise_again(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    kill(getpid(), number);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    struct reporter reporter = {view_say_plainly};
    struct options options;
    int status = 0;
    struct error *error = options_parse(&options, argc, argv, &reporter);
    if (!error)
        error = options.action == ACTION_TRACE ? run(&options, &status) : describe(options.action);
    options_free(&options);
    if (error) {
        report_error(&reporter, error);
        return EXIT_FAILURE;
    }
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    raise_again(WTERMSIG(status));
    return 128 + WTERMSIG(status); /* as the first process of a PID namespace */
}
