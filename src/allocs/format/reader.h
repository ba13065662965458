/* Reads an allocation file, in memory that follows its live blocks. */
#pragma once

#include "allocs/format/layout.h"
#include "base/error.h"

struct allocs_event {
    uint8_t action; /* ALLOCS_NOTE stands for the end of `thread` */
    uint8_t function;
    uint8_t alignment_log; /* 0 unless the function has an alignment */
    uint32_t thread;

    /* For an action that makes, resizes or releases one; else 0. The last two get only live
     * blocks. */
    uint32_t block;
    uint32_t stack; /* 0 for none */
    uint64_t size;
    uint64_t time_ns; /* from the start */
};

/* What has been read so far. */
struct allocs_facts {
    uint32_t process, stack_depth;
    uint32_t block_limit, thread_limit, stack_limit; /* above all their numbers */
    uint64_t time_ns, lost_calls, file_bytes;
};

struct allocs_reader;

/* Checks what kind of file it is. `fd` may be a pipe, and stays the caller's. */
struct error *allocs_reader_open(int fd, struct allocs_reader **opened);

/* The next events, valid until the next call. Returns 0 at the end, at a cut and at damage. */
size_t allocs_reader_next(struct allocs_reader *reader, const struct allocs_event **events);

const struct allocs_facts *allocs_reader_facts(const struct allocs_reader *reader);

/* The places of a stack, innermost first. */
const struct allocs_place *const *allocs_reader_stack(const struct allocs_reader *reader,
                                                      uint32_t stack, size_t *count);

/* After the last event: warns of a cut, of damage and of lost calls in the file `path`. Returns
 * whether it is whole. */
bool allocs_reader_judge(const struct allocs_reader *reader, const char *path,
                         struct reporter *reporter);

void allocs_reader_free(struct allocs_reader *reader);
