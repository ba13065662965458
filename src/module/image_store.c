#include "module/image_store.h"

#include "base/files.h"
#include "module/branches.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_UNUSED = 64, HEAD_SIZE = 1024 };

static const uint64_t largest_in_memory = UINT64_C(2) << 30;

/* The root folder of some processes, held open since their images may outlive them. */
struct root {
    int fd;
    char path[32];
};

struct image_store {
    struct map images; /* by identity */
    size_t unused;
    struct map roots; /* by identity: struct root */
    uint64_t own_root, own_mounts;
    struct reporter *reporter;
    bool makes_twins;
};

/* Of the file /proc/PID/NAME. */
static uint64_t identity_of(pid_t pid, const char *name)
{
    char path[64];
    struct stat file = {0};
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    stat(path, &file);
    return hash_mix(hash_mix(0, file.st_dev), file.st_ino);
}

struct image_store *image_store_new(struct reporter *reporter)
{
    struct image_store *store = NEW(struct image_store);
    store->reporter = reporter;
    store->own_root = identity_of(getpid(), "root");
    store->own_mounts = identity_of(getpid(), "ns/mnt");
    return store;
}

static void drop(struct stored_image *image)
{
    branches_free(&image->branches);
    elf_image_free(image->image);
    elf_image_free(image->twin);
    free(image);
}

void image_store_free(struct image_store *store)
{
    MAP_EACH (entry, &store->images)
        drop(entry->value);
    map_free(&store->images);
    MAP_EACH (entry, &store->roots)
        close(((struct root *)entry->value)->fd);
    map_free_with_values(&store->roots);
    free(store);
}

static bool reuse(struct image_store *store, uint64_t identity, struct stored_image **image)
{
    *image = map_get(&store->images, identity);
    if (*image && (*image)->users++ == 0)
        store->unused--;
    return *image;
}

static struct stored_image *keep(struct image_store *store, uint64_t identity,
                                 struct elf_image *elf, struct elf_image *twin)
{
    struct stored_image *image = NEW(struct stored_image);
    *image = (struct stored_image){.image = elf, .twin = twin, .identity = identity, .users = 1};
    map_put(&store->images, identity, image);
    return image;
}

/* Some stay after their last use, for the next process or dlopen. */
void image_store_release(struct image_store *store, struct stored_image *image)
{
    if (--image->users > 0)
        return;
    if (store->unused < MAX_UNUSED) {
        store->unused++;
        return;
    }
    map_remove(&store->images, image->identity);
    drop(image);
}

void image_store_make_twins(struct image_store *store)
{
    store->makes_twins = true;
}

struct elf_image *image_store_lend_twin(struct stored_image *image)
{
    image->users += !image->has_lent_twin;
    image->has_lent_twin = true;
    return image->twin;
}

void image_store_visit(const struct image_store *store, struct image_visitor *visitor)
{
    MAP_EACH (entry, &store->images)
        visitor->visit(visitor, ((struct stored_image *)entry->value)->image);
}

/* The root that the mapped file `path` lies under: "" if that is ours, as it is for a file that the
 * process opened before a chroot. One that cannot be opened gives a path that leads nowhere. */
static const char *root_of(struct image_store *store, pid_t pid, const char *path)
{
    if (!pid)
        return "";
    uint64_t folder = identity_of(pid, "root"), mounts = identity_of(pid, "ns/mnt");
    if (folder == store->own_root && mounts == store->own_mounts)
        return "";
    struct root *root = map_get(&store->roots, hash_mix(folder, mounts));
    if (!root) {
        root = NEW(struct root);
        root->fd = proc_open(pid, "root", O_PATH | O_DIRECTORY);
        snprintf(root->path, sizeof root->path, "/proc/self/fd/%d", root->fd);
        map_put(&store->roots, hash_mix(folder, mounts), root);
    }
    bool is_outside = mounts == store->own_mounts && file_path_in_root(root->path, path) == path;
    return is_outside ? "" : root->path;
}

/* Takes `fd`. */
static struct error *open_descriptor(struct image_store *store, int fd, pid_t pid, const char *path,
                                     struct stored_image **image)
{
    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) {
        close(fd);
        return error_new("%s is not a regular file", path);
    }
    const uint64_t facts[] = {file.st_dev, file.st_ino, (uint64_t)file.st_size,
                              (uint64_t)file.st_mtim.tv_sec, (uint64_t)file.st_mtim.tv_nsec};
    uint64_t identity = hash_bytes(facts, sizeof facts);
    if (reuse(store, identity, image)) {
        close(fd);
        return NULL;
    }
    const char *root = root_of(store, pid, path);
    struct elf_image *elf, *twin = NULL;
    if (store->makes_twins)
        error_free(elf_image_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), path, root, NULL, &twin));
    struct error *error = elf_image_open(fd, path, root, store->reporter, &elf);
    if (error)
        elf_image_free(twin);
    else
        *image = keep(store, identity, elf, twin);
    return error;
}

static bool same_file(const struct mapping *a, const struct mapping *b)
{
    return a->inode == b->inode && !strcmp(a->path, b->path);
}

/* The mapping that holds the module's ELF header. In a small file, later segments may begin in
 * the first page too; the header's is the one before them that cannot be written. */
static const struct mapping *first_mapping(const struct mappings *mappings,
                                           const struct mapping *mapping, address_t bias)
{
    const struct mapping *first = mapping;
    for (const struct mapping *at = mapping;; at--) {
        if (same_file(at, mapping) && at->offset == 0) {
            if (first->offset == 0 && first != at && first->start == bias)
                break;
            first = at;
        } else if (first->offset == 0) {
            break;
        }
        if (at == mappings->all.items)
            break;
    }
    return first;
}

/* An overlay file system shows one inode number in the mappings and another for the file, so
 * failing that, compare the headers, which include the build id. */
static bool is_mapped_file(int fd, const struct mapping *first, struct memory_reader *memory)
{
    struct stat file;
    uint8_t on_disk[HEAD_SIZE], loaded[HEAD_SIZE];
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    if (file.st_ino == first->inode)
        return true;
    ssize_t size = pread(fd, on_disk, sizeof on_disk, 0);
    return size > 0 && memory_read_all(memory, first->start, loaded, (size_t)size) &&
           !memcmp(on_disk, loaded, (size_t)size);
}

struct link {
    char path[64];
};

static struct link link_to_file(pid_t pid, const struct mapping *mapping)
{
    struct link link;
    snprintf(link.path, sizeof link.path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
             mapping->start, mapping->end);
    return link;
}

static int open_mapped_file(struct image_store *store, pid_t pid, const struct mapping *first,
                            struct memory_reader *memory)
{
    int fd = file_open_regular("", link_to_file(pid, first).path); /* needs a capability */
    if (fd >= 0 || first->deleted || first->path[0] != '/')
        return fd;

    /* The path is from our root if we can reach the file (a chroot), else from the process's. */
    const pid_t roots[] = {pid, 0};
    for (size_t i = 0; i < COUNT_OF(roots) && fd < 0; i++) {
        fd = file_open_regular(root_of(store, roots[i], first->path), first->path);
        if (fd >= 0 && !is_mapped_file(fd, first, memory)) {
            close(fd);
            fd = -1;
        }
    }
    return fd;
}

/* Puts each mapping of the module back at its offset in the file. */
static struct error *open_from_memory(struct image_store *store, pid_t pid,
                                      const struct mappings *mappings, const struct mapping *first,
                                      const struct mapping *known, address_t bias,
                                      struct memory_reader *memory, struct stored_image **image)
{
    const struct mapping *end = mappings->all.items + mappings->all.count, *last = known;
    while (last + 1 < end && same_file(last + 1, first) && last[1].offset != 0)
        last++;
    uint64_t size = 0;
    for (const struct mapping *at = first; at <= last; at++)
        if (same_file(at, first) && at->readable)
            size = MAX(size, at->offset + at->end - at->start);
    if (size == 0 || size > largest_in_memory)
        return error_new("%s cannot be opened, nor read from memory", first->path);

    uint8_t *bytes = alloc_zeroed(size, 1);
    for (const struct mapping *at = first; at <= last; at++)
        if (same_file(at, first) && at->readable)
            memory->read(memory, at->start, bytes + at->offset, at->end - at->start);

    uint64_t identity = hash_mix(hash_bytes(bytes, MIN(size, 1 << 16)), first->inode);
    if (reuse(store, identity, image)) {
        free(bytes);
        return NULL;
    }
    const char *path = first->path, *root = root_of(store, pid, path);
    bias = bias == UINT64_MAX ? 0 : bias;
    struct elf_image *elf, *twin = NULL;
    if (store->makes_twins)
        error_free(
            elf_image_from_memory(alloc_copy(bytes, size), size, bias, path, root, NULL, &twin));
    struct error *error =
        elf_image_from_memory(bytes, size, bias, path, root, store->reporter, &elf);
    if (error)
        elf_image_free(twin);
    else
        *image = keep(store, identity, elf, twin);
    return error;
}

struct error *image_store_open_mapped(struct image_store *store, pid_t pid,
                                      const struct mappings *mappings,
                                      const struct mapping *mapping, address_t bias,
                                      struct memory_reader *memory, struct stored_image **image)
{
    const struct mapping *first = first_mapping(mappings, mapping, bias);
    int fd = first->inode ? open_mapped_file(store, pid, first, memory) : -1;
    if (fd >= 0)
        return open_descriptor(store, fd, pid, first->path, image);
    return open_from_memory(store, pid, mappings, first, mapping, bias, memory, image);
}

/* The size in the file of the first segment of a loaded module; 0 if that does not hold its header.
 */
static uint64_t first_segment_size(struct memory_reader *memory, address_t start)
{
    enum { MAX_HEADERS_BEFORE = 4 };
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } file;
    union {
        Elf32_Phdr narrow;
        Elf64_Phdr wide;
    } segment;
    if (!memory_read_all(memory, start, &file, sizeof file) || memcmp(&file, ELFMAG, SELFMAG) != 0)
        return 0;
    bool wide = file.wide.e_ident[EI_CLASS] == ELFCLASS64;
    address_t at = start + (wide ? file.wide.e_phoff : file.narrow.e_phoff);
    for (int i = 0; i < MAX_HEADERS_BEFORE && memory_read_all(memory, at, &segment, sizeof segment);
         i++, at += wide ? sizeof segment.wide : sizeof segment.narrow)
        if (segment.wide.p_type == PT_LOAD)
            return wide ? segment.wide.p_filesz : segment.narrow.p_filesz;
    return 0;
}

bool image_store_open_at(struct image_store *store, pid_t pid, address_t start,
                         struct memory_reader *memory, struct stored_image **image)
{
    char path[PATH_MAX];
    uint64_t size = align_up(first_segment_size(memory, start), (uint64_t)getpagesize());
    struct mapping first = {.start = start, .end = start + size, .path = path};
    ssize_t length = readlink(link_to_file(pid, &first).path, path, sizeof path - 1);
    if (length < 0)
        return false;
    path[length] = '\0';
    first.deleted = path_strip_deleted(path);
    int fd = open_mapped_file(store, pid, &first, memory);
    *image = NULL;
    if (fd >= 0)
        error_free(open_descriptor(store, fd, pid, path, image));
    return *image;
}

struct error *image_store_open_program(struct image_store *store, pid_t pid,
                                       struct stored_image **image)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    ssize_t length = readlink(link, path, sizeof path - 1);
    int fd = length < 0 ? -1 : open(link, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES)
        return error_new("the program of process %d may not be read; run ltrace as root", pid);
    if (fd < 0)
        return error_from_errno(errno, "cannot read the program of process %d", pid);
    path[length] = '\0';
    path_strip_deleted(path);
    return open_descriptor(store, fd, pid, path, image);
}

struct error *image_store_open_file(struct image_store *store, const char *path,
                                    struct stored_image **image)
{
    int fd = file_open_regular("", path);
    if (fd < 0 && errno == EINVAL)
        return error_new("%s is not a regular file", path);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", path);
    return open_descriptor(store, fd, 0, path, image);
}
