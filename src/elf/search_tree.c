/* The archives of elfutils 0.192 call these wrappers of <search.h>, but do not contain them. Its
 * trees start with their root. */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

typedef int comparison(const void *, const void *);

void *eu_tsearch(const void *key, void **root, comparison *compare)
{
    return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, comparison *compare)
{
    return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, comparison *compare)
{
    return tdelete(key, root, compare);
}

void eu_search_tree_init(void **root)
{
    *root = NULL;
}

void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
    tdestroy(*root, free_node);
    *root = NULL;
}

#endif
