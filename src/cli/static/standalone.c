/* Linked only into the static program. A library that it loaded would bring the machine's C
 * library, which works only if that is the very one that we were built with. */
#include <nss.h>
#include <stddef.h>

void *__wrap_dlopen(const char *path, int mode);

void *__wrap_dlopen(const char *path, int mode)
{
    (void)path;
    (void)mode;
    return NULL;
}

__attribute__((constructor)) static void find_users_in_files_only(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}
