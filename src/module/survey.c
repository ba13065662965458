#include "module/survey.h"

#include "base/buffer.h"
#include "module/loader.h"
#include "sysdeps/ptrace.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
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
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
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

static struct error *add_file(struct address_space *space, const char *name)
{
    char path[PATH_MAX];
    if (!realpath(name, path))
        return error_from_errno(errno, "cannot open %s", name);
    struct stored_image *file;
    struct error *error = image_store_open_file(space->store, path, &file);
    if (!error)
        VECTOR_PUSH(&space->modules, module_new(file, 0, name));
    return error;
}

/* The loader would run an auditing library that the program names. */
static bool names_auditor(const struct module *program)
{
    size_t size = 0, word = program->info->word_size;
    const uint8_t *entries = elf_image_bytes(program->image, program->info->dynamic, &size);
    for (size_t at = 0; entries && at + word <= size; at += 2 * word) {
        uint64_t tag = 0;
        memcpy(&tag, entries + at, word);
        if (tag == DT_NULL || tag == DT_AUDIT || tag == DT_DEPAUDIT)
            return tag != DT_NULL;
    }
    return false;
}

/* A line is "\tNAME => PATH (ADDRESS)" or "\tPATH (ADDRESS)", or else a complaint. */
static void take_line(const struct survey *survey, struct address_space *space, char *line)
{
    line[strcspn(line, "\n")] = '\0';
    char *address = strrchr(line, '('), *arrow = strstr(line, " => ");
    if (*line != '\t' || !address || strncmp(address - 1, " (0x", 4) != 0) {
        report(survey->reporter, "the list is incomplete: %s", line + (*line == '\t'));
        return;
    }
    address[-1] = '\0';
    const char *path = arrow ? arrow + strlen(" => ") : line + 1;
    if (!strchr(path, '/') && access(path, F_OK) != 0) /* the vDSO */
        return;
    struct error *error = add_file(space, path);
    report_error(survey->reporter, error);
    struct module **last = &space->modules.items[space->modules.count - 1];
    for (struct module **other = space->modules.items; !error && other < last; other++)
        if ((*other)->file == (*last)->file) { /* musl's loader is its C library too */
            module_release(space->modules.items[--space->modules.count], survey->store);
            break;
        }
}

/* With --list, a loader maps the libraries, prints them and exits, before any of their code runs.
 */
static struct error *add_libraries(const struct survey *survey, struct address_space *space)
{
    const struct elf_info *info = space->modules.items[0]->info;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno(errno, "cannot make a pipe");
    string_list environment = {0};
    for (char **variable = environ; *variable; variable++)
        if (!strncmp(*variable, "LD_LIBRARY_PATH=", 16) || !strncmp(*variable, "LD_PRELOAD=", 11) ||
            !strncmp(*variable, "GLIBC_TUNABLES=", 15))
            VECTOR_PUSH(&environment, *variable);
    VECTOR_PUSH(&environment, "LD_TRACE_LOADED_OBJECTS=1"); /* to go on past a missing one */
    VECTOR_PUSH(&environment, NULL);

    const char *const command[] = {info->interpreter, "--list", info->path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t pid;
    int failure = posix_spawn(&pid, command[0], &actions, NULL, (char *const *)command,
                              (char *const *)environment.items);
    posix_spawn_file_actions_destroy(&actions);
    VECTOR_FREE(&environment);
    close(ends[1]);

    FILE *output = fdopen(ends[0], "r");
    char *line = NULL;
    for (size_t room = 0; output && getline(&line, &room, output) > 0;)
        take_line(survey, space, line);
    free(line);
    if (output)
        fclose(output);
    if (failure)
        return error_from_errno(failure, "cannot run %s, the loader of %s", command[0], info->path);
    waitpid(pid, NULL, 0);
    return NULL;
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
    struct error *error = add_file(space, path);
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
    if (program->info->interpreter && names_auditor(program))
        report(survey->reporter,
               "the libraries of %s are left out, since finding them would run "
               "its auditing library; list a running process with -p",
               program->name);
    else if (program->info->interpreter)
        return add_libraries(survey, space);
    return NULL;
}
