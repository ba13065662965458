/* The layout of an allocation file, which doc/allocations.md describes. Files hold these numbers,
 * so they never change their meaning. */
#pragma once

#include "base/common.h"

#define ALLOCS_MAGIC "LTALLOCS"
#define ALLOCS_MAX_SIZE ((UINT64_C(1) << 46) - 1)

/* A skippable zstd frame, so that the zstd program can unpack the file. */
struct allocs_header {
    uint32_t frame_magic, frame_size;
    char magic[8];
    uint32_t version;
    uint32_t process;
    uint32_t stack_depth; /* 0 if allocations have no stacks */
};

enum {
    ALLOCS_VERSION = 1,
    ALLOCS_FRAME_MAGIC = 0x184d2a5a,
    ALLOCS_FRAME_SIZE = sizeof(struct allocs_header) - offsetof(struct allocs_header, magic),
    ALLOCS_TICK_NS = 10000,
    ALLOCS_ACTION_SHIFT = 5,

    ALLOCS_MAX_CHUNK = 4 << 20,
    ALLOCS_MAX_BLOCKS = 1 << 28, /* live at once */
    ALLOCS_MAX_THREADS = 1 << 22,
    ALLOCS_MAX_DEFINITIONS = 1 << 22, /* of places, and of stacks */
    ALLOCS_MAX_DEPTH = 10000,
    ALLOCS_MAX_TEXT = 1024,
    ALLOCS_MAX_ALIGNMENT_LOG = 46,
};

/* A chunk is the size of each column, as a uint32_t, and then the columns. */
enum allocs_column {
    ALLOCS_CODES, /* a byte each: `action << ALLOCS_ACTION_SHIFT | function or note` */
    ALLOCS_SIZES,
    ALLOCS_BLOCKS,
    ALLOCS_STACKS,
    ALLOCS_EXTRAS,
    ALLOCS_COLUMNS,
};

enum allocs_action {
    ALLOCS_ALLOCATE = 0,
    ALLOCS_RELEASE = 1,
    ALLOCS_RESIZE = 2,
    ALLOCS_RESIZE_EARLIER = 3,  /* of a block from before the recording, so it makes a new one */
    ALLOCS_RELEASE_EARLIER = 4, /* of such a block */
    ALLOCS_RELEASE_NULL = 5,
    ALLOCS_FAIL = 6,
    ALLOCS_NOTE = 7,
};

enum allocs_note {
    ALLOCS_NOTE_THREAD = 0,
    ALLOCS_NOTE_THREAD_END = 1,
    ALLOCS_NOTE_TIME = 2,
    ALLOCS_NOTE_PLACE = 3,
    ALLOCS_NOTE_STACK = 4,
    ALLOCS_NOTE_LOSS = 5,
    ALLOCS_NOTE_END = 6,
};

enum allocs_function {
    ALLOCS_MALLOC = 0,
    ALLOCS_CALLOC = 1,
    ALLOCS_REALLOC = 2,
    ALLOCS_REALLOCARRAY = 3,
    ALLOCS_NEW = 4,
    ALLOCS_NEW_ARRAY = 5,
    ALLOCS_VALLOC = 6,
    ALLOCS_PVALLOC = 7,
    ALLOCS_POSIX_MEMALIGN = 8,
    ALLOCS_ALIGNED_ALLOC = 9,
    ALLOCS_MEMALIGN = 10,
    ALLOCS_NEW_ALIGNED = 11,
    ALLOCS_NEW_ARRAY_ALIGNED = 12,
    ALLOCS_FREE = 13,
    ALLOCS_FREE_SIZED = 14,
    ALLOCS_DELETE = 15,
    ALLOCS_DELETE_ARRAY = 16,
    ALLOCS_DELETE_SIZED = 17,
    ALLOCS_DELETE_ARRAY_SIZED = 18,

    /* Releases that are not calls. */
    ALLOCS_UNSEEN = 19, /* the address was given out again */
    ALLOCS_EXEC = 20,
    ALLOCS_FUNCTIONS,
};

static inline bool allocs_has_alignment(enum allocs_function function)
{
    return function >= ALLOCS_VALLOC && function <= ALLOCS_NEW_ARRAY_ALIGNED;
}

/* A return address, named. A text that is not known is "". */
struct allocs_place {
    const char *module, *symbol, *file;
    uint64_t offset; /* from the symbol; without one, from the module */
    uint64_t line;
};

/* Is it a frame of an interpreted application, with its language as its module? No return address
 * is at the start of its symbol. */
static inline bool allocs_place_is_interpreted(const struct allocs_place *place)
{
    return *place->module && !place->offset;
}
