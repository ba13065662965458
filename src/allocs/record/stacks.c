#include "allocs/record/stacks.h"

#include "record/definition.h"

static uint32_t number_in(const struct map *map, uint64_t key)
{
    return (uint32_t)(uintptr_t)map_get(map, key);
}

/* The next number, or 0 if there are too many. */
static uint32_t number_anew(struct map *map, uint64_t key)
{
    if (map->count + 1 >= ALLOCS_MAX_DEFINITIONS)
        return 0;
    map_put(map, key, (void *)(map->count + 1));
    return (uint32_t)map->count;
}

void stack_table_locate(struct stack_table *table, struct allocs_writer *writer,
                        const struct record *record)
{
    struct location_definition location;
    if (!location_definition_read(record, &location))
        return;
    uint64_t hash = hash_bytes(record->payload, record_payload_size(record));
    uint32_t place = number_in(&table->place_named, hash);
    if (!place && (place = number_anew(&table->place_named, hash)))
        allocs_write_place(writer, &(struct allocs_place){
                                       .module = location.module,
                                       .symbol = location.positions[location.count - 1].function,
                                       .file = location.positions[0].file,
                                       .offset = location.offset,
                                       .line = location.positions[0].line});
    uint32_t former = number_in(&table->place_at, record->address);
    if (former && former != place)
        map_free(&table->by_addresses);
    if (place)
        map_put(&table->place_at, record->address, (void *)(uintptr_t)place);
    else
        map_remove(&table->place_at, record->address);
}

static address_t frame_at(const struct record *record, size_t index)
{
    address_t address;
    memcpy(&address, record->payload + index * sizeof address, sizeof address);
    return address;
}

static uint32_t find_by_places(struct stack_table *table, struct allocs_writer *writer,
                               const struct record *record, size_t count)
{
    uint64_t hash = count;
    table->places.count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t place = number_in(&table->place_at, frame_at(record, i));
        VECTOR_PUSH(&table->places, place);
        hash = hash_mix(hash_mix(hash, 0), place);
    }
    uint32_t stack = number_in(&table->by_places, hash);
    if (!stack && (stack = number_anew(&table->by_places, hash)))
        allocs_write_stack(writer, table->places.items, count);
    return stack;
}

uint32_t stack_table_find(struct stack_table *table, struct allocs_writer *writer,
                          const struct record *record)
{
    size_t count = MIN(record_payload_size(record) / sizeof(address_t), ALLOCS_MAX_DEPTH);
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = hash_mix(hash, frame_at(record, i));
    uint32_t stack = number_in(&table->by_addresses, hash);
    if (UNLIKELY(!stack) && (stack = find_by_places(table, writer, record, count)))
        map_put(&table->by_addresses, hash, (void *)(uintptr_t)stack);
    return stack;
}

void stack_table_free(struct stack_table *table)
{
    map_free(&table->place_at);
    map_free(&table->place_named);
    map_free(&table->by_addresses);
    map_free(&table->by_places);
    VECTOR_FREE(&table->places);
}
