#include "engine/patch/rules.h"

#include "elf/frames.h"
#include "engine/patch/shared.h"
#include "engine/patch/stubs.h"
#include "engine/patch/thread_memory.h"
#include "sysdeps/unwind.h"

enum { FIRST_RULES = 256, MAX_RULES = 1 << 20 };

struct rule_table {
    struct map known; /* struct agent_rule, by its pc */
    uint32_t epoch;
    uint32_t count; /* of places in `block` */

    /* A thread goes on using an earlier block until it next asks, so none is given back. */
    struct shared_block *block;
};

static bool make_rule(const struct address_space *space, address_t pc, struct agent_rule *rule)
{
    const struct module *module = space_module_at(space, pc - 1);
    const struct unwind_machine *machine = unwind_machine_find(space->abi->machine);
    struct elf_frame_rule found = {.frame_register = machine->frame_pointer};
    if (!module || !elf_frame_rule(module->image, pc - 1 - module->bias, &found))
        return false;
    *rule =
        (struct agent_rule){.pc = pc,
                            .cfa_offset = (int32_t)found.cfa_offset,
                            .return_offset = (int32_t)found.return_address.offset,
                            .frame_pointer_offset = found.frame_pointer.kind == ELF_SAVED_ON_STACK
                                                        ? (int32_t)found.frame_pointer.offset
                                                        : 0,
                            .from_frame_pointer = found.cfa_register == machine->frame_pointer,
                            .is_outermost = found.is_outermost};
    return found.is_outermost ||
           (!found.is_signal && !found.needs_expression && rule->cfa_offset == found.cfa_offset &&
            found.return_address.kind == ELF_SAVED_ON_STACK &&
            found.frame_pointer.kind != ELF_SAVED_IN_REGISTER &&
            (rule->from_frame_pointer || found.cfa_register == machine->stack_pointer));
}

/* The agent may be reading the place, and takes it for valid by its epoch. */
static bool publish(const struct rule_table *table, const struct agent_rule *rule)
{
    struct agent_rule *places = table->block->local;
    for (size_t i = 0; i < AGENT_PROBES; i++) {
        struct agent_rule *place =
            &places[(agent_home(rule->pc, table->count) + i) & (table->count - 1)];
        if (place->epoch != table->epoch) {
            *place = *rule;
            __atomic_store_n(&place->epoch, table->epoch, __ATOMIC_RELEASE);
            return true;
        }
    }
    return false;
}

static bool grow(struct task *task, struct rule_table *table)
{
    uint32_t count = table->count ? 4 * table->count : FIRST_RULES;
    struct shared_block *block =
        count <= MAX_RULES ? shared_block_take(task, count * sizeof(struct agent_rule)) : NULL;
    if (!block)
        return false;
    table->block = block;
    table->count = count;
    MAP_EACH (entry, &table->known)
        publish(table, entry->value);
    return true;
}

/* NULL if the agent cannot have one. */
static const struct agent_rule *supply_rule(struct task *task, struct rule_table *table,
                                            address_t pc)
{
    struct fast_space *space = task_fast_space(task);
    struct agent_rule *known = map_get(&table->known, pc), rule;
    if (known || !make_rule(&space->target->base, pc, &rule))
        return known;
    if (table->known.count >= table->count / 2 && !grow(task, table))
        return NULL;

    /* Other threads may use the rule at once, so the name of its address comes first. */
    struct stopped_thread thread = task_view(task);
    recorder_locate(&space->fast->core->recorder, &thread, pc);
    recorder_deliver(&space->fast->core->recorder);
    if (!publish(table, &rule))
        return NULL;
    map_put(&table->known, pc, known = alloc_copy(&rule, sizeof rule));
    return known;
}

/* Walks the stack just as the agent will. */
static bool supply_rules(struct task *task, struct rule_table *table, struct agent_caller frame)
{
    struct fast_space *space = task_fast_space(task);
    struct memory_reader *memory = &fast_memory(space)->reader;
    for (size_t count = 0; count < space->state.backtrace_depth; count++) {
        const struct agent_rule *rule = supply_rule(task, table, frame.pc);
        if (!rule || rule->is_outermost)
            return rule;
        address_t stack = (rule->from_frame_pointer ? frame.frame_pointer : frame.stack) +
                          (uint64_t)rule->cfa_offset;
        if (rule->frame_pointer_offset)
            frame.frame_pointer = memory_read_word(
                memory, stack + (uint64_t)rule->frame_pointer_offset, sizeof stack);
        uint64_t saved =
            memory_read_word(memory, stack + (uint64_t)rule->return_offset, sizeof stack);
        frame.pc = stubs_origin(space, registers_strip_signature(saved));
        frame.stack = stack;
    }
    return true;
}

void rules_record_stack(struct task *task, const struct agent_caller *caller)
{
    struct core *core = task_fast_space(task)->fast->core;
    const struct unwind_machine *machine = unwind_machine_find(task_abi(task)->machine);
    struct backtrace_start start = {.registers = {.pc = caller->pc, .pc_is_return_address = true},
                                    .thread_pointer = task_fast_thread(task)->thread_pointer,
                                    .app_frame = caller->app_frame};
    start.registers.dwarf[machine->stack_pointer] = caller->stack;
    start.registers.dwarf[machine->frame_pointer] = caller->frame_pointer;
    struct stopped_thread thread = task_view(task);
    memory_cache_clear(core->loop.cache);
    recorder_backtrace(&core->recorder, &thread, &start);
}

void rules_supply(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    struct agent_thread *shared = task_thread_memory(task)->shared;
    struct agent_caller caller = shared->caller;
    if (!space->rules)
        space->rules = NEW(struct rule_table);
    struct rule_table *table = space->rules;
    if (table->epoch != space->state.epoch)
        map_free_with_values(&table->known);
    table->epoch = space->state.epoch;

    if (!caller.stack || !supply_rules(task, table, caller)) {
        if (caller.stack && map_get(&space->fast->hits, caller.probe))
            map_put(&space->fast->hits, caller.probe, (void *)FALLBACK_UNWIND);
        rules_record_stack(task, &caller);
        recorder_deliver(&space->fast->core->recorder);
        shared->caller.pc = 0;
    }
    shared->rules = table->block ? table->block->remote : 0;
    shared->rule_count = table->count;
}

void rules_free(struct fast_space *space)
{
    if (space->rules)
        map_free_with_values(&space->rules->known);
    free(space->rules);
    space->rules = NULL;
}
