#include "sysdeps/remote_pages.h"

#include <string.h>
#include <sys/uio.h>

enum { SLOTS = 256, MAX_PREFETCHED = 64, LINE = 256 };

/* Most objects are small, so only the lines of a page that were wanted are fetched again. */
struct slot {
    address_t page;
    uint64_t walk;        /* that `valid` counts for */
    uint16_t valid, used; /* a bit for each line */
};

_Static_assert(MEMORY_BLOCK / LINE == 16, "a line has a bit");

struct remote_pages {
    struct memory_reader reader;
    struct remote_memory *memory;
    uint64_t walk;
    struct slot *used[MAX_PREFETCHED];
    size_t used_count;
    struct slot slots[SLOTS];
    uint8_t bytes[SLOTS][MEMORY_BLOCK];
};

static uint16_t lines_of(size_t offset, size_t size)
{
    return (uint16_t)((2U << (offset + size - 1) / LINE) - (1U << offset / LINE));
}

/* `size` bytes within one page, or NULL. */
static inline const uint8_t *bytes_at(struct remote_pages *pages, address_t from, size_t size)
{
    address_t page = align_down(from, MEMORY_BLOCK);
    size_t index = hash_mix(0, page) % SLOTS;
    struct slot *slot = &pages->slots[index];
    uint16_t lines = lines_of(from - page, size);
    if (UNLIKELY(slot->page != page || slot->walk != pages->walk || lines & ~slot->valid)) {
        slot->walk = 0;
        if (!memory_read_all(&pages->memory->reader, page, pages->bytes[index], MEMORY_BLOCK))
            return NULL;
        *slot = (struct slot){page, pages->walk, UINT16_MAX, slot->page == page ? slot->used : 0};
    }
    if (!slot->used && pages->used_count < MAX_PREFETCHED)
        pages->used[pages->used_count++] = slot;
    slot->used |= lines;
    return pages->bytes[index] + (from - page);
}

static size_t read_cached(struct memory_reader *reader, address_t from, void *to, size_t size)
{
    struct remote_pages *pages = CONTAINER_OF(reader, struct remote_pages, reader);
    size_t done = 0;
    while (done < size) {
        size_t count = MIN(size - done, MEMORY_BLOCK - (from + done) % MEMORY_BLOCK);
        const uint8_t *bytes = bytes_at(pages, from + done, count);
        if (!bytes)
            break;
        if (LIKELY(count == sizeof(uint64_t)))
            memcpy((uint8_t *)to + done, bytes, sizeof(uint64_t));
        else
            memcpy((uint8_t *)to + done, bytes, count);
        done += count;
    }
    return done;
}

struct remote_pages *remote_pages_new(void)
{
    struct remote_pages *pages = NEW(struct remote_pages);
    pages->reader.read = read_cached;
    return pages;
}

struct memory_reader *remote_pages_begin(struct remote_pages *pages, struct remote_memory *memory)
{
    struct iovec local[MAX_PREFETCHED], remote[MAX_PREFETCHED];
    size_t count = 0;
    for (size_t i = 0; i < pages->used_count; i++) {
        struct slot *slot = pages->used[i];
        if (!slot->used)
            continue;
        size_t start = (size_t)__builtin_ctz(slot->used) * LINE;
        size_t size = (size_t)(32 - __builtin_clz(slot->used)) * LINE - start;
        *slot = (struct slot){.page = slot->page, .valid = lines_of(start, size)};
        local[count] = (struct iovec){pages->bytes[slot - pages->slots] + start, size};
        remote[count] = (struct iovec){(void *)(slot->page + start), size};
        pages->used[count++] = slot;
    }
    pages->memory = memory;
    pages->walk++;
    pages->used_count = 0;

    /* It stops at the first range that is gone. */
    ssize_t left = count ? process_vm_readv(memory->tid, local, count, remote, count, 0) : 0;
    for (size_t i = 0; i < count && (left -= (ssize_t)local[i].iov_len) >= 0; i++)
        pages->used[i]->walk = pages->walk;
    return &pages->reader;
}
