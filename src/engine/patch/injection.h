/* Has a thread load a payload with dlopen, from a memfd, as part of a job. */
#pragma once

#include "engine/patch/state.h"
#include "process/job.h"

enum { INJECTION_MAX_MESSAGE = 512 };

/* All zeroes but for `dlopen` at first. It serves for one payload after another. */
struct injection {
    address_t dlopen;
    enum { INJECTION_IDLE, INJECTION_IN_DLOPEN, INJECTION_IN_DLERROR } phase;
    address_t workspace; /* strings at its start, and a stack at its end */
    int64_t fd;          /* the tracee's */
    bool has_crashed;
    char path[128];
    char message[INJECTION_MAX_MESSAGE]; /* why it has failed */
};

/* NULL if it is not loaded. */
const struct module *injection_find(const struct address_space *space,
                                    const struct payload *payload);

/* Returns true if the job must make its `call`, and then call this again. Else the payload is
 * loaded, or there is a message. */
bool injection_step(struct injection *injection, struct job *job, const struct payload *payload);

void injection_end(struct injection *injection, struct task *task);
