#include "allocs/format/reader.h"

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vector.h"
#include "record/saved_layout.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

enum {
    INPUT_SIZE = 64 << 10,
    BATCH = 512,
    WINDOW_LOG = 22,
    MAX_DEFINITION_BYTES = 1 << 30,
};

enum state { READING, WHOLE, CUT, DAMAGED, UNREADABLE, TOO_LARGE };

struct stack {
    const struct allocs_place *const *places;
    size_t count;
};

struct allocs_reader {
    struct allocs_facts facts;
    enum state state;
    int fd, failure;
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer input;
    uint8_t *chunk;
    struct cursor columns[ALLOCS_COLUMNS];

    uint32_t thread, last_block;
    VECTOR(uint32_t) spare_blocks;
    VECTOR(uint64_t) live; /* a bit for each block */

    struct arena arena;
    size_t definition_bytes;
    VECTOR(const struct allocs_place *) places;
    VECTOR(struct stack) stacks;

    struct allocs_event events[BATCH];
    uint8_t input_bytes[INPUT_SIZE];
};

/* Fewer than `size` only at the end of the file; -1 with errno. */
static ssize_t read_fully(int fd, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = read(fd, (char *)bytes + done, size - done);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return -1;
        done += count > 0 ? (size_t)count : 0;
    }
    return (ssize_t)done;
}

static struct error *read_header(int fd, struct allocs_header *header)
{
    ssize_t size = read_fully(fd, header, sizeof *header);
    if (size < 0)
        return error_new("%s", strerror(errno));
    if (!size)
        return error_new("it is empty; record it with ltrace --allocs=FILE");
    if (!memcmp(header, SAVED_MAGIC, strlen(SAVED_MAGIC)))
        return error_new("it is a saved trace, which ltrace --load shows; record allocations with "
                         "ltrace --allocs=FILE");
    struct allocs_header known = {ALLOCS_FRAME_MAGIC, header->frame_size, ALLOCS_MAGIC, 0, 0, 0};
    if (memcmp(header, &known, MIN((size_t)size, offsetof(struct allocs_header, version))) != 0)
        return error_new("it is not an allocation file; record one with ltrace --allocs=FILE");
    if ((size_t)size < sizeof *header)
        return error_new("it is cut within its header, before any event; record it again");
    if (header->version != ALLOCS_VERSION)
        return error_new(
            "it has format %u, and this ltrace-allocs reads format %d; use a later one",
            header->version, ALLOCS_VERSION);
    if (header->frame_size != ALLOCS_FRAME_SIZE || header->stack_depth > ALLOCS_MAX_DEPTH)
        return error_new("its header is damaged; record it again");
    return NULL;
}

struct error *allocs_reader_open(int fd, struct allocs_reader **opened)
{
    static const struct allocs_place unknown = {"", "", "", 0, 0};
    struct allocs_header header = {0};
    struct error *error = read_header(fd, &header);
    if (error)
        return error;
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    if (!decompressor)
        return error_new("%s", strerror(ENOMEM));
    ZSTD_DCtx_setParameter(decompressor, ZSTD_d_windowLogMax, WINDOW_LOG);

    struct allocs_reader *reader = *opened = NEW(struct allocs_reader);
    reader->facts = (struct allocs_facts){.process = header.process,
                                          .stack_depth = header.stack_depth,
                                          .thread_limit = 1,
                                          .stack_limit = 1,
                                          .file_bytes = sizeof header};
    reader->fd = fd;
    reader->decompressor = decompressor;
    reader->chunk = alloc_zeroed(ALLOCS_MAX_CHUNK + sizeof(uint32_t), 1);
    VECTOR_PUSH(&reader->places, &unknown);
    VECTOR_PUSH(&reader->stacks, (struct stack){0});
    return NULL;
}

static enum state unpack_frame(struct allocs_reader *reader, size_t *size)
{
    ZSTD_outBuffer output = {reader->chunk, ALLOCS_MAX_CHUNK, 0};
    for (size_t wanted = 1; wanted;) {
        if (reader->input.pos == reader->input.size) {
            ssize_t count = read_fully(reader->fd, reader->input_bytes, INPUT_SIZE);
            reader->failure = errno;
            if (count <= 0)
                return count ? UNREADABLE : CUT;
            reader->input = (ZSTD_inBuffer){reader->input_bytes, (size_t)count, 0};
        }
        size_t before = reader->input.pos;
        wanted = ZSTD_decompressStream(reader->decompressor, &output, &reader->input);
        reader->facts.file_bytes += reader->input.pos - before;
        if (ZSTD_isError(wanted) || output.pos == output.size)
            return DAMAGED;
    }
    *size = output.pos;
    return READING;
}

static enum state read_chunk(struct allocs_reader *reader)
{
    size_t size = 0;
    enum state state = unpack_frame(reader, &size);
    if (state != READING || !size) /* a skippable frame has no content */
        return state;
    struct cursor sizes = cursor_over(reader->chunk, size), rest = sizes;
    cursor_take(&rest, ALLOCS_COLUMNS * sizeof(uint32_t));
    for (enum allocs_column column = 0; column < ALLOCS_COLUMNS; column++) {
        size_t length = cursor_integer(&sizes, sizeof(uint32_t));
        reader->columns[column] = cursor_over(cursor_take(&rest, length), length);
    }
    return rest.failed || rest.left ? DAMAGED : READING;
}

/* Damage gives UINT64_MAX, which is past every limit. */
static uint64_t take_number(struct allocs_reader *reader, enum allocs_column column)
{
    uint64_t value = cursor_varint(&reader->columns[column]);
    return reader->columns[column].failed ? UINT64_MAX : value;
}

static enum state charge_definition(struct allocs_reader *reader, size_t count, size_t bytes)
{
    reader->definition_bytes += bytes;
    return count >= ALLOCS_MAX_DEFINITIONS || reader->definition_bytes > MAX_DEFINITION_BYTES
               ? TOO_LARGE
               : READING;
}

static enum state read_place(struct allocs_reader *reader)
{
    struct cursor *extras = &reader->columns[ALLOCS_EXTRAS];
    size_t before = extras->left;
    struct allocs_place *place = ARENA_NEW(&reader->arena, struct allocs_place);
    place->module = arena_string(&reader->arena, cursor_text(extras));
    place->symbol = arena_string(&reader->arena, cursor_text(extras));
    place->file = arena_string(&reader->arena, cursor_text(extras));
    place->offset = cursor_varint(extras);
    place->line = cursor_varint(extras);
    VECTOR_PUSH(&reader->places, place);
    return extras->failed
               ? DAMAGED
               : charge_definition(reader, reader->places.count - 1, before - extras->left);
}

static enum state read_stack(struct allocs_reader *reader)
{
    uint64_t count = take_number(reader, ALLOCS_EXTRAS);
    if (count > ALLOCS_MAX_DEPTH)
        return DAMAGED;
    const struct allocs_place **places = arena_take(&reader->arena, count * sizeof *places);
    for (size_t i = 0; i < count; i++) {
        uint64_t place = take_number(reader, ALLOCS_EXTRAS);
        if (place >= reader->places.count)
            return DAMAGED;
        places[i] = reader->places.items[place];
    }
    VECTOR_PUSH(&reader->stacks, (struct stack){places, count});
    return charge_definition(reader, reader->facts.stack_limit++, count * sizeof *places);
}

static enum state read_note(struct allocs_reader *reader, enum allocs_note note)
{
    struct allocs_facts *facts = &reader->facts;
    uint64_t number;
    switch (note) {
    case ALLOCS_NOTE_THREAD:
        if ((number = take_number(reader, ALLOCS_EXTRAS)) >= ALLOCS_MAX_THREADS)
            return DAMAGED;
        reader->thread = (uint32_t)number;
        facts->thread_limit = MAX(facts->thread_limit, reader->thread + 1);
        return READING;
    case ALLOCS_NOTE_TIME:
        if ((number = take_number(reader, ALLOCS_EXTRAS)) > INT64_MAX / ALLOCS_TICK_NS ||
            facts->time_ns + number * ALLOCS_TICK_NS > INT64_MAX)
            return DAMAGED;
        facts->time_ns += number * ALLOCS_TICK_NS;
        return READING;
    case ALLOCS_NOTE_LOSS:
        if ((number = take_number(reader, ALLOCS_EXTRAS)) == UINT64_MAX)
            return DAMAGED;
        facts->lost_calls += number;
        return READING;
    case ALLOCS_NOTE_PLACE:
        return read_place(reader);
    case ALLOCS_NOTE_STACK:
        return read_stack(reader);
    case ALLOCS_NOTE_END:
        return WHOLE;
    default:
        return DAMAGED;
    }
}

static inline bool read_request(struct allocs_reader *reader, struct allocs_event *event)
{
    uint64_t stack = reader->facts.stack_depth ? take_number(reader, ALLOCS_STACKS) : 0;
    uint64_t log = allocs_has_alignment(event->function) ? take_number(reader, ALLOCS_EXTRAS) : 0;
    event->size = take_number(reader, ALLOCS_SIZES);
    event->stack = (uint32_t)stack;
    event->alignment_log = (uint8_t)log;
    return event->size <= ALLOCS_MAX_SIZE && stack < reader->facts.stack_limit &&
           log <= ALLOCS_MAX_ALIGNMENT_LOG && event->function < ALLOCS_FREE;
}

static inline bool read_block(struct allocs_reader *reader, struct allocs_event *event)
{
    uint64_t block = reader->last_block + zigzag_decode(take_number(reader, ALLOCS_BLOCKS));
    event->block = reader->last_block = (uint32_t)block;
    return block < reader->facts.block_limit && reader->live.items[block / 64] >> block % 64 & 1;
}

static inline void flip_block(struct allocs_reader *reader, uint32_t block)
{
    reader->live.items[block / 64] ^= UINT64_C(1) << block % 64;
}

static inline enum state make_block(struct allocs_reader *reader, struct allocs_event *event)
{
    if (reader->spare_blocks.count) {
        event->block = reader->spare_blocks.items[--reader->spare_blocks.count];
    } else {
        if (reader->facts.block_limit == ALLOCS_MAX_BLOCKS)
            return TOO_LARGE;
        event->block = reader->facts.block_limit++;
        if (event->block % 64 == 0)
            VECTOR_PUSH(&reader->live, 0);
    }
    flip_block(reader, reader->last_block = event->block);
    return READING;
}

static inline enum state read_call(struct allocs_reader *reader, struct allocs_event *event)
{
    if (UNLIKELY(event->function >= ALLOCS_FUNCTIONS))
        return DAMAGED;
    if (event->action == ALLOCS_ALLOCATE || event->action == ALLOCS_RESIZE_EARLIER)
        return read_request(reader, event) ? make_block(reader, event) : DAMAGED;
    if (event->action == ALLOCS_RELEASE) {
        if (!read_block(reader, event))
            return DAMAGED;
        flip_block(reader, event->block);
        VECTOR_PUSH(&reader->spare_blocks, event->block);
    } else if (event->action == ALLOCS_RESIZE) {
        return read_request(reader, event) && read_block(reader, event) ? READING : DAMAGED;
    }
    return READING;
}

/* A number of at most 4 bytes, without a branch on its length, which is 0 if there is none. The
 * chunk has room for reading past its end. */
static inline uint32_t peek_number(const uint8_t *at, const uint8_t *end, size_t *length)
{
    uint32_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    uint32_t stops = ~bytes & 0x80808080;
    *length = stops ? (__builtin_ctz(stops) + 1) / 8 : 0;
    if (UNLIKELY(*length > (size_t)(end - at)))
        *length = 0;
    bytes &= stops ^ (stops - 1);
    return (bytes & 0x7f) | (bytes >> 1 & 0x7f << 7) | (bytes >> 2 & 0x7f << 14) |
           (bytes >> 3 & 0x7f << 21);
}

/* A short cut, with its state in registers, for the plain frees and the allocations that reuse a
 * number. Stops before any other code, and returns how many it read. */
static size_t read_plain_run(struct allocs_reader *reader, struct allocs_event *events, size_t room)
{
    struct cursor *columns = reader->columns;
    const uint8_t *codes = columns[ALLOCS_CODES].at;
    const uint8_t *sizes = columns[ALLOCS_SIZES].at,
                  *sizes_end = sizes + columns[ALLOCS_SIZES].left;
    const uint8_t *blocks = columns[ALLOCS_BLOCKS].at;
    const uint8_t *blocks_end = blocks + columns[ALLOCS_BLOCKS].left;
    uint64_t *live = reader->live.items;
    uint32_t *spare = reader->spare_blocks.items, block = reader->last_block;
    size_t spare_count = reader->spare_blocks.count, count = 0, length;
    room = MIN(MIN(room, columns[ALLOCS_CODES].left), reader->spare_blocks.capacity - spare_count);
    for (; count < room; count++) {
        unsigned code = codes[count], function = code % (1 << ALLOCS_ACTION_SHIFT);
        uint32_t size = 0;
        if (code <= ALLOCS_NEW_ARRAY) {
            size = peek_number(sizes, sizes_end, &length);
            if (UNLIKELY(!length || !spare_count))
                break;
            sizes += length;
            block = spare[--spare_count];
        } else {
            uint32_t named =
                block + (uint32_t)zigzag_decode(peek_number(blocks, blocks_end, &length));
            if (UNLIKELY(code - (ALLOCS_RELEASE << ALLOCS_ACTION_SHIFT) >= ALLOCS_FUNCTIONS ||
                         !length || named >= reader->facts.block_limit ||
                         !(live[named / 64] >> named % 64 & 1)))
                break;
            blocks += length;
            block = spare[spare_count++] = named;
        }
        live[block / 64] ^= UINT64_C(1) << block % 64;
        events[count] = (struct allocs_event){.action = code >> ALLOCS_ACTION_SHIFT,
                                              .function = function,
                                              .thread = reader->thread,
                                              .block = block,
                                              .size = size,
                                              .time_ns = reader->facts.time_ns};
    }
    cursor_take(&columns[ALLOCS_CODES], count);
    cursor_take(&columns[ALLOCS_SIZES], sizes - columns[ALLOCS_SIZES].at);
    cursor_take(&columns[ALLOCS_BLOCKS], blocks - columns[ALLOCS_BLOCKS].at);
    reader->spare_blocks.count = spare_count;
    reader->last_block = block;
    return count;
}

size_t allocs_reader_next(struct allocs_reader *reader, const struct allocs_event **events)
{
    struct cursor *codes = &reader->columns[ALLOCS_CODES];
    enum state state = reader->state;
    size_t count = 0;
    while (count < BATCH && state == READING) {
        if (UNLIKELY(!codes->left)) {
            state = read_chunk(reader);
            continue;
        }
        if (reader->spare_blocks.count && !reader->facts.stack_depth) {
            count += read_plain_run(reader, reader->events + count, BATCH - count);
            if (count == BATCH || !codes->left)
                continue;
        }
        codes->left--;
        unsigned code = *codes->at++, action = code >> ALLOCS_ACTION_SHIFT;
        unsigned detail = code & ((1 << ALLOCS_ACTION_SHIFT) - 1);
        struct allocs_event *event = &reader->events[count];
        *event = (struct allocs_event){.action = (uint8_t)action,
                                       .function = (uint8_t)detail,
                                       .thread = reader->thread,
                                       .time_ns = reader->facts.time_ns};
        if (LIKELY(action != ALLOCS_NOTE))
            count += (state = read_call(reader, event)) == READING;
        else if (detail == ALLOCS_NOTE_THREAD_END)
            count++;
        else
            state = read_note(reader, detail);
    }
    reader->state = state;
    *events = reader->events;
    return count;
}

const struct allocs_facts *allocs_reader_facts(const struct allocs_reader *reader)
{
    return &reader->facts;
}

const struct allocs_place *const *allocs_reader_stack(const struct allocs_reader *reader,
                                                      uint32_t stack, size_t *count)
{
    *count = reader->stacks.items[stack].count;
    return reader->stacks.items[stack].places;
}

bool allocs_reader_judge(const struct allocs_reader *reader, const char *path,
                         struct reporter *reporter)
{
    static const char *const faults[] = {
        [CUT] = "is cut short",
        [DAMAGED] = "is damaged",
        [TOO_LARGE] = "passes the limits on live blocks or stacks",
    };
    if (reader->state == UNREADABLE)
        report(reporter, "warning: %s: %s; using the events before that", path,
               strerror(reader->failure));
    else if (reader->state > WHOLE)
        report(reporter, "warning: %s %s near byte %" PRIu64 "; using the events before that", path,
               faults[reader->state], reader->facts.file_bytes);
    if (reader->facts.lost_calls)
        report(reporter, "warning: %s lacks %" PRIu64 " calls that were not recorded", path,
               reader->facts.lost_calls);
    return reader->state == WHOLE;
}

void allocs_reader_free(struct allocs_reader *reader)
{
    ZSTD_freeDCtx(reader->decompressor);
    VECTOR_FREE(&reader->spare_blocks);
    VECTOR_FREE(&reader->live);
    VECTOR_FREE(&reader->places);
    VECTOR_FREE(&reader->stacks);
    arena_free(&reader->arena);
    free(reader->chunk);
    free(reader);
}
