/* Hand-made records, shown as a command line asks. */
#pragma once

#include "capture/payload.h"
#include "cli/view.h"
#include "unit.h"

/* All take one number and return another, but for FILL, whose second is shown at return, and
 * ASK, whose second is a string. */
enum { OUTER = 1, INNER, FILL, ASK, WRITE_SYSCALL, WRITE, BEGIN_PROBE, END_PROBE, COUNTER };

enum { MAIN_THREAD = 7, STREAM_EPOCH = 1700000000 };

struct stream {
    struct options options;
    struct view *view;
    struct record_consumer *consumer;
    int file;
    char *path, *line;
    VECTOR(char *) words;
    struct buffer record, payload, text;

    uint32_t thread;  /* of the next records */
    uint64_t time_ns; /* each call and return comes `step_ns`, at first 1 ms, after the last */
    uint64_t step_ns;
};

/* `options` are split at spaces; "-a0", an -o file and a command are added. With "--save", that
 * file is the saved one. */
struct stream *stream_open(const char *options);

/* What has been written, after a flush or after the end. */
const char *stream_flush(struct stream *stream);
const char *stream_finish(struct stream *stream);
void stream_free(struct stream *stream);

/* Finishes, compares and frees. */
#define STREAM_EXPECT(stream, expected)                                                            \
    do {                                                                                           \
        assert_string_equal(stream_finish(stream), expected);                                      \
        stream_free(stream);                                                                       \
    } while (0)

/* These add to the payload of the next record. */
void stream_number(struct stream *stream, uint64_t number);
void stream_string(struct stream *stream, const char *text);

/* Fills in the size, thread and time. */
void stream_send(struct stream *stream, struct record header);

/* These put `number` before what the payload has. */
void stream_call(struct stream *stream, uint32_t probe, uint64_t frame, uint64_t number);
void stream_call_with(struct stream *stream, struct record header, uint64_t number);
void stream_return(struct stream *stream, uint32_t probe, uint64_t frame, uint64_t number);
void stream_whole_call(struct stream *stream, uint32_t probe, uint64_t frame, uint64_t number);

/* Makes it the thread of the next records. */
void stream_thread(struct stream *stream, uint32_t thread, uint32_t process, uint32_t forked_from);

void stream_location(struct stream *stream, address_t site, const char *function,
                     const char *inlined);
