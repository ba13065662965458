#include "engine/core/budget.h"

#include "base/clock.h"
#include "engine/core/account.h"

/* Probes give way until this much of the allowance is spent, and come back if they fit in it. */
static const double target_share = 0.7;

/* Fewer calls than this in an account are rare. */
static const double rare_calls = 4;

static const uint64_t review_interval_ns = NS_PER_MS, cooling_ns = 250 * NS_PER_MS;

/* Nothing counts the calls at a lifted trap, so it is put back on trial now and then. It fails as
 * soon as it has had more than a burst of hits, and a quarter of a thread's allowance. */
static const uint64_t trial_ns = 250 * NS_PER_MS, between_trials_ns = 400 * NS_PER_MS;
enum { TRIAL_BURST = 16, TRIAL_SHARE_DIVISOR = 4 };

enum { FIRST_PERIOD = 64, PERIOD_FACTOR = 16 };

enum way { WAY_SAMPLED = 1 << 0, WAY_LEFT_OUT = 1 << 1 };

/* A probe that has given way. */
struct burden {
    struct probe *probe;
    unsigned period;   /* of its patches: 1 if they trace every call, or PERIOD_NEVER */
    double traced_ns;  /* what a traced call through them cost */
    uint64_t hot_ns;   /* when it last would not have fitted in some account */
    struct map lifted; /* the addresses of its traps, in any space; for system calls, threads */
    uint64_t trial_since_ns; /* or 0 */
    uint64_t trial_hits;
    unsigned told; /* enum way */
};

struct budget {
    struct core *core;
    double overhead;
    struct map probes, burdens; /* by id */
    struct probe syscalls;      /* stands for all of them */
    uint64_t next_trial_ns;

    /* Threads that have ended share an account, or short-lived ones would never be over theirs. */
    struct account departed;
    uint64_t departed_busy_ns;
};

struct budget *budget_new(struct core *core)
{
    struct budget *budget = NEW(struct budget);
    *budget = (struct budget){.core = core,
                              .overhead = core->config->max_overhead,
                              .syscalls = {.id = RECORD_MAX_PROBES, .kind = PROBE_SYSCALL}};
    account_init(&budget->departed, budget->overhead, clock_now_ns());
    budget_add_probe(budget, &budget->syscalls);
    return budget;
}

void budget_free(struct budget *budget)
{
    MAP_EACH (entry, &budget->burdens)
        map_free(&((struct burden *)entry->value)->lifted);
    map_free_with_values(&budget->burdens);
    map_free(&budget->probes);
    account_free(&budget->departed);
    free(budget);
}

void budget_add_probe(struct budget *budget, struct probe *probe)
{
    map_put(&budget->probes, probe->id, probe);
}

static struct engine *patch_engine(const struct budget *budget)
{
    return budget->core->engines[ENGINE_PATCH];
}

void budget_task_added(struct task *task)
{
    account_init(traced_task(task)->account = NEW(struct account),
                 task_core(task)->budget->overhead, clock_now_ns());
}

/* Giving way. */

static void tell(struct budget *budget, struct burden *burden, enum way way)
{
    const struct probe *probe = burden->probe;
    if (burden->told & way)
        return;
    burden->told |= way;
    bool is_import = probe->kind == PROBE_IMPORT;
    char *text =
        probe == &budget->syscalls
            ? alloc_format("--max-overhead: system calls are left out while they are so many")
            : alloc_format("--max-overhead: %s, %s %s, %s", probe->name,
                           is_import ? "called from" : "in", probe->home,
                           way == WAY_SAMPLED ? "is counted exactly, but timed from a sample"
                           : probe->sql
                               ? "is left out while it is hot, and the statements that need it"
                               : "is left out while it is hot");
    struct core *core = budget->core;
    report(core->reporter, "%s", text);
    recorder_add(&core->recorder, &(struct record){.kind = RECORD_NOTICE}, text, strlen(text));
    free(text);
}

static void set_period(struct budget *budget, struct burden *burden, unsigned period)
{
    struct engine *patch = patch_engine(budget);
    if (period != burden->period && patch->set_period)
        patch->set_period(patch, burden->probe->id, period);
    burden->period = period;
}

static struct burden *burden_of(struct budget *budget, uint32_t probe_id)
{
    struct burden *burden = map_get(&budget->burdens, probe_id);
    if (!burden) {
        map_put(&budget->burdens, probe_id, burden = NEW(struct burden));
        *burden = (struct burden){.probe = map_get(&budget->probes, probe_id), .period = 1};
    }
    return burden;
}

/* Only sums can make up for the calls that are not timed. */
static bool may_sample(const struct budget *budget)
{
    return budget->core->config->digest.sums;
}

/* Statements are made of several probes' calls, which must be known to be complete. */
static void set_left_out(struct budget *budget, struct probe *probe, bool is_left_out)
{
    struct record header = {.kind = RECORD_LEFT_OUT, .code = is_left_out, .probe = probe->id};
    if (probe->sql && probe->is_left_out != is_left_out)
        recorder_add(&budget->core->recorder, &header, NULL, 0);
    probe->is_left_out = is_left_out;
}

static void leave_out(struct budget *budget, struct burden *burden)
{
    set_left_out(budget, burden->probe, true);
    if (!may_sample(budget))
        set_period(budget, burden, PERIOD_NEVER);
    tell(budget, burden, WAY_LEFT_OUT);
}

static double skipped_ns(const struct budget *budget, const struct charge *charge)
{
    return charge->skipped * patch_engine(budget)->skipped_call_ns;
}

/* The part of a charge that the probe's next step down would save. */
static double savings_ns(const struct budget *budget, uint32_t probe_id,
                         const struct charge *charge)
{
    const struct burden *burden = map_get(&budget->burdens, probe_id);
    if (charge->hits + charge->traced + charge->skipped < rare_calls)
        return 0;
    if (!may_sample(budget))
        return charge->trap_ns + charge->traced_ns + skipped_ns(budget, charge);
    bool gains = !burden || (burden->period < PERIOD_MAX &&
                             charge->traced_ns * PERIOD_FACTOR > skipped_ns(budget, charge));
    return MAX(charge->trap_ns, gains ? charge->traced_ns : 0);
}

/* One step: a patch is sampled or skipped, a skipped one is withdrawn, a trap is lifted. */
static void give_way(struct budget *budget, struct account *account, uint32_t probe_id,
                     uint64_t now)
{
    struct engine *patch = patch_engine(budget);
    struct charge *charge = account_charge_of(account, probe_id);
    struct burden *burden = burden_of(budget, probe_id);
    double saved_ns = savings_ns(budget, probe_id, charge);
    if (charge->traced >= 1)
        burden->traced_ns = charge->traced_ns / charge->traced;
    burden->hot_ns = now;

    if (may_sample(budget) && saved_ns > charge->trap_ns) {
        set_period(budget, burden,
                   burden->period == 1 ? FIRST_PERIOD
                                       : MIN(burden->period * PERIOD_FACTOR, PERIOD_MAX));
        tell(budget, burden, WAY_SAMPLED);
        charge->traced_ns = charge->traced = 0;
    } else if (may_sample(budget)) {
        leave_out(budget, burden);
        charge->trap_ns = 0;
    } else {
        if (skipped_ns(budget, charge) > saved_ns / 2)
            patch->withdraw(patch, probe_id);
        leave_out(budget, burden);
        charge->trap_ns = charge->traced_ns = charge->traced = charge->skipped = 0;
    }
    account->spent_ns -= saved_ns;
}

static void review(struct budget *budget, struct account *account, uint64_t now)
{
    if (account->spent_ns <= account->allowance_ns || now < account->next_review_ns)
        return;
    account->next_review_ns = now + review_interval_ns;
    while (account->spent_ns > target_share * account->allowance_ns) {
        uint32_t hottest = 0;
        double most_ns = 0;
        MAP_EACH (entry, &account->charges) {
            double ns = savings_ns(budget, (uint32_t)entry->key, entry->value);
            hottest = ns > most_ns ? (uint32_t)entry->key : hottest;
            most_ns = MAX(most_ns, ns);
        }
        /* If what cannot give way is over the budget by itself, the rest need not all go. */
        if (most_ns < account->spent_ns / 1000)
            return;
        give_way(budget, account, hottest, now);
    }
}

/* Coming back. */

static void keep_out_what_does_not_fit(struct budget *budget, const struct account *account,
                                       uint64_t now)
{
    double spare_ns = target_share * account->allowance_ns - account->spent_ns;
    MAP_EACH (entry, &account->charges) {
        const struct charge *charge = entry->value;
        struct burden *burden =
            charge->skipped >= rare_calls ? map_get(&budget->burdens, entry->key) : NULL;
        double more_ns = burden ? charge->skipped * burden->traced_ns : 0;
        if (burden && more_ns > spare_ns)
            burden->hot_ns = now;
        else
            spare_ns -= more_ns;
    }
}

static bool has_probe(const struct edit *edit, const struct probe *probe)
{
    VECTOR_EACH (site, &edit->sites)
        if (site->probe == probe)
            return true;
    return false;
}

static void plant_again(const struct burden *burden, struct edits *edits)
{
    MAP_EACH (entry, &burden->lifted) {
        const struct edit *edit = edit_at(edits, entry->key);
        if (edit && has_probe(edit, burden->probe))
            edits_want_trap(edits, entry->key);
    }
    edits_plant(edits);
}

static void begin_trial(struct budget *budget, struct burden *burden, uint64_t now)
{
    MAP_EACH (entry, &budget->core->loop.tasks) {
        struct task *task = entry->value;
        if (burden->probe != &budget->syscalls && task_space(task)->tasks == task) {
            plant_again(burden, task_edits(task));
        } else if (burden->probe == &budget->syscalls && traced_task(task)->omits_syscalls) {
            traced_task(task)->omits_syscalls = false;
            task_request_pause(task);
        }
    }
    map_free(&burden->lifted);
    burden->trial_since_ns = now;
    burden->trial_hits = 0;

    /* Failed trials are to take a small part of the allowance, however many probes wait. */
    double cost_ns = (double)(TRIAL_BURST * stop_cost_ns(&budget->core->loop));
    budget->next_trial_ns = now + (uint64_t)(cost_ns / budget->overhead * 16);
}

static void let_back(struct budget *budget, uint64_t now)
{
    struct burden *next = NULL;
    MAP_EACH (entry, &budget->burdens) {
        struct burden *burden = entry->value;
        if (burden->lifted.count) {
            next = !next || burden->hot_ns < next->hot_ns ? burden : next;
        } else if (now - burden->hot_ns > cooling_ns && now - burden->trial_since_ns > trial_ns) {
            burden->trial_since_ns = 0;
            set_period(budget, burden, 1);
            set_left_out(budget, burden->probe, false);
        }
    }
    if (next && now >= budget->next_trial_ns && now - next->hot_ns > between_trials_ns)
        begin_trial(budget, next, now);
}

/* For a stop that a probe has caused although it is left out. */
static bool stays_on_trial(const struct budget *budget, struct burden *burden, uint64_t now)
{
    double allowed_ns = (double)(now - burden->trial_since_ns) * budget->overhead;
    double call_ns = 2.0 * (double)stop_cost_ns(&budget->core->loop);
    if (burden->trial_since_ns &&
        (double)++burden->trial_hits <= TRIAL_BURST + allowed_ns / TRIAL_SHARE_DIVISOR / call_ns)
        return true;
    burden->trial_since_ns = 0;
    burden->hot_ns = now;
    return false;
}

/* Charges. */

bool budget_withholds_trap(struct task *task, struct edit *edit, uint64_t now)
{
    struct budget *budget = task_core(task)->budget;
    VECTOR_EACH (site, &edit->sites)
        if (!site->probe->is_left_out)
            return false;
    bool is_needed = edit->roles;
    VECTOR_EACH (site, &edit->sites)
        is_needed |= stays_on_trial(budget, burden_of(budget, site->probe->id), now);
    if (is_needed)
        return true;
    edits_lift(task_edits(task), edit);
    VECTOR_EACH (site, &edit->sites)
        map_put(&burden_of(budget, site->probe->id)->lifted, edit->address, budget);
    return true;
}

void budget_charge_trap(struct task *task, const struct edit *edit, uint64_t cost_ns, uint64_t now)
{
    struct account *account = traced_task(task)->account;
    bool is_in_thunk = scratch_area_at(&task_edits(task)->scratch, edit->address);
    double each_ns = (double)cost_ns / (double)edit->sites.count;
    VECTOR_EACH (site, &edit->sites) {
        if (site->probe->is_left_out)
            continue;
        struct charge *charge = account_charge_of(account, site->probe->id);
        *(is_in_thunk ? &charge->traced_ns : &charge->trap_ns) += each_ns;
        *(is_in_thunk ? &charge->traced : &charge->hits) += 1;
        account_spend(account, each_ns, true);
    }
    review(task_core(task)->budget, account, now);
}

bool budget_admits_syscall(struct task *task)
{
    struct budget *budget = task_core(task)->budget;
    uint64_t now = clock_now_ns();
    if (task->process->has_our_filter) /* which cannot be taken back */
        return true;
    if (budget->syscalls.is_left_out) {
        struct burden *burden = burden_of(budget, budget->syscalls.id);
        if ((traced_task(task)->omits_syscalls = !stays_on_trial(budget, burden, now)))
            map_put(&burden->lifted, (uint64_t)task->tid, budget);
        return false;
    }
    struct account *account = traced_task(task)->account;
    struct charge *charge = account_charge_of(account, budget->syscalls.id);
    double cost_ns = 2.0 * (double)stop_cost_ns(&budget->core->loop);
    charge->trap_ns += cost_ns;
    charge->hits += 1;
    account_spend(account, cost_ns, true);
    review(budget, account, now);
    return true;
}

/* A counter that has gone back is a new one. */
static double advance(uint64_t *last, uint64_t count)
{
    uint64_t more = count >= *last ? count - *last : count;
    *last = count;
    return (double)more;
}

static void read_counters(struct budget *budget, struct task *task)
{
    struct engine *patch = patch_engine(budget);
    struct probe_calls calls;
    for (size_t cursor = 0; patch->next_calls && patch->next_calls(task, &cursor, &calls);) {
        if (!map_get(&budget->probes, calls.probe_id))
            continue;
        struct account *account = traced_task(task)->account;
        struct charge *charge = account_charge_of(account, calls.probe_id);
        double traced = advance(&charge->all_traced, calls.traced);
        double skipped = advance(&charge->all_skipped, calls.skipped);
        charge->traced += traced;
        charge->skipped += skipped;
        charge->traced_ns += traced * patch->traced_call_ns;
        account_spend(account, traced * patch->traced_call_ns + skipped * patch->skipped_call_ns,
                      false);
    }
}

static void settle(struct budget *budget, struct account *account, uint64_t busy_ns, uint64_t now)
{
    account_settle(account, budget->overhead, busy_ns, now);
    review(budget, account, now);
    if (budget->burdens.count)
        keep_out_what_does_not_fit(budget, account, now);
}

void budget_tick(struct budget *budget)
{
    uint64_t now = clock_now_ns();
    MAP_EACH (entry, &budget->core->loop.tasks) {
        struct task *task = entry->value;
        read_counters(budget, task);
        struct account *account = traced_task(task)->account;
        settle(budget, account, account_busy_ns(account, task->tid, budget->overhead, now), now);
    }
    settle(budget, &budget->departed, budget->departed_busy_ns, now);
    budget->departed_busy_ns = 0;
    let_back(budget, now);
}

void budget_task_removed(struct task *task)
{
    struct budget *budget = task_core(task)->budget;
    struct account *account = traced_task(task)->account;
    read_counters(budget, task);
    budget->departed_busy_ns += account_merge(&budget->departed, account, clock_now_ns());
    account_free(account);
    free(account);
}
