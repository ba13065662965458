/* What the walkers share. All interpreters that they read have 64-bit words. */
#pragma once

#include "runtime/runtime.h"

/* Declares the struct that a runtime keeps in `facts`. */
#define FACTS __attribute__((may_alias))

enum {
    WALK_PAGE = 4096,
    WALK_MAX_SKIPPED = 4096, /* frames without a source line */
    WALK_MAX_HASHED = 128,
};

/* walk_has() says whether a range can be read, and is the dear part. walk_peek() reads a word of a
 * range that has passed, and gives 0 if that has been unmapped since. */
#ifdef RUNTIME_IN_AGENT
#include "agent/walk_memory.h"
enum { WALK_PEEKS_ANYWHERE = false };
#else
enum { WALK_PEEKS_ANYWHERE = true };

static inline bool walk_has(struct walk *walk, address_t from, size_t size)
{
    uint8_t byte;
    for (address_t at = from; at < from + size; at = align_down(at, WALK_PAGE) + WALK_PAGE)
        if (at < WALK_PAGE || !memory_read_all(walk->memory, at, &byte, 1))
            return false;
    return from + size > from;
}

static inline uint64_t walk_peek(struct walk *walk, address_t from)
{
    return memory_read_word(walk->memory, from, sizeof(uint64_t));
}
#endif

/* These give 0 for what cannot be read. The smaller ones read the aligned word around. */
static inline uint64_t walk_word(struct walk *walk, address_t from)
{
    bool may_peek =
        WALK_PEEKS_ANYWHERE ? from >= WALK_PAGE : walk_has(walk, from, sizeof(uint64_t));
    return may_peek ? walk_peek(walk, from) : 0;
}

static inline uint32_t walk_u32(struct walk *walk, address_t from)
{
    return (uint32_t)(walk_word(walk, align_down(from, 8)) >> from % 8 * 8);
}

static inline uint8_t walk_byte(struct walk *walk, address_t from)
{
    return (uint8_t)walk_u32(walk, from);
}

/* These read the word that ends with the field, so the range must hold that. */
static inline uint32_t walk_peek_u32(struct walk *walk, address_t from)
{
    return (uint32_t)(walk_peek(walk, from - 4) >> 32);
}

static inline uint8_t walk_peek_byte(struct walk *walk, address_t from)
{
    return (uint8_t)(walk_peek(walk, from - 7) >> 56);
}

/* Bytes of the tracee. */
struct walk_bytes {
    address_t start;
    size_t size;
};

/* What every hash starts from. */
#define WALK_SEED UINT64_C(0xd6e8feb86659fd93)

/* Folds in two words, for one multiplication. */
static inline uint64_t walk_mix(uint64_t hash, uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)(a ^ UINT64_C(0x9e3779b97f4a7c15)) * (b ^ hash);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t walk_hash_ends(struct walk *walk, uint64_t hash, struct walk_bytes bytes);

/* Folds in the size and the bytes, which follow a header; of more than WALK_MAX_HASHED, those at
 * both ends. */
static inline __attribute__((always_inline)) uint64_t walk_hash(struct walk *walk, uint64_t hash,
                                                                struct walk_bytes bytes)
{
    address_t at = bytes.start, last = at + bytes.size - 8;
    if (UNLIKELY(bytes.size > WALK_MAX_HASHED))
        return walk_hash_ends(walk, hash, bytes);
    if (bytes.size < 8)
        return walk_mix(hash, bytes.size,
                        bytes.size ? walk_word(walk, last) >> (8 - bytes.size) * 8 : 0);
    if (!walk_has(walk, at, bytes.size))
        return hash;
    hash += bytes.size * WALK_SEED;
    for (; at + 8 < last; at += 16)
        hash = walk_mix(hash, walk_peek(walk, at), walk_peek(walk, at + 8));
    return walk_mix(hash, walk_peek(walk, MIN(at, last)), walk_peek(walk, last));
}

/* For a loop over frames: may it take one more step? */
static inline bool walk_goes_on(const struct walk *walk, size_t steps)
{
    return walk->count < walk->room && steps < walk->room + WALK_MAX_SKIPPED;
}

bool walk_add_selectively(struct walk *walk, uint64_t id, address_t place);

/* No code has such an address, so ids and return addresses can share a table. */
static inline uint64_t walk_id(uint64_t hash)
{
    return hash | UINT64_C(1) << 63;
}

/* Adds a frame, which is at `place` for as long as it lives. If this returns true, the walker must
 * define it: write the function's name, call walk_begin_file(), write the file's name, and call
 * walk_end_definition(). */
static inline bool walk_add(struct walk *walk, uint64_t hash, address_t place)
{
    if (UNLIKELY(walk->is_selective))
        return walk_add_selectively(walk, walk_id(hash), place);
    walk->ids[walk->count++] = walk_id(hash);
    return false;
}

/* What does not fit is cut. */
void walk_write_char(struct walk *walk, uint32_t code_point);
void walk_write_text(struct walk *walk, const char *text);
void walk_write_bytes(struct walk *walk, struct walk_bytes bytes); /* up to a NUL */

void walk_begin_file(struct walk *walk);

/* A frame whose `line` is not positive is never shown. */
void walk_end_definition(struct walk *walk, uint64_t hash, int64_t line);

/* Tests the value of the word at `slot`, which looks like a pointer. */
typedef bool walk_test(struct walk *walk, address_t slot, address_t value);

/* The value of the first word of `range` that passes, or 0. Uses the walk's hint. */
address_t walk_find_pointer(struct walk *walk, struct walk_bytes range, walk_test *test);

/* The thread's block of the interpreter's thread-local variables; empty if it has none. */
struct walk_bytes walk_tls(struct walk *walk);

/* Is `id` what pthread_self() gives the thread? That is the address of the thread's descriptor,
 * which starts at the thread pointer or shortly below it. */
static inline bool walk_is_own_thread(const struct walk *walk, address_t id)
{
    return walk->thread_pointer - id < WALK_PAGE;
}
