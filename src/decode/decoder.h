/* Turns a stream of records, which is not trusted, into calls and events for a sink. */
#pragma once

#include "base/error.h"
#include "decode/sink.h"

struct decoder;

/* `catalog` must outlive the decoder. */
struct decoder *decoder_new(struct catalog *catalog);

/* Needed before the first record. The decoder frees the sink. */
void decoder_set_sink(struct decoder *decoder, struct sink *sink);

/* For a saved trace: what its tracer said about calls that it left out is said again. */
void decoder_repeat_notices(struct decoder *decoder, struct reporter *reporter);

struct record_consumer *decoder_consumer(struct decoder *decoder);

/* For a stage that makes calls of its own, to number them in order with the others. */
uint64_t *decoder_last_serial(struct decoder *decoder);

/* Records are missing here, so no open call can be trusted to meet its own return. */
void decoder_break(struct decoder *decoder);

/* Ends the open calls at `end_ns`, or at the last record if that is later, and then the sink. */
void decoder_finish(struct decoder *decoder, uint64_t end_ns);

/* Call decoder_finish() first, if any record has come. */
void decoder_free(struct decoder *decoder);
