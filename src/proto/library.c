#include "proto/library.h"

#include "proto/debug.h"
#include "proto/files.h"
#include "proto/group.h"
#include "proto/items.h"
#include "proto/text.h"

#include <string.h>
#include <unistd.h>

enum { GUESSED_PARAMETERS = 4, SEARCHES_BEFORE_PARSING = 200 };

struct proto_library {
    struct arena arena;
    struct files files;
    struct scope builtin;
    VECTOR(struct scope *) given; /* the -F files */
    struct scope *headers;        /* or NULL */
    struct scope *home;           /* ~/.ltrace.conf, or NULL */

    const char *system_path; /* of /etc/ltrace.conf, until it is parsed */
    struct buffer system_text;
    unsigned system_searches;
    struct scope *system;

    struct debug_importer debug;
    struct function unknown;
    struct map syscalls; /* a prototype to its copy for system calls */
};

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static void add_standard_directories(struct files *files, const char *root)
{
    const char *home = variable("HOME"), *config_home = variable("XDG_CONFIG_HOME");
    if (config_home)
        files_add_directory(files, &files->user, config_home, "/ltrace");
    else if (home)
        files_add_directory(files, &files->user, home, "/.config/ltrace");
    if (home)
        files_add_directory(files, &files->user, home, "/.ltrace");

    const char *list = variable("XDG_CONFIG_DIRS");
    char *rest = list ? arena_string(files->maker.arena, list) : NULL;
    for (const char *directory; (directory = strsep(&rest, ":"));)
        if (*directory)
            files_add_directory(files, &files->user, directory, "/ltrace");
    files_add_directory(files, &files->shipped, root, "/usr/share/ltrace");
}

static struct scope *load_global(struct proto_library *library, const char *path)
{
    struct files *files = &library->files;
    struct scope *scope = files_load(files, path, false);
    if (!scope)
        return NULL;
    /* The file may have been read before, as an import or under another name. */
    struct scope *view = ARENA_NEW(&library->arena, struct scope);
    *view = (struct scope){.maker = files->maker, .outer = files->globals};
    scope_import(view, scope);
    files->globals = view;
    return scope;
}

static void load_globals(struct proto_library *library, const string_list *files)
{
    VECTOR_EACH (path, files) {
        struct scope *scope = load_global(library, *path);
        if (scope)
            VECTOR_PUSH(&library->given, scope);
    }
    const char *home = variable("HOME");
    char *path = home ? alloc_format("%s/.ltrace.conf", home) : NULL;
    if (path && !access(path, F_OK))
        library->home = load_global(library, path);
    free(path);
}

static const struct prototype *guessed_prototype(const struct type_maker *maker)
{
    const struct type *guess = type_integer(maker, maker->model->word_size, true, LENS_GUESS);
    struct parameter *parameters =
        arena_take(maker->arena, GUESSED_PARAMETERS * sizeof *parameters);
    for (size_t at = 0; at < GUESSED_PARAMETERS; at++)
        parameters[at] = (struct parameter){.type = guess};
    struct prototype prototype = {.result = guess,
                                  .parameters = parameters,
                                  .parameter_count = GUESSED_PARAMETERS,
                                  .model = maker->model};
    return arena_copy(maker->arena, &prototype, sizeof prototype);
}

struct proto_library *proto_library_new_under(const char *root, const struct abi_model *model,
                                              const string_list *paths, struct reporter *reporter)
{
    struct proto_library *library = NEW(struct proto_library);
    struct type_maker maker = {model, &library->arena};
    struct files *files = &library->files;
    library->builtin = (struct scope){.maker = maker, .is_builtin = true, .reporter = reporter};
    library->debug.maker = maker;
    library->unknown = (struct function){guessed_prototype(&maker), "unknown"};
    *files = (struct files){.maker = maker, .reporter = reporter, .globals = &library->builtin};

    char *system_path = alloc_format("%s/etc/ltrace.conf", root);
    library->system_path = arena_string(&library->arena, system_path);
    free(system_path);

    string_list given_files = {0};
    for (size_t at = 0; paths && at < paths->count; at++) {
        size_t before = files->user.directories.count;
        files_add_directory(files, &files->user, paths->items[at], "");
        if (files->user.directories.count == before && *paths->items[at])
            VECTOR_PUSH(&given_files, paths->items[at]);
    }
    add_standard_directories(files, root);
    load_globals(library, &given_files);
    VECTOR_FREE(&given_files);
    return library;
}

struct proto_library *proto_library_new(const struct abi_model *model, const string_list *paths,
                                        struct reporter *reporter)
{
    return proto_library_new_under("", model, paths, reporter);
}

void proto_library_follow_inner_pointers(struct proto_library *library)
{
    library->debug.follows_inner_pointers = true;
}

void proto_library_use_headers(struct proto_library *library, struct scope *headers)
{
    library->headers = headers;
}

void proto_library_free(struct proto_library *library)
{
    if (!library)
        return;
    for (struct scope *view = library->files.globals; view; view = view->outer)
        scope_clear(view);
    files_clear(&library->files);
    VECTOR_FREE(&library->given);
    buffer_free(&library->system_text);
    map_free(&library->syscalls);
    debug_importer_clear(&library->debug);
    arena_free(&library->arena);
    free(library);
}

struct error *proto_library_group(struct proto_library *library, const char *name,
                                  string_list *members)
{
    VECTOR(struct scope *) scopes = {0};
    VECTOR_EACH (scope, &library->given)
        VECTOR_PUSH(&scopes, *scope);
    if (library->home)
        VECTOR_PUSH(&scopes, library->home);
    struct error *error =
        group_expand(scopes.items, scopes.count, &library->builtin, name, members);
    VECTOR_FREE(&scopes);
    return error;
}

static const struct function *in_scope(struct scope *scope, const char *name)
{
    return scope ? scope_function(scope, name, strlen(name)) : NULL;
}

static const struct function *in_modules(struct proto_library *library, struct search_path *path,
                                         const struct proto_query *query)
{
    const struct function *function = NULL;
    size_t count = path->directories.count ? query->near_count + query->far_count : 0;
    for (size_t at = 0; !function && at < count; at++) {
        const char *module = at < query->near_count ? query->near_modules[at]
                                                    : query->far_modules[at - query->near_count];
        function = in_scope(files_of_module(&library->files, path, module), query->name);
    }
    return function;
}

/* For the few unknown names of a usual run, searching the text is much cheaper than parsing it. */
static bool may_be_in_system_file(struct proto_library *library, const char *name)
{
    struct buffer *text = &library->system_text;
    if (!library->system_searches++)
        error_free(text_read(library->system_path, text));
    return library->system_searches > SEARCHES_BEFORE_PARSING || strstr(buffer_text(text), name) ||
           strstr(text->bytes, "import");
}

static const struct function *in_system_file(struct proto_library *library, const char *name)
{
    if (library->system_path && may_be_in_system_file(library, name)) {
        library->system = files_load(&library->files, library->system_path, true);
        library->system_path = NULL;
        buffer_free(&library->system_text);
    }
    return in_scope(library->system, name);
}

/* `global_name` is the name in files that serve every module. */
static const struct function *in_files(struct proto_library *library,
                                       const struct proto_query *query, const char *global_name,
                                       bool *is_users)
{
    const struct function *function = NULL;
    for (size_t at = 0; !function && at < library->given.count; at++)
        function = in_scope(library->given.items[at], global_name);
    if (!function)
        function = in_modules(library, &library->files.user, query);
    if (!function)
        function = in_scope(library->home, global_name);
    *is_users = function;
    if (!function)
        function = in_scope(&library->builtin, global_name);
    if (!function)
        function = in_scope(library->headers, global_name);
    if (!function)
        function = in_modules(library, &library->files.shipped, query);
    return function ? function : in_system_file(library, global_name);
}

static struct proto_match match_of(const struct proto_library *library,
                                   const struct function *function)
{
    const struct function *shown = function ? function : &library->unknown;
    return (struct proto_match){shown->prototype, shown->source, function != NULL};
}

/* Whether a file's type may stand for that of the debug information. */
static bool types_agree(const struct type *listed, const struct type *described)
{
    if (listed->kind == TYPE_VARIANT || listed->lens == LENS_HIDE)
        return true;
    if (listed->kind != described->kind || listed->size != described->size)
        return false;
    return listed->kind != TYPE_POINTER || listed->target->lens != LENS_STRING ||
           described->target->kind != TYPE_STRUCT;
}

static bool prototypes_agree(const struct prototype *listed, const struct prototype *described)
{
    size_t count = 0;
    for (; count < listed->parameter_count && !listed->parameters[count].output_of; count++) {
        const struct parameter *parameter = &listed->parameters[count];
        if (count < described->parameter_count
                ? !types_agree(parameter->type, described->parameters[count].type)
                : !parameter->when_mask && parameter->type->kind != TYPE_VARIANT)
            return false;
    }
    return count >= described->parameter_count && types_agree(listed->result, described->result);
}

struct proto_match proto_library_function(struct proto_library *library,
                                          const struct proto_query *query)
{
    bool is_users;
    const struct function *function = in_files(library, query, query->name, &is_users);
    if (function && !is_users && query->is_namesake)
        function = NULL;
    if (!query->debug_information || (function && (is_users || !query->may_be_namesake)))
        return match_of(library, function);
    address_t address = 0;
    Dwarf *dwarf = query->debug_information(query->context, &address);
    struct function described = {
        dwarf ? debug_prototype(&library->debug, dwarf, query->name, address) : NULL,
        PROTO_SOURCE_DEBUG};
    if (!described.prototype ||
        (function && prototypes_agree(function->prototype, described.prototype)))
        return match_of(library, function);
    return match_of(library, &described);
}

struct proto_match proto_library_syscall(struct proto_library *library, const char *name)
{
    const char *const module = "syscalls";
    struct proto_query query = {.name = name, .near_modules = &module, .near_count = 1};
    char *global_name = alloc_format("SYS_%s", name);
    bool is_users;
    struct proto_match match = match_of(library, in_files(library, &query, global_name, &is_users));
    free(global_name);

    struct prototype *marked = map_get(&library->syscalls, (uintptr_t)match.prototype);
    if (!marked) {
        marked = arena_copy(&library->arena, match.prototype, sizeof *marked);
        marked->failure = FAILS_KERNEL;
        marked->cause = CAUSE_RESULT;
        map_put(&library->syscalls, (uintptr_t)match.prototype, marked);
    }
    match.prototype = marked;
    return match;
}

struct error *proto_library_type(struct proto_library *library, const char *text,
                                 const struct type **type)
{
    struct scope scope = {.maker = library->files.maker, .outer = library->files.globals};
    struct error *error = items_parse_type(&scope, text, type);
    scope_clear(&scope);
    return error;
}
