#include "allocs/format/writer.h"

#include "record/saved_layout.h"

#include <errno.h>

enum {
    /* Chunks start small and grow with the file, so that a cut takes little of any. */
    FEWEST_CODES = 256,
    MAX_CODES = 128 << 10,
    GROWTH_DIVISOR = 4,
    MAX_EXTRAS = 512 << 10,

    VARINT_MAX = 10,
    ZSTD_LEVEL = 1,
};

void allocs_writer_start(struct allocs_writer *writer, int fd, ZSTD_CCtx *compressor,
                         const struct allocs_header *facts, uint64_t time_ns)
{
    *writer = (struct allocs_writer){.output.fd = fd,
                                     .compressor = compressor,
                                     .code_limit = FEWEST_CODES,
                                     .has_stacks = facts->stack_depth != 0,
                                     .time_ns = time_ns};
    struct allocs_header header = {ALLOCS_FRAME_MAGIC, ALLOCS_FRAME_SIZE, ALLOCS_MAGIC,
                                   ALLOCS_VERSION,     facts->process,    facts->stack_depth};
    buffer_add(&writer->output.buffer, &header, sizeof header);
}

static void compress_part(struct allocs_writer *writer, const void *bytes, size_t size,
                          ZSTD_EndDirective directive)
{
    struct buffer *out = &writer->output.buffer;
    ZSTD_inBuffer input = {bytes, size, 0};
    for (size_t left = 1; left && !writer->output.failure;) {
        size_t room = ZSTD_compressBound(size);
        ZSTD_outBuffer output = {buffer_reserve(out, room), room, 0};
        left = ZSTD_compressStream2(writer->compressor, &output, &input, directive);
        out->size += output.pos;
        if (ZSTD_isError(left))
            writer->output.failure = ENOMEM;
    }
}

/* Each column ends a zstd block, and so has entropy tables of its own. */
static void add_chunk(struct allocs_writer *writer)
{
    uint32_t sizes[ALLOCS_COLUMNS];
    size_t total = sizeof sizes;
    for (enum allocs_column column = 0; column < ALLOCS_COLUMNS; column++)
        total += sizes[column] = (uint32_t)writer->columns[column].size;
    ZSTD_CCtx_reset(writer->compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(writer->compressor, total);
    compress_part(writer, sizes, sizeof sizes, ZSTD_e_flush);
    for (enum allocs_column column = 0; column < ALLOCS_COLUMNS; column++) {
        compress_part(writer, writer->columns[column].bytes, sizes[column],
                      column + 1 < ALLOCS_COLUMNS ? ZSTD_e_flush : ZSTD_e_end);
        writer->columns[column].size = 0;
    }
    writer->code_limit = MIN(writer->code_limit + sizes[ALLOCS_CODES] / GROWTH_DIVISOR, MAX_CODES);
    output_commit(&writer->output);
}

static inline void add_number(struct allocs_writer *writer, enum allocs_column column,
                              uint64_t value)
{
    struct buffer *buffer = &writer->columns[column];
    uint8_t *start = (uint8_t *)buffer_reserve(buffer, VARINT_MAX), *at = start;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    buffer->size += at - start;
}

/* Comes after the operands, because it may end the chunk. */
static inline void add_code(struct allocs_writer *writer, enum allocs_action action,
                            unsigned detail)
{
    struct buffer *codes = &writer->columns[ALLOCS_CODES];
    buffer_add_char(codes, (char)(action << ALLOCS_ACTION_SHIFT | detail));
    if (UNLIKELY(codes->size >= writer->code_limit ||
                 writer->columns[ALLOCS_EXTRAS].size >= MAX_EXTRAS))
        add_chunk(writer);
}

static void add_note(struct allocs_writer *writer, enum allocs_note note, uint64_t operand)
{
    add_number(writer, ALLOCS_EXTRAS, operand);
    add_code(writer, ALLOCS_NOTE, note);
}

void allocs_write_moment(struct allocs_writer *writer, uint32_t thread, uint64_t time_ns)
{
    if (thread != writer->thread)
        add_note(writer, ALLOCS_NOTE_THREAD, thread);
    writer->thread = thread;
    uint64_t ticks = time_ns > writer->time_ns ? (time_ns - writer->time_ns) / ALLOCS_TICK_NS : 0;
    if (ticks)
        add_note(writer, ALLOCS_NOTE_TIME, ticks);
    writer->time_ns += ticks * ALLOCS_TICK_NS;
}

static inline void add_request(struct allocs_writer *writer, const struct allocs_request *request)
{
    add_number(writer, ALLOCS_SIZES, MIN(request->size, ALLOCS_MAX_SIZE));
    if (writer->has_stacks)
        add_number(writer, ALLOCS_STACKS, request->stack);
    if (UNLIKELY(allocs_has_alignment(request->function))) {
        unsigned log = request->alignment > 1 ? 64 - __builtin_clzll(request->alignment - 1) : 0;
        add_number(writer, ALLOCS_EXTRAS, MIN(log, ALLOCS_MAX_ALIGNMENT_LOG));
    }
}

static inline void add_block(struct allocs_writer *writer, uint32_t block)
{
    add_number(writer, ALLOCS_BLOCKS, zigzag_encode((uint64_t)block - writer->last_block));
    writer->last_block = block;
}

uint32_t allocs_write_allocate(struct allocs_writer *writer, const struct allocs_request *request,
                               bool replaces_earlier)
{
    add_request(writer, request);
    add_code(writer, replaces_earlier ? ALLOCS_RESIZE_EARLIER : ALLOCS_ALLOCATE, request->function);
    if (writer->spare_blocks.count)
        return writer->last_block = writer->spare_blocks.items[--writer->spare_blocks.count];
    return writer->last_block = writer->block_count++;
}

void allocs_write_resize(struct allocs_writer *writer, const struct allocs_request *request,
                         uint32_t block)
{
    add_request(writer, request);
    add_block(writer, block);
    add_code(writer, ALLOCS_RESIZE, request->function);
}

void allocs_write_release(struct allocs_writer *writer, enum allocs_function function,
                          uint32_t block)
{
    add_block(writer, block);
    add_code(writer, ALLOCS_RELEASE, function);
    VECTOR_PUSH(&writer->spare_blocks, block);
}

void allocs_write_call(struct allocs_writer *writer, enum allocs_action action,
                       enum allocs_function function)
{
    add_code(writer, action, function);
}

void allocs_write_thread_end(struct allocs_writer *writer)
{
    add_code(writer, ALLOCS_NOTE, ALLOCS_NOTE_THREAD_END);
}

void allocs_write_loss(struct allocs_writer *writer, uint64_t calls)
{
    add_note(writer, ALLOCS_NOTE_LOSS, calls);
}

void allocs_write_place(struct allocs_writer *writer, const struct allocs_place *place)
{
    const char *texts[] = {place->module, place->symbol, place->file};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        buffer_add(&writer->columns[ALLOCS_EXTRAS], texts[i], strnlen(texts[i], ALLOCS_MAX_TEXT));
        buffer_add_char(&writer->columns[ALLOCS_EXTRAS], '\0');
    }
    add_number(writer, ALLOCS_EXTRAS, place->offset);
    add_note(writer, ALLOCS_NOTE_PLACE, place->line);
}

void allocs_write_stack(struct allocs_writer *writer, const uint32_t *places, size_t count)
{
    add_number(writer, ALLOCS_EXTRAS, count);
    for (size_t i = 0; i < count; i++)
        add_number(writer, ALLOCS_EXTRAS, places[i]);
    add_code(writer, ALLOCS_NOTE, ALLOCS_NOTE_STACK);
}

void allocs_writer_flush(struct allocs_writer *writer)
{
    if (writer->columns[ALLOCS_CODES].size)
        add_chunk(writer);
    output_flush(&writer->output);
}

void allocs_writer_finish(struct allocs_writer *writer, uint64_t time_ns)
{
    allocs_write_context(writer, writer->thread, time_ns);
    add_code(writer, ALLOCS_NOTE, ALLOCS_NOTE_END);
    allocs_writer_flush(writer);
}

void allocs_writer_free(struct allocs_writer *writer)
{
    for (enum allocs_column column = 0; column < ALLOCS_COLUMNS; column++)
        buffer_free(&writer->columns[column]);
    buffer_free(&writer->output.buffer);
    VECTOR_FREE(&writer->spare_blocks);
}
