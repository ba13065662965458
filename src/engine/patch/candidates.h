/* Decides which breakpoints can give way to a patch. */
#pragma once

#include "engine/patch/state.h"

struct candidate {
    struct breakpoint *breakpoint;
    const struct module *module;
    enum fallback fallback;
    struct patch_extent extent;
    uint8_t before[PATCH_MAX], after[PATCH_MAX];
    struct elf_range function; /* if `extent` is at its start */

    /* The thunk that holds the replaced code. */
    address_t thunk_address;
    struct thunk_moves moves;

    address_t outer_thunk; /* that the patch leads to */
};

typedef VECTOR(struct candidate) candidate_list;

enum patch_kind candidate_kind(const struct probe_site *site);

/* Takes the space's waiting breakpoints. Returns whether threads may be in their code. */
bool candidates_gather(struct fast_space *space, candidate_list *candidates);

/* The one whose extent holds `address`, or NULL. */
struct candidate *candidates_find(const candidate_list *candidates, address_t address);
