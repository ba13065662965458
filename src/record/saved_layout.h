/* The layout of a saved trace, which doc/formats.md describes. */
#pragma once

#include "record/record.h"

#include <zlib.h>

#define SAVED_MAGIC "\x89LTRACE\n"
#define SAVED_MARKER "\xb7LTB"

enum {
    SAVED_VERSION = 2,
    SAVED_MAX_STREAM = 2 * RECORD_MAX_SIZE,
    SAVED_SHAPES = 255,
    SAVED_NEW_SHAPE = 255,
    SAVED_SHORT_PAYLOAD = 88,
    SAVED_WHOLE_PAYLOAD = 255, /* else, how many bytes differ from those in the slot */
    SAVED_MAX_HEAD = 80,       /* bytes that one record can take in the heads, or the times */
};

struct saved_header {
    char magic[8];
    uint16_t version;
    uint16_t flags;
};

enum { SAVED_HAS_STATEMENTS = 1 };

enum saved_stream {
    SAVED_HEADS,
    SAVED_TIMES,
    SAVED_VALUES, /* the payloads of calls and returns */
    SAVED_OTHERS, /* those of other records */
    SAVED_STREAMS,
};

/* A header, and the last short payload of a call or return that had its slot. */
struct saved_slot {
    _Alignas(RECORD_ALIGNMENT) uint8_t record[sizeof(struct record) + SAVED_SHORT_PAYLOAD];
};

static inline struct record *saved_slot_record(struct saved_slot *slot)
{
    return (struct record *)slot->record;
}

static inline void saved_slots_clear(struct saved_slot *slots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *saved_slot_record(&slots[i]) = (struct record){.size = sizeof(struct record)};
}

static inline bool saved_has_values(const struct record *record)
{
    return record->kind == RECORD_CALL || record->kind == RECORD_RETURN;
}

struct saved_block {
    char marker[4];
    uint32_t header_checksum; /* of the members below */
    uint32_t body_checksum;
    uint32_t record_count; /* 0 ends the trace, at `time_ns` */
    uint64_t time_ns;      /* that the first record's counts from */
    struct {
        uint32_t size, stored_size; /* equal unless it is a zstd frame */
    } streams[SAVED_STREAMS];
};

static inline uint32_t saved_header_checksum(const struct saved_block *block)
{
    size_t skipped = offsetof(struct saved_block, body_checksum);
    return (uint32_t)crc32(0, (const Bytef *)block + skipped, sizeof *block - skipped);
}

static inline uint64_t zigzag_encode(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t zigzag_decode(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}
