/* Asks the kernel what a descriptor of a stopped thread is, for -y. */
#pragma once

#include "capture/names.h"

#include <sys/types.h>

struct remote_descriptors {
    struct descriptor_calls calls;
    pid_t tid, pid;
};

struct remote_descriptors remote_descriptors_of(pid_t tid, pid_t pid);
