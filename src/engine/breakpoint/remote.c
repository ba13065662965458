#include "engine/breakpoint/remote.h"

#include "sysdeps/borrow.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Filters that we run under too are a container's, and let ordinary calls pass. */
bool remote_is_confined(const struct task *task)
{
    struct proc_status theirs, ours;
    if (!proc_read_status(task->tid, &theirs) || !theirs.seccomp_mode)
        return false;
    return theirs.seccomp_filters <= 0 || !proc_read_status(getpid(), &ours) ||
           theirs.seccomp_filters > ours.seccomp_filters + task->process->filtered;
}

bool remote_is_syscall(struct trap_space *space, address_t address)
{
    const struct abi *abi = space->base.abi;
    uint8_t bytes[sizeof abi->syscall];
    return remote_memory_peek(&space->base.memory, address, bytes, abi->syscall_size) ==
               abi->syscall_size &&
           !memcmp(bytes, abi->syscall, abi->syscall_size);
}

static address_t gadget_in(struct trap_space *space, const struct module *module)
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
                remote_is_syscall(space, code.address + at))
                return code.address + at;
        }
    }
    return 0;
}

/* The vDSO comes last of the modules that are never unloaded, and is the smallest. */
static address_t find_gadget(struct trap_space *space)
{
    if (space->gadget && remote_is_syscall(space, space->gadget))
        return space->gadget;
    space->gadget = 0;
    for (size_t i = space->base.modules.count; i > 0 && !space->gadget; i--)
        if (space->base.modules.items[i - 1]->by_kernel)
            space->gadget = gadget_in(space, space->base.modules.items[i - 1]);
    return space->gadget;
}

int64_t remote_syscall(struct engine *engine, struct task *task, const char *name,
                       const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    if (task->lost)
        return -ESRCH;
    struct remote_syscall call = {
        .abi = task_abi(task), .gadget = find_gadget(task_space(task)), .name = name};
    bool confined = remote_is_confined(task), filtered = task->process->filtered;
    if (!call.gadget || (confined && !ptrace_suspend_seccomp(task->tid, filtered, true)))
        return -EPERM;
    memcpy(call.arguments, arguments, sizeof call.arguments);
    task->lost = !borrow_for_syscall(&engine->stops, task->tid, &call);
    memory_cache_clear(engine->cache);
    if (confined)
        ptrace_suspend_seccomp(task->tid, filtered, false);
    task->group_stopped = call.group_stopped;
    return task->lost ? -ESRCH : call.result;
}

struct task_mapper {
    struct scratch_mapper mapper;
    struct engine *engine;
    struct task *task;
};

static bool map_area(struct scratch_mapper *mapper, address_t address, size_t size)
{
    const struct task_mapper *self = CONTAINER_OF(mapper, struct task_mapper, mapper);
    const uint64_t arguments[] = {
        address,    size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
        UINT64_MAX, 0};
    return remote_syscall(self->engine, self->task, task_abi(self->task)->mmap_name, arguments) ==
           (int64_t)address;
}

address_t remote_take_scratch(struct engine *engine, struct task *task, address_t near, size_t size,
                              bool lasting)
{
    struct trap_space *space = task_space(task);
    struct task_mapper mapper = {{map_area}, engine, task};
    return scratch_take(&space->scratch, &space->base, &mapper.mapper, near, size, lasting);
}

address_t remote_take_far_scratch(struct engine *engine, struct task *task, address_t near,
                                  size_t size)
{
    struct trap_space *space = task_space(task);
    struct task_mapper mapper = {{map_area}, engine, task};
    return scratch_take_far(&space->scratch, &space->base, &mapper.mapper, near, size);
}
