#include "engine/core/tampering.h"

#include "process/borrow.h"
#include "sysdeps/seccomp_filters.h"
#include "sysdeps/syscalls.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <unistd.h>

/* Runs in place of a system call. A seccomp filter would punish a number that does not exist. */
static const struct seccomp_question substitute = {.name = "getpid"};

static const struct inject_rule *count_call(struct task *task, const struct probe *probe)
{
    const struct inject_rule *due = NULL;
    bool is_syscall = probe->kind == PROBE_SYSCALL;
    VECTOR_EACH (rule, &task_core(task)->config->injections) {
        if ((is_syscall ? rule->names_function : rule->only_syscalls) ||
            fnmatch(rule->name, probe->name, 0) != 0 || ++rule->calls < rule->first)
            continue;
        uint64_t past = rule->calls - rule->first;
        if (!due && (rule->step ? past % rule->step == 0 : !past))
            due = rule;
    }
    if (due && due->delay_ns)
        task->park_ns = due->delay_ns;
    return due;
}

static const struct inject_rule *decline(struct task *task, const struct probe *probe,
                                         const char *reason)
{
    struct core *core = task_core(task);
    if (core_first_notice(core, NOTICE_NOT_INJECTED))
        report(core->reporter, "--inject: %s runs as usual, because %s", probe->name, reason);
    return NULL;
}

static const struct prototype *prototype_of(struct task *task, const struct probe_site *site)
{
    const char *module;
    if (!site->probe->injected_prototype)
        site->probe->injected_prototype =
            registry_prototype(task_core(task)->registry, site->probe, task_abi(task),
                               &task_space(task)->base, site->home, &module)
                .prototype;
    return site->probe->injected_prototype;
}

static const char *why_it_must_run(struct task *task, const struct probe_site *site)
{
    const struct type *result = type_without_names(prototype_of(task, site)->result);
    struct proc_status status;
    if ((result->kind != TYPE_VOID && result->kind != TYPE_INTEGER &&
         result->kind != TYPE_POINTER) ||
        result->size > abi_word(task_abi(task)))
        return "its result is not an integer or a pointer of one word";
    if (site->home->info->has_go && site->kind == SITE_ENTRY)
        return "it may be Go's, whose results are not C's";
    return proc_read_status(task->tid, &status) && status.shadow_stack
               ? "the thread has a shadow stack"
               : NULL;
}

const struct inject_rule *tampering_judge_call(struct task *task, const struct probe_site *site,
                                               const struct call_frame *call)
{
    /* A call that is selected as an import and as an entry counts once. */
    struct traced_task *traced = traced_task(task);
    bool was_counted = site->kind == SITE_ENTRY && traced->counted_import == call->stack;
    traced->counted_import = site->kind == SITE_ENTRY ? 0 : call->stack;
    const struct inject_rule *rule =
        was_counted || site->uncalled ? NULL : count_call(task, site->probe);
    const char *reason = rule && !rule->delay_ns ? why_it_must_run(task, site) : NULL;
    return reason ? decline(task, site->probe, reason) : rule;
}

/* What the function itself would return for this error. */
static uint64_t failing_result(const struct prototype *prototype, int error)
{
    if (prototype->cause == CAUSE_RESULT)
        return prototype->failure == FAILS_NONZERO ? (uint64_t)error : -(uint64_t)error;
    if (prototype->failure == FAILS_MINUS_ONE)
        return UINT64_MAX;
    return prototype->failure == FAILS_ZERO || prototype->result->kind == TYPE_POINTER ? 0
                                                                                       : UINT64_MAX;
}

void tampering_skip_call(struct task *task, const struct inject_rule *rule,
                         const struct probe_site *site, const struct call_frame *call)
{
    const struct abi *abi = task_abi(task);
    const struct prototype *prototype = prototype_of(task, site);
    struct space *space = task_space(task);
    int64_t offset = rule->error && prototype->cause != CAUSE_RESULT
                         ? space_errno_offset(&space->base, site->address)
                         : 0;
    if (offset)
        space_must_write(space, abi->thread_pointer(task->tid, &task->registers) + (uint64_t)offset,
                         &rule->error, sizeof rule->error);
    memory_cache_clear(space->loop->cache);
    traced_task(task)->counted_import = 0;

    /* A function's result has the same register as a system call's. */
    abi->syscall_set_result(
        &task->registers,
        (int64_t)(rule->has_result ? rule->result : failing_result(prototype, rule->error)));
    registers_move(&task->registers, call->return_address, call->stack);
    registers_set(task->tid, &task->registers);
}

/* Filters that cannot be read are taken to be our own, if there are no more of them. */
static bool may_substitute(const struct task *task, const struct abi *abi)
{
    if (!task_is_confined(task))
        return true;
    seccomp_filters filters = {0};
    struct proc_status ours, theirs;
    bool has_ours = task->process->has_our_filter;
    bool allows = seccomp_filters_read(task->tid, &filters)
                      ? seccomp_filters_allow(&filters, abi, &substitute, has_ours)
                      : proc_read_status(getpid(), &ours) && proc_read_status(task->tid, &theirs) &&
                            ours.seccomp_filters > 0 &&
                            theirs.seccomp_filters <= ours.seccomp_filters + has_ours;
    seccomp_filters_free(&filters);
    return allows;
}

const struct inject_rule *tampering_judge_syscall(struct task *task, const struct probe *probe,
                                                  const struct syscall_stop *stop)
{
    const struct inject_rule *rule = count_call(task, probe);
    if (!rule || rule->delay_ns)
        return rule;
    if (!may_substitute(task, stop->abi))
        return decline(task, probe, "a seccomp filter might punish the call that would replace it");
    if (!registers_replace_syscall(task->tid, syscall_number(stop->abi, substitute.name)))
        return NULL;
    return traced_task(task)->replaced_syscall = rule;
}

void tampering_end_syscall(struct task *task, int64_t *result)
{
    const struct inject_rule *rule = traced_task(task)->replaced_syscall;
    traced_task(task)->replaced_syscall = NULL;
    if (!rule || !registers_get(task->tid, &task->registers))
        return;
    *result = rule->error ? -rule->error : (int64_t)rule->result;
    task_abi(task)->syscall_set_result(&task->registers, *result);
    registers_set(task->tid, &task->registers);
}

/* By unmatched_report(). */
static bool is_reported(const struct core *core, const struct inject_rule *rule)
{
    const struct trace_config *config = core->config;
    if (!config->injections_select || !core->has_searched)
        return false;
    size_t at = 0;
    for (const char *name; (name = filter_next_unmatched(config->imports, &at));)
        if (!strcmp(name, rule->name))
            return true;
    return false;
}

void tampering_report(const struct core *core)
{
    VECTOR_EACH (rule, &core->config->injections) {
        if (is_reported(core, rule))
            continue;
        if (!rule->calls)
            report(core->reporter,
                   "--inject: no selected call was named %s; -e, -x and --syscalls select calls, "
                   "and --list shows their names",
                   rule->name);
        else if (rule->calls < rule->first)
            report(core->reporter, "--inject: %s had only %" PRIu64 " of %" PRIu64 " calls",
                   rule->name, rule->calls, rule->first);
    }
}
