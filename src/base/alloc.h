/* Allocation that never returns NULL. Out of memory aborts, which detaches like any crash, so
 * a size that comes from input must be checked against a limit first. Release with free(). */
#pragma once

#include "base/common.h"

#include <stdarg.h>
#include <stdlib.h>

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))
#define NEW(type) ((type *)alloc_zeroed(1, sizeof(type)))

ALLOCATES void *alloc_zeroed(size_t count, size_t size);
ALLOCATES void *alloc_resize(void *block, size_t count, size_t size);
ALLOCATES void *alloc_copy(const void *bytes, size_t size);
ALLOCATES char *alloc_string(const char *text);
ALLOCATES char *alloc_substring(const char *text, size_t length);
ALLOCATES char *alloc_format(const char *format, ...) PRINTF_LIKE(1, 2);
ALLOCATES char *alloc_vformat(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* Release with munmap(). Unlike free(), that always gives the memory back to the system. */
ALLOCATES void *alloc_pages(size_t size);
