#include "engine/patch/thunks.h"

#include "code/punning.h"
#include "probe/usdt.h"

_Static_assert(sizeof(struct agent_site) == THUNK_SITE_SIZE, "a thunk begins with its site");

/* The thunk's trap is at the entry of the call, whatever kind of site has led there. */
static void arm_thunk(struct fast_space *space, address_t thunk, const struct probe_site *site)
{
    struct edit *edit = edits_want_trap(space->edits, thunk + thunk_layout.breakpoint);
    struct probe_site entry = *site;
    if (entry.kind == SITE_IMPORT_CALL)
        entry.kind = SITE_IMPORT_JUMP;
    edit->roles |= ROLE_AGENT;
    edit->sites.count = 0;
    edit_add_site(edit, &entry);
}

/* A thunk's size does not depend on its place. */
static address_t take_room(struct task *task, enum patch_kind kind, const struct code *code,
                           const struct pun *pun)
{
    struct scratch *scratch = &task_edits(task)->scratch;
    struct thunk trial;
    uint8_t patch[PATCH_MAX];
    if (!pun->starts)
        return scratch_take(scratch, task, code->address, THUNK_MAX, true);
    return patch_build(kind, code, code->address, &trial, patch)
               ? punning_take(scratch, task, pun, trial.size)
               : 0;
}

/* Makes `head` that of a USDT probe. */
static bool describe_probe(struct task *task, const struct probe_site *site,
                           struct agent_site *head)
{
    struct fast_space *space = task_fast_space(task);
    struct agent_probe probe = {.next = usdt_next(task_abi(task), site)};
    usdt_parse_operands(site->probe->operands, site->home, probe.operands, &probe.operand_count);
    size_t size = (size_t)((char *)&probe.operands[probe.operand_count] - (char *)&probe);
    head->enter = payload_find(&space->fast->agent, "ltrace_agent_fire") + space->agent.bias;
    head->details = scratch_put(&space->edits->scratch, task, site->address, &probe, size);
    return head->details;
}

/* Makes a thunk for `code`, or finds the one that was made for a library's earlier life. `patch`
 * may be the code's own bytes. */
static address_t make_thunk(struct task *task, const struct probe_site *site, enum patch_kind kind,
                            const struct code *code, const struct pun *pun, uint8_t *patch,
                            struct thunk_moves *moves)
{
    struct fast_space *space = task_fast_space(task);
    struct scratch *scratch = &space->edits->scratch;
    uint64_t key =
        hash_mix(hash_mix(hash_bytes(code->bytes, code->size), code->address), site->probe->id);
    address_t address = (address_t)map_get(&space->thunks, key);
    bool is_new = !address;
    struct agent_site head = {.enter = space->agent.enter};
    if (is_new && (kind != PATCH_PROBE || describe_probe(task, site, &head)))
        address = take_room(task, kind, code, pun);

    struct thunk thunk;
    uint8_t made[PATCH_MAX];
    if (!address || !patch_build(kind, code, address, &thunk, made))
        return 0;
    if (is_new) {
        head.go = address + thunk_layout.go;
        head.breakpoint = address + thunk_layout.breakpoint;
        memcpy(thunk.bytes, &head, sizeof head);
        if (!pun->starts)
            scratch_trim(scratch, address + thunk.size);
        scratch_lock(scratch_area_at(scratch, address), space->target);
        if (!remote_memory_write(fast_memory(space), address, thunk.bytes, thunk.size))
            return 0;
        map_put(&space->thunks, key, (void *)address);
    }
    arm_thunk(space, address, site);
    memcpy(patch, made, code->size);
    *moves = thunk.moves;
    return address;
}

bool thunks_make(struct task *task, struct candidate *candidate)
{
    struct jump *jump = &candidate->jump;
    const site_list *sites = &candidate->edit->sites;
    jump->size = candidate->extent.size;
    struct code code = {memcpy(jump->current, jump->original, jump->size), jump->size,
                        candidate->edit->address};
    const struct probe_site *site = &sites->items[sites->count - 1];
    const struct jump *inner = candidate->edit->jump;
    const struct pun pun =
        pun_for(inner ? &(struct code){inner->original, inner->size, code.address} : &code);
    jump->thunk =
        make_thunk(task, site, candidate_kind(site), &code, &pun, jump->current, &jump->moves);
    for (address_t outer = jump->thunk; outer;) {
        jump->destination = outer + thunk_layout.entry;
        if (site-- == sites->items)
            return true;
        struct patch_extent extent;
        struct thunk_moves unused;
        if (patch_measure(PATCH_ENTRY, &code, code.size, &extent) != PATCH_POSSIBLE)
            return false;
        code.size = extent.size;
        outer = make_thunk(task, site, PATCH_ENTRY, &code, &pun, jump->current, &unused);
    }
    return false;
}
