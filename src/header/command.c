#include "header/command.h"

#include "proto/text.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 3, CHUNK = 1 << 16 };

static bool collect(int fd, struct buffer *text)
{
    text->size = 0;
    ssize_t size = 0;
    while (text->size < TEXT_MAX_SIZE &&
           (size = pread(fd, buffer_reserve(text, CHUNK), CHUNK, (off_t)text->size)) > 0)
        text->size += size;
    return !size;
}

/* Returns 0 or an error number. */
static int spawn_and_wait(const string_list *words, const int *fds, int *status)
{
    char **arguments = alloc_zeroed(words->count + 1, sizeof *arguments);
    memcpy((void *)arguments, (const void *)words->items, words->count * sizeof *arguments);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STREAMS; i++)
        posix_spawn_file_actions_adddup2(&actions, fds[i], i);

    /* An ignored SIGCHLD would lose the status. The traced command still inherits it. */
    struct sigaction inherited;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
    pid_t pid;
    int failure = posix_spawnp(&pid, *arguments, &actions, NULL, arguments, environ);
    if (!failure && TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) < 0)
        failure = errno;
    sigaction(SIGCHLD, &inherited, NULL);
    posix_spawn_file_actions_destroy(&actions);
    free((void *)arguments);
    return failure;
}

struct error *command_run(const string_list *words, const char *input,
                          struct command_output *output)
{
    int fds[STREAMS], failure = 0, status = 0;
    for (int i = 0; i < STREAMS; i++) {
        fds[i] = memfd_create("ltrace-header", MFD_CLOEXEC);
        failure = fds[i] < 0 ? errno : failure;
    }
    if (!failure && pwrite(fds[STDIN_FILENO], input, strlen(input), 0) < 0)
        failure = errno;
    if (!failure)
        failure = spawn_and_wait(words, fds, &status);
    if (!failure && !collect(fds[STDOUT_FILENO], &output->out))
        failure = EFBIG;
    collect(fds[STDERR_FILENO], &output->messages);
    output->succeeded = !failure && !status;
    for (int i = 0; i < STREAMS; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return failure ? error_from_errno(failure, "cannot run %s", words->items[0]) : NULL;
}

void command_output_free(struct command_output *output)
{
    buffer_free(&output->out);
    buffer_free(&output->messages);
}

void command_add_words(string_list *words, const char *text, struct arena *arena)
{
    static const char blanks[] = " \t\r\n";
    char *to = text ? arena_take(arena, strlen(text) + 1) : NULL;
    while (to && *(text += strspn(text, blanks))) {
        VECTOR_PUSH(words, to);
        for (; *text && !strchr(blanks, *text); text++) {
            text += text[0] == '\\' && text[1];
            *to++ = *text;
        }
        *to++ = '\0';
    }
}
