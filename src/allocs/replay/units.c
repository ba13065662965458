#include "allocs/replay/units.h"

#include <stdio.h>

/* About three digits. `units` end with NULL. */
static struct amount scale(uint64_t count, double step, const char *const *units)
{
    double value = (double)count;
    size_t unit = 0;
    for (; value >= step - 0.5 && units[unit + 1]; unit++)
        value /= step;
    bool is_exact = value == (double)(uint64_t)value;
    int decimals = is_exact || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct amount amount;
    snprintf(amount.text, sizeof amount.text, "%.*f %s", decimals, value, units[unit]);
    return amount;
}

struct amount amount_of_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    return scale(bytes, 1024, units);
}

struct amount amount_of_time(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    return scale(ns, 1000, units);
}
