/* The layout of a saved trace, which doc/formats.md describes. */
#pragma once

#include "record/record.h"

#include <zlib.h>

#define SAVED_MAGIC "\x89LTRACE\n"
#define SAVED_MARKER "\xb7LTB"

enum {
    SAVED_VERSION = 1,
    SAVED_MAX_STREAM = 2 * RECORD_MAX_SIZE,
    SAVED_SHAPES = 255,
    SAVED_NEW_SHAPE = 255,
    SAVED_MAX_HEAD = 80, /* bytes that one record can take in the heads, or the times */
};

struct saved_header {
    char magic[8];
    uint32_t version;
};

enum saved_stream { SAVED_HEADS, SAVED_TIMES, SAVED_PAYLOADS, SAVED_STREAMS };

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
