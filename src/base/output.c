#include "base/output.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

/* A write to a pipe or a terminal returns only when all of it has fitted. */
static size_t piece_size(const struct output *output)
{
    struct stat file;
    return output->written_ns && fstat(output->fd, &file) == 0 && !S_ISREG(file.st_mode) ? PIPE_BUF
                                                                                         : SIZE_MAX;
}

void output_flush(struct output *output)
{
    struct buffer *buffer = &output->buffer;
    size_t most = buffer->size > PIPE_BUF ? piece_size(output) : PIPE_BUF;
    for (size_t done = 0; done < buffer->size && !output->failure;) {
        ssize_t count = write(output->fd, buffer->bytes + done, MIN(buffer->size - done, most));
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN) /* the tracee may have made a shared descriptor non-blocking */
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            output->failure = errno;
        if (output->written_ns)
            __atomic_store_n(output->written_ns, clock_now_ns(), __ATOMIC_RELAXED);
    }
    buffer->size = 0;
}
