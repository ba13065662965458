/* Finds prototype files in the search directories, and reads each of them once. */
#pragma once

#include "proto/scope.h"

enum { FILES_MAX_IMPORT_DEPTH = 32 };

struct search_path {
    string_list directories; /* only those that exist */
    struct name_map modules; /* to the scope of the module's file, or to `no_file` */
};

struct files {
    struct type_maker maker;
    struct reporter *reporter;
    struct scope *globals; /* the typedefs that the next file sees */
    struct search_path user, shipped;
    VECTOR(struct loaded_file *) loaded;
    unsigned import_depth;
    struct scope no_file;
};

/* Does nothing unless `directory` followed by `suffix` is a directory. */
void files_add_directory(struct files *files, struct search_path *path, const char *directory,
                         const char *suffix);

/* NULL if it cannot be read. Unless `is_quiet`, that and each bad line are reported. */
struct scope *files_load(struct files *files, const char *path, bool is_quiet);

/* The module's own file, or NULL. */
struct scope *files_of_module(struct files *files, struct search_path *path, const char *module);

void files_clear(struct files *files);
