#include "engine/core/account.h"

#include "base/clock.h"
#include "sysdeps/proc.h"

static const uint64_t horizon_ns = 320 * NS_PER_MS;

/* A thread that mostly waits would otherwise be allowed no call at all. */
enum { LEAST_BUSY_DIVISOR = 4 };

static double allowance_for(double overhead, uint64_t busy_ns)
{
    return overhead / (1 + overhead) * (double)busy_ns;
}

void account_init(struct account *account, double overhead, uint64_t now)
{
    *account = (struct account){
        .allowance_ns = allowance_for(overhead, horizon_ns), .opened_ns = now, .settled_ns = now};
}

void account_free(struct account *account)
{
    map_free_with_values(&account->charges);
}

struct charge *account_charge_of(struct account *account, uint32_t probe_id)
{
    struct charge *charge = map_get(&account->charges, probe_id);
    if (!charge)
        map_put(&account->charges, probe_id, charge = NEW(struct charge));
    return charge;
}

void account_spend(struct account *account, double cost_ns, bool was_stopped)
{
    account->spent_ns += cost_ns;
    account->fresh_ns += cost_ns;
    account->stopped_ns += was_stopped ? cost_ns : 0;
}

/* The kernel is asked only if the answer matters. Without one, the thread has worked throughout. */
uint64_t account_busy_ns(struct account *account, pid_t tid, double overhead, uint64_t now)
{
    uint64_t elapsed_ns = now - account->settled_ns;
    if (account->fresh_ns < allowance_for(overhead, elapsed_ns) / (4 * LEAST_BUSY_DIVISOR))
        return 0;
    char text[96];
    uint64_t run_ns =
        proc_read(tid, "schedstat", text, sizeof text) > 0 ? strtoull(text, 0, 10) : 0;
    double share = 1;
    if (account->run_ns && run_ns >= account->run_ns && now > account->run_read_ns)
        share = (double)(run_ns - account->run_ns) / (double)(now - account->run_read_ns);
    account->run_ns = run_ns;
    account->run_read_ns = now;
    return MIN(elapsed_ns, (uint64_t)(share * (double)elapsed_ns + account->stopped_ns));
}

static void add_charge(struct charge *to, const struct charge *from, double factor)
{
    to->trap_ns += from->trap_ns * factor;
    to->traced_ns += from->traced_ns * factor;
    to->hits += from->hits * factor;
    to->traced += from->traced * factor;
    to->skipped += from->skipped * factor;
}

void account_settle(struct account *account, double overhead, uint64_t busy_ns, uint64_t now)
{
    uint64_t elapsed_ns = now - account->settled_ns;
    double kept = (double)horizon_ns / (double)(horizon_ns + elapsed_ns);
    MAP_EACH (entry, &account->charges)
        add_charge(entry->value, entry->value, kept - 1);
    account->spent_ns *= kept;
    account->allowance_ns += allowance_for(overhead, MAX(busy_ns, elapsed_ns / LEAST_BUSY_DIVISOR));
    account->allowance_ns *= kept;
    account->fresh_ns = account->stopped_ns = 0;
    account->settled_ns = now;
}

uint64_t account_merge(struct account *into, const struct account *from, uint64_t now)
{
    if (now - from->opened_ns > horizon_ns)
        return 0;
    MAP_EACH (entry, &from->charges)
        add_charge(account_charge_of(into, (uint32_t)entry->key), entry->value, 1);
    into->spent_ns += from->spent_ns;
    return now - from->opened_ns;
}
