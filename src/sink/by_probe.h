/* A pointer for each probe. All zeroes is empty. */
#pragma once

#include "base/vector.h"
#include "decode/catalog.h"

typedef VECTOR(void *) by_probe;

static inline void **by_probe_slot(by_probe *table, const struct decoded_probe *probe)
{
    while (UNLIKELY(probe->index >= table->count))
        VECTOR_PUSH(table, NULL);
    return &table->items[probe->index];
}
