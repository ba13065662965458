#include "module/survey.h"

#include "base/files.h"
#include "module/dependencies.h"
#include "module/loader.h"
#include "sysdeps/ptrace.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOADER_LOOKS = 100, LOOK_INTERVAL_US = 10000, MAX_SCRIPTS = 5, SCRIPT_LINE = 256 };

struct error *survey_process(const struct survey *survey, pid_t pid, struct address_space *space)
{
    /* The first thread may have ended before the others. */
    pid_list threads = {0};
    pid_t tid = pid;
    struct proc_status status;
    bool exists = proc_list_threads(pid, &threads);
    for (size_t i = threads.count; i > 0; i--)
        if (proc_read_status(threads.items[i - 1], &status) && status.state != 'Z')
            tid = threads.items[i - 1];
    VECTOR_FREE(&threads);

    struct error *error = space_open(space, tid, survey->store, survey->cache);
    if (error) {
        error_free(error);
        return ptrace_explain_refusal(pid, exists ? EPERM : ESRCH);
    }
    error = loader_read_program(space, survey->reporter);
    if (!error && !space->modules.count)
        return error_new("process %d is starting or ending; try again", pid);
    for (int look = 0; !error && look < LOADER_LOOKS; look++) {
        module_list removed = {0};
        memory_cache_clear(survey->cache);
        loader_update(space, &removed, survey->reporter);
        VECTOR_EACH (module, &removed)
            module_release(*module, survey->store);
        VECTOR_FREE(&removed);
        if (!space->loader_busy)
            return NULL;
        usleep(LOOK_INTERVAL_US);
    }
    if (!error)
        report(survey->reporter, "process %d is loading libraries, so some may be missing", pid);
    return error;
}

/* As execvp() would, and failing that here, where a library may be. From malloc. */
static char *find_file(const char *name)
{
    const char *path = getenv("PATH");
    char *folders = alloc_string(path ? path : "/bin:/usr/bin"), *found = NULL;
    char *rest = strchr(name, '/') ? NULL : folders;
    for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
        struct stat file;
        found = alloc_format("%s/%s", *folder ? folder : ".", name);
        if (access(found, X_OK) != 0 || stat(found, &file) != 0 || !S_ISREG(file.st_mode)) {
            free(found);
            found = NULL;
        }
    }
    free(folders);
    return found ? found : alloc_string(name);
}

/* The program that runs a script, from malloc; NULL if this is none. */
static char *find_interpreter(const char *path)
{
    char line[SCRIPT_LINE], *rest;
    int fd = file_open_regular("", path);
    if (fd < 0)
        return NULL;
    ssize_t size = pread(fd, line, sizeof line - 1, 0);
    close(fd);
    if (size < 2 || line[0] != '#' || line[1] != '!')
        return NULL;
    line[size] = '\0';
    line[strcspn(line, "\n")] = '\0';
    const char *first = strtok_r(line + 2, " \t", &rest), *word = NULL;
    if (first && !strcmp(basename(first), "env"))
        while ((word = strtok_r(NULL, " \t", &rest)) && (*word == '-' || strchr(word, '=')))
            continue;
    return word ? find_file(word) : first ? alloc_string(first) : NULL;
}

/* The C library can be run too, and a static program may be relocatable. */
static bool is_library(const struct elf_info *info)
{
    if (info->soname && strstr(info->soname, ".so"))
        return true;
    return info->relocatable && !info->interpreter && !info->debug_slot;
}

struct error *survey_file(const struct survey *survey, const char *name,
                          struct address_space *space)
{
    error_free(space_open(space, 0, survey->store, survey->cache)); /* it has no memory */
    char *path = find_file(name), *interpreter;
    for (int depth = 0; depth < MAX_SCRIPTS && (interpreter = find_interpreter(path)); depth++) {
        free(path);
        path = interpreter;
    }
    struct error *error = dependencies_add_file(space, path);
    free(path);
    if (!space->modules.count)
        return error;

    struct module *first = space->modules.items[0];
    space->abi = abi_of_elf(first->info->machine, first->info->word_size);
    if (!space->abi)
        return error_new("%s is built for a machine that this ltrace cannot trace", name);
    if (is_library(first->info))
        return NULL;

    /* A running program is known by its file's own name, not by a link's. */
    first->file->users++;
    space->modules.items[0] = module_new(first->file, 0, "");
    module_release(first, survey->store);
    struct module *program = space->modules.items[0];
    program->is_main = program->by_kernel = true;
    if (program->info->interpreter)
        dependencies_add_all(space, survey->reporter);
    return NULL;
}
