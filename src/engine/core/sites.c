#include "engine/core/sites.h"

#include "code/jumps.h"

void sites_plant(struct space *space)
{
    struct core *core = space_core(space);
    size_t failed = edits_plant(space_edits(space));
    struct proc_status status;
    if (failed && proc_read_status(space->base.memory.tid, &status) && status.state != 'Z' &&
        core_first_notice(core, NOTICE_UNPLANTED))
        report(core->reporter,
               "calls will be missed at %zu places in process %d: the code there cannot be "
               "written, or has another tool's breakpoint",
               failed, status.process);
}

/* A site may be served by a jump already, or lie among the bytes that one has replaced. */
static bool makes_room(struct space *space, const struct probe_site *site)
{
    struct edits *edits = space_edits(space);
    struct edit *around = jumps_around(edits, site->address);
    if (around && site->kind != SITE_IMPORT_LOAD) {
        sites_plant(space);
        jumps_withdraw(edits, around);
    }
    const struct edit *edit = edit_at(edits, site->address);
    return !(around && around->jump) &&
           !(edit && edit->jump && sites_contain(&edit->jump->sites, site));
}

void sites_want(struct space *space, const struct probe_site *site, enum offer_time time)
{
    struct edits *edits = space_edits(space);
    if (edits->jumps && !makes_room(space, site))
        return;
    struct edit *edit = edits_want_trap(edits, site->address);
    if (!edit_add_site(edit, site))
        return;
    core_debug(space_core(space), DEBUG_FUNCTIONS, "%s of %s is caught at %#llx", site->probe->name,
               site->probe->home, (unsigned long long)site->address);
    if (site->kind == SITE_USDT && site->semaphore &&
        semaphore_change(&space->base.memory, site->semaphore, +1))
        VECTOR_PUSH(&edits->semaphores, site->semaphore);
    policy_site_added(space, edit, time);
}

/* A running program may have loaded the pointer long ago. */
void sites_want_running(struct space *space, const struct probe_site *site, bool is_one_of_many)
{
    struct probe_site target;
    if (site->kind == SITE_IMPORT_LOAD && select_import_target(&space->base, site, &target))
        site = &target;
    sites_want(space, site, is_one_of_many ? OFFER_WHEN_HOT : OFFER_AT_ONCE);
}
