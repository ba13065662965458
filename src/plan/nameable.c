#include "plan/nameable.h"

#include <fnmatch.h>

static bool matches(const char *name, const char *const *patterns)
{
    while (name && *name == '_')
        name++;
    for (; name && *patterns; patterns++)
        if (!fnmatch(*patterns, name, 0))
            return true;
    return false;
}

bool nameable_is_descriptor(const struct type *type, const char *name)
{
    static const char *const names[] = {"*fd",   "fd[0-9]", "fd_in", "fd_out", "fdin",
                                        "fdout", "fildes",  "sock",  NULL};
    static const char *const bounds[] = {"max*", "low*", NULL};
    return type->kind == TYPE_INTEGER && type->size == sizeof(int32_t) &&
           (type->is_descriptor || (matches(name, names) && !matches(name, bounds)));
}

bool nameable_is_stream(const struct type *type, const char *name)
{
    static const char *const names[] = {"stream", "fp", "file", "f", NULL};
    return type->kind == TYPE_POINTER && type->target->kind == TYPE_VOID &&
           (type->is_stream || matches(name, names));
}
