#include "record/definition.h"

#include "base/cursor.h"

static void add_text(struct buffer *out, const char *text)
{
    buffer_add(out, text, strlen(text) + 1);
}

void probe_definition_write(const struct probe_definition *probe, struct buffer *out)
{
    buffer_add_varint(out, probe->kind);
    buffer_add_varint(out, probe->qualified);
    add_text(out, probe->name);
    add_text(out, probe->module);
    add_text(out, probe->caller);
    buffer_add_varint(out, probe->prototype_size);
    buffer_add(out, probe->prototype, probe->prototype_size);
    if (probe->sql_role)
        buffer_add_varint(out, probe->sql_role);
}

bool probe_definition_read(const struct record *record, struct probe_definition *probe)
{
    struct cursor in = cursor_over(record->payload, record_payload_size(record));
    uint64_t kind = cursor_varint(&in);
    probe->kind = (enum probe_kind)kind;
    probe->qualified = cursor_varint(&in) & 1;
    probe->name = cursor_text(&in);
    probe->module = cursor_text(&in);
    probe->caller = cursor_text(&in);
    probe->prototype_size = cursor_varint(&in);
    probe->prototype = cursor_take(&in, probe->prototype_size);
    probe->sql_role = in.left ? (uint8_t)cursor_varint(&in) : SQL_ROLE_NONE;
    return !in.failed && kind <= PROBE_VARIABLE;
}

void location_definition_write(const struct location_definition *location, struct buffer *out)
{
    add_text(out, location->module);
    buffer_add_varint(out, location->offset);
    buffer_add_varint(out, location->count);
    for (size_t i = 0; i < location->count; i++) {
        const struct source_position *position = &location->positions[i];
        add_text(out, position->function);
        add_text(out, position->file);
        buffer_add_varint(out, position->line);
        buffer_add_varint(out, position->column);
    }
    buffer_add_varint(out, location->flags);
}

bool location_definition_read(const struct record *record, struct location_definition *location)
{
    struct cursor in = cursor_over(record->payload, record_payload_size(record));
    location->module = cursor_text(&in);
    location->offset = cursor_varint(&in);
    location->count = cursor_varint(&in);
    if (location->count == 0 || location->count > COUNT_OF(location->positions))
        return false;
    for (size_t i = 0; i < location->count; i++) {
        struct source_position *position = &location->positions[i];
        position->function = cursor_text(&in);
        position->file = cursor_text(&in);
        position->line = (uint32_t)cursor_varint(&in);
        position->column = (uint32_t)cursor_varint(&in);
    }
    location->flags = in.left ? (uint32_t)cursor_varint(&in) : 0; /* format 1 has none */
    return !in.failed;
}
