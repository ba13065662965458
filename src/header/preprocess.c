#include "header/preprocess.h"

#include "header/cache.h"
#include "header/command.h"
#include "header/packages.h"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* Ends the output, which tells a whole one from one that was cut short. */
#define LAST_LINE "char ltrace_word_size = "

struct job {
    struct arena arena;
    string_list headers, command;
    struct buffer source, request;
};

static struct error *add_header(struct job *job, const char *name)
{
    if (!*name || strpbrk(name, "<>\"\n\r"))
        return error_new("name a header without brackets or quotes, as in libxml/parser.h");
    struct stat status;
    bool exists = !stat(name, &status);
    if (exists && !S_ISREG(status.st_mode))
        return error_new("%s is not an ordinary file; name a header, as in libxml/parser.h", name);
    char *path = exists ? realpath(name, NULL) : NULL;
    VECTOR_PUSH(&job->headers, arena_string(&job->arena, path ? path : name));
    buffer_add_format(&job->source, "#include <%s>\n", path ? path : name);
    free(path);
    return NULL;
}

static void make_command(struct job *job)
{
    command_add_words(&job->command, getenv("CC"), &job->arena);
    if (!job->command.count)
        VECTOR_PUSH(&job->command, "cc");
    command_add_words(&job->command, "-E -w -D_GNU_SOURCE -x c -", &job->arena);
    command_add_words(&job->command, getenv("CPPFLAGS"), &job->arena);
}

/* All that the output depends on, but for the files. */
static void make_request(struct job *job)
{
    static const char *const variables[] = {"CC", "CPPFLAGS", "CPATH", "C_INCLUDE_PATH",
                                            "PKG_CONFIG_PATH"};
    buffer_add_text(&job->request, buffer_text(&job->source));
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        buffer_add_format(&job->request, "%s\n", value ? value : "");
    }
}

static struct error *explain(const struct job *job, struct buffer *messages)
{
    const char *text = buffer_text(messages), *cause = strstr(text, "error");
    while (cause && cause > text && cause[-1] != '\n')
        cause--;
    cause = cause ? cause : text;
    if (!strncmp(cause, "<stdin>:", strlen("<stdin>:")))
        cause += strcspn(cause, " ") + (strchr(cause, ' ') != NULL);
    return error_new(
        "%s -E says \"%.*s\"; name a C header that is installed, and give any -I or -D "
        "that it needs in CPPFLAGS",
        job->command.items[0], (int)MIN(strcspn(cause, "\n"), 300), cause);
}

static struct error *run_compiler(struct job *job, struct buffer *text)
{
    struct command_output output = {0};
    struct error *error = command_run(&job->command, buffer_text(&job->source), &output);
    if (!error && !output.succeeded) {
        packages_add_options(&job->command, &job->headers, &job->arena);
        error = command_run(&job->command, buffer_text(&job->source), &output);
    }
    if (error)
        error = error_wrap(error, "it needs a C compiler; install gcc or clang, name one in CC, "
                                  "or write the prototypes in a file for -F");
    else if (!output.succeeded)
        error = explain(job, &output.messages);
    buffer_free(text);
    *text = output.out;
    buffer_free(&output.messages);
    return error;
}

static size_t word_size_of(struct buffer *text)
{
    const char *line = strstr(buffer_text(text), "\n" LAST_LINE);
    return line && strchr(line, ';') ? strtoul(line + 1 + strlen(LAST_LINE), NULL, 10) : 0;
}

struct error *preprocess(const string_list *names, struct buffer *text, size_t *word_size)
{
    if (getauxval(AT_SECURE))
        return error_new("a set-user-ID ltrace runs no compiler; use -F");
    struct job job = {0};
    struct error *error = NULL;
    for (size_t i = 0; !error && i < names->count; i++)
        error = add_header(&job, names->items[i]);
    buffer_add_text(&job.source, LAST_LINE "__SIZEOF_POINTER__;\n");
    make_command(&job);
    make_request(&job);
    if (!error && !(cache_read(buffer_text(&job.request), text) && word_size_of(text))) {
        error = run_compiler(&job, text);
        if (!error)
            cache_write(buffer_text(&job.request), text);
    }
    *word_size = word_size_of(text);
    VECTOR_FREE(&job.headers);
    VECTOR_FREE(&job.command);
    buffer_free(&job.source);
    buffer_free(&job.request);
    arena_free(&job.arena);
    return error;
}
