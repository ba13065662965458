/* What tracing has cost a thread lately, and what it may. All amounts fade alike, so that they
 * stand for about the last third of a second. */
#pragma once

#include "base/map.h"

#include <sys/types.h>

struct charge {
    double trap_ns;   /* of traps in the program's code */
    double traced_ns; /* of calls through patches, but for those that were skipped */
    double hits, traced, skipped;
    uint64_t all_traced, all_skipped; /* the agent's counts, as last read */
};

struct account {
    struct map charges; /* by probe id */
    double spent_ns, allowance_ns;
    uint64_t opened_ns, settled_ns, next_review_ns;

    /* Since it was settled. */
    double fresh_ns, stopped_ns;

    /* The thread's time on a processor, and when that was read. */
    uint64_t run_ns, run_read_ns;
};

/* `overhead` is a fraction of the thread's own work. */
void account_init(struct account *account, double overhead, uint64_t now);
void account_free(struct account *account);

struct charge *account_charge_of(struct account *account, uint32_t probe_id);

/* For a cost that has been added to a charge. */
void account_spend(struct account *account, double cost_ns, bool was_stopped);

/* How long the thread has worked since the account was settled. */
uint64_t account_busy_ns(struct account *account, pid_t tid, double overhead, uint64_t now);

/* Fades the amounts, and adds the allowance for `busy_ns` of work. */
void account_settle(struct account *account, double overhead, uint64_t busy_ns, uint64_t now);

/* Adds the account of a thread that has been too short-lived to be judged by it to another, and
 * returns how long it has lived. For an older one, does nothing and returns 0. */
uint64_t account_merge(struct account *into, const struct account *from, uint64_t now);
