#include "filter/clones.h"

#include <string.h>

/* Gives what follows one such suffix, or NULL. */
static const char *after_suffix(const char *at)
{
    static const char suffixes[][14] = {".constprop", ".isra",        ".lto_priv", ".llvm",
                                        ".__uniq",    ".specialized", ".argelim",  ".argprom"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t length = strlen(suffixes[i]);
        if (strncmp(at, suffixes[i], length) != 0)
            continue;
        at += length;
        size_t digits = *at == '.' ? strspn(at + 1, "0123456789") : 0;
        return digits ? at + 1 + digits : at;
    }
    return NULL;
}

size_t clone_origin_length(const char *symbol)
{
    const char *dot = strchr(symbol, '.'), *at = dot;
    while (at && *at)
        at = after_suffix(at);
    return at ? dot - symbol : 0;
}

bool is_cold_part(const char *symbol)
{
    const char *found = strstr(symbol, ".cold");
    return found && (found[5] == '\0' || found[5] == '.');
}
