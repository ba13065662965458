#include "code/nondumpable.h"

#include "code/jumps.h"
#include "process/borrow.h"

#include <sys/mman.h>
#include <unistd.h>

/* Text relocations, or the program itself, may have changed more than we have. */
static bool is_as_in_file(struct edits *edits, const struct module *module, address_t page)
{
    uint8_t bytes[MEMORY_BLOCK];
    for (address_t at = page; at < page + (address_t)getpagesize(); at += sizeof bytes) {
        struct code code = module_code(module, at, sizeof bytes);
        if (code.size && (!edits_read_original(edits, at, bytes, code.size) ||
                          memcmp(bytes, code.bytes, code.size) != 0))
            return false;
    }
    return true;
}

static bool drop_pages(struct edits *edits, struct task *child)
{
    struct map seen = {0};
    bool all = true;
    MAP_EACH (entry, &edits->by_address) {
        uint64_t size = (uint64_t)getpagesize(), page = align_down(entry->key, size);
        const struct module *module = space_module_at(&edits->space->base, entry->key);
        if (!module || map_put(&seen, page, entry->value))
            continue;
        const uint64_t arguments[SYSCALL_ARGUMENTS] = {page, size, MADV_DONTNEED};
        all &=
            is_as_in_file(edits, module, page) && borrow_syscall(child, "madvise", arguments) == 0;
    }
    map_free(&seen);
    return all;
}

bool nondumpable_scrub(struct edits *parent, pid_t child)
{
    struct borrowed_child borrowed;
    bool scrubbed = !borrow_child_begin(&borrowed, parent->space, child) ||
                    drop_pages(parent, &borrowed.task) || task_is_dying(&borrowed.task);
    borrow_child_end(&borrowed);
    return scrubbed;
}
