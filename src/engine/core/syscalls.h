/* Records system calls. */
#pragma once

#include "engine/core/state.h"

bool syscalls_are_wanted(const struct task *task);
void syscalls_record(struct task *task, const struct syscall_stop *stop);
