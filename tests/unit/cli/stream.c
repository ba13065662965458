#include "stream.h"

#include "base/clock.h"
#include "proto/codec.h"
#include "record/definition.h"

#include <sys/mman.h>
#include <unistd.h>

static const struct abi_model model = {"x86_64", 8, 8, 16, 16, true};
static const struct type number_type = {TYPE_INTEGER, .size = 8, .alignment = 8, .is_signed = true};
static const struct type letter = {TYPE_INTEGER, LENS_CHAR, .size = 1, .alignment = 1};
static const struct type letters = {TYPE_ARRAY, LENS_STRING, .alignment = 1, .target = &letter,
                                    .length.until_zero = true};
static const struct type string_type = {TYPE_POINTER, .size = 8, .alignment = 8,
                                        .target = &letters};

static void define(struct stream *stream, uint32_t id, enum probe_kind kind, const char *name)
{
    struct parameter parameters[] = {
        {.type = &number_type}, {id == ASK ? &string_type : &number_type, .at_return = id == FILL}};
    struct buffer code = {0};
    prototype_encode(&(struct prototype){&number_type, parameters, 1 + (id == FILL || id == ASK),
                                         .model = &model},
                     &code);
    probe_definition_write(&(struct probe_definition){kind, false, name, "libsail.so.1", "boat",
                                                      (const uint8_t *)code.bytes, code.size,
                                                      SQL_ROLE_NONE},
                           &stream->payload);
    stream_send(stream, (struct record){.kind = RECORD_PROBE, .probe = id});
    buffer_free(&code);
}

static void send_definitions(struct stream *stream)
{
    buffer_add(&stream->payload, &(struct record_start){STREAM_EPOCH * NS_PER_SECOND},
               sizeof(struct record_start));
    stream_send(stream, (struct record){.kind = RECORD_START});
    stream_thread(stream, MAIN_THREAD, MAIN_THREAD, 0);
    define(stream, OUTER, PROBE_IMPORT, "outer");
    define(stream, INNER, PROBE_IMPORT, "inner");
    define(stream, FILL, PROBE_IMPORT, "fill");
    define(stream, ASK, PROBE_IMPORT, "ask");
    define(stream, WRITE_SYSCALL, PROBE_SYSCALL, "write");
    define(stream, WRITE, PROBE_ENTRY, "write");
    define(stream, BEGIN_PROBE, PROBE_USDT, "gc:begin");
    define(stream, END_PROBE, PROBE_USDT, "gc:end");
    define(stream, COUNTER, PROBE_VARIABLE, "counter");
}

struct stream *stream_open(const char *options)
{
    struct stream *stream = NEW(struct stream);
    stream->file = memfd_create("trace", 0);
    stream->path = alloc_format("/proc/self/fd/%d", stream->file);
    stream->line = alloc_format("ltrace -a0 %s %s %s boat", options,
                                strstr(options, "--save") ? "" : "-o", stream->path);
    for (char *rest = stream->line, *word; (word = strtok_r(rest, " ", &rest));)
        VECTOR_PUSH(&stream->words, word);
    VECTOR_PUSH(&stream->words, NULL);
    assert_null(
        options_parse(&stream->options, (int)stream->words.count - 1, stream->words.items, NULL));
    assert_null(view_open(&stream->options, &stream->view));
    stream->consumer = view_consumer(stream->view);
    stream->thread = MAIN_THREAD;
    stream->time_ns = 5 * NS_PER_SECOND;
    stream->step_ns = NS_PER_MS;
    send_definitions(stream);
    return stream;
}

static const char *read_text(struct stream *stream)
{
    size_t size = (size_t)lseek(stream->file, 0, SEEK_END);
    stream->text.size = 0;
    assert_int_equal(pread(stream->file, buffer_reserve(&stream->text, size), size, 0), size);
    stream->text.size = size;
    return buffer_text(&stream->text);
}

const char *stream_flush(struct stream *stream)
{
    stream->consumer->flush(stream->consumer);
    return read_text(stream);
}

const char *stream_finish(struct stream *stream)
{
    assert_null(view_finish(stream->view, stream->time_ns));
    return read_text(stream);
}

void stream_free(struct stream *stream)
{
    view_free(stream->view);
    options_free(&stream->options);
    close(stream->file);
    VECTOR_FREE(&stream->words);
    buffer_free(&stream->record);
    buffer_free(&stream->payload);
    buffer_free(&stream->text);
    free(stream->path);
    free(stream->line);
    free(stream);
}

static void add_head(struct buffer *out, enum payload_tag tag, uint64_t number)
{
    size_t width = number ? (size_t)(71 - __builtin_clzll(number)) / 8 : 0;
    buffer_add_char(out, (char)(tag << 4 | width));
    buffer_add(out, &number, width);
}

void stream_number(struct stream *stream, uint64_t number)
{
    add_head(&stream->payload, PAYLOAD_NUMBER, number);
}

void stream_string(struct stream *stream, const char *text)
{
    add_head(&stream->payload, PAYLOAD_BYTES, strlen(text));
    buffer_add_text(&stream->payload, text);
}

static void send(struct stream *stream, struct record header, const uint64_t *number)
{
    struct buffer *record = &stream->record;
    header.thread = stream->thread;
    header.time_ns = stream->time_ns;
    record->size = 0;
    buffer_add(record, &header, sizeof header);
    if (number)
        add_head(record, PAYLOAD_NUMBER, *number);
    buffer_add(record, stream->payload.bytes, stream->payload.size);
    stream->payload.size = 0;
    ((struct record *)record->bytes)->size = (uint32_t)record->size;
    stream->consumer->consume(stream->consumer, (struct record *)record->bytes);
}

void stream_send(struct stream *stream, struct record header)
{
    send(stream, header, NULL);
}

void stream_call_with(struct stream *stream, struct record header, uint64_t number)
{
    header.kind = header.kind ? header.kind : RECORD_CALL;
    stream->time_ns += stream->step_ns;
    send(stream, header, &number);
}

void stream_call(struct stream *stream, uint32_t probe, uint64_t frame, uint64_t number)
{
    stream_call_with(stream, (struct record){.probe = probe, .frame = frame, .address = 0x401000},
                     number);
}

void stream_return(struct stream *stream, uint32_t probe, uint64_t frame, uint64_t number)
{
    stream_call_with(stream, (struct record){.kind = RECORD_RETURN, .probe = probe, .frame = frame},
                     number);
}

void stream_whole_call(struct stream *stream, uint32_t probe, uint64_t frame, uint64_t number)
{
    stream_call(stream, probe, frame, number);
    stream_return(stream, probe, frame, number + 1);
}

void stream_thread(struct stream *stream, uint32_t thread, uint32_t process, uint32_t forked_from)
{
    stream->thread = thread;
    buffer_add(&stream->payload, &(struct record_thread){process, forked_from},
               sizeof(struct record_thread));
    stream_send(stream, (struct record){.kind = RECORD_THREAD});
}

void stream_location(struct stream *stream, address_t site, const char *function,
                     const char *inlined)
{
    struct location_definition location = {.module = "boat", .offset = 0x17};
    if (inlined)
        location.positions[location.count++] = (struct source_position){inlined, "a.h", 3, 1};
    location.positions[location.count++] = (struct source_position){function, "boat.c", 9, 5};
    location_definition_write(&location, &stream->payload);
    stream_send(stream, (struct record){.kind = RECORD_LOCATION, .address = site});
}
