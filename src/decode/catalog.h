/* The probes and code locations that a stream has defined. Equal definitions are kept once, and
 * all live as long as the catalog. */
#pragma once

#include "proto/type.h"
#include "record/definition.h"

struct decoded_probe {
    struct probe_definition definition;
    const char *name;                  /* demangled, if that was asked for */
    const struct prototype *prototype; /* NULL if no values are captured */
    uint32_t index;                    /* counts from 0 without gaps, for tables */
    bool selected;
};

struct location {
    const char *module;
    uint64_t offset;
    uint32_t flags; /* enum location_flag */
    size_t count;
    struct source_position positions[]; /* as in struct location_definition */
};

struct catalog_options {
    bool demangle;

    /* Calls of other probes are ignored. NULL selects all. */
    bool (*selects)(void *context, const struct probe_definition *probe);
    void *context;
};

struct catalog;

struct catalog *catalog_new(const struct catalog_options *options);
void catalog_free(struct catalog *catalog);

/* These take a defining record, and return NULL if it is damaged or the catalog is full. */
const struct decoded_probe *catalog_add_probe(struct catalog *catalog, const struct record *record);
const struct location *catalog_add_location(struct catalog *catalog, const struct record *record);

/* A function that no record defines, with the arguments of `like`, which may be NULL. */
const struct decoded_probe *catalog_invent_probe(struct catalog *catalog, const char *name,
                                                 const struct decoded_probe *like);

/* The function that has a symbol, or "". */
static inline const char *location_function(const struct location *location)
{
    return location->positions[location->count - 1].function;
}
