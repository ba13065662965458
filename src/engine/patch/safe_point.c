#include "engine/patch/safe_point.h"

#include "code/displaced.h"
#include "sysdeps/syscalls.h"

#include <errno.h>
#include <linux/futex.h>

/* A thread begins with _start and a few frames of the C library. */
enum { START_FRAMES = 4 };

size_t safe_point_backtrace(struct task *task, address_t frames[SAFE_POINT_DEPTH])
{
    struct space *space = task_space(task);
    struct registers registers;
    if (!registers_get(task->tid, &registers))
        return 0;
    displaced_leave(space_edits(space), &registers);
    struct unwind_registers start = {.pc = registers_pc(&registers)};
    space->base.abi->dwarf_registers(&registers, start.dwarf);
    return space_unwind(&space->base, &start, frames, SAFE_POINT_DEPTH);
}

static bool is_loader(const struct module *module, const struct module *library)
{
    return module && module->by_kernel && !module->is_main && !module->is_vdso && module != library;
}

static bool is_allocator(const struct module *module)
{
    struct elf_symbol symbol;
    return module && elf_find_export(module->image, "malloc", &symbol);
}

/* The C library waits for its own locks with FUTEX_WAIT, and for nothing else while it holds one
 * that dlopen needs. */
static bool was_waiting(const struct task *task)
{
    const struct abi *abi = task_abi(task);
    struct registers registers;
    struct syscall_registers call;
    if (!registers_get(task->tid, &registers))
        return false;
    abi->syscall_get(task->tid, &registers, &call);
    if (call.number < 0 || (call.result != -EINTR && call.result > -ERESTARTSYS))
        return false;
    return call.number != syscall_number(abi, "futex") ||
           ((int)call.arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT || call.arguments[2] != 2;
}

bool safe_point_reached(struct task *task, const struct module *library,
                        enum malloc_state allocator)
{
    if (allocator == MALLOC_MAY_NOT_BE_READY)
        return false;
    const struct address_space *space = &task_space(task)->base;
    address_t frames[SAFE_POINT_DEPTH];
    size_t first = allocator == MALLOC_BEING_CALLED, end = safe_point_backtrace(task, frames);
    bool may_allocate = allocator == MALLOC_BEING_CALLED || was_waiting(task);
    while (may_allocate && first < end && module_contains(library, frames[first]))
        first++;

    /* The outermost frame may be the program's _start. */
    size_t all = end;
    if (end > 2 && module_contains(library, frames[end - 2]))
        end--;
    while (end > first + 1 && all - end < START_FRAMES && module_contains(library, frames[end - 1]))
        end--;

    /* A frame of the library in between is a callback's caller, or a signal's trampoline. */
    for (size_t i = first; i < end; i++) {
        const struct module *module = space_module_at(space, frames[i]);
        if (module == library || is_loader(module, library) || (module && module->is_ours) ||
            (is_allocator(module) && !(may_allocate && module->is_main)))
            return false;
    }
    return all > 0;
}

bool safe_point_loader_in_use(struct space *space, const struct module *library,
                              const struct task *except)
{
    SPACE_EACH_TASK (task, space) {
        address_t frames[SAFE_POINT_DEPTH];
        size_t count = task != except ? safe_point_backtrace(task, frames) : 0;
        for (size_t i = 0; i < count; i++)
            if (is_loader(space_module_at(&space->base, frames[i]), library))
                return true;
    }
    return false;
}
