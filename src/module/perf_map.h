/* The names that a runtime gives its generated code in /tmp/perf-PID.map, as lines of
 * "START SIZE NAME". */
#pragma once

#include "base/common.h"

#include <sys/types.h>

struct generated_code {
    address_t start, end;
    const char *name;
};

struct perf_map;

struct perf_map *perf_map_new(void);
void perf_map_free(struct perf_map *map);

/* The newest entry for an address of process `pid`, or NULL. It lasts as long as the map. Without
 * `is_new`, which says that the address has not been asked for, the file may be 10 ms ahead. */
const struct generated_code *perf_map_find(struct perf_map *map, pid_t pid, address_t address,
                                           bool is_new);
