/* libdw opens a .dwo file itself, by whatever path the skeleton gives, and has no way to be handed
 * one. So this file stands in for open(), and resolves the path while libdw is at that work. */
#include "elf/split.h"

#include "base/files.h"
#include "base/map.h"

#include <dwarf.h>
#include <fcntl.h>
#include <pthread.h>

static pthread_mutex_t roots_lock = PTHREAD_MUTEX_INITIALIZER;
static struct map roots; /* by the address of the Dwarf */
static _Thread_local const char *confining_root;

int confined_open(const char *path, int flags, ...) __asm__("open");

int confined_open(const char *path, int flags, ...)
{
    if (confining_root)
        return file_open_regular(confining_root, path);
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}

void elf_set_split_root(Dwarf *dwarf, const char *root)
{
    pthread_mutex_lock(&roots_lock);
    if (root)
        map_put(&roots, (uintptr_t)dwarf, (void *)root);
    else
        map_remove(&roots, (uintptr_t)dwarf);
    pthread_mutex_unlock(&roots_lock);
}

Dwarf_Die elf_full_unit(Dwarf_Die *unit)
{
    uint8_t type;
    if (dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) ||
        type != DW_UT_skeleton)
        return *unit;
    pthread_mutex_lock(&roots_lock);
    const char *root = map_get(&roots, (uintptr_t)dwarf_cu_getdwarf(unit->cu));
    pthread_mutex_unlock(&roots_lock);

    confining_root = root ? root : "";
    Dwarf_Die split = {0};
    dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    if (split.addr) /* it may name a shared debug file, which libdw looks for only once */
        dwarf_getalt(dwarf_cu_getdwarf(split.cu));
    confining_root = NULL;
    return split.addr ? split : *unit;
}
