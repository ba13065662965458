#include "record/saved.h"
#include "record/saved_layout.h"

#include <zstd.h>

enum {
    /* Blocks start small and grow with the trace, so that a cut takes little of any. */
    SMALLEST_BLOCK = 256,
    LARGEST_BLOCK = 128 << 10,
    GROWTH_DIVISOR = 4,

    ZSTD_LEVEL = -1, /* finds repeats, but spends no time on entropy */
};

struct saved_writer {
    struct record_consumer consumer;
    struct output *output;
    ZSTD_CCtx *compressor;
    bool has_header;
    uint64_t calls_left;

    struct buffer streams[SAVED_STREAMS];
    uint32_t record_count;
    size_t block_limit;
    uint64_t total_size, block_ns, last_ns;

    /* Headers that were seen in this block, each in its slot; and the one that came last. */
    uint8_t shapes[SAVED_SHAPES][sizeof(struct record)] __attribute__((aligned(RECORD_ALIGNMENT)));
    uint64_t last_frame, last_site;
};

static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static uint32_t add_stream(struct saved_writer *writer, enum saved_stream which)
{
    struct buffer *out = &writer->output->buffer, *stream = &writer->streams[which];
    size_t size = SIZE_MAX;
    if (writer->compressor && stream->size && which != SAVED_TIMES) /* times are noise */
        size = ZSTD_compressCCtx(writer->compressor, buffer_reserve(out, stream->size),
                                 stream->size, stream->bytes, stream->size, ZSTD_LEVEL);
    if (size >= stream->size) { /* so is every error code */
        buffer_add(out, stream->bytes, stream->size);
        return (uint32_t)stream->size;
    }
    out->size += size;
    return (uint32_t)size;
}

static void add_block(struct saved_writer *writer)
{
    struct buffer *out = &writer->output->buffer;
    if (!writer->has_header)
        buffer_add(out, &(struct saved_header){SAVED_MAGIC, SAVED_VERSION},
                   sizeof(struct saved_header));
    writer->has_header = true;

    struct saved_block block = {SAVED_MARKER, .record_count = writer->record_count,
                                .time_ns = writer->block_ns};
    size_t start = out->size, body = start + sizeof block;
    buffer_add(out, &block, sizeof block);
    for (enum saved_stream which = 0; which < SAVED_STREAMS; which++) {
        block.streams[which].size = (uint32_t)writer->streams[which].size;
        block.streams[which].stored_size = add_stream(writer, which);
        writer->total_size += writer->streams[which].size;
        writer->streams[which].size = 0;
    }
    block.body_checksum = (uint32_t)crc32_z(0, (Bytef *)out->bytes + body, out->size - body);
    block.header_checksum = saved_header_checksum(&block);
    memcpy(out->bytes + start, &block, sizeof block);

    writer->record_count = 0;
    writer->block_ns = writer->last_ns;
    writer->block_limit = MIN(SMALLEST_BLOCK + writer->total_size / GROWTH_DIVISOR, LARGEST_BLOCK);
    writer->last_frame = writer->last_site = 0;
    memset(writer->shapes, 0, sizeof writer->shapes);
}

static void flush(struct record_consumer *consumer)
{
    struct saved_writer *writer = CONTAINER_OF(consumer, struct saved_writer, consumer);
    if (writer->record_count)
        add_block(writer);
    output_flush(writer->output);
    consumer->satisfied |= writer->output->failure != 0;
}

static inline uint8_t *put_shape(struct saved_writer *writer, uint8_t *at,
                                 const struct record *record)
{
    uint64_t mixed = record->site + (record->frame << 13) + ((uint64_t)record->probe << 36) +
                     ((uint64_t)record->kind << 48);
    size_t slot = (uint32_t)hash_mix(0, mixed) * (uint64_t)SAVED_SHAPES >> 32;
    struct record *shape = (struct record *)writer->shapes[slot];
    if (UNLIKELY(shape->site != record->site || shape->frame != record->frame ||
                 shape->probe != record->probe || shape->thread != record->thread ||
                 shape->kind != record->kind || shape->flags != record->flags ||
                 shape->code != record->code)) {
        *shape = *record;
        *at++ = SAVED_NEW_SHAPE;
        *at++ = record->kind;
        *at++ = record->flags;
        at = put_varint(at, record->code);
        at = put_varint(at, record->thread);
        at = put_varint(at, record->probe);
        at = put_varint(at, zigzag_encode(record->frame - writer->last_frame));
        at = put_varint(at, zigzag_encode(record->site - writer->last_site));
        writer->last_frame = record->frame;
        writer->last_site = record->site;
    }
    *at++ = (uint8_t)slot;
    return at;
}

/* The last call is waited for, unless another begins first. */
static bool is_past_limit(struct saved_writer *writer, const struct record *record)
{
    writer->consumer.satisfied |= record->kind == RECORD_CALL || record->kind == RECORD_RETURN;
    return record->kind == RECORD_CALL;
}

static void consume(struct record_consumer *consumer, const struct record *record)
{
    struct saved_writer *writer = CONTAINER_OF(consumer, struct saved_writer, consumer);
    if (UNLIKELY(!writer->calls_left) && is_past_limit(writer, record))
        return;
    writer->calls_left -= record->kind == RECORD_CALL;

    struct buffer *heads = &writer->streams[SAVED_HEADS], *times = &writer->streams[SAVED_TIMES];
    struct buffer *payloads = &writer->streams[SAVED_PAYLOADS];
    size_t size = record_payload_size(record);
    uint8_t *start = (uint8_t *)buffer_reserve(heads, SAVED_MAX_HEAD);
    heads->size += put_varint(put_shape(writer, start, record), size) - start;

    start = (uint8_t *)buffer_reserve(times, SAVED_MAX_HEAD);
    times->size += put_varint(start, zigzag_encode(record->time_ns - writer->last_ns)) - start;
    writer->last_ns = record->time_ns;

    buffer_add(payloads, record->payload, size);
    writer->record_count++;
    if (UNLIKELY(heads->size + payloads->size >= writer->block_limit)) {
        add_block(writer);
        if (writer->output->buffer.size >= OUTPUT_CHUNK)
            flush(consumer);
    }
}

struct saved_writer *saved_writer_new(struct output *output, uint64_t max_calls)
{
    struct saved_writer *writer = NEW(struct saved_writer);
    writer->consumer = (struct record_consumer){.consume = consume, .flush = flush};
    writer->output = output;
    writer->compressor = ZSTD_createCCtx();
    writer->calls_left = max_calls ? max_calls : UINT64_MAX;
    writer->block_limit = SMALLEST_BLOCK;
    return writer;
}

struct record_consumer *saved_writer_consumer(struct saved_writer *writer)
{
    return &writer->consumer;
}

void saved_writer_finish(struct saved_writer *writer, uint64_t end_ns)
{
    flush(&writer->consumer);
    writer->block_ns = end_ns;
    add_block(writer);
    flush(&writer->consumer);
}

void saved_writer_free(struct saved_writer *writer)
{
    for (enum saved_stream which = 0; which < SAVED_STREAMS; which++)
        buffer_free(&writer->streams[which]);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
}
