/* Files whose names, or whose folders, others control. The tracer is often root. */
#pragma once

#include "base/error.h"

/* Opens an ordinary file for reading, or returns -1 with errno set: to EINVAL for a folder, a FIFO,
 * a device or a file of /proc or /sys, none of which is opened. Unless `root` is "", the path and
 * all symbolic links are resolved as if that folder were the root. */
int file_open_regular(const char *root, const char *path);

/* The kernel names the files of a process in a chroot as we see them. Gives the rest of such a
 * path after the folder that the link `root` leads to, or else `path` itself. */
const char *file_path_in_root(const char *root, const char *path);

/* Opens an empty file that only we can read, unless it would be another user's. `flags` are added
 * to those of open(). A mode that cannot be set goes to `reporter`. */
struct error *file_create_private(const char *path, int flags, struct reporter *reporter, int *fd);

/* Makes each page that a mapped file has lost to truncation read as zeroes, where it would raise
 * SIGBUS. Any other SIGBUS still goes to the handler that was there. */
void file_tolerate_truncation(void);
