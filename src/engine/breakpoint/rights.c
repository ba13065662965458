#include "engine/breakpoint/rights.h"

#include "base/clock.h"
#include "engine/breakpoint/hold.h"
#include "engine/breakpoint/tasks.h"
#include "sysdeps/syscalls.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const uint64_t exec_patience_ns = 3 * NS_PER_SECOND;

bool rights_of_tracer_suffice(void)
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
    struct memory_reader *memory = &task_space(task)->base.memory.reader;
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

/* The exec may fail, so the memory has no breakpoints until the child has left it. The other
 * threads wait meanwhile, and the parent stops as soon as its vfork ends. */
bool rights_free_child(struct engine *engine, struct task *task)
{
    struct syscall_stop call;
    pid_t parent = task->vforked_from;
    if (!ptrace_get_syscall(task->tid, &call) || call.is_exit || !call.abi ||
        !engine_task(engine, parent) || !executes_with_rights(task, &call))
        return false;
    struct trap_space *space = task_space(task);
    hold_space(engine, space);
    if (space->base.abi)
        breakpoints_scrub(&space->breakpoints, &space->base.memory);
    ptrace_detach(task->tid, 0);

    struct stop stop;
    uint64_t start = clock_now_ns();
    while (!ptrace_current_stop(parent, &stop) && clock_now_ns() - start < exec_patience_ns)
        stops_sleep(NS_PER_MS);
    space->base.memory.tid = parent;
    breakpoints_replant(&space->breakpoints);
    task_remove(engine, task);
    return true;
}

void rights_explain_loss(struct engine *engine, const struct task *task)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", task->tid);
    if (engine->privileged || !offers_rights(link, task->tid))
        return;
    ssize_t length = readlink(link, path, sizeof path);
    report(engine->reporter,
           "%.*s runs without the rights that its file gives it, since its tracer has none; run "
           "ltrace as root, with -u USER",
           (int)MAX(length, 0), path);
}
