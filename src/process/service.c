#include "process/service.h"

#include "process/attach.h"
#include "sysdeps/members.h"

#include <unistd.h>

/* A worker that forks before we have it leaves a child for the next round. */
enum { MAX_ROUNDS = 32, MAX_REFUSALS_TOLD = 5 };

/* The tracer and its supervisor may be in the tree or the group themselves. */
static bool is_wanted(pid_t pid)
{
    struct proc_status status;
    if (pid == getpid() || pid == getppid() || !proc_read_status(pid, &status) ||
        status.tracer == gettid())
        return false;
    if (status.has_memory)
        return true;
    pid_list threads = {0}; /* may outlive their leader */
    proc_list_threads(pid, &threads);
    bool has_others = threads.count > 1;
    VECTOR_FREE(&threads);
    return has_others;
}

/* Holds the first refusal back, as it is the error if no process can be had. */
struct attempt {
    struct service *service;
    struct loop *loop;
    struct error *first_refusal;
};

static void note_refusal(struct attempt *attempt, pid_t pid, struct error *error)
{
    struct service *service = attempt->service;
    map_put(&service->refused, (uint64_t)pid, service);
    if (service->refused.count == 1)
        attempt->first_refusal = error;
    else if (service->refused.count <= MAX_REFUSALS_TOLD)
        report_error(attempt->loop->reporter, error);
    else
        error_free(error);
}

/* One that we have found ourselves may end without a word. */
static void attach_one(struct attempt *attempt, pid_t pid, bool is_named)
{
    struct error *error = attach_process(attempt->loop, pid);
    if (!error)
        attempt->service->attached++;
    else if (is_named || is_wanted(pid))
        note_refusal(attempt, pid, error);
    else
        error_free(error);
}

static void find(const struct service *service, bool with_descendants, pid_list *found)
{
    pid_list descendants = {0};
    if (service->cgroup)
        members_list_cgroup(service->cgroup, found);
    if (with_descendants)
        members_list_descendants(&service->roots, &descendants);
    VECTOR_EACH (pid, &descendants)
        VECTOR_PUSH(found, *pid);
    VECTOR_FREE(&descendants);
}

void service_list(const struct service *service, pid_list *members)
{
    pid_list found = {0};
    find(service, service->with_descendants, &found);
    VECTOR_EACH (root, &service->roots)
        VECTOR_PUSH(members, *root);
    VECTOR_EACH (pid, &found)
        if (is_wanted(*pid))
            VECTOR_PUSH(members, *pid);
    VECTOR_FREE(&found);
}

/* Returns whether any process was new. */
static bool attach_found(struct attempt *attempt, bool with_descendants)
{
    struct service *service = attempt->service;
    pid_list found = {0};
    find(service, with_descendants, &found);

    size_t before = service->attached;
    VECTOR_EACH (pid, &found) {
        const struct task *known = loop_task(attempt->loop, *pid);
        if (!known && !map_get(&service->refused, (uint64_t)*pid) && is_wanted(*pid)) {
            attach_one(attempt, *pid, false);
            loop_turn(attempt->loop, 0);
        }
    }
    VECTOR_FREE(&found);
    return service->attached != before;
}

struct error *service_attach(struct service *service, struct loop *loop)
{
    struct attempt attempt = {service, loop, NULL};
    VECTOR_EACH (root, &service->roots) {
        struct proc_status status;
        attach_one(&attempt, *root, true);
        if (proc_read_status(*root, &status)) /* it may name a thread */
            *root = status.process;
    }
    for (int round = 0; round < MAX_ROUNDS && attach_found(&attempt, service->with_descendants);)
        round++;

    if (service->refused.count > MAX_REFUSALS_TOLD)
        report(loop->reporter, "cannot attach to %zu more processes",
               service->refused.count - MAX_REFUSALS_TOLD);
    if (service->attached)
        report_error(loop->reporter, attempt.first_refusal);
    else if (attempt.first_refusal)
        return attempt.first_refusal;
    else if (service->cgroup)
        return error_new("%s has no process to trace; is the service running?", service->cgroup);
    return NULL;
}

void service_attach_newcomers(struct service *service, struct loop *loop)
{
    struct attempt attempt = {service, loop, NULL};
    attach_found(&attempt, false);
    report_error(loop->reporter, attempt.first_refusal);
}

size_t service_count_missed(const struct service *service)
{
    pid_list descendants = {0};
    size_t count = 0;
    members_list_descendants(&service->roots, &descendants);
    VECTOR_EACH (pid, &descendants)
        count += is_wanted(*pid);
    VECTOR_FREE(&descendants);
    return count;
}

void service_free(struct service *service)
{
    VECTOR_FREE(&service->roots);
    map_free(&service->refused);
}
