#include "proto/builtin.h"

#include <string.h>

static int compare(size_t index, enum builtin_kind kind, const char *name, size_t length)
{
    const char *record = builtin_records + builtin_offsets[index];
    if (*record != (char)kind)
        return *record - (char)kind;
    int order = strncmp(record + 1, name, length);
    return order ? order : record[1 + length] - ' ';
}

const char *builtin_find(enum builtin_kind kind, const char *name, size_t length, const char *abi)
{
    if (memchr(name, ' ', length))
        return NULL;
    size_t low = 0;
    for (size_t high = builtin_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare(middle, kind, name, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < builtin_count && !compare(low, kind, name, length); low++) {
        const char *its_abi = builtin_records + builtin_offsets[low] + length + 2;
        size_t abi_length = strcspn(its_abi, " ");
        if (*its_abi == '~' || (!strncmp(its_abi, abi, abi_length) && !abi[abi_length]))
            return its_abi + abi_length + 1;
    }
    return NULL;
}
