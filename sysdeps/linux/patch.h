/* Rewriting code to jump through thunks, for the native ABI. Each architecture's folder implements
 * this. */
#pragma once

#include "base/operand.h"
#include "sysdeps/abi.h"

enum { PATCH_MAX = 24, THUNK_MAX = 384, THUNK_MOVES = 8, THUNK_SITE_SIZE = 56 };

enum patch_kind {
    PATCH_ENTRY, /* the first instructions of a function */
    PATCH_JUMP,  /* a jump through a slot */
    PATCH_CALL,  /* a call through a slot */
    PATCH_PROBE, /* a USDT probe, where every register and the red zone may be in use */
};

enum patch_verdict {
    PATCH_POSSIBLE,
    PATCH_TOO_SHORT,
    PATCH_UNMOVABLE, /* it has an instruction that cannot run in a thunk */
};

struct patch_extent {
    size_t size;         /* that the patch replaces */
    size_t instructions; /* in it, apart from padding */
};

/* `code` starts at the place; a function has `function_size` bytes, and may have padding after. */
enum patch_verdict patch_measure(enum patch_kind kind, const struct code *code,
                                 size_t function_size, struct patch_extent *extent);

/* Offsets in a thunk, which begins with THUNK_SITE_SIZE bytes for the agent. The first word of
 * those is the address of the trampoline. */
struct thunk_layout {
    size_t entry;
    size_t breakpoint; /* an instruction that does nothing, before `go` */
    size_t go;         /* does what the replaced code did */
};

extern const struct thunk_layout thunk_layout;

/* Where each replaced instruction is in a thunk. */
struct thunk_moves {
    struct {
        uint16_t from, to;
    } items[THUNK_MOVES];
    size_t count;
};

struct thunk {
    uint8_t bytes[THUNK_MAX];
    size_t size;
    struct thunk_moves moves;
};

/* Makes the thunk for `address`, of the code that patch_measure() has accepted, and the `patch`
 * that replaces that code. Returns false if something is out of reach. */
bool patch_build(enum patch_kind kind, const struct code *replaced, address_t address,
                 struct thunk *thunk, uint8_t *patch);

/* Parses what the ABI's `usdt_operand` evaluates. It leaves the value's size and sign 0. */
bool patch_parse_operand(const char *text, struct symbol_finder *symbols, struct operand *operand);

struct branch_search {
    address_t start, end; /* of the addresses that `marks` has a bit for */
    const uint8_t *marks;

    /* `from` may be the middle of another instruction. */
    void (*found)(struct branch_search *self, address_t from, address_t to);
};

/* Finds the direct jumps and calls to marked addresses. */
void patch_find_branches(const struct code *code, struct branch_search *search);

/* Could an indirect jump of the function, as for a switch, lead into its first instructions? */
bool patch_fears_jump_table(const struct code *function);

/* Fills into the agent's file what depends on the running kernel. */
void patch_adapt_agent(void *file, size_t size);
