#include "allocs/record/recording.h"

#include "allocs/record/heap.h"
#include "allocs/record/stacks.h"
#include "base/clock.h"
#include "base/files.h"
#include "record/definition.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct process {
    struct heap heap;
    struct stack_table stacks;
    uint32_t id;
    char *path;
    uint32_t thread_numbers; /* given out so far, beside the leader's 0 */
    VECTOR(uint32_t) spare_numbers;
};

struct thread {
    struct heap_thread calls;
    struct process *process;
};

struct allocs_recording {
    struct record_consumer consumer;
    const char *path;
    const struct output *first;
    uint32_t stack_depth;
    struct reporter *reporter;
    ZSTD_CCtx *compressor;
    struct error *error;
    uint64_t next_chunk_ns;

    VECTOR(const struct allocs_symbol *) symbols; /* by probe; NULL for others */
    bool has_symbols;
    struct map processes, threads;
    struct map files_of_id; /* a count, because process ids come again */
    uint32_t last_id;
    struct thread *last_thread;
};

/* Takes `error`. */
static void fail(struct allocs_recording *recording, struct error *error)
{
    if (recording->error)
        error_free(error);
    else
        recording->error = error_wrap(error, "the recording is incomplete");
    recording->consumer.satisfied = true;
}

static void fail_to_write(struct allocs_recording *recording, int number, const char *path)
{
    fail(recording, error_from_errno(number, "cannot write to %s", path));
}

/* The name is ours and not the user's, so a link that someone has left there is not followed. */
static int open_later_file(struct allocs_recording *recording, const char *path)
{
    int fd;
    struct error *error =
        file_create_private(path, O_NOFOLLOW | O_NONBLOCK, recording->reporter, &fd);
    if (error)
        fail(recording, error);
    return fd;
}

static struct process *add_process(struct allocs_recording *recording, uint32_t id,
                                   uint64_t time_ns)
{
    struct process *process = NEW(struct process);
    bool is_first = !recording->files_of_id.count;
    uintptr_t turn = (uintptr_t)map_get(&recording->files_of_id, id) + 1;
    map_put(&recording->files_of_id, id, (void *)turn);
    map_put(&recording->processes, id, process);
    process->id = id;
    process->path = is_first    ? alloc_string(recording->path)
                    : turn == 1 ? alloc_format("%s.%u", recording->path, id)
                                : alloc_format("%s.%u.%zu", recording->path, id, (size_t)turn);
    allocs_writer_start(
        &process->heap.writer,
        is_first ? recording->first->fd : open_later_file(recording, process->path),
        recording->compressor,
        &(struct allocs_header){.process = id, .stack_depth = recording->stack_depth}, time_ns);
    return process;
}

static void add_thread(struct allocs_recording *recording, uint32_t id, struct process *process)
{
    struct thread *thread = NEW(struct thread);
    thread->process = process;
    thread->calls.heap = &process->heap;
    if (id != process->id)
        thread->calls.number = process->spare_numbers.count
                                   ? process->spare_numbers.items[--process->spare_numbers.count]
                                   : ++process->thread_numbers;
    map_put(&recording->threads, id, thread);
}

static void end_thread(struct allocs_recording *recording, uint32_t id, uint64_t time_ns,
                       bool has_exited)
{
    struct thread *thread = map_remove(&recording->threads, id);
    struct allocs_writer *writer = &thread->process->heap.writer;
    allocs_write_context(writer, thread->calls.number, time_ns);
    heap_end_thread(&thread->calls, has_exited);
    if (thread->calls.number) {
        allocs_write_thread_end(writer);
        VECTOR_PUSH(&thread->process->spare_numbers, thread->calls.number);
    }
    recording->last_thread = NULL;
    free(thread);
}

static void end_threads(struct allocs_recording *recording, const struct process *process,
                        uint64_t time_ns)
{
    VECTOR(uint32_t) ids = {0};
    MAP_EACH (entry, &recording->threads)
        if (((const struct thread *)entry->value)->process == process)
            VECTOR_PUSH(&ids, (uint32_t)entry->key);
    VECTOR_EACH (id, &ids)
        end_thread(recording, *id, time_ns, false);
    VECTOR_FREE(&ids);
}

static void free_process(struct allocs_recording *recording, struct process *process)
{
    int fd = process->heap.writer.output.fd;
    if (fd >= 0 && fd != recording->first->fd && close(fd) < 0)
        fail_to_write(recording, errno, process->path);
    allocs_writer_free(&process->heap.writer);
    address_table_free(&process->heap.blocks);
    stack_table_free(&process->stacks);
    VECTOR_FREE(&process->spare_numbers);
    free(process->path);
    free(process);
}

static void end_process(struct allocs_recording *recording, struct process *process,
                        uint64_t time_ns)
{
    struct allocs_writer *writer = &process->heap.writer;
    end_threads(recording, process, time_ns);
    allocs_writer_finish(writer, time_ns);
    if (writer->output.failure)
        fail_to_write(recording, writer->output.failure, process->path);
    map_remove(&recording->processes, process->id);
    free_process(recording, process);
}

static void define_probe(struct allocs_recording *recording, const struct record *record)
{
    struct probe_definition probe;
    if (record->probe >= RECORD_MAX_PROBES || !probe_definition_read(record, &probe))
        return;
    while (recording->symbols.count <= record->probe)
        VECTOR_PUSH(&recording->symbols, NULL);
    recording->symbols.items[record->probe] =
        probe.kind == PROBE_ENTRY ? allocs_symbol_find(probe.name) : NULL;
    recording->has_symbols |= recording->symbols.items[record->probe] != NULL;
}

static void announce(struct allocs_recording *recording, const struct record *record)
{
    struct record_thread facts;
    if (record_payload_size(record) < sizeof facts)
        return;
    memcpy(&facts, record->payload, sizeof facts);
    if (map_get(&recording->threads, record->thread))
        end_thread(recording, record->thread, record->time_ns, true);
    struct process *process = map_get(&recording->processes, facts.process);
    add_thread(recording, record->thread,
               process ? process : add_process(recording, facts.process, record->time_ns));
}

static void replace_program(struct allocs_recording *recording, struct process *process,
                            uint64_t time_ns)
{
    end_threads(recording, process, time_ns);
    allocs_write_context(&process->heap.writer, 0, time_ns);
    heap_exec(&process->heap);
    add_thread(recording, process->id, process);
}

static inline struct thread *thread_of(struct allocs_recording *recording, uint32_t id)
{
    if (UNLIKELY(id != recording->last_id || !recording->last_thread)) {
        recording->last_id = id;
        recording->last_thread = map_get(&recording->threads, id);
    }
    return recording->last_thread;
}

__attribute__((noinline)) static void consume_other(struct allocs_recording *recording,
                                                    const struct record *record)
{
    struct thread *thread = thread_of(recording, record->thread);
    struct process *process = thread ? thread->process : NULL;
    if (record->kind == RECORD_PROBE) {
        define_probe(recording, record);
    } else if (record->kind == RECORD_THREAD) {
        announce(recording, record);
    } else if (record->kind == RECORD_EXEC) {
        process = map_get(&recording->processes, record->thread);
        if (process)
            replace_program(recording, process, record->time_ns);
    } else if (!process) {
        return;
    } else if (record->kind == RECORD_BACKTRACE) {
        thread->calls.next_stack =
            stack_table_find(&process->stacks, &process->heap.writer, record);
    } else if (record->kind == RECORD_LOCATION) {
        stack_table_locate(&process->stacks, &process->heap.writer, record);
    } else if (record->kind == RECORD_LOSS) {
        allocs_write_loss(&process->heap.writer, record->frame);
    } else if (record->kind == RECORD_EXIT && record->thread == process->id) {
        end_process(recording, process, record->time_ns);
    } else if (record->kind == RECORD_EXIT) {
        end_thread(recording, record->thread, record->time_ns, true);
    }
}

static void consume(struct record_consumer *consumer, const struct record *record)
{
    struct allocs_recording *recording = CONTAINER_OF(consumer, struct allocs_recording, consumer);
    if (record->kind != RECORD_CALL && record->kind != RECORD_RETURN) {
        consume_other(recording, record);
        return;
    }
    struct thread *thread = thread_of(recording, record->thread);
    const struct allocs_symbol *symbol =
        record->probe < recording->symbols.count ? recording->symbols.items[record->probe] : NULL;
    if (UNLIKELY(!thread || !symbol))
        return;
    if (record->kind == RECORD_CALL)
        heap_enter(&thread->calls, symbol, record);
    else
        heap_return(&thread->calls, symbol, record);
}

/* A frame for each flush would be most of a quiet program's file. */
static void flush(struct record_consumer *consumer)
{
    struct allocs_recording *recording = CONTAINER_OF(consumer, struct allocs_recording, consumer);
    bool ends_chunks = clock_now_ns() >= recording->next_chunk_ns;
    if (ends_chunks)
        recording->next_chunk_ns = clock_now_ns() + NS_PER_SECOND;
    MAP_EACH (entry, &recording->processes) {
        struct process *process = entry->value;
        struct allocs_writer *writer = &process->heap.writer;
        if (ends_chunks)
            allocs_writer_flush(writer);
        else
            output_flush(&writer->output);
        if (writer->output.failure)
            fail_to_write(recording, writer->output.failure, process->path);
    }
}

struct allocs_recording *allocs_recording_new(const char *path, const struct output *first,
                                              uint32_t stack_depth, struct reporter *reporter)
{
    struct allocs_recording *recording = NEW(struct allocs_recording);
    recording->consumer = (struct record_consumer){.consume = consume, .flush = flush};
    recording->path = path;
    recording->first = first;
    recording->stack_depth = stack_depth;
    recording->reporter = reporter;
    recording->compressor = ZSTD_createCCtx();
    if (!recording->compressor)
        abort(); /* as any allocation does */
    return recording;
}

struct record_consumer *allocs_recording_consumer(struct allocs_recording *recording)
{
    return &recording->consumer;
}

struct error *allocs_recording_finish(struct allocs_recording *recording, uint64_t end_ns)
{
    for (struct map_entry *entry; (entry = map_next(&recording->processes, NULL));)
        end_process(recording, entry->value, end_ns);
    if (!recording->has_symbols)
        report(recording->reporter,
               "no allocation was seen: the program made none, or its allocator has no symbols");
    struct error *error = recording->error;
    recording->error = NULL;
    return error;
}

void allocs_recording_free(struct allocs_recording *recording)
{
    MAP_EACH (entry, &recording->processes)
        free_process(recording, entry->value);
    map_free(&recording->processes);
    map_free_with_values(&recording->threads);
    map_free(&recording->files_of_id);
    VECTOR_FREE(&recording->symbols);
    ZSTD_freeCCtx(recording->compressor);
    error_free(recording->error);
    free(recording);
}
