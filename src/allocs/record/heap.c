#include "allocs/record/heap.h"

#include "capture/payload.h"

#include <unistd.h>

enum {
    MAX_CACHED = 64 * 7 + 1, /* blocks in a thread's cache of glibc, and the cache itself */
    MAX_HEADER = 256,
};

struct words {
    const uint8_t *at, *end;
};

static inline struct words words_of(const struct record *record)
{
    return (struct words){record->payload, (const uint8_t *)record + record->size};
}

/* The next number or address, or 0. Loads the 8 bytes that end with it, which the record's header
 * keeps in bounds. */
static inline uint64_t next_word(struct words *words)
{
    if (UNLIKELY(words->at >= words->end))
        return 0;
    unsigned tag = *words->at >> 4, width = *words->at & 15;
    if (UNLIKELY(width > sizeof(uint64_t) || width >= words->end - words->at)) {
        words->at = words->end;
        return 0;
    }
    uint64_t value;
    words->at += 1 + width;
    memcpy(&value, words->at - sizeof value, sizeof value);
    return width && (tag == PAYLOAD_NUMBER || tag == PAYLOAD_ADDRESS) ? value >> (64 - 8 * width)
                                                                      : 0;
}

static inline uint64_t next_product(struct words *words)
{
    uint64_t count = next_word(words), size = next_word(words), product;
    return __builtin_mul_overflow(count, size, &product) ? UINT64_MAX : product;
}

static inline void read_arguments(struct heap_call *call, enum allocs_shape shape,
                                  struct words words)
{
    struct allocs_request *request = &call->request;
    if (shape >= SHAPE_BLOCK_SIZE)
        call->address = next_word(&words);
    if (shape == SHAPE_ALIGNMENT_SIZE)
        request->alignment = next_word(&words);
    if (shape == SHAPE_COUNT_SIZE || shape == SHAPE_BLOCK_COUNT_SIZE)
        request->size = next_product(&words);
    else
        request->size = next_word(&words);
    if (shape == SHAPE_SIZE_ALIGNMENT)
        request->alignment = next_word(&words);
    else if (shape == SHAPE_PAGES)
        request->alignment = (uint64_t)getpagesize();
}

static bool is_live(struct heap *heap, address_t address)
{
    return address_table_find(&heap->blocks, address)->block;
}

static inline void put_block(struct heap *heap, address_t address, uint32_t block)
{
    uint32_t former = address_table_put(&heap->blocks, address, block);
    if (UNLIKELY(former))
        allocs_write_release(&heap->writer, ALLOCS_UNSEEN, former - 1);
}

static void record_held(struct heap *heap, struct heap_call *call)
{
    put_block(heap, call->held,
              allocs_write_allocate(&heap->writer, &call->held_request, false) + 1);
    call->held = 0;
    call->has_own_parts = true;
}

/* The call has no result that we will see. A new that is left by a jump has thrown. */
static void abandon(struct heap_thread *thread, bool has_failed)
{
    struct heap *heap = thread->heap;
    struct heap_call *call = &thread->open[--thread->open_count];
    if (call->held)
        record_held(heap, call);
    if (call->block && !is_live(heap, call->address))
        put_block(heap, call->address, call->block);
    if (has_failed && !call->is_part)
        allocs_write_call(&heap->writer, ALLOCS_FAIL, call->request.function);
}

static bool may_throw(enum allocs_function function)
{
    return function == ALLOCS_NEW || function == ALLOCS_NEW_ARRAY ||
           function == ALLOCS_NEW_ALIGNED || function == ALLOCS_NEW_ARRAY_ALIGNED;
}

static void forget_calls(struct heap_thread *thread)
{
    bool has_thrown = false;
    for (size_t i = 0; i < thread->open_count; i++)
        has_thrown |= thread->open[i].has_own_parts;
    while (thread->open_count)
        abandon(thread,
                has_thrown && may_throw(thread->open[thread->open_count - 1].request.function));
}

static inline void settle_doubts(struct heap_thread *thread)
{
    for (; UNLIKELY(thread->doubtful_frees); thread->doubtful_frees--)
        allocs_write_call(&thread->heap->writer, ALLOCS_RELEASE_EARLIER, ALLOCS_FREE);
    thread->follows_null = false;
}

void heap_end_thread(struct heap_thread *thread, bool has_exited)
{
    forget_calls(thread);
    if (!has_exited)
        settle_doubts(thread);
}

static void release_unknown(struct heap_thread *thread, enum allocs_function function,
                            address_t address)
{
    if (!address) {
        allocs_write_call(&thread->heap->writer, ALLOCS_RELEASE_NULL, function);
        thread->follows_null = thread->number && !thread->doubtful_frees;
    } else if (thread->follows_null && function == ALLOCS_FREE &&
               thread->doubtful_frees < MAX_CACHED) {
        thread->doubtful_frees++;
    } else {
        settle_doubts(thread);
        allocs_write_call(&thread->heap->writer, ALLOCS_RELEASE_EARLIER, function);
    }
}

static inline void abandon_below(struct heap_thread *thread, uint64_t frame)
{
    while (UNLIKELY(thread->open_count && thread->open[thread->open_count - 1].frame < frame))
        abandon(thread, true);
}

/* A wrapper may step back over a header of its own. */
static inline bool is_handed_on(const struct heap_release *release, const struct record *record,
                                address_t address)
{
    bool is_same = release->count && release->count < HEAP_MAX_WRAPPERS &&
                   record->frame <= release->frame && release->address - address <= MAX_HEADER;
    for (size_t i = 0; is_same && i < release->count; i++)
        is_same = release->probes[i] != record->probe;
    return is_same;
}

/* A free is recorded at its call, before another thread can get the address. Inside a realloc or
 * another free, one of an address that has no block repeats what that call has done already. */
static inline void enter_release(struct heap_thread *thread, enum allocs_function function,
                                 const struct record *record)
{
    struct heap *heap = thread->heap;
    struct heap_release *release = &thread->release;
    struct heap_call *outer = thread->open_count ? &thread->open[thread->open_count - 1] : NULL;
    struct words words = words_of(record);
    address_t address = next_word(&words);
    if (UNLIKELY(outer && outer->held && outer->held == address))
        record_held(heap, outer);
    uint32_t block = address_table_take(&heap->blocks, address);
    if (block) {
        allocs_write_release(&heap->writer, function, block - 1);
        thread->follows_null = false;
    } else if (is_handed_on(release, record, address)) {
        release->probes[release->count++] = record->probe;
        return;
    } else if (!outer || (!outer->address && outer->has_own_parts)) {
        release_unknown(thread, function, address);
    }
    *release = (struct heap_release){address, record->frame, 1, {record->probe}};
}

/* A realloc gives up its old address at its call, for the same reason. */
static inline void enter_allocation(struct heap_thread *thread, const struct allocs_symbol *symbol,
                                    const struct record *record)
{
    struct heap *heap = thread->heap;
    if (UNLIKELY(thread->open_count == HEAP_MAX_OPEN))
        forget_calls(thread);
    settle_doubts(thread);
    thread->release.count = 0;

    struct heap_call *call = &thread->open[thread->open_count];
    call->frame = record->frame;
    call->probe = record->probe;
    call->block = 0;
    call->address = call->held = 0;
    call->request = (struct allocs_request){symbol->function, thread->next_stack, 0, 0};
    call->is_part = call->has_own_parts = false;
    read_arguments(call, symbol->shape, words_of(record));
    if (thread->open_count++) {
        struct heap_call *outer = call - 1;
        if (outer->held)
            record_held(heap, outer);
        call->is_part =
            !outer->has_own_parts && (!call->address || call->address == outer->address);
    }
    if (call->address && !call->is_part)
        call->block = address_table_take(&heap->blocks, call->address);

    if (UNLIKELY(record->flags & RECORD_NO_RETURN)) {
        if (!call->is_part)
            allocs_write_loss(&heap->writer, 1);
        abandon(thread, false);
    }
}

void heap_enter(struct heap_thread *thread, const struct allocs_symbol *symbol,
                const struct record *record)
{
    allocs_write_context(&thread->heap->writer, thread->number, record->time_ns);
    abandon_below(thread, record->frame + !(record->flags & RECORD_TAIL_CALL));
    if (symbol->shape == SHAPE_BLOCK)
        enter_release(thread, symbol->function, record);
    else
        enter_allocation(thread, symbol, record);
    thread->next_stack = 0;
}

static inline address_t read_result(struct heap_call *call, enum allocs_shape shape,
                                    struct words words)
{
    uint64_t result = next_word(&words);
    if (LIKELY(shape != SHAPE_RESULT_ALIGNMENT_SIZE))
        return result;
    address_t address = next_word(&words);
    call->request.alignment = next_word(&words);
    call->request.size = next_word(&words);
    return result ? 0 : address;
}

static void record_null_result(struct heap *heap, const struct heap_call *call)
{
    enum allocs_function function = call->request.function;
    if (!call->address || call->request.size) {
        allocs_write_call(&heap->writer, ALLOCS_FAIL, function);
        if (call->block)
            put_block(heap, call->address, call->block);
    } else if (call->block) {
        allocs_write_release(&heap->writer, function, call->block - 1);
    } else {
        allocs_write_call(&heap->writer, ALLOCS_RELEASE_EARLIER, function);
    }
}

static inline void record_result(struct heap *heap, const struct heap_call *call, address_t result)
{
    if (UNLIKELY(!result)) {
        record_null_result(heap, call);
    } else if (UNLIKELY(call->has_own_parts) && is_live(heap, result)) {
        if (call->block)
            allocs_write_release(&heap->writer, ALLOCS_UNSEEN, call->block - 1);
    } else if (call->block) {
        allocs_write_resize(&heap->writer, &call->request, call->block - 1);
        put_block(heap, result, call->block);
    } else {
        put_block(heap, result,
                  allocs_write_allocate(&heap->writer, &call->request, call->address != 0) + 1);
    }
}

void heap_return(struct heap_thread *thread, const struct allocs_symbol *symbol,
                 const struct record *record)
{
    size_t at = thread->open_count;
    while (at && (thread->open[at - 1].frame != record->frame ||
                  thread->open[at - 1].probe != record->probe))
        at--;
    if (UNLIKELY(!at))
        return;
    struct heap *heap = thread->heap;
    struct heap_call *call = &thread->open[at - 1];
    allocs_write_context(&heap->writer, thread->number, record->time_ns);
    while (UNLIKELY(thread->open_count > at))
        abandon(thread, true);
    thread->open_count--;
    address_t result = read_result(call, symbol->shape, words_of(record));
    if (UNLIKELY(call->held && !result))
        record_held(heap, call);
    if (!call->is_part) {
        record_result(heap, call, result);
        return;
    }
    struct heap_call *outer = call - 1;
    outer->has_own_parts |= call->has_own_parts;
    if (!call->has_own_parts || !is_live(heap, result)) {
        outer->held = result;
        outer->held_request = call->request;
    }
}

void heap_exec(struct heap *heap)
{
    for (size_t i = 0; i < heap->blocks.capacity; i++)
        if (heap->blocks.entries[i].block)
            allocs_write_release(&heap->writer, ALLOCS_EXEC, heap->blocks.entries[i].block - 1);
    address_table_free(&heap->blocks);
}
