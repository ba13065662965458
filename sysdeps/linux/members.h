/* The processes that make up a service. */
#pragma once

#include "sysdeps/proc.h"

/* Adds the descendants of `roots`, parents before their children. */
void members_list_descendants(const pid_list *roots, pid_list *descendants);

/* The folder of a control group, from malloc. `name` is that folder, or the group's path as in
 * /proc/PID/cgroup, or its last part, such as a systemd unit's name. */
struct error *members_find_cgroup(const char *name, char **folder);

/* Adds the processes of the group, and of those below it. */
void members_list_cgroup(const char *folder, pid_list *processes);
