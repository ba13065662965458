/* Executable memory of ours inside a tracee, near its modules.
 *
 * An area is an anonymous mapping. It is never unmapped, and the next tracer uses it again unless
 * it is pinned. A process that cannot be made to call mmap safely gets caves instead: the unused
 * ends of its modules' last pages of code, which are put back at detach. */
#pragma once

#include "process/task.h"

enum { SCRATCH_AREA_SIZE = 64 * 1024, SCRATCH_MAX_SIZE = SCRATCH_AREA_SIZE - 64 };
enum { SCRATCH_GRANULE = 16, SCRATCH_GRANULES = SCRATCH_AREA_SIZE / SCRATCH_GRANULE };

/* A displaced instruction. */
struct displaced_insn {
    address_t address, origin;
    bool is_syscall, has_trap;
    uint8_t size, mark_count;
    struct displaced_mark marks[DISPLACED_MARKS];
};

struct area {
    address_t start, next, limit, end; /* it is free from `next` to `limit` */
    uint8_t *cave_content;             /* what a cave held; NULL for a mapping */
    uint8_t *taken; /* the parts that punning.h has taken above `limit`; or NULL */
    bool pinned, locked;
    VECTOR(struct displaced_insn) insns; /* by address */
};

/* All zeroes is empty. */
struct scratch {
    VECTOR(struct area) areas;
    struct map by_code; /* displaced instructions by origin and bytes, to use them again */
};

/* Takes `size` bytes within reach of `near`, through the stopped `task`; 0 if there is no room. A
 * cave serves only if the memory is not `lasting`. */
address_t scratch_take(struct scratch *scratch, struct task *task, address_t near, size_t size,
                       bool lasting);

/* The same within the ABI's far reach, for when there is no room nearer. */
address_t scratch_take_far(struct scratch *scratch, struct task *task, address_t near, size_t size);

/* Takes lasting memory, locks it, and copies `bytes` there. */
address_t scratch_put(struct scratch *scratch, struct task *task, address_t near, const void *bytes,
                      size_t size);

/* Takes over an area that an earlier tracer has left, and whose start `suits`; NULL if none does.
 */
struct area *scratch_adopt(struct scratch *scratch, struct address_space *space,
                           const struct mappings *mappings,
                           bool (*suits)(const void *context, address_t start),
                           const void *context);

/* Maps an area at `start`, through the stopped `task`; NULL if that fails. */
struct area *scratch_map(struct scratch *scratch, struct task *task, address_t start);

/* Gives back the end of what was last taken. */
void scratch_trim(struct scratch *scratch, address_t end);

struct area *scratch_area_at(const struct scratch *scratch, address_t address);

/* Keeps an area from being used again, because a thread may come back to it at any time. */
void scratch_pin(struct area *area, struct space *space);

/* Keeps other tracers from using an area while the program's code leads into it, should we die. */
void scratch_lock(struct area *area, struct space *space);
void scratch_unlock_all(struct scratch *scratch, struct space *space);

void scratch_add_insn(struct scratch *scratch, address_t address, address_t origin,
                      const struct displaced *displaced);

/* The displaced instruction that a thread at `pc` is in, and its mark there; or NULL. */
const struct displaced_insn *scratch_insn_at(const struct scratch *scratch, address_t pc,
                                             const struct displaced_mark **mark);

void scratch_inherit(struct scratch *scratch, const struct scratch *parent,
                     struct address_space *space);

/* Forgets the caves of a module that is gone. */
void scratch_forget(struct scratch *scratch, const struct module *module);

/* No thread may be inside one. Does not allocate. */
bool scratch_restore_caves(const struct scratch *scratch, struct remote_memory *memory);
void scratch_free(struct scratch *scratch);
