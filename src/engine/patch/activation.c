#include "engine/patch/activation.h"

#include "engine/patch/mode.h"
#include "engine/patch/shared.h"
#include "engine/patch/stub_table.h"
#include "engine/patch/threads.h"
#include "probe/variables.h"
#include "process/borrow.h"
#include "sysdeps/counter.h"

#include <sys/mman.h>
#include <unistd.h>

_Static_assert((int)MAX_VARIABLES <= (int)AGENT_VARIABLES, "the agent has room for all");

const struct module *find_last_export(const struct address_space *space, const char *name,
                                      address_t *address)
{
    const struct module *found = NULL;
    struct elf_symbol symbol;
    VECTOR_EACH (module, &space->modules) {
        if ((*module)->namespace_id == 0 && elf_find_export((*module)->image, name, &symbol) &&
            symbol.is_function) {
            found = *module;
            *address = symbol.address + found->bias;
        }
    }
    return found;
}

address_t activation_copy_plan(struct task *task, const struct probe *probe)
{
    struct fast_space *space = task_fast_space(task);
    const struct capture_plan *plan = probe->plan;
    uint64_t key = hash_mix(0, probe->id);
    address_t address = (address_t)map_get(&space->thunks, key);
    if (!plan || address)
        return address;
    address = scratch_put(&space->edits->scratch, task, space->agent.enter, plan, plan->size);
    if (address)
        map_put(&space->thunks, key, (void *)address);
    return address;
}

static struct agent_variable describe(struct task *task, struct probe *probe, address_t address)
{
    struct address_space *space = &task_space(task)->base;
    recorder_define(&task_fast_space(task)->fast->core->recorder, probe, space->abi, space, NULL);
    return (struct agent_variable){activation_copy_plan(task, probe), address, probe->id};
}

void activation_refresh(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    struct core *core = space->fast->core;
    struct address_space *base = &space->target->base;
    space->version = base->version;
    if ((!core->config->variables.count && !space->state.app_depth) ||
        space->state.mode == AGENT_SUMS)
        return;
    space->state.interpreters = *recorder_interpreters(&core->recorder, base);
    variables_locate(core->registry, &core->config->variables, base);
    space->state.variable_count = (uint32_t)base->variables.count;
    for (size_t i = 0; i < base->variables.count; i++)
        space->state.variables[i] =
            describe(task, base->variables.items[i].probe, base->variables.items[i].address);
    recorder_deliver(&core->recorder);
    fast_write_state(space);
}

static void choose_clock(struct fast_space *space)
{
    find_last_export(&space->target->base, counter_vdso_fallback, &space->state.vdso_clock);
    if (space->fast->drain.uses_counter)
        space->state.clock = AGENT_CLOCK_COUNTER;
    else
        space->state.clock = space->state.vdso_clock ? AGENT_CLOCK_VDSO : AGENT_CLOCK_NONE;
}

/* These look at their caller, which must not be a stub; and prctl may bring a sandbox. */
static void plant_guards(struct fast_space *space)
{
    static const char *const names[] = {"dlopen", "dlmopen", "dlsym", "dlvsym", "prctl"};
    struct edits *table = space->edits;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        address_t address;
        if (find_last_export(&space->target->base, names[i], &address))
            edits_want_trap(table, address)->roles |= ROLE_AGENT;
    }
    find_last_export(&space->target->base, "prctl", &space->prctl);
    edits_want_trap(table, space->agent.stop)->roles |= ROLE_AGENT;
    edits_plant(table);
}

const char *activation_start(struct task *task, const struct module *agent,
                             const struct module *hook, bool is_confined)
{
    struct fast_space *space = task_fast_space(task);
    struct fast *fast = space->fast;
    const struct payload *payload = &fast->agent;
    space->agent = (struct agent_addresses){
        .state = payload_find(payload, "ltrace_agent_state") + agent->bias,
        .tables = payload_find(payload, "ltrace_agent_tables") + agent->bias,
        .stubs = payload_find(payload, "ltrace_agent_stubs") + agent->bias,
        .enter = payload_find(payload, "ltrace_agent_enter") + agent->bias,
        .stop = payload_find(payload, "ltrace_agent_stop") + agent->bias,
        .bias = agent->bias,
    };

    struct agent_state old = {0};
    remote_memory_peek(fast_memory(space), fast_last_state(space), &old, sizeof old);
    if (old.active) { /* its patches lead to traps that we do not know */
        space_must_write(space->target, space->agent.state, &(uint32_t){0}, sizeof old.active);
        space->agent = (struct agent_addresses){0};
        return "it has the patches of a tracer that was killed";
    }
    space->edits->agent_switch = fast_last_state(space) + offsetof(struct agent_state, active);
    borrow_syscall(task, "madvise",
                   (uint64_t[SYSCALL_ARGUMENTS]){space->agent.state, (uint64_t)getpagesize(),
                                                 MADV_WIPEONFORK});
    if (old.released_cleanly)
        shared_memory_unmap_old(task);
    space->state = (struct agent_state){
        .epoch = old.epoch + 1,
        .first_epoch = old.epoch + 1,
        .hook = hook ? payload_find(&fast->hook, "ltrace_hook") + hook->bias : 0,
        .confined = is_confined,
        .shared_name = SHARED_MEMORY_NAME,
    };
    mode_choose(fast, &space->state);
    if (!stub_table_reset(space))
        return "the agent's memory cannot be written";
    struct probe *label = hook ? registry_variable(fast->core->registry, task_abi(task), "label",
                                                   "string(array(char, zero))")
                               : NULL;
    if (label)
        space->state.label = describe(task, label, 0);
    choose_clock(space);
    fast_write_state(space);
    threads_reset(space, task);
    activation_refresh(task);
    plant_guards(space);
    space->state.active = true;
    fast_write_state(space);
    return NULL;
}
