#include "engine/breakpoint/unreachable.h"

#include "engine/breakpoint/remote.h"

#include <sys/mman.h>
#include <unistd.h>

/* Text relocations, or the program itself, may have changed more than we have. */
static bool is_as_in_file(struct engine *engine, struct trap_space *space,
                          const struct module *module, address_t page)
{
    struct memory_reader *clean = &space->breakpoints.clean;
    uint8_t bytes[MEMORY_BLOCK];
    for (address_t at = page; at < page + (address_t)getpagesize(); at += sizeof bytes) {
        struct code code = module_code(module, at, sizeof bytes);
        if (!code.size)
            continue;
        if (!memory_read_all(clean, at, bytes, code.size))
            return false;
        if (engine->accelerator)
            engine->accelerator->hide(engine->accelerator, space, at, bytes, code.size);
        if (memcmp(bytes, code.bytes, code.size) != 0)
            return false;
    }
    return true;
}

static bool drop_pages(struct engine *engine, struct task *child)
{
    struct trap_space *space = task_space(child);
    struct map seen = {0};
    bool all = true;
    MAP_EACH (entry, &space->breakpoints.by_address) {
        uint64_t size = (uint64_t)getpagesize(), page = align_down(entry->key, size);
        const struct module *module = space_module_at(&space->base, entry->key);
        if (!module || map_put(&seen, page, entry->value))
            continue;
        const uint64_t arguments[SYSCALL_ARGUMENTS] = {page, size, MADV_DONTNEED};
        all &= is_as_in_file(engine, space, module, page) &&
               remote_syscall(engine, child, "madvise", arguments) == 0;
    }
    map_free(&seen);
    return all;
}

void unreachable_scrub(struct engine *engine, struct trap_space *parent, pid_t child)
{
    /* Its first stop is set aside while it runs our system calls. */
    struct stop first;
    bool is_stopped = ptrace_current_stop(child, &first);
    stop_queue_collect(&engine->stops, SIZE_MAX);
    const bool is_reported = is_stopped || map_get(&engine->unclaimed, (uint64_t)child);
    bool set_aside = (!is_reported || stop_queue_has(&engine->stops, child)) &&
                     stop_queue_await(&engine->stops, child, &first);

    struct process process = {.space = parent, .filtered = trap_uses_seccomp(engine->config)};
    struct task task = {.tid = child, .process = &process};
    struct stop now;
    bool failed = ptrace_current_stop(child, &now) && !drop_pages(engine, &task);
    if (failed && !task.lost)
        report(engine->reporter,
               "process %d may die of breakpoints that it has inherited, as its memory is closed "
               "to us; run ltrace as root, with CAP_SYS_PTRACE",
               child);
    if (set_aside && !task.lost)
        stop_queue_push(&engine->stops, &first);
}
