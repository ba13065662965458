/* Loads a saved trace, through the view that its last byte picks. */
#include "cli/load.h"
#include "record/saved_layout.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MAX_WORDS = 16, MAX_STREAM = 1 << 16 };

static const char *const views[] = {
    "-a0",
    "-f -tt -T -i -n2 -C -s5 -A1 --color",
    "-r -w2 -e *-free --max-calls=20 --duration=1s",
    "--failed --match=1 --slower-than=1us",
    "-c",
    "--stats --histogram --sort=p99",
    "--by=arg1,result,caller,stack,module,thread",
    "--by=arg2,stack --format=json --histogram --stats",
    "--format=json -i",
    "--format=chrome",
    "--format=folded",
    "--format=flamegraph",
    "--format=pprof",
    "--span=s*..* -S --probe=*",
    "--span=*..a* --format=json",
    "--span=*:*..*:* -x * --format=folded --slower-than=0",
};

/* No mutation would get past the checksums. Huge streams are only slow. */
static void repair_checksums(uint8_t *file, size_t size)
{
    struct saved_block block;
    for (size_t at = sizeof(struct saved_header); at + sizeof block <= size;) {
        memcpy(&block, file + at, sizeof block);
        size_t body = at + sizeof block, body_size = 0;
        for (size_t which = 0; which < SAVED_STREAMS; which++) {
            block.streams[which].size %= MAX_STREAM;
            body_size += block.streams[which].stored_size;
        }
        block.body_checksum = (uint32_t)crc32_z(0, file + body, MIN(body_size, size - body));
        block.header_checksum = saved_header_checksum(&block);
        memcpy(file + at, &block, sizeof block);
        at = body + body_size;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    uint8_t *file = alloc_copy(data, size);
    repair_checksums(file, size);
    int fd = memfd_create("saved", 0);
    if (write(fd, file, size) != (ssize_t)size)
        abort();

    char *line = alloc_format("ltrace -o /dev/null --load /proc/self/fd/%d %s", fd,
                              views[data[size - 1] % COUNT_OF(views)]);
    char *words[MAX_WORDS] = {0};
    int count = 0, status;
    for (char *rest = line, *word; (word = strtok_r(rest, " ", &rest));)
        words[count++] = word;
    struct options options;
    if (options_parse(&options, count, words, NULL))
        abort();
    error_free(load_run(&options, &status));

    options_free(&options);
    free(line);
    free(file);
    close(fd);
    return 0;
}
