/* libdebuginfod is loaded only when it is needed: with curl it brings some thirty libraries. */
#include "base/buffer.h"
#include "elf/debug.h"
#include "elf/private.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

static _Thread_local bool must_not_wait;

void elf_allow_servers(bool allowed)
{
    must_not_wait = !allowed;
}

/* For the static build, which cannot load the library. The program prints a path or an error. Its
 * status is not used, because the tracer's loop may be the one that reaps it. */
static int fetch_by_program(struct elf_image *image, struct cursor build_id)
{
    struct buffer command = {0};
    buffer_add_text(&command, "exec 2>&1 </dev/null; LC_ALL=C exec debuginfod-find debuginfo ");
    for (size_t i = 0; i < build_id.left; i++)
        buffer_add_format(&command, "%02x", build_id.at[i]);
    FILE *output = popen(buffer_text(&command), "re");
    buffer_free(&command);
    char last[PATH_MAX] = "";
    while (output && fgets(last, sizeof last, output))
        last[strcspn(last, "\n")] = '\0';
    if (output)
        pclose(output);
    int fd = *last == '/' ? open(last, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 && !strstr(last, strerror(ENOENT)))
        report(image->reporter,
               "cannot ask debuginfod about %s: %s; install debuginfod-find, or unset "
               "DEBUGINFOD_URLS",
               image->info.path, last);
    return fd;
}

int elf_debuginfod_fetch(struct elf_image *image, struct cursor build_id)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        return -1;
    if (must_not_wait) {
        report(image->reporter,
               "debuginfod is not asked about %s, as the process would have to wait; attach again "
               "to have it asked",
               image->info.path);
        return -1;
    }

    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return fetch_by_program(image, build_id);
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const unsigned char *, int, char **) =
        dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");

    int result = -ENOSYS;
    void *client = begin && find && end ? begin() : NULL;
    if (client) {
        result = find(client, build_id.at, (int)build_id.left, NULL);
        end(client);
    }
    dlclose(library);
    if (result < 0 && result != -ENOENT)
        report_error(image->reporter,
                     error_from_errno(-result, "cannot get the debug file of %s by DEBUGINFOD_URLS",
                                      image->info.path));
    return MAX(result, -1);
}
