/* Finding separate debug files, and checking that they belong to their image. */
#include "base/buffer.h"
#include "base/files.h"
#include "elf/private.h"

#include <lzma.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

enum { MAX_BUILD_ID = 64, MAX_MINI_DEBUG = 256 << 20, MINI_DEBUG_STEP = 64 << 10 };

struct search {
    struct elf_image *image;
    struct cursor build_id; /* may be empty */
    bool has_checksum;
    uint32_t checksum;
    string_list paths;
    VECTOR(struct stat) seen;
    struct elf_file *file;
    const char *found_path;
};

/* The two roots are often one, and a bad file deserves only one message. */
static bool is_new(struct search *search, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    VECTOR_EACH (seen, &search->seen)
        if (seen->st_dev == status.st_dev && seen->st_ino == status.st_ino)
            return false;
    VECTOR_PUSH(&search->seen, status);
    return true;
}

static struct error *check_match(const struct search *search, const struct elf_file *file)
{
    struct cursor wanted = search->build_id, found = file->build_id;
    if (wanted.left && found.left) {
        if (wanted.left == found.left && memcmp(wanted.at, found.at, found.left) == 0)
            return NULL;
        return error_new("its build ID differs");
    }
    if (!search->has_checksum)
        return error_new("it has no build ID");
    if (crc32_z(0, file->bytes, file->size) != search->checksum)
        return error_new("its checksum differs");
    return NULL;
}

/* A debug link may carry the image's own name, and so lead back to it first. */
static bool is_the_image(const struct search *search)
{
    const struct elf_file *own = &search->image->file, *file = search->file;
    return own->size == file->size && memcmp(own->bytes, file->bytes, file->size) == 0;
}

/* Takes `fd`. */
static bool accept_file(struct search *search, int fd, const char *path)
{
    if (fd < 0)
        return false;
    if (!is_new(search, fd)) {
        close(fd);
        return false;
    }
    struct error *error = elf_file_map(search->file, fd);
    if (!error && !is_the_image(search)) {
        error = check_match(search, search->file);
        if (!error && !search->file->section_count)
            error = error_new("it is cut short");
        if (!error) {
            search->found_path = path;
            return true;
        }
    }
    if (error)
        report(search->image->reporter,
               "ignoring the debug file %s: %s; install the one that was built with %s", path,
               error_message(error), search->image->info.path);
    error_free(error);
    elf_file_close(search->file);
    return false;
}

/* Takes `path`. */
static void add_path(struct search *search, char *path)
{
    VECTOR_PUSH(&search->paths, arena_string(&search->image->arena, path));
    free(path);
}

static void add_build_id_path(struct search *search)
{
    struct cursor id = search->build_id;
    if (id.left < 2 || id.left > MAX_BUILD_ID)
        return;
    struct buffer digits = {0};
    for (size_t i = 0; i < id.left; i++)
        buffer_add_format(&digits, i == 1 ? "/%02x" : "%02x", id.at[i]);
    add_path(search, alloc_format(DEBUG_DIRECTORY "/.build-id/%s.debug", buffer_text(&digits)));
    buffer_free(&digits);
}

/* With the last slash. */
static int directory_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 - path : 0;
}

static void add_debug_link_paths(struct search *search)
{
    const struct elf_file *file = &search->image->file;
    struct cursor link = elf_file_content(file, elf_file_section(file, ".gnu_debuglink"));
    const char *name = cursor_text(&link), *path = search->image->info.path;
    size_t size = strlen(name) + 1;
    cursor_take(&link, align_up(size, 4) - size);
    search->checksum = cursor_integer(&link, 4);
    search->has_checksum = !link.failed && *name && !strchr(name, '/');
    if (!search->has_checksum)
        return;
    int length = directory_length(path);
    add_path(search, alloc_format("%.*s%s", length, path, name));
    add_path(search, alloc_format("%.*s.debug/%s", length, path, name));
    add_path(search, alloc_format(DEBUG_DIRECTORY "%.*s%s", length, path, name));
}

/* Of our own files, another root's program may name only the installed debug files. */
static bool search_disk(struct search *search)
{
    const char *root = search->image->root;
    VECTOR_EACH (path, &search->paths)
        if (accept_file(search, file_open_regular(root, file_path_in_root(root, *path)), *path))
            return true;
    VECTOR_EACH (path, &search->paths)
        if (*root && !strncmp(*path, DEBUG_DIRECTORY "/", sizeof DEBUG_DIRECTORY) &&
            !strstr(*path, "/../") && accept_file(search, file_open_regular("", *path), *path))
            return true;
    return false;
}

static bool search_servers(struct search *search)
{
    if (!search->build_id.left || search->build_id.left > MAX_BUILD_ID)
        return false;
    return accept_file(search, elf_debuginfod_fetch(search->image, search->build_id),
                       "from debuginfod");
}

static void search_free(struct search *search)
{
    VECTOR_FREE(&search->paths);
    VECTOR_FREE(&search->seen);
}

const struct elf_file *elf_debug_file(struct elf_image *image, enum elf_reach reach)
{
    struct search search = {
        .image = image, .build_id = image->file.build_id, .file = &image->debug};
    while (!image->debug.elf && image->searched < reach) {
        image->searched++;
        if (image->searched == ELF_REACH_DISK) {
            add_build_id_path(&search);
            add_debug_link_paths(&search);
            search_disk(&search);
        } else {
            search_servers(&search);
        }
        image->debug_path = search.found_path;
    }
    search_free(&search);
    return image->debug.elf ? &image->debug : NULL;
}

bool elf_open_shared_debug_file(struct elf_image *image, const char *owner, const char *name,
                                struct cursor build_id, struct elf_file *file)
{
    struct search search = {.image = image, .build_id = build_id, .file = file};
    add_build_id_path(&search);
    int length = *name == '/' ? 0 : directory_length(owner);
    add_path(&search, alloc_format("%.*s%s", length, owner, name));

    /* A relative name counts from the real place of its owner, not from a build ID link. */
    const char *shared = strstr(name, "/.dwz/");
    if (shared && *name != '/')
        add_path(&search, alloc_format(DEBUG_DIRECTORY "%s", shared));
    bool found = search_disk(&search) || search_servers(&search);
    search_free(&search);
    return found;
}

static struct error *decompress(struct cursor packed, struct buffer *plain)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, MAX_MINI_DEBUG, 0);
    stream.next_in = packed.at;
    stream.avail_in = packed.left;
    while (result == LZMA_OK && plain->size <= MAX_MINI_DEBUG) {
        stream.next_out = (uint8_t *)buffer_reserve(plain, MINI_DEBUG_STEP);
        stream.avail_out = MINI_DEBUG_STEP;
        result = lzma_code(&stream, LZMA_FINISH);
        plain->size = stream.total_out;
    }
    lzma_end(&stream);
    if (result == LZMA_OK || result == LZMA_MEMLIMIT_ERROR)
        return error_new("it needs more than %d MiB", MAX_MINI_DEBUG >> 20);
    return result == LZMA_STREAM_END ? NULL : error_new("its xz data is damaged");
}

static void open_mini_debug(struct elf_image *image)
{
    const GElf_Shdr *section = elf_file_section(&image->file, ".gnu_debugdata");
    if (!section)
        return;
    struct buffer plain = {0};
    struct error *error = decompress(elf_file_content(&image->file, section), &plain);
    if (error)
        buffer_free(&plain);
    else
        error = elf_file_adopt(&image->mini_debug, plain.bytes, plain.size);
    if (error)
        report_error(image->reporter,
                     error_wrap(error, "ignoring the MiniDebugInfo of %s", image->info.path));
}

struct elf_table elf_debug_table(struct elf_image *image, enum elf_reach reach)
{
    const struct elf_file *debug = elf_debug_file(image, reach);
    if (debug && elf_table_of(debug).count)
        return elf_table_of(debug);
    if (!image->tried_mini_debug)
        open_mini_debug(image);
    image->tried_mini_debug = true;
    return elf_table_of(&image->mini_debug);
}
