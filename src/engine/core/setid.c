#include "engine/core/setid.h"

#include "base/clock.h"
#include "code/undo.h"
#include "process/job.h"
#include "sysdeps/syscalls.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const uint64_t exec_patience_ns = 3 * NS_PER_SECOND;

bool setid_tracer_is_privileged(void)
{
    struct proc_status ours;
    return proc_read_status(getpid(), &ours) && ours.capabilities >> CAP_SYS_PTRACE & 1;
}

static bool offers_rights(const char *path, pid_t tid)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    bool sets_group =
        (file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) && file.st_gid != getegid();
    bool is_capable = getxattr(path, "security.capability", NULL, 0) > 0;
    struct proc_status status;
    if (!(sets_group || is_capable || (file.st_mode & S_ISUID)) || !proc_read_status(tid, &status))
        return false;
    return status.effective_user != 0 &&
           (sets_group || is_capable || file.st_uid != status.effective_user);
}

static bool executes_with_rights(const struct task *task, const struct syscall_stop *stop)
{
    bool is_at = stop->call.number == syscall_number(stop->abi, "execveat");
    if (!is_at && stop->call.number != syscall_number(stop->abi, "execve"))
        return false;
    char name[PATH_MAX];
    struct memory_reader *memory = &task_memory(task)->reader;
    name[memory->read(memory, stop->call.arguments[is_at], name, sizeof name - 1)] = '\0';

    int folder = is_at ? (int)stop->call.arguments[0] : AT_FDCWD;
    char *path = *name == '/'         ? alloc_format("/proc/%d/root%s", task->tid, name)
                 : folder == AT_FDCWD ? alloc_format("/proc/%d/cwd/%s", task->tid, name)
                                      : alloc_format("/proc/%d/fd/%d%s%s", task->tid, folder,
                                                     *name ? "/" : "", name);
    bool offers = offers_rights(path, task->tid);
    free(path);
    return offers;
}

/* The exec may fail, so the memory has no traps until the child has left it. The other threads are
 * held meanwhile, and the parent stops as soon as its vfork ends. */
struct untraced_exec {
    struct job job;
    enum { EXEC_TO_HOLD, EXEC_TO_DETACH, EXEC_AWAITED } phase;
    pid_t parent;
    uint64_t since_ns;
};

static enum job_request step(struct job *job)
{
    struct untraced_exec *exec = CONTAINER_OF(job, struct untraced_exec, job);
    struct edits *edits = space_edits(job->space);
    struct stop stop;
    switch (exec->phase) {
    case EXEC_TO_HOLD:
        exec->phase = EXEC_TO_DETACH;
        return JOB_HOLD;
    case EXEC_TO_DETACH:
        if (job->space->base.abi && !edits_suspend(edits))
            break;
        job_detach_task(job);
        exec->phase = EXEC_AWAITED;
        return JOB_PAUSE;
    case EXEC_AWAITED:
        if (!ptrace_current_stop(exec->parent, &stop) &&
            clock_now_ns() - exec->since_ns < exec_patience_ns)
            return JOB_PAUSE;
    }
    job->space->base.memory.tid = exec->parent;
    edits_resume(edits);
    return JOB_DONE;
}

void setid_watch_syscall(struct task *task, const struct syscall_stop *stop)
{
    if (stop->is_exit || !stop->abi || !loop_task(task_space(task)->loop, task->vforked_from) ||
        !executes_with_rights(task, stop))
        return;
    struct untraced_exec *exec = NEW(struct untraced_exec);
    exec->job = (struct job){.step = step,
                             .space = task_space(task),
                             .task = task,
                             .patience_ns = exec_patience_ns,
                             .pause_ns = NS_PER_MS};
    exec->parent = task->vforked_from;
    exec->since_ns = clock_now_ns();
    job_queue(&exec->job);
}

void setid_explain_loss(const struct task *task)
{
    const struct core *core = task_core(task);
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", task->tid);
    if (core->is_privileged || !offers_rights(link, task->tid))
        return;
    ssize_t length = readlink(link, path, sizeof path);
    report(core->reporter,
           "%.*s runs without the rights that its file gives it, since its tracer has none; run "
           "ltrace as root, with -u USER",
           (int)MAX(length, 0), path);
}
