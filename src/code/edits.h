/* The one table of what we have changed in an address space. Nothing else writes to the program's
 * code. An edit is a trap, a jump, or a trap over a jump. Traps stay in place while threads pass
 * them, and may be planted and lifted while threads run. */
#pragma once

#include "code/scratch.h"
#include "probe/selection.h"
#include "sysdeps/patch.h"

#include <string.h>

enum { EDIT_CONTEXT = 16 };

enum trap_state {
    TRAP_LIFTED, /* still recognised, since a thread may have hit it just before */
    TRAP_WANTED, /* until the next edits_plant() */
    TRAP_ARMED,
};

/* A jump to a thunk. */
struct jump {
    size_t size;
    uint8_t original[PATCH_MAX], current[PATCH_MAX];
    site_list sites;
    address_t destination;

    /* The thunk that holds the original code. */
    address_t thunk;
    struct thunk_moves moves;
};

struct edit {
    address_t address;
    struct jump *jump; /* or NULL */

    enum trap_state trap;
    site_list sites;     /* that the trap catches, by kind */
    unsigned roles;      /* why else it is there; the engines name these bits */
    unsigned open_calls; /* that will return here */
    bool in_go;          /* in a module with Go code */
    bool refused;        /* the trap stays lifted */
    bool follows_call;   /* it has been found fit to be a return address */

    /* The code from `address` on, with any jump, when the trap was last planted. */
    uint8_t original[EDIT_CONTEXT];
    uint8_t original_size;

    /* Worked out when first needed: see displaced.h. */
    enum { LENGTH_UNKNOWN, LENGTH_SHORT, LENGTH_LONG } length;
    address_t resume_at;      /* where a thread goes on, or 0 */
    address_t resume_through; /* failing that, the word that says so, or 0 */

    unsigned replays;            /* that are expected */
    uint64_t replay_expected_ns; /* the first of them */

    /* Once it has had a jump: see jumps_pun_at(). */
    uint8_t pun_starts;
    pid_t last_retrier;

    uint32_t journal_entry;
    unsigned visit; /* the last pass over the table that has dealt with it */
};

struct edits {
    struct memory_reader without_traps; /* reads the memory as if none were there */
    struct memory_reader original;      /* and as if no jumps were, either; all or nothing */
    struct space *space;
    struct map by_address;
    VECTOR(struct edit *) wanted;
    size_t jumps;
    unsigned visit;
    size_t searched;              /* for vanished edits, so far */
    uint32_t journal_space;       /* once it has had a trap */
    VECTOR(address_t) semaphores; /* of USDT probes, which we have raised */
    address_t agent_switch;       /* a 32-bit word that a copy must have cleared, or 0 */
    struct scratch scratch;

    /* Threads that were put back before a trap for a signal's sake, and will hit it again: how
     * often in a row, by a hash of their registers. */
    struct map replays;
};

void edits_init(struct edits *edits, struct space *space);
void edits_free(struct edits *edits);

static inline struct edit *edit_at(const struct edits *edits, address_t address)
{
    return map_get(&edits->by_address, address);
}

static inline struct remote_memory *edits_memory(const struct edits *edits)
{
    return &edits->space->base.memory;
}

static inline bool abi_is_trap(const struct abi *abi, const uint8_t *bytes)
{
    return bytes[0] == abi->trap[0] && !memcmp(bytes, abi->trap, abi->trap_size);
}

/* Is this the code that had a trap, apart from any traps? */
bool abi_is_same_code(const struct abi *abi, const uint8_t *original, const uint8_t *found,
                      size_t size);

/* Is there a trap instruction in the memory now, ours or not? */
bool edits_find_trap_at(const struct edits *edits, address_t address);

/* Finds or makes an edit, whose trap edits_plant() is to arm. */
struct edit *edits_want_trap(struct edits *edits, address_t address);

/* Arms the traps that are wanted, a page at a time, and returns how many could not be. */
size_t edits_plant(struct edits *edits);

/* The same for traps that know their original code, and may be in place already. */
size_t edits_plant_again(struct edits *edits);

/* After a change to the `original` of an edit whose trap is armed, or about to be. */
void edits_note_original(struct edits *edits, struct edit *edit);

/* A trap that cannot be lifted stays armed. */
void edits_lift(struct edits *edits, struct edit *edit);

/* Takes roles from a trap, and lifts it if nothing is left for it to do. */
void edits_drop_roles(struct edits *edits, struct edit *edit, unsigned roles);

/* Returns false if the trap has this site, or another name for it, already. */
bool edit_add_site(struct edit *edit, const struct probe_site *site);

void edit_free(struct edit *edit);

/* Adds 1 or -1. */
bool semaphore_change(struct remote_memory *memory, address_t address, int change);
