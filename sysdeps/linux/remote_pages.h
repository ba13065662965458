/* A cache for following pointers through another process. One walk reads much the same pages as the
 * one before, so those are fetched together, with one system call. */
#pragma once

#include "sysdeps/remote_memory.h"

/* Release it with free(). */
struct remote_pages *remote_pages_new(void);

/* Begins a walk. The reader serves until the process may have run. */
struct memory_reader *remote_pages_begin(struct remote_pages *pages, struct remote_memory *memory);
