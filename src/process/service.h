/* Takes hold of all the processes that the user has named, some of which may end or refuse. These
 * turn the loop. */
#pragma once

#include "base/map.h"
#include "process/loop.h"

struct service {
    pid_list roots;
    bool with_descendants;
    const char *cgroup; /* the folder of a group whose members are wanted too, or NULL */

    struct map refused;
    size_t attached;
};

/* The processes that it has now. None is touched. */
void service_list(const struct service *service, pid_list *members);

/* Fails only if no process can be had; other refusals go to the loop's reporter. */
struct error *service_attach(struct service *service, struct loop *loop);

/* Attaches to the processes that have come into the control group other than by a fork. */
void service_attach_newcomers(struct service *service, struct loop *loop);

/* How many descendants of the roots are not traced. */
size_t service_count_missed(const struct service *service);

void service_free(struct service *service);
