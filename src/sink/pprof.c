/* A gzipped protocol buffer, as pprof's profile.proto describes it. */
#include "sink/profile.h"

#include <zlib.h>

enum profile_field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_DEFAULT_TYPE = 14,
};

enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE = 2 };
enum { MAPPING_ID = 1, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4, LINE_FUNCTION = 1 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2 };
enum { WIRE_NUMBER = 0, WIRE_BYTES = 2, ONLY_MAPPING = 1 };

enum { TEXT_EMPTY, TEXT_CALLS, TEXT_COUNT, TEXT_TIME, TEXT_NANOSECONDS, TEXT_FIRST_NAME };
static const char *const fixed_texts[] = {"", "calls", "count", "time", "nanoseconds"};

static void add_number(struct buffer *out, unsigned field, uint64_t number)
{
    buffer_add_varint(out, field << 3 | WIRE_NUMBER);
    buffer_add_varint(out, number);
}

static void add_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
    buffer_add_varint(out, field << 3 | WIRE_BYTES);
    buffer_add_varint(out, size);
    buffer_add(out, bytes, size);
}

/* Leaves `message` empty. */
static void add_message(struct buffer *out, unsigned field, struct buffer *message)
{
    add_bytes(out, field, message->bytes, message->size);
    message->size = 0;
}

static void add_heading(const struct profile *profile, struct buffer *out, struct buffer *message)
{
    for (unsigned name = TEXT_CALLS; name <= TEXT_TIME; name += 2) {
        add_number(message, TYPE_NAME, name);
        add_number(message, TYPE_UNIT, name + 1);
        add_message(out, PROFILE_SAMPLE_TYPE, message);
    }
    add_number(message, MAPPING_ID, ONLY_MAPPING);
    add_number(message, MAPPING_HAS_FUNCTIONS, true);
    add_message(out, PROFILE_MAPPING, message);
    add_number(out, PROFILE_TIME, profile->wall_ns);
    add_number(out, PROFILE_DURATION, profile->duration_ns);
    add_number(out, PROFILE_DEFAULT_TYPE, profile->time_ns ? TEXT_TIME : TEXT_CALLS);
    for (size_t i = 0; i < COUNT_OF(fixed_texts); i++)
        add_bytes(out, PROFILE_STRING, fixed_texts[i], strlen(fixed_texts[i]));
}

/* Each name is a function and a location, whose ids count from 1. */
static void add_functions(const struct profile *profile, struct buffer *out, struct buffer *message)
{
    struct buffer line = {0};
    VECTOR_EACH (name, &profile->names) {
        uint64_t id = (*name)->index + 1;
        add_bytes(out, PROFILE_STRING, (*name)->text, strlen((*name)->text));
        add_number(message, FUNCTION_ID, id);
        add_number(message, FUNCTION_NAME, TEXT_FIRST_NAME + (*name)->index);
        add_message(out, PROFILE_FUNCTION, message);
        add_number(message, LOCATION_ID, id);
        add_number(message, LOCATION_MAPPING, ONLY_MAPPING);
        add_number(&line, LINE_FUNCTION, id);
        add_message(message, LOCATION_LINE, &line);
        add_message(out, PROFILE_LOCATION, message);
    }
    buffer_free(&line);
}

/* Moves `plain` into the output. */
static void compress_into(const struct display *display, z_stream *stream, struct buffer *plain,
                          int mode)
{
    struct buffer *out = &display->output->buffer;
    stream->next_in = (Bytef *)plain->bytes;
    stream->avail_in = (uInt)plain->size;
    do {
        stream->next_out = (Bytef *)buffer_reserve(out, OUTPUT_CHUNK);
        stream->avail_out = OUTPUT_CHUNK;
        deflate(stream, mode);
        out->size += OUTPUT_CHUNK - stream->avail_out;
        display_commit(display);
    } while (!stream->avail_out);
    plain->size = 0;
}

static void *allocate(void *context, uInt count, uInt size)
{
    (void)context;
    return alloc_zeroed(count, size);
}

void pprof_write(const struct profile *profile, const struct display *display)
{
    enum { GZIP_WINDOW = 16 + MAX_WBITS };
    struct buffer plain = {0}, message = {0};
    z_stream stream = {.zalloc = allocate};
    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
    add_heading(profile, &plain, &message);
    add_functions(profile, &plain, &message);
    VECTOR_EACH (node, &profile->nodes) {
        if (!(*node)->calls && !(*node)->self_ns)
            continue;
        for (const struct profile_node *frame = *node; frame->name; frame = frame->parent)
            add_number(&message, SAMPLE_LOCATION, frame->name->index + 1);
        add_number(&message, SAMPLE_VALUE, (*node)->calls);
        add_number(&message, SAMPLE_VALUE, (*node)->self_ns);
        add_message(&plain, PROFILE_SAMPLE, &message);
        if (plain.size >= OUTPUT_CHUNK)
            compress_into(display, &stream, &plain, Z_NO_FLUSH);
    }
    compress_into(display, &stream, &plain, Z_FINISH);
    deflateEnd(&stream);
    buffer_free(&plain);
    buffer_free(&message);
}
