#include "allocs/replay/child.h"

#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char allocs_worker_start[], allocs_worker_end[];

struct descriptors {
    int program, batch, socket;
};

static bool is_glibc(const char *allocator)
{
    return !allocator || !strcmp(allocator, "glibc");
}

/* In the forked process. What an allocator prints must not end up in the report. */
static void become_worker(const char *allocator, struct descriptors fds)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const char *name = is_glibc(allocator) ? "libc.so.6" : allocator;
    if (strpbrk(name, " :")) /* which separate the names in LD_PRELOAD */
        name = alloc_format("/proc/self/fd/%d", open(name, O_RDONLY));
    if (is_glibc(allocator))
        unsetenv("LD_PRELOAD");
    else
        setenv("LD_PRELOAD", name, true);
    char *words[] = {alloc_string("ltrace-allocs-worker"), alloc_string(name),
                     alloc_format("%d", fcntl(fds.batch, F_DUPFD, STDERR_FILENO + 1)),
                     alloc_format("%d", fcntl(fds.socket, F_DUPFD, STDERR_FILENO + 1)), NULL};
    dup2(STDERR_FILENO, STDOUT_FILENO);
    fexecve(fds.program, words, environ);
    perror("ltrace-allocs: cannot run the worker from a memfd");
    raise(SIGKILL);
}

static struct error *explain_death(struct child *child)
{
    int status = 0;
    waitpid(child->pid, &status, 0);
    child->pid = 0;
    const char *name = child->allocator ? child->allocator : "no allocator";
    if (!WIFSIGNALED(status))
        return error_new("the replay under %s exited with status %d", name, WEXITSTATUS(status));
    return error_new("the replay under %s was ended by a signal (%s)%s", name,
                     strsignal(WTERMSIG(status)),
                     WTERMSIG(status) == SIGKILL ? "; if memory ran out, try --no-touch" : "");
}

struct error *child_await(struct child *child)
{
    char byte;
    if (TEMP_FAILURE_RETRY(read(child->socket, &byte, 1)) != 1)
        return explain_death(child);
    const struct batch *batch = child->batch;
    switch (batch->state) {
    case WORKER_WELL:
        return NULL;
    case WORKER_NOT_LOADED:
        return error_new("cannot load the allocator %s; give glibc, the soname of an installed "
                         "library, or a path with a '/'",
                         child->allocator);
    case WORKER_NOT_SERVING:
        return error_new(
            "%s is not an allocator: it does not serve %.32s, which comes from %.4096s",
            child->allocator, batch->function, batch->server);
    default:
        return error_from_errno(batch->error_number, "the replay cannot go on: %.32s",
                                batch->function);
    }
}

static int open_program(void)
{
    struct output output = {.fd = memfd_create("ltrace-allocs-worker", MFD_CLOEXEC)};
    if (output.fd < 0)
        return -1;
    buffer_add(&output.buffer, allocs_worker_start,
               (uintptr_t)allocs_worker_end - (uintptr_t)allocs_worker_start);
    output_flush(&output);
    buffer_free(&output.buffer);
    if (!output.failure)
        return output.fd;
    close(output.fd);
    errno = output.failure;
    return -1;
}

static struct batch *map_batch(int fd)
{
    if (fd < 0 || ftruncate(fd, sizeof(struct batch)) < 0)
        return NULL;
    void *batch = mmap(NULL, sizeof(struct batch), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return batch == MAP_FAILED ? NULL : batch;
}

struct error *child_start(struct child *child, const char *allocator, bool touches)
{
    *child = (struct child){.allocator = allocator, .socket = -1};
    if (allocator && strchr(allocator, '/') && access(allocator, R_OK) < 0)
        return error_from_errno(errno, "cannot load the allocator %s", allocator);
    if (allocator && !*allocator)
        return error_new("an allocator's name is empty; give glibc, a soname or a path");

    int ends[2] = {-1, -1}, program = open_program(), batch = memfd_create("batch", MFD_CLOEXEC);
    if (program >= 0 && (child->batch = map_batch(batch)) &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        child->batch->is_dry = !allocator;
        child->batch->touches = allocator && touches;
        child->socket = ends[0];
        if ((child->pid = fork()) == 0)
            become_worker(allocator, (struct descriptors){program, batch, ends[1]});
    }
    int failure = errno, fds[] = {program, batch, ends[1]};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return child->pid > 0 ? child_await(child) : error_from_errno(failure, "cannot start a replay");
}

struct error *child_begin(struct child *child)
{
    return send(child->socket, "", 1, MSG_NOSIGNAL) == 1 ? NULL : explain_death(child);
}

void child_stop(struct child *child)
{
    if (child->socket >= 0)
        close(child->socket);
    if (child->pid > 0)
        waitpid(child->pid, NULL, 0);
    if (child->batch)
        munmap(child->batch, sizeof *child->batch);
}
