#include "allocs/replay/progress.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { INTERVAL_NS = 200 * NS_PER_MS };

struct progress progress_start(int fd, unsigned passes)
{
    struct stat file;
    return (struct progress){
        .file_bytes = !fstat(fd, &file) && S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0,
        .next_ns = isatty(STDERR_FILENO) ? clock_now_ns() + INTERVAL_NS : UINT64_MAX,
        .passes = passes};
}

void progress_show(struct progress *progress, const char *task, uint64_t bytes_read)
{
    if (progress->next_ns == UINT64_MAX || clock_now_ns() < progress->next_ns)
        return;
    progress->next_ns = clock_now_ns() + INTERVAL_NS;
    progress->is_shown = true;
    if (!progress->file_bytes) {
        fprintf(stderr, "\r%" PRIu64 " MiB %.60s\033[K", bytes_read >> 20, task);
        return;
    }
    double done = MIN(1, (double)bytes_read / (double)progress->file_bytes);
    fprintf(stderr, "\r%3.0f%% %.60s\033[K", 100 * (progress->pass + done) / progress->passes,
            task);
}

void progress_clear(struct progress *progress)
{
    if (progress->is_shown)
        fputs("\r\033[K", stderr);
    progress->is_shown = false;
}
