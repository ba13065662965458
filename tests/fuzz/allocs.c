/* The input is an allocation file or, as checksums would stop most changes to one, a byte that says
 * whether there are stacks and the content of a chunk. */
#include "allocs/replay/schedule.h"
#include "allocs/replay/stats.h"
#include "base/output.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum { MAX_EVENTS = 1 << 18 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct checker {
    struct batch_runner runner;
    struct batch *batch;
};

static void check_batch(struct batch_runner *runner)
{
    const struct batch *batch = CONTAINER_OF(runner, struct checker, runner)->batch;
    for (size_t i = 0; i < batch->step_count; i++)
        if (batch->steps[i].slot >= batch->slot_limit)
            abort();
}

static void use(struct allocs_reader *reader)
{
    struct checker checker = {{check_batch}, alloc_resize(NULL, 1, sizeof(struct batch))};
    struct schedule *schedule =
        schedule_new(checker.batch, &checker.runner, &(struct footprint){0});
    struct stats stats = {0};
    const struct allocs_facts *facts = allocs_reader_facts(reader);
    const struct allocs_event *events;
    for (size_t count;
         stats.events < MAX_EVENTS && (count = allocs_reader_next(reader, &events));) {
        stats_add(&stats, events, count, facts);
        schedule_add(schedule, events, count, facts->block_limit);
    }
    if (schedule_finish(schedule).peak_bytes != stats.peak.bytes)
        abort();

    struct buffer out = {0};
    struct stats_report report = {&stats, reader, 3, allocs_reader_judge(reader, "file", NULL)};
    stats_write_text(&report, &out);
    stats_write_json(&report, &out);
    for (size_t i = 0; i < out.size; i++)
        if ((unsigned char)out.bytes[i] < ' ' && out.bytes[i] != '\n')
            abort();
    buffer_free(&out);
    stats_free(&stats);
    free(checker.batch);
}

static void wrap_chunk(const uint8_t *data, size_t size, struct buffer *out)
{
    struct allocs_header header = {ALLOCS_FRAME_MAGIC, ALLOCS_FRAME_SIZE, ALLOCS_MAGIC,
                                   ALLOCS_VERSION, .stack_depth = data[0]};
    buffer_add(out, &header, sizeof header);
    size_t room = ZSTD_compressBound(size);
    char *frame = buffer_reserve(out, room);
    out->size += ZSTD_compress(frame, room, data + 1, size - 1, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct output file = {.fd = memfd_create("allocs", MFD_CLOEXEC)};
    if (size && data[0] <= 1)
        wrap_chunk(data, size, &file.buffer);
    else
        buffer_add(&file.buffer, data, size);
    output_flush(&file);
    buffer_free(&file.buffer);
    lseek(file.fd, 0, SEEK_SET);

    struct allocs_reader *reader;
    struct error *error = allocs_reader_open(file.fd, &reader);
    if (!error) {
        use(reader);
        allocs_reader_free(reader);
    }
    error_free(error);
    close(file.fd);
    return 0;
}
