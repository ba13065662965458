/* Decides which traps can give way to a patch. */
#pragma once

#include "engine/patch/state.h"

struct candidate {
    struct edit *edit;
    const struct module *module;
    enum fallback fallback;
    struct patch_extent extent;
    struct elf_range function; /* if `extent` is at its start */
    struct jump jump;
};

typedef VECTOR(struct candidate) candidate_list;

enum patch_kind candidate_kind(const struct probe_site *site);

/* Takes the space's offers. Returns whether threads may be in their code. */
bool candidates_gather(struct fast_space *space, candidate_list *candidates);

/* The one whose extent holds `address`, or NULL. */
struct candidate *candidates_find(const candidate_list *candidates, address_t address);
