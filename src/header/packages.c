#include "header/packages.h"

#include "base/map.h"
#include "header/command.h"

#include <unistd.h>

typedef VECTOR(string_list) package_list; /* the options of each */

static bool ask(const char *option, const char *package, struct command_output *output)
{
    const char *words[] = {"pkg-config", option, package};
    error_free(command_run(&(string_list){words, package ? 3 : 2, 0}, "", output));
    return output->succeeded;
}

/* One at a time, since a package with a missing dependency spoils the whole answer. */
static void list_packages(package_list *packages, struct arena *arena)
{
    struct command_output names = {0}, flags = {0};
    char *rest = ask("--list-all", NULL, &names) ? (char *)buffer_text(&names.out) : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        string_list options = {0};
        line[strcspn(line, " ")] = '\0';
        if (*line && ask("--cflags", line, &flags))
            command_add_words(&options, buffer_text(&flags.out), arena);
        if (options.count)
            VECTOR_PUSH(packages, options);
    }
    command_output_free(&names);
    command_output_free(&flags);
}

static const char *folder_of(const char *option)
{
    return !strncmp(option, "-I", 2) && option[2] ? option + 2 : NULL;
}

static bool holds(const string_list *options, const char *header)
{
    bool is_found = false;
    VECTOR_EACH (option, options) {
        const char *folder = folder_of(*option);
        if (!folder)
            continue;
        size_t length = strlen(folder);
        char *path = alloc_format("%s/%s", folder, header);
        is_found |= *header == '/' ? !strncmp(header, folder, length) && header[length] == '/'
                                   : !access(path, R_OK);
        free(path);
    }
    return is_found;
}

/* The packages that use a header have more options than the one that it belongs to. */
static const string_list *owner_of(const package_list *packages, const char *header)
{
    const string_list *owner = NULL;
    VECTOR_EACH (package, packages)
        if ((!owner || package->count < owner->count) && holds(package, header))
            owner = package;
    return owner;
}

void packages_add_options(string_list *options, const string_list *headers, struct arena *arena)
{
    package_list packages = {0};
    struct name_map added = {0};
    list_packages(&packages, arena);
    VECTOR_EACH (header, headers) {
        const string_list *owner = owner_of(&packages, *header);
        for (size_t i = 0; owner && i < owner->count; i++) {
            const char *option = owner->items[i];
            if ((folder_of(option) || !strncmp(option, "-D", 2)) &&
                !name_map_put(&added, option, strlen(option), &added))
                VECTOR_PUSH(options, option);
        }
    }
    VECTOR_EACH (package, &packages) {
        VECTOR_EACH (option, package) {
            if (folder_of(*option) && !name_map_put(&added, *option, strlen(*option), &added)) {
                VECTOR_PUSH(options, "-idirafter");
                VECTOR_PUSH(options, folder_of(*option));
            }
        }
        VECTOR_FREE(package);
    }
    VECTOR_FREE(&packages);
    name_map_free(&added);
}
