#include "proto/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { READ_SIZE = 32 * 1024, REPLACEMENT_CHARACTER = 0xfffd };

struct encoding {
    size_t width; /* of a code unit */
    bool is_big_endian;
};

static uint32_t unit_at(const struct buffer *text, size_t offset, struct encoding encoding)
{
    uint32_t unit = 0;
    for (size_t at = 0; at < encoding.width; at++)
        unit =
            unit << 8 |
            (uint8_t)text->bytes[offset + (encoding.is_big_endian ? at : encoding.width - 1 - at)];
    return unit;
}

/* A prototype file starts with a byte order mark or with ASCII, and either gives the encoding. */
static struct encoding encoding_of(const struct buffer *text)
{
    static const struct encoding wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    for (size_t at = 0; at < COUNT_OF(wide); at++) {
        uint32_t first = text->size >= wide[at].width ? unit_at(text, 0, wide[at]) : 0;
        if (first == 0xfeff || (first && first < 0x80))
            return wide[at];
    }
    return (struct encoding){.width = 1};
}

static void add_utf8(struct buffer *out, uint32_t code)
{
    if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        code = REPLACEMENT_CHARACTER;
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_add_char(out, following ? 0xff80 >> following | code >> 6 * following : code);
    while (following--)
        buffer_add_char(out, 0x80 | (code >> 6 * following & 0x3f));
}

static void convert_to_utf8(struct buffer *text, struct encoding encoding)
{
    struct buffer out = {0};
    for (size_t at = 0; at + encoding.width <= text->size; at += encoding.width) {
        uint32_t code = unit_at(text, at, encoding);
        uint32_t next = at + 2 * encoding.width <= text->size
                            ? unit_at(text, at + encoding.width, encoding)
                            : 0;
        if (code >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            at += encoding.width;
        }
        add_utf8(&out, code);
    }
    buffer_free(text);
    *text = out;
}

/* CR LF, CR CR LF and a lone CR each end one line. */
static void unify_line_ends(struct buffer *text, size_t from)
{
    char *bytes = text->bytes;
    size_t size = 0;
    for (size_t at = from; at < text->size; at++) {
        if (bytes[at] != '\r')
            bytes[size++] = bytes[at];
        else if (bytes[at + 1] != '\n' && (bytes[at + 1] != '\r' || bytes[at + 2] != '\n'))
            bytes[size++] = '\n';
    }
    text->size = size;
}

struct error *text_normalize(struct buffer *text)
{
    struct encoding encoding = encoding_of(text);
    if (encoding.width > 1)
        convert_to_utf8(text, encoding);
    while (text->size && !text->bytes[text->size - 1])
        text->size--;
    const char *bytes = buffer_text(text);
    if (memchr(bytes, '\0', MIN(text->size, 16)))
        return error_new("it is not a text file; give a file of prototypes, see ltrace.conf(5)");
    size_t mark = strncmp(bytes, "\ufeff", 3) ? 0 : 3;
    if (mark || memchr(bytes, '\r', text->size))
        unify_line_ends(text, mark);
    return NULL;
}

static struct error *read_all(int fd, struct buffer *text)
{
    while (text->size <= TEXT_MAX_SIZE) {
        ssize_t count = read(fd, buffer_reserve(text, READ_SIZE), READ_SIZE);
        if (!count)
            return NULL;
        if (count > 0)
            text->size += count;
        else if (errno != EINTR)
            return error_new("%s", strerror(errno));
    }
    return error_new("it is larger than %d MiB; split it", TEXT_MAX_SIZE >> 20);
}

struct error *text_read(const char *path, struct buffer *text)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_new("%s", strerror(errno));
    struct error *error = read_all(fd, text);
    close(fd);
    if (!error)
        error = text_normalize(text);
    return error;
}
