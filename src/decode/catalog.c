#include "decode/catalog.h"

#include "base/arena.h"
#include "base/demangle.h"
#include "base/map.h"
#include "proto/codec.h"

enum { CATALOG_MAX_BYTES = 256 << 20 };

struct catalog {
    struct catalog_options options;
    struct arena arena;
    struct name_map probes, locations; /* by payload */
    uint32_t probe_count;
    size_t bytes;
};

struct catalog *catalog_new(const struct catalog_options *options)
{
    struct catalog *catalog = NEW(struct catalog);
    catalog->options = *options;
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    name_map_free(&catalog->probes);
    name_map_free(&catalog->locations);
    arena_free(&catalog->arena);
    free(catalog);
}

static const char *shown_name(struct catalog *catalog, const char *name)
{
    char *plain = catalog->options.demangle ? demangle(name, true) : NULL;
    if (plain)
        name = arena_string(&catalog->arena, plain);
    free(plain);
    return name;
}

static const struct record *keep(struct catalog *catalog, const struct record *record)
{
    if (catalog->bytes > CATALOG_MAX_BYTES)
        return NULL;
    catalog->bytes += record->size;
    return arena_copy(&catalog->arena, record, record->size);
}

const struct decoded_probe *catalog_add_probe(struct catalog *catalog, const struct record *record)
{
    size_t size = record_payload_size(record);
    struct decoded_probe *probe = name_map_get(&catalog->probes, record->payload, size);
    if (probe)
        return probe;
    struct probe_definition definition;
    record = keep(catalog, record);
    if (!record || !probe_definition_read(record, &definition))
        return NULL;

    const struct catalog_options *options = &catalog->options;
    probe = ARENA_NEW(&catalog->arena, struct decoded_probe);
    probe->definition = definition;
    probe->name = shown_name(catalog, definition.name);
    probe->index = catalog->probe_count++;
    probe->selected = !options->selects || options->selects(options->context, &definition);
    if (definition.prototype_size) {
        struct error *error = prototype_decode(definition.prototype, definition.prototype_size,
                                               &catalog->arena, &probe->prototype);
        if (error)
            probe->prototype = NULL; /* its values are shown as unknown */
        error_free(error);
    }
    name_map_put(&catalog->probes, record->payload, size, probe);
    return probe;
}

const struct decoded_probe *catalog_invent_probe(struct catalog *catalog, const char *name,
                                                 const struct decoded_probe *like)
{
    struct decoded_probe *probe = ARENA_NEW(&catalog->arena, struct decoded_probe);
    probe->name = arena_string(&catalog->arena, name);
    probe->definition = (struct probe_definition){.kind = PROBE_ENTRY,
                                                  .name = probe->name,
                                                  .module = like ? like->definition.module : "",
                                                  .caller = ""};
    probe->prototype = like ? like->prototype : NULL;
    probe->index = catalog->probe_count++;
    probe->selected = true;
    return probe;
}

const struct location *catalog_add_location(struct catalog *catalog, const struct record *record)
{
    size_t size = record_payload_size(record);
    struct location *location = name_map_get(&catalog->locations, record->payload, size);
    if (location)
        return location;
    struct location_definition definition;
    record = keep(catalog, record);
    if (!record || !location_definition_read(record, &definition))
        return NULL;

    location = arena_take(&catalog->arena,
                          sizeof *location + definition.count * sizeof *location->positions);
    location->module = definition.module;
    location->offset = definition.offset;
    location->flags = definition.flags;
    location->count = definition.count;
    for (size_t i = 0; i < definition.count; i++) {
        location->positions[i] = definition.positions[i];
        if (!(definition.flags & LOCATION_APPLICATION))
            location->positions[i].function = shown_name(catalog, definition.positions[i].function);
    }
    name_map_put(&catalog->locations, record->payload, size, location);
    return location;
}
