/* loading SCENE LIBMARKS LIBPLUGIN: ways to load a library. */
#include "marks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

enum { MARKS, PLUGIN };

static void *use(void *library, const char *name, long first)
{
    CHECK(library);
    long (*function)(long) = (long (*)(long))dlsym(library, name);
    CHECK(function);
    for (long x = first; x < first + 5; x++)
        CHECK(function(x) == MARK_RESULT(x));
    declare("returned", name, first, first + 5);
    return library;
}

static void once(char **paths)
{
    CHECK(dlclose(use(dlopen(paths[PLUGIN], RTLD_LAZY), "mark_other", 0)) == 0);
}

/* The two libraries take turns at one address. */
static void reuse(char **paths)
{
    for (long first = 0; first < 100; first += 5) {
        CHECK(dlclose(use(dlopen(paths[MARKS], RTLD_NOW), "mark", first)) == 0);
        CHECK(dlclose(use(dlopen(paths[PLUGIN], RTLD_NOW), "mark_other", first)) == 0);
    }
}

static void namespaces(char **paths)
{
#ifdef LM_ID_NEWLM
    void *base = use(dlopen(paths[MARKS], RTLD_NOW), "mark", 0);
    void *first = use(dlmopen(LM_ID_NEWLM, paths[MARKS], RTLD_NOW), "mark", 10);
    void *second = use(dlmopen(LM_ID_NEWLM, paths[MARKS], RTLD_LAZY), "mark", 20);
    CHECK(dlclose(first) == 0);
    use(second, "mark", 30);
    use(base, "mark", 40);
    use(dlmopen(LM_ID_NEWLM, paths[PLUGIN], RTLD_NOW), "mark_other", 0);
#else
    CHECK(!paths);
#endif
}

static void copy_into(int to, const char *path)
{
    int from = open(path, O_RDONLY);
    CHECK(to >= 0 && from >= 0 && sendfile(to, from, NULL, 1 << 24) > 0);
    close(from);
}

static void from_memory(char **paths)
{
    char path[64];
    int file = memfd_create("library", 0);
    copy_into(file, paths[MARKS]);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    void *library = dlopen(path, RTLD_NOW);
    close(file);
    use(library, "mark", 0);
}

/* One relative path names first one library and then, in a new file, the other. */
static void same_path(char **paths)
{
    for (int which = MARKS; which <= PLUGIN; which++) {
        int file = open("changing.so", O_WRONLY | O_CREAT | O_EXCL, 0700);
        copy_into(file, paths[which]);
        close(file);
        void *library = dlopen("./changing.so", RTLD_NOW);
        CHECK(unlink("changing.so") == 0);
        CHECK(dlclose(use(library, which == MARKS ? "mark" : "mark_other", 0)) == 0);
    }
}

static void failing(char **paths)
{
    CHECK(!dlopen("./no-such-library.so", RTLD_NOW));
    void *library = use(dlopen(paths[MARKS], RTLD_NOW), "mark", 0);
    CHECK(dlclose(use(dlopen(paths[MARKS], RTLD_NOW), "mark", 10)) == 0);
    use(library, "mark", 20);
}

static char **shared_paths;

static void *load_repeatedly(void *number)
{
    int which = (int)((long)number % 2);
    for (long round = 0; round < 20; round++) {
        void *library = dlopen(shared_paths[which], RTLD_NOW);
        use(library, which == MARKS ? "mark" : "mark_other", (long)number * 1000 + round * 5);
        CHECK(dlclose(library) == 0);
    }
    return NULL;
}

static void from_threads(char **paths)
{
    pthread_t threads[4];
    shared_paths = paths;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(load_repeatedly, (long)i);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
}

static void in_child(char **paths)
{
    void *library = use(dlopen(paths[MARKS], RTLD_NOW), "mark", 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(dlclose(use(library, "mark", 10)) == 0);
        once(paths);
        _exit(0);
    }
    await_success(child);
    use(library, "mark", 20);
}

int main(int argc __attribute__((unused)), char **argv)
{
    static const struct scene scenes[] = {
        {"once", once},
        {"reuse", reuse},
        {"dlmopen", namespaces},
        {"memfd", from_memory},
        {"same-path", same_path},
        {"failing", failing},
        {"threads", from_threads},
        {"in-child", in_child},
    };
    return play_scene(argv, scenes, COUNT_OF(scenes));
}
