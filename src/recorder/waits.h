/* Records a system call that a thread has been found in, with the names of what it waits for. */
#pragma once

#include "recorder/recorder.h"
#include "sysdeps/descriptors.h"
#include "sysdeps/sleeper.h"

struct wait {
    const struct sleeper *sleeper;
    const char *state; /* in words; or NULL, to leave it out */
    uint64_t duration_ns;
    struct socket_tables *sockets;
};

/* Defines the probes that waits_record() needs, so that its own records can be taken back. */
void waits_prepare(struct recorder *recorder, const struct stopped_thread *thread,
                   const struct wait *wait);

/* A thread that is in no system call gets a call of NO_SYSCALL_NAME. */
void waits_record(struct recorder *recorder, const struct stopped_thread *thread,
                  const struct wait *wait);
