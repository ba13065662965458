#include "module/perf_map.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/map.h"
#include "sysdeps/proc.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUCKET = 1 << 14,
    MAX_CODE_SIZE = 16 << 20,
    MAX_LINE = 16 << 10,
    MAX_NAME = 1024,
    MAX_KEPT = 256 << 20,
    MAX_READ = 64 << 20, /* at a time */
};

static const uint64_t reread_ns = 10 * NS_PER_MS;

struct link {
    const struct generated_code *code;
    const struct link *older;
};

struct perf_map {
    struct arena arena;
    struct map buckets; /* of links, by address / BUCKET */
    size_t kept;
    uint64_t read_ns;
    ino_t inode;
    off_t offset; /* of the first line that has not been read */
};

struct perf_map *perf_map_new(void)
{
    return NEW(struct perf_map);
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    arena_free(&map->arena);
    map_free(&map->buckets);
    free(map);
}

static void add_line(struct perf_map *map, char *line)
{
    address_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);
    line += strspn(line, " \t");
    size_t length = MIN(strcspn(line, "\r"), MAX_NAME);
    if (!size || size > MAX_CODE_SIZE || start + size < start || !length || map->kept > MAX_KEPT)
        return;
    struct generated_code *code = ARENA_NEW(&map->arena, struct generated_code);
    *code =
        (struct generated_code){start, start + size, arena_substring(&map->arena, line, length)};
    map->kept += sizeof *code + length;
    for (uint64_t bucket = start / BUCKET; bucket <= (code->end - 1) / BUCKET; bucket++) {
        struct link *link = ARENA_NEW(&map->arena, struct link);
        *link = (struct link){code, map_put(&map->buckets, bucket, link)};
        map->kept += sizeof *link;
    }
}

/* A last line without its end is still being written. */
static void read_lines(struct perf_map *map, int fd)
{
    char text[MAX_LINE];
    off_t limit = map->offset + MAX_READ;
    for (ssize_t size;
         map->offset < limit && (size = pread(fd, text, sizeof text, map->offset)) > 0;) {
        char *line = text;
        for (char *end; (end = memchr(line, '\n', (size_t)(text + size - line))); line = end + 1) {
            *end = '\0';
            add_line(map, line);
        }
        if (line == text && size < MAX_LINE)
            return;
        map->offset += line == text ? size : line - text;
    }
}

/* Anyone can write to /tmp, so only a file of the process's user, or of root, is believed. */
static void read_more(struct perf_map *map, pid_t pid)
{
    struct proc_status status;
    if (!proc_read_status(pid, &status))
        return;
    char root[32], path[48];
    snprintf(root, sizeof root, "/proc/%d/root", pid);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", status.own_id);
    int fd = file_open_regular(root, path);
    if (fd < 0)
        return;
    struct stat file;
    if (!fstat(fd, &file) && (!file.st_uid || file.st_uid == status.effective_user)) {
        if (file.st_ino != map->inode || file.st_size < map->offset)
            map->offset = 0;
        map->inode = file.st_ino;
        read_lines(map, fd);
    }
    close(fd);
}

const struct generated_code *perf_map_find(struct perf_map *map, pid_t pid, address_t address,
                                           bool is_new)
{
    if ((is_new && map->inode) || clock_now_ns() - map->read_ns > reread_ns) {
        read_more(map, pid);
        map->read_ns = clock_now_ns();
    }
    for (const struct link *link = map_get(&map->buckets, address / BUCKET); link;
         link = link->older)
        if (address >= link->code->start && address < link->code->end)
            return link->code;
    return NULL;
}
