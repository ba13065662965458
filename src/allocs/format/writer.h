/* Writes one allocation file. */
#pragma once

#include "allocs/format/layout.h"
#include "base/output.h"
#include "base/vector.h"

#include <zstd.h>

struct allocs_writer {
    struct output output;
    ZSTD_CCtx *compressor; /* the caller's */
    struct buffer columns[ALLOCS_COLUMNS];
    size_t code_limit;
    bool has_stacks;

    uint32_t thread, last_block, block_count;
    VECTOR(uint32_t) spare_blocks;
    uint64_t time_ns; /* that the file has reached */
};

struct allocs_request {
    enum allocs_function function;
    uint32_t stack; /* 0 for none */
    uint64_t size, alignment;
};

/* Nothing is written before the first flush. `fd` stays the caller's. */
void allocs_writer_start(struct allocs_writer *writer, int fd, ZSTD_CCtx *compressor,
                         const struct allocs_header *facts, uint64_t time_ns);

void allocs_write_moment(struct allocs_writer *writer, uint32_t thread, uint64_t time_ns);

/* Says whose the next events are, and when. Threads have small numbers, and 0 is the main one. */
static inline void allocs_write_context(struct allocs_writer *writer, uint32_t thread,
                                        uint64_t time_ns)
{
    if (UNLIKELY(thread != writer->thread || time_ns >= writer->time_ns + ALLOCS_TICK_NS))
        allocs_write_moment(writer, thread, time_ns);
}

/* Returns the number of the new block. */
uint32_t allocs_write_allocate(struct allocs_writer *writer, const struct allocs_request *request,
                               bool replaces_earlier);
void allocs_write_resize(struct allocs_writer *writer, const struct allocs_request *request,
                         uint32_t block);
void allocs_write_release(struct allocs_writer *writer, enum allocs_function function,
                          uint32_t block);

/* A call that changes no block. */
void allocs_write_call(struct allocs_writer *writer, enum allocs_action action,
                       enum allocs_function function);

void allocs_write_thread_end(struct allocs_writer *writer);
void allocs_write_loss(struct allocs_writer *writer, uint64_t calls);

/* Places and stacks are numbered from 1, in the order of these calls. Place 0 is not known. */
void allocs_write_place(struct allocs_writer *writer, const struct allocs_place *place);
void allocs_write_stack(struct allocs_writer *writer, const uint32_t *places, size_t count);

void allocs_writer_flush(struct allocs_writer *writer);

/* Marks the file as whole, and flushes. */
void allocs_writer_finish(struct allocs_writer *writer, uint64_t time_ns);
void allocs_writer_free(struct allocs_writer *writer);
