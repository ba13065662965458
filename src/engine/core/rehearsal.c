#include "engine/core/rehearsal.h"

#include "engine/core/read_ahead.h"
#include "module/survey.h"

struct rehearsal {
    struct address_space space;
    site_list sites;
    struct rehearsal *next;
};

static bool has_same_modules(const module_list *ours, const module_list *theirs)
{
    for (size_t i = 0; i < MIN(ours->count, theirs->count); i++) {
        const struct module *a = ours->items[i], *b = theirs->items[i];
        if (a->file != b->file || a->namespace_id != b->namespace_id || a->is_main != b->is_main ||
            strcmp(a->name, b->name) != 0)
            return false;
    }
    return ours->count == theirs->count;
}

static const struct rehearsal *find(const struct core *core, const struct address_space *space)
{
    const struct rehearsal *rehearsal = core->rehearsals;
    while (rehearsal && !has_same_modules(&rehearsal->space.modules, &space->modules))
        rehearsal = rehearsal->next;
    return rehearsal;
}

static void rehearsal_free(struct rehearsal *rehearsal)
{
    space_close(&rehearsal->space);
    VECTOR_FREE(&rehearsal->sites);
    free(rehearsal);
}

void rehearsal_run(struct core *core, pid_t pid)
{
    struct rehearsal *rehearsal = NEW(struct rehearsal);
    struct address_space *space = &rehearsal->space;
    struct survey survey = {core->loop.store, core->loop.cache, NULL};
    struct error *error = survey_process(&survey, pid, space);
    if (error || find(core, space)) {
        error_free(error);
        rehearsal_free(rehearsal);
        return;
    }
    struct selector selector = {core->config, core->registry, space, {0}};
    VECTOR_EACH (module, &space->modules) {
        select_definitions(&selector, *module);
        select_imports(&selector, *module);
    }
    read_ahead_prototypes(core, &selector);
    read_ahead_code(core, &selector, 0, 0);
    rehearsal->sites = selector.sites;
    rehearsal->next = core->rehearsals;
    core->rehearsals = rehearsal;
}

bool rehearsal_recall(const struct core *core, struct selector *selector)
{
    const struct rehearsal *rehearsal = find(core, selector->space);
    if (!rehearsal)
        return false;
    size_t index = 0; /* the sites are in the order of their modules */
    VECTOR_EACH (known, &rehearsal->sites) {
        while (rehearsal->space.modules.items[index] != known->home)
            index++;
        struct probe_site site = *known;
        site.home = selector->space->modules.items[index];
        address_t shift = site.home->bias - known->home->bias;
        site.address += shift;
        site.got_slot += site.got_slot ? shift : 0;
        site.semaphore += site.semaphore ? shift : 0;
        VECTOR_PUSH(&selector->sites, site);
    }
    return true;
}

void rehearsals_free(struct core *core)
{
    for (struct rehearsal *rehearsal; (rehearsal = core->rehearsals);) {
        core->rehearsals = rehearsal->next;
        rehearsal_free(rehearsal);
    }
}
