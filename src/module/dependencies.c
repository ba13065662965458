#include "module/dependencies.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/files.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum { MAX_SEARCHES = 4096, MAX_CONFIGURATION = 16 << 20, READ_SIZE = 64 << 10 };

struct resolver {
    struct address_space *space;
    struct reporter *reporter;
    VECTOR(size_t) needed_by;    /* for each module, the index of the one that brought it in */
    struct name_map names;       /* that have been asked for */
    struct stored_image *loader; /* or NULL */
    const char *musl_machine;    /* as in "x86_64.so.1"; NULL for any other loader */
    struct buffer cache;         /* ld.so.cache, or musl's list of folders */
};

static struct error *open_file(struct address_space *space, const char *name,
                               struct stored_image **file)
{
    char path[PATH_MAX];
    *file = NULL;
    if (!realpath(name, path))
        return error_from_errno(errno, "cannot open %s", name);
    return image_store_open_file(space->store, path, file);
}

struct error *dependencies_add_file(struct address_space *space, const char *name)
{
    struct stored_image *file;
    struct error *error = open_file(space, name, &file);
    if (file)
        VECTOR_PUSH(&space->modules, module_new(file, 0, name));
    return error;
}

static void read_configuration(const char *path, struct buffer *text)
{
    int fd = file_open_regular("", path);
    if (fd < 0)
        return;
    for (ssize_t size; text->size < MAX_CONFIGURATION &&
                       (size = read(fd, buffer_reserve(text, READ_SIZE), READ_SIZE)) > 0;)
        text->size += (size_t)size;
    close(fd);
}

/* A loader passes over a library for another machine. */
static bool try_path(struct resolver *resolver, const char *path, size_t user)
{
    struct address_space *space = resolver->space;
    struct stored_image *file;
    error_free(open_file(space, path, &file));
    if (!file)
        return false;
    const struct elf_info *info = elf_image_info(file->image);
    bool fits = abi_of_elf(info->machine, info->word_size) == space->abi, is_new = fits;
    VECTOR_EACH (module, &space->modules)
        is_new &= (*module)->file != file;
    if (is_new) {
        VECTOR_PUSH(&space->modules, module_new(file, 0, path));
        VECTOR_PUSH(&resolver->needed_by, user);
    } else {
        image_store_release(space->store, file);
    }
    return fits;
}

/* Appends `length` bytes of `text`, with $ORIGIN replaced by the folder of `origin`. */
static void expand(const char *text, size_t length, const char *origin, struct buffer *out)
{
    for (const char *end = text + length; text < end;) {
        size_t token = !strncmp(text, "$ORIGIN", 7) ? 7 : !strncmp(text, "${ORIGIN}", 9) ? 9 : 0;
        if (token)
            buffer_add(out, origin, (size_t)(strrchr(origin, '/') - origin));
        else
            buffer_add_char(out, *text);
        text += MAX(token, 1);
    }
}

/* `folders` may be NULL. An empty one among them is the current folder. */
static bool try_folders(struct resolver *resolver, const char *folders, const char *origin,
                        const char *name, size_t user)
{
    struct buffer path = {0};
    bool found = false;
    for (const char *at = folders; at && *at && !found; path.size = 0) {
        size_t length = strcspn(at, ":\n");
        expand(at, length, origin, &path);
        buffer_add_format(&path, "%s%s", length ? "/" : "./", name);
        found = try_path(resolver, buffer_text(&path), user);
        at += length + (at[length] != '\0');
    }
    buffer_free(&path);
    return found;
}

/* The format of glibc 2.32 and later, which older files have after a table in an older one.
 * Entries that need some processor feature have the same symbols as the plain ones. */
static bool try_cache(struct resolver *resolver, const char *name, size_t user)
{
    static const char magic[] = "glibc-ld.so.cache1.1";
    enum { REST_OF_HEADER = 24 };
    const char *text = buffer_text(&resolver->cache);
    const char *start = memmem(text, resolver->cache.size, magic, sizeof magic - 1);
    if (!start)
        return false;
    size_t size = resolver->cache.size - (size_t)(start - text);
    struct cursor entries = cursor_over(start, size);
    cursor_take(&entries, sizeof magic - 1);
    uint64_t count = cursor_integer(&entries, 4);
    cursor_take(&entries, REST_OF_HEADER);
    for (; count && !entries.failed; count--) {
        cursor_take(&entries, 4); /* flags */
        uint64_t key = cursor_integer(&entries, 4), value = cursor_integer(&entries, 4);
        cursor_take(&entries, 4); /* a kernel version */
        uint64_t features = cursor_integer(&entries, 8);
        if (!features && key < size && value < size && !strcmp(start + key, name) &&
            try_path(resolver, start + value, user))
            return true;
    }
    return false;
}

static const struct elf_info *info_at(const struct resolver *resolver, size_t index)
{
    return resolver->space->modules.items[index]->info;
}

/* The search paths of the module and of those that brought it in. glibc inherits only DT_RPATH. */
static bool try_ancestors(struct resolver *resolver, const char *name, size_t user)
{
    for (size_t at = user;; at = resolver->needed_by.items[at]) {
        const struct elf_info *info = info_at(resolver, at);
        const char *folders = !info->runpath           ? info->rpath
                              : resolver->musl_machine ? info->runpath
                                                       : NULL;
        if (try_folders(resolver, folders, info->path, name, user))
            return true;
        if (at == 0)
            return false;
    }
}

static bool try_environment(struct resolver *resolver, const char *name, size_t user)
{
    return try_folders(resolver, getenv("LD_LIBRARY_PATH"), info_at(resolver, 0)->path, name, user);
}

/* musl's loader is its C library too, under all the names that glibc's parts have. */
static bool search_as_musl(struct resolver *resolver, const char *name, size_t user)
{
    static const char *const own[] = {"libc.",  "libpthread.", "librt.",  "libm.",
                                      "libdl.", "libutil.",    "libxnet."};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (!strncmp(name, own[i], strlen(own[i])))
            return try_path(resolver, info_at(resolver, 0)->interpreter, user);
    const char *system =
        resolver->cache.size ? buffer_text(&resolver->cache) : "/lib:/usr/local/lib:/usr/lib";
    return try_environment(resolver, name, user) || try_ancestors(resolver, name, user) ||
           try_folders(resolver, system, "/", name, user);
}

/* The folders that are built into a loader begin with its own. One that is installed apart from
 * the system has a cache of its own, so its folder comes before ours. */
static bool search_as_glibc(struct resolver *resolver, const char *name, size_t user)
{
    const struct elf_info *info = info_at(resolver, user);
    const char *loader = resolver->loader ? elf_image_info(resolver->loader->image)->path : "/lib/";
    bool is_apart = strncmp(loader, "/lib", 4) != 0 && strncmp(loader, "/usr/lib", 8) != 0;
    return (!info->runpath && try_ancestors(resolver, name, user)) ||
           try_environment(resolver, name, user) ||
           try_folders(resolver, info->runpath, info->path, name, user) ||
           (is_apart && try_folders(resolver, "$ORIGIN", loader, name, user)) ||
           try_cache(resolver, name, user) ||
           try_folders(resolver, "$ORIGIN:/lib64:/usr/lib64:/lib:/usr/lib", loader, name, user);
}

static void add_needed(struct resolver *resolver, const char *name, size_t user)
{
    if (resolver->names.count >= MAX_SEARCHES ||
        name_map_put(&resolver->names, name, strlen(name), resolver))
        return;
    VECTOR_EACH (module, &resolver->space->modules)
        if ((*module)->info->soname && !strcmp((*module)->info->soname, name))
            return;
    struct buffer path = {0};
    expand(name, strlen(name), info_at(resolver, user)->path, &path);
    bool found = strchr(buffer_text(&path), '/') ? try_path(resolver, path.bytes, user)
                 : resolver->musl_machine        ? search_as_musl(resolver, name, user)
                                                 : search_as_glibc(resolver, name, user);
    buffer_free(&path);
    if (!found)
        report(resolver->reporter,
               "the list is incomplete: %s is not found; set LD_LIBRARY_PATH, or list a running "
               "process with -p",
               name);
}

void dependencies_add_all(struct address_space *space, struct reporter *reporter)
{
    struct resolver resolver = {.space = space, .reporter = reporter};
    VECTOR_PUSH(&resolver.needed_by, 0);
    const char *interpreter = info_at(&resolver, 0)->interpreter;
    const char *musl = strstr(interpreter, "/ld-musl-");
    struct error *error = open_file(space, interpreter, &resolver.loader);
    if (error)
        report_error(reporter, error_wrap(error, "the list is incomplete"));
    resolver.musl_machine = musl ? musl + strlen("/ld-musl-") : NULL;
    char *cache =
        musl ? alloc_format("/etc/ld-musl-%.*s.path", (int)strcspn(resolver.musl_machine, "./"),
                            resolver.musl_machine)
             : alloc_string("/etc/ld.so.cache");
    read_configuration(cache, &resolver.cache);
    free(cache);

    struct buffer preloads = {0};
    const char *variable = getenv("LD_PRELOAD");
    buffer_add_format(&preloads, "%s ", variable ? variable : "");
    if (!musl)
        read_configuration("/etc/ld.so.preload", &preloads);
    buffer_text(&preloads);
    char *rest = preloads.bytes;
    for (const char *name; (name = strsep(&rest, ": \t\n"));)
        if (*name)
            add_needed(&resolver, name, 0);

    for (size_t user = 0; user < space->modules.count; user++)
        VECTOR_EACH (name, &info_at(&resolver, user)->needed)
            add_needed(&resolver, *name, user);
    if (resolver.names.count >= MAX_SEARCHES)
        report(reporter, "the list is incomplete: more than %d libraries are named", MAX_SEARCHES);
    try_path(&resolver, interpreter, 0);

    if (resolver.loader)
        image_store_release(space->store, resolver.loader);
    buffer_free(&preloads);
    buffer_free(&resolver.cache);
    name_map_free(&resolver.names);
    VECTOR_FREE(&resolver.needed_by);
}
