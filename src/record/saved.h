/* Streams of records in files. */
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "record/record.h"

struct saved_writer;

/* Nothing is written before the first flush. The writer is satisfied by a failed write, or by
 * `max_calls` calls unless that is 0. */
struct saved_writer *saved_writer_new(struct output *output, uint64_t max_calls);
struct record_consumer *saved_writer_consumer(struct saved_writer *writer);

/* Marks it as one of --sql, before the first flush. */
void saved_writer_expect_statements(struct saved_writer *writer);

/* Marks the trace as whole. */
void saved_writer_finish(struct saved_writer *writer, uint64_t end_ns);
void saved_writer_free(struct saved_writer *writer);

struct saved_reader;

struct saved_reader_options {
    uint64_t duration_ns; /* the trace is cut that long after its first record, unless it is 0 */
    bool skips_values;    /* calls and returns come without payloads, which is quicker */
};

/* Checks what kind of file it is. `fd` may be a pipe, and stays the caller's. */
struct error *saved_reader_open(int fd, struct saved_reader_options options,
                                struct saved_reader **opened);

/* Was it saved with --sql? Then no values are skipped. */
bool saved_reader_has_statements(const struct saved_reader *reader);

enum saved_step {
    SAVED_MORE,
    SAVED_GAP, /* damage was skipped; more may follow */
    SAVED_END,
};

/* Gives the consumer the records of one block, or as many as it wants. */
enum saved_step saved_reader_step(struct saved_reader *reader, struct record_consumer *consumer);

/* When the trace ended, or 0 if that is not known. */
uint64_t saved_reader_end_ns(const struct saved_reader *reader);

/* What was wrong with the part that has been read, or NULL. */
struct error *saved_reader_verdict(const struct saved_reader *reader);

void saved_reader_free(struct saved_reader *reader);
