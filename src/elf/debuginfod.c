/* libdebuginfod is loaded only when it is needed: with curl it brings some thirty libraries. */
#include "elf/private.h"

#include <dlfcn.h>
#include <errno.h>

int elf_debuginfod_fetch(struct elf_image *image, struct cursor build_id)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        return -1;

    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library) {
        report(image->reporter,
               "cannot ask debuginfod about %s: %s; install libdebuginfod1, or unset "
               "DEBUGINFOD_URLS",
               image->info.path, dlerror());
        return -1;
    }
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
