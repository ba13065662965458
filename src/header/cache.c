#include "header/cache.h"

#include "base/map.h"
#include "base/output.h"
#include "header/declarations.h"
#include "proto/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_ours(const char *path, struct stat *status)
{
    return !stat(path, status) && status->st_uid == geteuid();
}

/* sudo may leave $HOME as it was, and root must neither trust nor litter that folder. */
static char *enter(char *parent, const char *name, bool creates)
{
    struct stat status;
    char *path = parent && is_ours(parent, &status) ? alloc_format("%s/%s", parent, name) : NULL;
    if (path && creates)
        mkdir(path, S_IRWXU);
    free(parent);
    return path;
}

static char *path_of(const char *request, bool creates)
{
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char name[64];
    snprintf(name, sizeof name, "header-1-%016" PRIx64 ".i", hash_bytes(request, strlen(request)));
    char *folder = base && *base == '/'
                       ? alloc_string(base)
                       : enter(home ? alloc_string(home) : NULL, ".cache", creates);
    return enter(enter(folder, "ltrace", creates), name, false);
}

static bool is_before(struct timespec a, struct timespec b)
{
    return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

/* A package manager sets a file's modification time back, but cannot set its change time. */
static bool is_current(struct buffer *text, struct timespec written)
{
    struct name_map seen = {0};
    bool is_good = true;
    for (const char *line = buffer_text(text); is_good && line; line = strchr(line, '\n')) {
        struct line_marker marker;
        line += *line == '\n';
        if (!line_marker_read(line, &marker) || *marker.file == '<' ||
            name_map_put(&seen, marker.file, marker.file_length, &seen))
            continue;
        struct stat status;
        char *path = alloc_substring(marker.file, marker.file_length);
        is_good = !stat(path, &status) && is_before(status.st_ctim, written);
        free(path);
    }
    name_map_free(&seen);
    return is_good;
}

bool cache_read(const char *request, struct buffer *text)
{
    char *path = path_of(request, false);
    struct stat status;
    bool is_there = path && is_ours(path, &status) && S_ISREG(status.st_mode);
    struct error *error = is_there ? text_read(path, text) : NULL;
    bool is_good = is_there && !error && is_current(text, status.st_mtim);
    error_free(error);
    free(path);
    return is_good;
}

void cache_write(const char *request, const struct buffer *text)
{
    char *path = path_of(request, true);
    char *draft = path ? alloc_format("%s.XXXXXX", path) : NULL;
    int fd = draft ? mkostemp(draft, O_CLOEXEC) : -1;
    if (fd >= 0) {
        struct output output = {.fd = fd, .buffer = *text};
        output_flush(&output);
        if (close(fd) || output.failure || rename(draft, path))
            unlink(draft);
    }
    free(draft);
    free(path);
}
