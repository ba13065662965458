#include "record/saved.h"
#include "record/saved_layout.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

enum {
    READ_SIZE = 64 << 10,
    SLACK = 128, /* after a stream, so that its bounds are checked once for a record */
};

struct saved_reader {
    bool has_statements;
    int fd;
    ZSTD_DCtx *decompressor;
    struct buffer input;
    size_t at;       /* in `input` */
    uint64_t offset; /* of `input` in the file */
    struct buffer streams[SAVED_STREAMS], record;

    struct saved_reader_options options;
    uint64_t limit_ns, end_ns;
    bool has_started, has_ended, is_cut;
    int failure;
    uint64_t damaged_bytes, first_damage;
};

/* The state of decoding one block. */
struct block_walk {
    const uint8_t *at[SAVED_STREAMS], *end[SAVED_STREAMS];
    uint64_t last_frame, last_site;
    struct saved_slot slots[SAVED_SHAPES + 1];
};

/* The next `size` bytes, or NULL if the file has fewer. */
static const uint8_t *peek(struct saved_reader *reader, size_t size)
{
    struct buffer *input = &reader->input;
    if (input->size - reader->at < size && reader->at) {
        input->size -= reader->at;
        memmove(input->bytes, input->bytes + reader->at, input->size);
        reader->offset += reader->at;
        reader->at = 0;
    }
    while (input->size - reader->at < size) {
        ssize_t count = read(reader->fd, buffer_reserve(input, READ_SIZE), READ_SIZE);
        if (count <= 0) {
            reader->failure = count ? errno : 0;
            return NULL;
        }
        input->size += (size_t)count;
    }
    return (const uint8_t *)input->bytes + reader->at;
}

static struct error *read_header(struct saved_reader *reader)
{
    struct saved_header header = {0};
    const uint8_t *bytes = peek(reader, sizeof header);
    if (reader->failure)
        return error_new("%s", strerror(reader->failure));
    if (!reader->input.size)
        return error_new("it is empty");
    if (bytes)
        memcpy(&header, bytes, sizeof header);
    if (memcmp(header.magic, SAVED_MAGIC, sizeof header.magic) != 0)
        return error_new("it is not a saved trace, which --save writes and -o does not");
    uint32_t version = header.version | (header.flags & ~(uint32_t)SAVED_HAS_STATEMENTS) << 16;
    if (!version || version > SAVED_VERSION)
        return error_new("it has format %" PRIu32
                         ", and this ltrace reads formats 1 to %d; use the "
                         "release that wrote it, or a later one",
                         version, SAVED_VERSION);
    reader->has_statements = header.flags;
    reader->options.skips_values &= !reader->has_statements;
    reader->at = sizeof header;
    return NULL;
}

struct error *saved_reader_open(int fd, struct saved_reader_options options,
                                struct saved_reader **opened)
{
    struct saved_reader *reader = NEW(struct saved_reader);
    reader->fd = fd;
    reader->options = options;
    reader->limit_ns = UINT64_MAX;
    reader->decompressor = ZSTD_createDCtx();
    struct error *error = reader->decompressor ? read_header(reader) : error_new("out of memory");
    *opened = error ? NULL : reader;
    if (error)
        saved_reader_free(reader);
    return error;
}

static bool is_sound(const struct saved_block *block)
{
    for (enum saved_stream which = 0; which < SAVED_STREAMS; which++)
        if (block->streams[which].size > SAVED_MAX_STREAM ||
            block->streams[which].stored_size > block->streams[which].size)
            return false;
    return !memcmp(block->marker, SAVED_MARKER, sizeof block->marker) &&
           block->header_checksum == saved_header_checksum(block);
}

static bool unpack(struct saved_reader *reader, const struct saved_block *block,
                   const uint8_t *body, struct block_walk *walk)
{
    for (enum saved_stream which = 0; which < SAVED_STREAMS; which++) {
        size_t size = block->streams[which].size, stored = block->streams[which].stored_size;
        if (which == SAVED_VALUES && reader->options.skips_values)
            size = 0;
        uint8_t *bytes = (uint8_t *)buffer_reserve(&reader->streams[which], size + SLACK);
        if (stored >= size)
            memcpy(bytes, body, size);
        else if (ZSTD_decompressDCtx(reader->decompressor, bytes, size, body, stored) != size)
            return false;
        memset(bytes + size, 0, SLACK);
        walk->at[which] = bytes;
        walk->end[which] = bytes + size;
        body += stored;
    }
    return true;
}

static inline uint64_t take_varint(const uint8_t **at)
{
    uint64_t value = *(*at)++;
    if (LIKELY(value < 0x80))
        return value;
    value &= 0x7f;
    for (unsigned shift = 7; shift < 64; shift += 7) {
        uint64_t byte = *(*at)++;
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Returns where the number of its slot is. */
static const uint8_t *take_shape(struct block_walk *walk, const uint8_t *at)
{
    struct record shape = {.kind = at[0], .flags = at[1]};
    at += 2;
    shape.code = (uint16_t)take_varint(&at);
    shape.thread = (uint32_t)take_varint(&at);
    shape.probe = (uint32_t)take_varint(&at);
    shape.frame = walk->last_frame += zigzag_decode(take_varint(&at));
    shape.address = walk->last_site += zigzag_decode(take_varint(&at));
    struct record *slot = saved_slot_record(&walk->slots[*at]);
    shape.size = slot->size;
    *slot = shape;
    return at;
}

static void start_clock(struct saved_reader *reader, const struct saved_block *block,
                        const uint8_t *times)
{
    uint64_t first_ns = block->time_ns + zigzag_decode(take_varint(&times));
    if (!reader->has_started && reader->options.duration_ns)
        reader->limit_ns = first_ns + MIN(reader->options.duration_ns, UINT64_MAX - first_ns);
    reader->has_started = true;
}

/* These return the record with its payload, or NULL if the stream is wrong. */

static struct record *take_payload(struct saved_reader *reader, struct block_walk *walk,
                                   enum saved_stream which, struct record *slot)
{
    const uint8_t **at = &walk->at[which];
    uint64_t size = take_varint(at);
    if (size > RECORD_MAX_SIZE - sizeof *slot || walk->end[which] - *at < (ptrdiff_t)size)
        return NULL;
    struct record *record = slot;
    if (which != SAVED_VALUES || size > SAVED_SHORT_PAYLOAD) {
        record = (struct record *)buffer_reserve(&reader->record, sizeof *slot + size);
        *record = *slot;
    }
    record->size = (uint32_t)(sizeof *slot + size);
    memcpy(record->payload, *at, size);
    *at += size;
    return record;
}

static inline struct record *take_values(struct saved_reader *reader, struct block_walk *walk,
                                         struct record *slot)
{
    const uint8_t *at = walk->at[SAVED_VALUES];
    size_t count = at[0], start = at[1];
    if (UNLIKELY(at >= walk->end[SAVED_VALUES]))
        return NULL;
    walk->at[SAVED_VALUES]++;
    if (!count)
        return slot;
    if (count == SAVED_WHOLE_PAYLOAD)
        return take_payload(reader, walk, SAVED_VALUES, slot);
    walk->at[SAVED_VALUES] += 1 + count;
    if (UNLIKELY(start + count > record_payload_size(slot) ||
                 walk->at[SAVED_VALUES] > walk->end[SAVED_VALUES]))
        return NULL;
    memcpy(slot->payload + start, at + 2, count);
    return slot;
}

static bool deliver(struct saved_reader *reader, const struct saved_block *block,
                    struct block_walk *walk, struct record_consumer *consumer)
{
    const uint8_t *heads = walk->at[SAVED_HEADS], *times = walk->at[SAVED_TIMES];
    start_clock(reader, block, times);
    uint64_t time_ns = block->time_ns;
    walk->last_frame = walk->last_site = 0;
    saved_slots_clear(walk->slots, COUNT_OF(walk->slots));

    for (uint32_t left = block->record_count; left && !consumer->satisfied; left--) {
        if (UNLIKELY(*heads == SAVED_NEW_SHAPE))
            heads = take_shape(walk, heads + 1);
        struct record *record = saved_slot_record(&walk->slots[*heads++]);
        time_ns += zigzag_decode(take_varint(&times));
        if (UNLIKELY(!saved_has_values(record)))
            record = take_payload(reader, walk, SAVED_OTHERS, record);
        else if (!reader->options.skips_values)
            record = take_values(reader, walk, record);
        if (UNLIKELY(!record || heads > walk->end[SAVED_HEADS] || times > walk->end[SAVED_TIMES]))
            return false;
        if (UNLIKELY(time_ns > reader->limit_ns)) {
            reader->has_ended = true;
            reader->end_ns = reader->limit_ns;
            break;
        }
        record->time_ns = time_ns;
        consumer->consume(consumer, record);
    }
    return true;
}

static enum saved_step skip_damage(struct saved_reader *reader, size_t size)
{
    if (!reader->damaged_bytes)
        reader->first_damage = reader->offset + reader->at;
    reader->damaged_bytes += size;
    reader->at += size;
    return SAVED_GAP;
}

static enum saved_step skip_to_marker(struct saved_reader *reader)
{
    const char *start = reader->input.bytes + reader->at;
    size_t left = reader->input.size - reader->at;
    const char *next = memchr(start + 1, SAVED_MARKER[0], left - 1);
    return skip_damage(reader, next ? (size_t)(next - start) : left);
}

static enum saved_step end_early(struct saved_reader *reader)
{
    reader->has_ended = reader->is_cut = true;
    return SAVED_END;
}

enum saved_step saved_reader_step(struct saved_reader *reader, struct record_consumer *consumer)
{
    if (reader->has_ended || consumer->satisfied)
        return SAVED_END;
    struct saved_block block;
    const uint8_t *bytes = peek(reader, sizeof block);
    if (!bytes)
        return end_early(reader);
    memcpy(&block, bytes, sizeof block);
    if (!is_sound(&block))
        return skip_to_marker(reader);
    if (!block.record_count) {
        reader->has_ended = true;
        reader->end_ns = MIN(block.time_ns, reader->limit_ns);
        return SAVED_END;
    }

    size_t size = sizeof block;
    for (enum saved_stream which = 0; which < SAVED_STREAMS; which++)
        size += block.streams[which].stored_size;
    bytes = peek(reader, size);
    if (!bytes)
        return end_early(reader);
    struct block_walk walk;
    const uint8_t *body = bytes + sizeof block;
    if (crc32_z(0, body, size - sizeof block) != block.body_checksum ||
        !unpack(reader, &block, body, &walk) || !deliver(reader, &block, &walk, consumer))
        return skip_damage(reader, size);
    reader->at += size;
    return SAVED_MORE;
}

bool saved_reader_has_statements(const struct saved_reader *reader)
{
    return reader->has_statements;
}

uint64_t saved_reader_end_ns(const struct saved_reader *reader)
{
    return reader->end_ns;
}

struct error *saved_reader_verdict(const struct saved_reader *reader)
{
    if (reader->failure)
        return error_from_errno(reader->failure, "only a part could be read");
    if (reader->damaged_bytes)
        return error_new("it is damaged from byte %" PRIu64 ": the calls in %" PRIu64
                         " bytes are missing, and the rest is shown",
                         reader->first_damage, reader->damaged_bytes);
    if (reader->is_cut)
        return error_new("it is cut short, or still being written: its first %" PRIu64
                         " bytes are shown",
                         reader->offset + reader->at);
    return NULL;
}

void saved_reader_free(struct saved_reader *reader)
{
    for (enum saved_stream which = 0; which < SAVED_STREAMS; which++)
        buffer_free(&reader->streams[which]);
    buffer_free(&reader->input);
    buffer_free(&reader->record);
    ZSTD_freeDCtx(reader->decompressor);
    free(reader);
}
