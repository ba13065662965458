#include "proto/files.h"

#include "proto/items.h"
#include "proto/text.h"

#include <errno.h>
#include <sys/stat.h>

struct loaded_file {
    struct scope scope;
    dev_t device;
    ino_t inode;
    bool is_being_read;
};

void files_add_directory(struct files *files, struct search_path *path, const char *directory,
                         const char *suffix)
{
    char *joined = alloc_format("%s%s", directory, suffix);
    struct stat status;
    if (!stat(joined, &status) && S_ISDIR(status.st_mode))
        VECTOR_PUSH(&path->directories, arena_string(files->maker.arena, joined));
    free(joined);
}

/* The path of the first NAME.conf, which the caller frees, or NULL. */
static char *search(const struct search_path *path, const char *name, size_t length)
{
    VECTOR_EACH (directory, &path->directories) {
        char *candidate = alloc_format("%s/%.*s.conf", *directory, (int)length, name);
        struct stat status;
        if (!stat(candidate, &status) && S_ISREG(status.st_mode))
            return candidate;
        free(candidate);
    }
    return NULL;
}

static struct error *import_file(void *context, const char *name, struct scope **imported)
{
    struct files *files = context;
    if (files->import_depth >= FILES_MAX_IMPORT_DEPTH)
        return error_new("imports are nested more than %d deep", FILES_MAX_IMPORT_DEPTH);
    char *path = search(&files->user, name, strlen(name));
    bool is_shipped = !path;
    if (is_shipped)
        path = search(&files->shipped, name, strlen(name));
    if (!path)
        return error_new("there is no %.200s.conf to import; name its directory with -F", name);

    files->import_depth++;
    *imported = files_load(files, path, is_shipped);
    files->import_depth--;
    struct error *error = NULL;
    if (!*imported)
        error = error_new("cannot import %s", path);
    else if (CONTAINER_OF(*imported, struct loaded_file, scope)->is_being_read)
        error = error_new("importing %s makes a cycle; remove one of the imports", path);
    free(path);
    return error;
}

static struct error *load(struct files *files, const char *path, struct reporter *reporter,
                          struct scope **scope)
{
    struct stat status;
    if (stat(path, &status))
        return error_new("%s", strerror(errno));
    VECTOR_EACH (file, &files->loaded)
        if ((*file)->inode == status.st_ino && (*file)->device == status.st_dev) {
            *scope = &(*file)->scope;
            return NULL;
        }

    struct buffer text = {0};
    struct error *error = text_read(path, &text);
    if (!error) {
        struct loaded_file *file = ARENA_NEW(files->maker.arena, struct loaded_file);
        *file = (struct loaded_file){
            {.maker = files->maker, .outer = files->globals}, status.st_dev, status.st_ino, true};
        VECTOR_PUSH(&files->loaded, file);
        *scope = &file->scope;
        items_parse(*scope, &(struct item_source){path, text.bytes, text.size, reporter,
                                                  import_file, files, false});
        file->is_being_read = false;
    }
    buffer_free(&text);
    return error;
}

struct scope *files_load(struct files *files, const char *path, bool is_quiet)
{
    struct reporter *reporter = is_quiet ? NULL : files->reporter;
    struct scope *scope = NULL;
    struct error *error = load(files, path, reporter, &scope);
    if (error)
        report_error(reporter, error_wrap(error, "cannot read prototypes from %s", path));
    return scope;
}

/* libsail.so.1.4, then libsail.so.1, then libsail.so */
static char *search_module(const struct search_path *path, const char *module)
{
    const char *suffix = strstr(module, ".so.");
    size_t length = strlen(module), shortest = suffix ? (size_t)(suffix - module) + 3 : length;
    for (;;) {
        char *found = search(path, module, length);
        if (found || length <= shortest)
            return found;
        length = (const char *)memrchr(module, '.', length) - module;
    }
}

struct scope *files_of_module(struct files *files, struct search_path *path, const char *module)
{
    if (!path->directories.count)
        return NULL;
    size_t length = strlen(module);
    struct scope *scope = name_map_get(&path->modules, module, length);
    if (!scope) {
        /* A SONAME comes from the traced program, and must not lead out of the directories. */
        char *found = strchr(module, '/') ? NULL : search_module(path, module);
        scope = found ? files_load(files, found, path == &files->shipped) : NULL;
        free(found);
        name_map_put(&path->modules, arena_string(files->maker.arena, module), length,
                     scope ? scope : &files->no_file);
    }
    return scope == &files->no_file ? NULL : scope;
}

static void clear_path(struct search_path *path)
{
    VECTOR_FREE(&path->directories);
    name_map_free(&path->modules);
}

void files_clear(struct files *files)
{
    VECTOR_EACH (file, &files->loaded)
        scope_clear(&(*file)->scope);
    VECTOR_FREE(&files->loaded);
    clear_path(&files->user);
    clear_path(&files->shipped);
}
