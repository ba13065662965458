/* The open calls of one address space. They are found by stack pointer and not by thread, since a
 * call may return on another thread, out of order, or never. */
#pragma once

#include "probe/registry.h"

enum {
    MAX_OPEN_FRAMES = 1 << 19,
    MAX_TAIL_CALL_CHAIN = 64,
    /* A longer nonlocal exit may be a switch between the stacks of two fibers. */
    FRAMES_SAME_STACK = 32 * 1024,
};

struct frame {
    uint64_t key; /* the stack pointer after the return, or what stands for it */
    address_t return_address;
    address_t entry; /* of the trap that saw the call */
    struct probe *probe;
    pid_t tid;
    uint64_t preserved;    /* a hash of the registers that the callee must preserve */
    bool at_call_site;     /* seen at the call instruction, so no new call can slip by */
    bool has_trap;         /* counts among the open calls of the trap at its return address */
    bool resolves;         /* its result is the implementation of an IFUNC */
    bool may_be_abandoned; /* it may be abandoned, or share its frame with one that is not */

    struct frame *outer; /* the call that jumped to this one, and returns with it */
    struct frame *older, *newer;
    uint8_t kept_count;
    uint64_t kept[];
};

/* All zeroes is empty. */
struct frames {
    struct map by_key; /* the innermost of each chain */
    struct frame *oldest, *newest;
    size_t count;

    /* Told of each frame that is dropped. May be NULL. */
    void (*dropped)(struct frames *self, const struct frame *frame);
};

static inline struct frame *frames_find(const struct frames *frames, uint64_t key)
{
    return map_get(&frames->by_key, key);
}

/* Copies `frame` to the inner end of its key's chain. Calls that never return must not pile up for
 * ever: past MAX_OPEN_FRAMES the oldest is forgotten, and the result is false. */
bool frames_push(struct frames *frames, const struct frame *frame, const uint64_t *kept);

/* Forgets the chain at `key`. */
void frames_drop(struct frames *frames, uint64_t key);

/* Gives the chain at `from` another key, in place of any chain that has it. */
void frames_move(struct frames *frames, uint64_t from, uint64_t to);

/* The call that has returned to `stack` after taking up to `most` bytes of arguments off it. */
const struct frame *frames_find_popped(const struct frames *frames, pid_t tid,
                                       address_t return_address, address_t stack, uint64_t most);

/* Thread `tid` jumps from stack pointer `from` to `to`, over the frames in between. */
void frames_abandon(struct frames *frames, pid_t tid, address_t from, address_t to);

void frames_inherit(struct frames *frames, const struct frames *parent);
void frames_free(struct frames *frames);
