#include "allocs/format/functions.h"

#include <string.h>

/* Of several names for one address, the first here is used. */
static const struct allocs_symbol symbols[] = {
    {"malloc", ALLOCS_MALLOC, SHAPE_SIZE},
    {"free", ALLOCS_FREE, SHAPE_BLOCK},
    {"calloc", ALLOCS_CALLOC, SHAPE_COUNT_SIZE},
    {"realloc", ALLOCS_REALLOC, SHAPE_BLOCK_SIZE},
    {"reallocarray", ALLOCS_REALLOCARRAY, SHAPE_BLOCK_COUNT_SIZE},
    {"posix_memalign", ALLOCS_POSIX_MEMALIGN, SHAPE_RESULT_ALIGNMENT_SIZE},
    {"aligned_alloc", ALLOCS_ALIGNED_ALLOC, SHAPE_ALIGNMENT_SIZE},
    {"memalign", ALLOCS_MEMALIGN, SHAPE_ALIGNMENT_SIZE},
    {"valloc", ALLOCS_VALLOC, SHAPE_PAGES},
    {"pvalloc", ALLOCS_PVALLOC, SHAPE_PAGES},
    {"free_sized", ALLOCS_FREE_SIZED, SHAPE_BLOCK},
    {"free_aligned_sized", ALLOCS_FREE_SIZED, SHAPE_BLOCK},
    /* jemalloc's own, which programs mix with the standard ones. */
    {"mallocx", ALLOCS_MALLOC, SHAPE_SIZE},
    {"rallocx", ALLOCS_REALLOC, SHAPE_BLOCK_SIZE},
    {"dallocx", ALLOCS_FREE, SHAPE_BLOCK},
    {"sdallocx", ALLOCS_FREE_SIZED, SHAPE_BLOCK},
    /* C++. A size_t is mangled as m, or as j where it has 32 bits. */
    {"_Znwm", ALLOCS_NEW, SHAPE_SIZE},
    {"_ZnwmSt11align_val_t", ALLOCS_NEW_ALIGNED, SHAPE_SIZE_ALIGNMENT},
    {"_ZnwmRKSt9nothrow_t", ALLOCS_NEW, SHAPE_SIZE},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", ALLOCS_NEW_ALIGNED, SHAPE_SIZE_ALIGNMENT},
    {"_Znwj", ALLOCS_NEW, SHAPE_SIZE},
    {"_ZnwjSt11align_val_t", ALLOCS_NEW_ALIGNED, SHAPE_SIZE_ALIGNMENT},
    {"_ZnwjRKSt9nothrow_t", ALLOCS_NEW, SHAPE_SIZE},
    {"_ZnwjSt11align_val_tRKSt9nothrow_t", ALLOCS_NEW_ALIGNED, SHAPE_SIZE_ALIGNMENT},
    {"_Znam", ALLOCS_NEW_ARRAY, SHAPE_SIZE},
    {"_ZnamSt11align_val_t", ALLOCS_NEW_ARRAY_ALIGNED, SHAPE_SIZE_ALIGNMENT},
    {"_ZnamRKSt9nothrow_t", ALLOCS_NEW_ARRAY, SHAPE_SIZE},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", ALLOCS_NEW_ARRAY_ALIGNED, SHAPE_SIZE_ALIGNMENT},
    {"_Znaj", ALLOCS_NEW_ARRAY, SHAPE_SIZE},
    {"_ZnajSt11align_val_t", ALLOCS_NEW_ARRAY_ALIGNED, SHAPE_SIZE_ALIGNMENT},
    {"_ZnajRKSt9nothrow_t", ALLOCS_NEW_ARRAY, SHAPE_SIZE},
    {"_ZnajSt11align_val_tRKSt9nothrow_t", ALLOCS_NEW_ARRAY_ALIGNED, SHAPE_SIZE_ALIGNMENT},
    {"_ZdlPv", ALLOCS_DELETE, SHAPE_BLOCK},
    {"_ZdlPvRKSt9nothrow_t", ALLOCS_DELETE, SHAPE_BLOCK},
    {"_ZdlPvSt11align_val_t", ALLOCS_DELETE, SHAPE_BLOCK},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", ALLOCS_DELETE, SHAPE_BLOCK},
    {"_ZdlPvm", ALLOCS_DELETE_SIZED, SHAPE_BLOCK},
    {"_ZdlPvmSt11align_val_t", ALLOCS_DELETE_SIZED, SHAPE_BLOCK},
    {"_ZdlPvj", ALLOCS_DELETE_SIZED, SHAPE_BLOCK},
    {"_ZdlPvjSt11align_val_t", ALLOCS_DELETE_SIZED, SHAPE_BLOCK},
    {"_ZdaPv", ALLOCS_DELETE_ARRAY, SHAPE_BLOCK},
    {"_ZdaPvRKSt9nothrow_t", ALLOCS_DELETE_ARRAY, SHAPE_BLOCK},
    {"_ZdaPvSt11align_val_t", ALLOCS_DELETE_ARRAY, SHAPE_BLOCK},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", ALLOCS_DELETE_ARRAY, SHAPE_BLOCK},
    {"_ZdaPvm", ALLOCS_DELETE_ARRAY_SIZED, SHAPE_BLOCK},
    {"_ZdaPvmSt11align_val_t", ALLOCS_DELETE_ARRAY_SIZED, SHAPE_BLOCK},
    {"_ZdaPvj", ALLOCS_DELETE_ARRAY_SIZED, SHAPE_BLOCK},
    {"_ZdaPvjSt11align_val_t", ALLOCS_DELETE_ARRAY_SIZED, SHAPE_BLOCK},
};

const struct allocs_symbol *allocs_symbol_find(const char *name)
{
    if (name[0] == '_' && (name[1] != 'Z' || (name[2] != 'n' && name[2] != 'd')))
        return NULL; /* most of a large program's symbols */
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (symbols[i].name[0] == name[0] && !strcmp(symbols[i].name, name))
            return &symbols[i];
    return NULL;
}

const char *allocs_symbol_prototype(const char *name, unsigned *rank)
{
    static const char *const prototypes[] = {
        [SHAPE_SIZE] = "addr f(ulong);",
        [SHAPE_PAGES] = "addr f(ulong);",
        [SHAPE_COUNT_SIZE] = "addr f(ulong, ulong);",
        [SHAPE_ALIGNMENT_SIZE] = "addr f(ulong, ulong);",
        [SHAPE_SIZE_ALIGNMENT] = "addr f(ulong, ulong);",
        [SHAPE_RESULT_ALIGNMENT_SIZE] = "uint f(+addr*, ulong, ulong);",
        [SHAPE_BLOCK_SIZE] = "addr f(addr, ulong);",
        [SHAPE_BLOCK_COUNT_SIZE] = "addr f(addr, ulong, ulong);",
        [SHAPE_BLOCK] = "void f(addr);",
    };
    const struct allocs_symbol *symbol = allocs_symbol_find(name);
    if (!symbol)
        return NULL;
    *rank = (unsigned)(symbol - symbols);
    return prototypes[symbol->shape];
}

const char *allocs_function_name(enum allocs_function function)
{
    static const char *const names[ALLOCS_FUNCTIONS] = {
        [ALLOCS_MALLOC] = "malloc",
        [ALLOCS_CALLOC] = "calloc",
        [ALLOCS_REALLOC] = "realloc",
        [ALLOCS_REALLOCARRAY] = "reallocarray",
        [ALLOCS_NEW] = "new",
        [ALLOCS_NEW_ARRAY] = "new[]",
        [ALLOCS_VALLOC] = "valloc",
        [ALLOCS_PVALLOC] = "pvalloc",
        [ALLOCS_POSIX_MEMALIGN] = "posix_memalign",
        [ALLOCS_ALIGNED_ALLOC] = "aligned_alloc",
        [ALLOCS_MEMALIGN] = "memalign",
        [ALLOCS_NEW_ALIGNED] = "aligned new",
        [ALLOCS_NEW_ARRAY_ALIGNED] = "aligned new[]",
        [ALLOCS_FREE] = "free",
        [ALLOCS_FREE_SIZED] = "free_sized",
        [ALLOCS_DELETE] = "delete",
        [ALLOCS_DELETE_ARRAY] = "delete[]",
        [ALLOCS_DELETE_SIZED] = "sized delete",
        [ALLOCS_DELETE_ARRAY_SIZED] = "sized delete[]",
        [ALLOCS_UNSEEN] = "unseen",
        [ALLOCS_EXEC] = "exec",
    };
    return names[function];
}
