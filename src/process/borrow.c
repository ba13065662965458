#include "process/borrow.h"

#include "process/loan.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Filters that we run under too are a container's, and let ordinary calls pass. */
bool task_is_confined(const struct task *task)
{
    struct proc_status theirs, ours;
    if (!proc_read_status(task->tid, &theirs) || !theirs.seccomp_mode)
        return false;
    return theirs.seccomp_filters <= 0 || !proc_read_status(getpid(), &ours) ||
           theirs.seccomp_filters > ours.seccomp_filters + task->process->has_our_filter;
}

bool space_has_syscall_at(struct space *space, address_t address)
{
    const struct abi *abi = space->base.abi;
    uint8_t bytes[sizeof abi->syscall];
    return remote_memory_peek(&space->base.memory, address, bytes, abi->syscall_size) ==
               abi->syscall_size &&
           !memcmp(bytes, abi->syscall, abi->syscall_size);
}

static address_t gadget_in(struct space *space, const struct module *module)
{
    const struct abi *abi = space->base.abi;
    size_t count;
    const struct elf_range *ranges = elf_image_code(module->image, false, &count);
    for (size_t i = 0; i < count; i++) {
        struct code code =
            module_code(module, ranges[i].start + module->bias, ranges[i].end - ranges[i].start);
        for (size_t at = 0; at < code.size; at++) {
            const uint8_t *found =
                memmem(code.bytes + at, code.size - at, abi->syscall, abi->syscall_size);
            if (!found)
                break;
            at = (size_t)(found - code.bytes);
            if ((code.address + at) % abi->trap_size == 0 &&
                space_has_syscall_at(space, code.address + at))
                return code.address + at;
        }
    }
    return 0;
}

/* The vDSO comes last of the modules that are never unloaded, and is the smallest. */
static address_t find_gadget(struct space *space)
{
    if (space->gadget && space_has_syscall_at(space, space->gadget))
        return space->gadget;
    space->gadget = 0;
    for (size_t i = space->base.modules.count; i > 0 && !space->gadget; i--)
        if (space->base.modules.items[i - 1]->by_kernel)
            space->gadget = gadget_in(space, space->base.modules.items[i - 1]);
    return space->gadget;
}

int64_t borrow_syscall(struct task *task, const char *name,
                       const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    if (task_is_dying(task))
        return -ESRCH;
    address_t gadget = find_gadget(task_space(task));
    bool confined = !task->call && task_is_confined(task); /* a call has suspended its filters */
    bool has_our_filter = task->process->has_our_filter;
    if (!gadget || (confined && !ptrace_suspend_seccomp(task->tid, has_our_filter, true)))
        return -EPERM;

    sigset_t before = loan_block_signals();
    struct loan loan;
    int64_t result = -ESRCH;
    bool is_alive = loan_begin(&loan, task, task_abi(task)->syscall_clobbers_vectors) &&
                    loan_syscall(&loan, gadget, name, arguments, &result);
    is_alive = loan_end(&loan, is_alive);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (confined)
        ptrace_suspend_seccomp(task->tid, has_our_filter, false);
    return is_alive ? result : -ESRCH;
}

bool borrow_child_begin(struct borrowed_child *child, struct space *parent, pid_t pid)
{
    struct loop *loop = parent->loop;
    *child = (struct borrowed_child){
        .task = {.tid = pid, .process = &child->process, .state = TASK_STOPPED},
        .process = {.space = parent, .has_our_filter = loop->uses_seccomp}};

    /* Its first stop is in the kernel, in the queue, among the unclaimed, or yet to come. */
    struct stop stop;
    bool is_stopped = ptrace_current_stop(pid, &stop);
    stop_queue_collect(&loop->stops, SIZE_MAX);
    bool is_reported = is_stopped || map_get(&loop->unclaimed, (uint64_t)pid);
    if (!is_reported || stop_queue_has(&loop->stops, pid))
        stop_queue_await(&loop->stops, pid, &child->first);
    return ptrace_current_stop(pid, &stop);
}

void borrow_child_end(struct borrowed_child *child)
{
    if (child->first.tid && !task_is_dying(&child->task))
        stop_queue_push(&child->process.space->loop->stops, &child->first);
}
