/* Linked only into the static program. A library that it loaded would bring the machine's C
 * library, which works only if that is the very one that we were built with. */
#include <nss.h>
#include <stddef.h>

void *__wrap_dlopen(const char *path, int mode);
const char *__wrap_dlerror(void);

void *__wrap_dlopen(const char *path, int mode)
{
    (void)path;
    (void)mode;
    return NULL;
}

const char *__wrap_dlerror(void)
{
    return "the static build of ltrace cannot load libraries";
}

__attribute__((constructor)) static void find_users_in_files_only(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}
