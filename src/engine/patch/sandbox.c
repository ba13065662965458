#include "engine/patch/sandbox.h"

#include "process/borrow.h"
#include "sysdeps/seccomp_filters.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>

/* Filters are suspended while a thread works for us, so these could not kill it. But a process that
 * is not allowed to load a library does not get one. */
static const struct seccomp_question for_loading[] = {
    {"memfd_create", 1 << 1, {0, MFD_CLOEXEC | MFD_ALLOW_SEALING}},
    {"openat", 1 << 2, {0, 0, O_RDONLY | O_CLOEXEC}},
    {"mmap", 1 << 2 | 1 << 3, {0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED}},
    {"close", 0, {0}},
};

static const struct seccomp_question for_running[] = {
    {"futex", 1 << 1, {0, FUTEX_WAIT_PRIVATE}},
    {"rt_sigprocmask", 0, {0}},
};

static bool allow_all(const seccomp_filters *filters, const struct task *task,
                      const struct seccomp_question *questions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!seccomp_filters_allow(filters, task_abi(task), &questions[i],
                                   task->process->has_our_filter))
            return false;
    return true;
}

/* Only a stopped thread's filters can be read, so the others' are judged by their number. */
static enum sandbox_verdict judge_others(const struct task *task, const struct proc_status *own)
{
    enum sandbox_verdict verdict = SANDBOX_ALLOWS;
    SPACE_EACH_TASK (other, task_space(task)) {
        struct proc_status status;
        if (!proc_read_status(other->tid, &status) || !status.seccomp_mode)
            continue;
        if (status.seccomp_mode == SECCOMP_MODE_STRICT)
            return SANDBOX_FORBIDS;
        if (status.seccomp_filters < 0 || status.seccomp_filters != own->seccomp_filters)
            verdict = SANDBOX_CONFINES;
    }
    return verdict;
}

enum sandbox_verdict sandbox_judge(const struct task *task)
{
    struct proc_status own = {0};
    proc_read_status(task->tid, &own);
    enum sandbox_verdict verdict = judge_others(task, &own);
    if (verdict == SANDBOX_FORBIDS || !task_is_confined(task))
        return verdict;

    seccomp_filters filters = {0};
    if (!seccomp_filters_read(task->tid, &filters))
        verdict = SANDBOX_UNREADABLE;
    else if (!allow_all(&filters, task, for_loading, COUNT_OF(for_loading)))
        verdict = SANDBOX_FORBIDS;
    else if (!allow_all(&filters, task, for_running, COUNT_OF(for_running)))
        verdict = SANDBOX_CONFINES;
    seccomp_filters_free(&filters);
    return verdict;
}
