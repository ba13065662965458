/* Nothing here may allocate, which rules out dlopen and dlsym. */
#include "allocator.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if __SIZEOF_SIZE_T__ == 8
#define MANGLED_SIZE "m"
#else
#define MANGLED_SIZE "j"
#endif

__attribute__((weak)) void *cxx_new(size_t size) __asm__("_Znw" MANGLED_SIZE);
__attribute__((weak)) void cxx_delete(void *block) __asm__("_ZdlPv");
__attribute__((weak)) void cxx_delete_sized(void *block,
                                            size_t size) __asm__("_ZdlPv" MANGLED_SIZE);

static bool is_named(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    return !strcmp(path, name) || (slash && !strcmp(slash + 1, name));
}

static int has_name(struct dl_phdr_info *module, size_t size, void *name)
{
    (void)size;
    return is_named(module->dlpi_name, name);
}

static const char *server_of(void *function)
{
    Dl_info info;
    return function && dladdr(function, &info) ? info.dli_fname : "";
}

static bool serves(const char *name, void *function)
{
    return is_named(server_of(function), name);
}

static void *by_posix_memalign(size_t alignment, size_t size)
{
    void *block;
    return posix_memalign(&block, MAX(alignment, sizeof block), size) ? NULL : block;
}

static void *by_aligned_alloc(size_t alignment, size_t size)
{
    return aligned_alloc(alignment, align_up(size, alignment));
}

static bool check_core(const char *name, struct batch *batch)
{
    const struct {
        const char *name;
        void *function;
    } core[] = {{"malloc", malloc}, {"free", free}, {"calloc", calloc}, {"realloc", realloc}};
    if (!dl_iterate_phdr(has_name, (void *)name)) {
        batch->state = WORKER_NOT_LOADED;
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(core); i++) {
        if (!serves(name, core[i].function)) {
            batch->state = WORKER_NOT_SERVING;
            snprintf(batch->function, sizeof batch->function, "%s", core[i].name);
            snprintf(batch->server, sizeof batch->server, "%s", server_of(core[i].function));
            return false;
        }
    }
    return true;
}

bool allocator_bind(struct allocator *allocator, const char *name, struct batch *batch)
{
    if (!check_core(name, batch))
        return false;
    bool has_new = serves(name, cxx_new) && serves(name, cxx_delete);
    *allocator = (struct allocator){
        .malloc = malloc,
        .free = free,
        .calloc = calloc,
        .realloc = realloc,
        .aligned = serves(name, posix_memalign)  ? by_posix_memalign
                   : serves(name, memalign)      ? memalign
                   : serves(name, aligned_alloc) ? by_aligned_alloc
                                                 : NULL,
        .new_block = has_new ? cxx_new : malloc,
        .delete_block = has_new ? cxx_delete : free,
        .delete_sized = has_new && serves(name, cxx_delete_sized) ? cxx_delete_sized : NULL,
    };
    return true;
}

static void *dry_malloc(size_t size)
{
    return (void *)(size | 1);
}

static void *dry_calloc(size_t count, size_t size)
{
    return (void *)(count | size | 1);
}

static void *dry_realloc(void *block, size_t size)
{
    (void)size;
    return block;
}

static void dry_free(void *block)
{
    (void)block;
}

void allocator_bind_dry(struct allocator *allocator)
{
    *allocator = (struct allocator){.malloc = dry_malloc,
                                    .free = dry_free,
                                    .calloc = dry_calloc,
                                    .realloc = dry_realloc,
                                    .aligned = dry_calloc,
                                    .new_block = dry_malloc,
                                    .delete_block = dry_free};
}
