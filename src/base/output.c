#include "base/output.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

void output_flush(struct output *output)
{
    struct buffer *buffer = &output->buffer;
    size_t done = 0;
    while (done < buffer->size && !output->failure && !(output->hold && *output->hold)) {
        ssize_t count = write(output->fd, buffer->bytes + done, buffer->size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN) /* the tracee may have made a shared descriptor non-blocking */
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            output->failure = errno;
    }
    if (output->failure)
        done = buffer->size;
    if (done) {
        buffer->size -= done;
        memmove(buffer->bytes, buffer->bytes + done, buffer->size);
    }
}
