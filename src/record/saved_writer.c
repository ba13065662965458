#include "record/saved.h"
#include "record/saved_layout.h"

#include <zstd.h>

enum {
    /* Blocks start small and grow with the trace, so that a cut takes little of any. */
    SMALLEST_BLOCK = 256,
    MAX_BLOCK = 128 << 10,
    GROWTH_DIVISOR = 4,

    ZSTD_LEVEL = -1, /* finds repeats, but spends no time on entropy */

    /* Values are worth zstd's time if records come this slowly, or if there is little to do. */
    LEISURELY_RECORD_NS = 500,
    FEW_BYTES_PER_RECORD = 2,
};

struct saved_writer {
    struct record_consumer consumer;
    struct output *output;
    ZSTD_CCtx *compressor;
    bool has_header;
    uint16_t flags;
    uint64_t calls_left;

    struct buffer streams[SAVED_STREAMS];
    uint32_t record_count;
    size_t block_limit;
    uint64_t total_size, block_ns, last_ns;

    struct saved_slot slots[SAVED_SHAPES];
    uint64_t last_frame, last_site;
};

static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static bool is_worth_compressing(const struct saved_writer *writer, enum saved_stream which)
{
    uint64_t count = writer->record_count, size = writer->streams[which].size;
    if (!writer->compressor || !size || which == SAVED_TIMES) /* times are noise */
        return false;
    return which != SAVED_VALUES || size <= count * FEW_BYTES_PER_RECORD ||
           writer->last_ns - writer->block_ns >= count * LEISURELY_RECORD_NS;
}

static uint32_t add_stream(struct saved_writer *writer, enum saved_stream which)
{
    struct buffer *out = &writer->output->buffer, *stream = &writer->streams[which];
    size_t size = SIZE_MAX;
    if (is_worth_compressing(writer, which))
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
        buffer_add(out, &(struct saved_header){SAVED_MAGIC, SAVED_VERSION, writer->flags},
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
    writer->block_limit = MIN(SMALLEST_BLOCK + writer->total_size / GROWTH_DIVISOR, MAX_BLOCK);
    writer->last_frame = writer->last_site = 0;
    saved_slots_clear(writer->slots, SAVED_SHAPES);
}

static void flush(struct record_consumer *consumer)
{
    struct saved_writer *writer = CONTAINER_OF(consumer, struct saved_writer, consumer);
    if (writer->record_count)
        add_block(writer);
    output_flush(writer->output);
    consumer->satisfied |= writer->output->failure != 0;
}

static inline void add_varint(struct buffer *out, uint64_t value)
{
    uint8_t *start = (uint8_t *)buffer_reserve(out, SAVED_MAX_HEAD);
    out->size += put_varint(start, value) - start;
}

__attribute__((noinline)) static void add_shape(struct saved_writer *writer, struct record *shape,
                                                const struct record *record)
{
    struct buffer *heads = &writer->streams[SAVED_HEADS];
    uint8_t *start = (uint8_t *)buffer_reserve(heads, SAVED_MAX_HEAD), *at = start;
    *at++ = SAVED_NEW_SHAPE;
    *at++ = shape->kind = record->kind;
    *at++ = shape->flags = record->flags;
    at = put_varint(at, shape->code = record->code);
    at = put_varint(at, shape->thread = record->thread);
    at = put_varint(at, shape->probe = record->probe);
    at = put_varint(at, zigzag_encode(record->frame - writer->last_frame));
    at = put_varint(at, zigzag_encode(record->address - writer->last_site));
    writer->last_frame = shape->frame = record->frame;
    writer->last_site = shape->address = record->address;
    heads->size += at - start;
}

/* Returns the record in the slot. */
static inline struct record *add_head(struct saved_writer *writer, const struct record *record)
{
    uint64_t mixed = (record->address + record->kind) ^ (record->frame << 13) ^ record->probe << 8;
    size_t slot = MIN(mixed * 0x9e3779b97f4a7c15U >> 56, SAVED_SHAPES - 1);
    struct record *shape = saved_slot_record(&writer->slots[slot]);
    size_t small = offsetof(struct record, kind), large = offsetof(struct record, frame);
    if (UNLIKELY(memcmp((char *)shape + small, (const char *)record + small,
                        offsetof(struct record, time_ns) - small) != 0 ||
                 memcmp((char *)shape + large, (const char *)record + large,
                        sizeof *record - large) != 0))
        add_shape(writer, shape, record);
    buffer_add_char(&writer->streams[SAVED_HEADS], (char)slot);
    return shape;
}

__attribute__((noinline)) static void add_payload(struct buffer *out, const struct record *record)
{
    add_varint(out, record_payload_size(record));
    buffer_add(out, record->payload, record_payload_size(record));
}

/* The bytes of a payload, from `start` up to `end`, that differ from those in the slot. */
struct change {
    size_t start, end;
};

/* Brings the `size` bytes at `at` up to date, and notes where they differed. */
static inline void update_part(uint8_t *old, const uint8_t *new, size_t at, size_t size,
                               struct change *change)
{
    uint64_t before = 0, after = 0;
    memcpy(&before, old + at, size);
    memcpy(&after, new + at, size);
    if (before == after)
        return;
    memcpy(old + at, &after, size);
    if (!change->end)
        change->start = at + __builtin_ctzll(before ^ after) / 8;
    change->end = at + sizeof before - __builtin_clzll(before ^ after) / 8;
}

static inline struct change update(uint8_t *old, const uint8_t *new, size_t size)
{
    struct change change = {0};
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        update_part(old, new, at, 8, &change);
    if (size & 4)
        update_part(old, new, at, 4, &change);
    if (size & 2)
        update_part(old, new, at + (size & 4), 2, &change);
    if (size & 1)
        update_part(old, new, size - 1, 1, &change);
    return change;
}

static inline void add_values(struct buffer *out, struct record *slot, const struct record *record)
{
    size_t size = record_payload_size(record);
    if (UNLIKELY(record->size != slot->size)) {
        buffer_add_char(out, (char)SAVED_WHOLE_PAYLOAD);
        add_payload(out, record);
        if (size <= SAVED_SHORT_PAYLOAD) {
            slot->size = record->size;
            memcpy(slot->payload, record->payload, size);
        }
        return;
    }
    uint8_t *at = (uint8_t *)buffer_reserve(out, 2 + SAVED_SHORT_PAYLOAD);
    struct change change = update(slot->payload, record->payload, size);
    size_t count = change.end - change.start;
    at[0] = (uint8_t)count;
    at[1] = (uint8_t)change.start;
    if (count > 2) {
        memcpy(at + 2, record->payload + change.start, count);
    } else if (count) {
        at[2] = record->payload[change.start];
        at[3] = record->payload[change.end - 1];
    }
    out->size += count ? 2 + count : 1;
}

/* The last call is waited for, unless another begins first. */
static bool is_past_limit(struct saved_writer *writer, const struct record *record)
{
    writer->consumer.satisfied |= saved_has_values(record);
    return record->kind == RECORD_CALL;
}

static void consume(struct record_consumer *consumer, const struct record *record)
{
    struct saved_writer *writer = CONTAINER_OF(consumer, struct saved_writer, consumer);
    if (UNLIKELY(!writer->calls_left) && is_past_limit(writer, record))
        return;
    writer->calls_left -= record->kind == RECORD_CALL;

    struct buffer *streams = writer->streams;
    struct record *slot = add_head(writer, record);
    add_varint(&streams[SAVED_TIMES], zigzag_encode(record->time_ns - writer->last_ns));
    writer->last_ns = record->time_ns;
    if (LIKELY(saved_has_values(record)))
        add_values(&streams[SAVED_VALUES], slot, record);
    else
        add_payload(&streams[SAVED_OTHERS], record);
    writer->record_count++;

    size_t size =
        streams[SAVED_HEADS].size + streams[SAVED_VALUES].size + streams[SAVED_OTHERS].size;
    if (UNLIKELY(size >= writer->block_limit)) {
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
    saved_slots_clear(writer->slots, SAVED_SHAPES);
    return writer;
}

void saved_writer_expect_statements(struct saved_writer *writer)
{
    writer->flags |= SAVED_HAS_STATEMENTS;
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
