#include "engine/patch/injection.h"

#include "engine/patch/activation.h"
#include "engine/patch/shared.h"
#include "process/borrow.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WORKSPACE_SIZE = 512 << 10 };

const struct module *injection_find(const struct address_space *space,
                                    const struct payload *payload)
{
    VECTOR_EACH (module, &space->modules)
        if ((*module)->is_ours && strstr((*module)->info->path, payload->name))
            return *module;
    return NULL;
}

static void fail(struct injection *injection, const char *message)
{
    snprintf(injection->message, sizeof injection->message, "%s", message);
}

static bool put_string(const struct injection *injection, struct task *task, const char *text)
{
    return remote_memory_write(task_memory(task), injection->workspace, text, strlen(text) + 1);
}

static bool map_workspace(struct injection *injection, struct task *task)
{
    const uint64_t arguments[] = {
        0, WORKSPACE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0};
    int64_t address = injection->workspace ? (int64_t)injection->workspace
                                           : borrow_syscall(task, "mmap", arguments);
    injection->workspace = (address_t)MAX(address, 0);
    return address > 0;
}

static bool fill_memfd(struct injection *injection, struct task *task,
                       const struct payload *payload)
{
    injection->fd = -1;
    if (!map_workspace(injection, task) || !put_string(injection, task, payload->name))
        return false;
    int fd = shared_open_memfd(task, injection->workspace, &injection->fd);
    if (fd < 0)
        return false;
    bool written = write(fd, payload->bytes, payload->size) == (ssize_t)payload->size;
    close(fd);
    return written;
}

/* The loader knows a library by its path, so this one must differ from any that the program or an
 * earlier tracer may use. */
static bool put_path(struct injection *injection, struct task *task)
{
    struct buffer path = {0};
    buffer_add_text(&path, "/proc/thread-self/fd/.//");
    VECTOR_EACH (module, &task_space(task)->base.modules)
        buffer_add_text(&path, (*module)->is_ours ? "./" : "");
    buffer_add_signed(&path, injection->fd);
    snprintf(injection->path, sizeof injection->path, "%s", buffer_text(&path));
    bool written = put_string(injection, task, buffer_text(&path));
    buffer_free(&path);
    return written;
}

static bool call(const struct injection *injection, struct job *job, address_t function)
{
    job->call = (struct inferior_call){.function = function,
                                       .stack = injection->workspace + WORKSPACE_SIZE,
                                       .arguments = {injection->workspace, RTLD_NOW}};
    return true;
}

static void read_dlerror(struct injection *injection, struct task *task, address_t text)
{
    struct memory_reader *memory = &task_memory(task)->reader;
    char said[INJECTION_MAX_MESSAGE] = "";
    memory->read(memory, text, said, sizeof said - 1);
    size_t length = strlen(injection->path);
    const char *reason = said + (strncmp(said, injection->path, length) ? 0 : length);
    reason += strspn(reason, ": ");
    if (strstr(reason, "cannot open") == reason)
        reason = "/proc is not mounted in its root";
    if (*reason)
        fail(injection, reason);
}

bool injection_step(struct injection *injection, struct job *job, const struct payload *payload)
{
    struct task *task = job->task;
    address_t dlerror;
    switch (injection->phase) {
    case INJECTION_IDLE:
        if (injection_find(&job->space->base, payload))
            return false;
        fail(injection, "no memfd can be made in it");
        if (!fill_memfd(injection, task, payload) || !put_path(injection, task))
            break;
        injection->phase = INJECTION_IN_DLOPEN;
        return call(injection, job, injection->dlopen);
    case INJECTION_IN_DLOPEN:
        injection->has_crashed = !job->call.has_returned;
        fail(injection, job->call.has_returned ? "dlopen has failed" : "it has crashed");
        if (!job->call.has_returned || job->call.result ||
            !find_last_export(&job->space->base, "dlerror", &dlerror))
            break;
        injection->phase = INJECTION_IN_DLERROR;
        return call(injection, job, dlerror);
    case INJECTION_IN_DLERROR:
        if (job->call.has_returned)
            read_dlerror(injection, task, job->call.result);
        break;
    }
    if (injection->fd >= 0)
        borrow_syscall(task, "close", (uint64_t[SYSCALL_ARGUMENTS]){(uint64_t)injection->fd});
    injection->phase = INJECTION_IDLE;
    return false;
}

void injection_end(struct injection *injection, struct task *task)
{
    if (injection->workspace)
        borrow_syscall(task, "munmap",
                       (uint64_t[SYSCALL_ARGUMENTS]){injection->workspace, WORKSPACE_SIZE});
}
