/* What to trace, and what to capture. */
#pragma once

#include "base/vector.h"
#include "filter/filter.h"
#include "plan/plan.h"
#include "probe/inject_rule.h"
#include "probe/sql_sources.h"

#include <sys/types.h>

enum debug_topic {
    DEBUG_GENERAL = 01,
    DEBUG_EVENTS = 010,
    DEBUG_PROCESSES = 020,
    DEBUG_FUNCTIONS = 040,
};

enum engine_choice { CHOOSE_AUTO, CHOOSE_BREAKPOINTS, CHOOSE_FAST };

/* What the output needs of the calls, where that is less than a record of each. An engine may send
 * more. */
struct trace_digest {
    bool sums;       /* only each function's totals, */
    bool statistics; /* with those of --stats */

    bool narrows; /* only the calls that take `least_ns`, and those that they are inside; */
    bool failed;  /* and of the former, only those that fail */
    uint64_t least_ns;
};

struct trace_config {
    char **command; /* or NULL */
    VECTOR(pid_t) pids;
    bool tree;            /* their descendants too */
    const char *cgroup;   /* the folder of a control group whose processes are traced, or NULL */
    bool expects_service; /* a message counts the children of `pids` that are left out */
    bool now;             /* show where each thread is, and detach */
    uint64_t stuck_ns; /* show a thread that stays this long in its call after the attach; or 0 */
    const char *user;  /* -u, or NULL */
    bool follow;       /* -f */

    /* The filters are never NULL. */
    bool default_imports;     /* none of -e, -l, -L and -g was given */
    struct filter *imports;   /* -e */
    struct filter *libraries; /* -l */
    struct filter *entries;   /* -x */
    struct filter *usdt;      /* --probe: rules over provider:name */
    bool bare_names;          /* -g */

    enum sql_needs sql;

    /* Selects entries in every module, beside -x, and overrides all prototype files. Returns the
     * prototype of a function that it selects, else NULL. Of aliases, the lowest rank is used.
     * One without a result need not have returns or backtraces. May be NULL. */
    const char *(*own_entry)(const char *name, unsigned *rank);

    bool all_syscalls;    /* -S */
    string_list syscalls; /* --syscalls, split at the commas */
    bool no_seccomp;

    string_list prototype_paths; /* -F, split at the colons */
    struct headers *headers;     /* --header, or NULL */
    bool classic;                /* --classic: follow the pointers in DWARF's structs */
    struct plan_limits limits;
    bool wants_values;     /* else payloads are empty, and failures unknown */
    bool wants_names;      /* of threads */
    bool times_left_calls; /* those that an exception or longjmp leaves, even if they are patched */
    bool wants_callers;    /* a location for each call's return address */
    struct trace_digest digest;

    /* How many native frames to capture, and how many of the application's. Either is more than
     * `shown_depth`, which is -w, when it is to be searched for the line that made the call. */
    uint32_t backtrace_depth, app_depth, shown_depth;

    string_list variables; /* --show: NAME or NAME:TYPE */
    inject_rule_list injections;
    bool injections_select; /* the rules of `imports` are their names */

    unsigned engine;       /* enum engine_choice */
    double max_overhead;   /* what tracing may add to a thread's time, as a fraction; 0 for any */
    bool drop;             /* rather than make a thread wait for us */
    bool exact_order;      /* no return is stamped before a call of another thread that led to it */
    const char *hook_path; /* or NULL */

    bool in_step;         /* flush each record before its thread runs on */
    uint64_t duration_ns; /* then detach; 0 for no limit */
    unsigned debug;       /* enum debug_topic */
};

static inline bool trace_attaches(const struct trace_config *config)
{
    return config->pids.count || config->cgroup;
}

/* May the traced programs be kept waiting for a reader of the trace that has stopped? */
static inline bool trace_may_wait_for_reader(const struct trace_config *config)
{
    return !trace_attaches(config) && !config->drop;
}
