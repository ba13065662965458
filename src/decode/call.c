#include "decode/call.h"

struct variable {
    const struct decoded_probe *probe;
    size_t size;
    uint8_t payload[];
};

static const struct value unknown = {.kind = VALUE_UNKNOWN};

static const struct source_position *line_in_program(const struct location *location)
{
    if (!location ||
        (location->flags & (LOCATION_PROGRAM | LOCATION_INTERPRETER)) != LOCATION_PROGRAM)
        return NULL;

    /* A function that a system header has inlined is not the program's own. */
    static const char system_headers[] = "/usr/include/", toolchains[] = "/usr/lib/";
    for (size_t i = 0; i < location->count; i++) {
        const struct source_position *position = &location->positions[i];
        if (*position->file && position->line &&
            strncmp(position->file, system_headers, strlen(system_headers)) != 0 &&
            strncmp(position->file, toolchains, strlen(toolchains)) != 0)
            return position;
    }
    return NULL;
}

const struct source_position *call_line(const struct call *call)
{
    for (size_t i = 0; i < call->app_size; i++)
        if (!(call->stack[call->stack_size + i].location->flags & LOCATION_LIBRARY))
            return call->stack[call->stack_size + i].location->positions;
    if (call->app_size)
        return call->stack[call->stack_size].location->positions;
    const struct source_position *line = line_in_program(call->caller);
    for (size_t i = 0; !line && i < call->stack_size; i++)
        line = line_in_program(call->stack[i].location);
    return line;
}

void call_keep(struct call *call)
{
    struct buffer *kept = &call->kept;
    size_t stack_bytes = (call->stack_size + call->app_size) * sizeof *call->stack;
    kept->size = 0;
    buffer_reserve(kept, stack_bytes + call->entry_variables.size + call->entry.size);
    buffer_add(kept, call->stack, stack_bytes);
    buffer_add(kept, call->entry_variables.bytes, call->entry_variables.size);
    buffer_add(kept, call->entry.bytes, call->entry.size);
    call->stack = (const struct stack_frame *)kept->bytes;
    call->entry_variables.bytes = (const uint8_t *)kept->bytes + stack_bytes;
    call->entry.bytes = call->entry_variables.bytes + call->entry_variables.size;
}

void call_copy(struct call *to, const struct call *from)
{
    struct buffer kept = to->kept;
    *to = *from;
    to->kept = kept;
    call_keep(to);
}

struct value_list call_entry_values(const struct call *call, struct arena *arena)
{
    const struct captured *entry = &call->entry;
    if (UNLIKELY(!entry->prototype))
        return (struct value_list){&unknown, 1};
    return values_at_entry(entry->prototype, entry->bytes, entry->size, arena);
}

struct value_list call_preview_values(const struct call *call, struct arena *arena)
{
    const struct captured *entry = &call->entry;
    return entry->prototype ? values_in_preview(entry->prototype, entry->bytes, entry->size, arena)
                            : (struct value_list){0};
}

static struct value_list read_return(const struct call *call, const struct captured *captured,
                                     struct arena *arena, struct value *result,
                                     struct value_list *outputs)
{
    size_t entry_size = call->entry.prototype == captured->prototype ? call->entry.size : 0;
    struct payloads payloads = {call->entry.bytes, captured->bytes, entry_size, captured->size};
    if (LIKELY(captured->prototype))
        return values_at_return(captured->prototype, &payloads, arena, result, outputs);
    *result = unknown;
    return (struct value_list){0};
}

struct value_list call_return_values(const struct call *call, struct arena *arena,
                                     struct value *result)
{
    if (LIKELY(!call->is_span))
        return read_return(call, &call->returned, arena, result, NULL);
    struct value_list late = read_return(call, &call->postponed, arena, result, NULL);
    if (call->returned.prototype)
        read_return(call, &call->returned, arena, result, NULL);
    else
        *result = (struct value){.kind = VALUE_VOID};
    return late;
}

struct value_list call_outputs(const struct call *call, struct arena *arena)
{
    const struct prototype *prototype = call->returned.prototype;
    struct value_list outputs = {0};
    if (call->outcome == CALL_RETURNED && !call->failed && prototype &&
        prototype_has_outputs(prototype))
        read_return(call, &call->returned, arena, &(struct value){0}, &outputs);
    return outputs;
}

struct value_list call_values(const struct call *call, struct arena *arena, struct value *result)
{
    struct value_list early = call_entry_values(call, arena);
    *result = unknown;
    struct value_list late = call->outcome == CALL_RETURNED
                                 ? call_return_values(call, arena, result)
                                 : call_preview_values(call, arena);
    if (!late.count)
        return early;
    if (!early.count)
        return late;
    struct value *all = arena_take(arena, (early.count + late.count) * sizeof *all);
    memcpy(all, early.items, early.count * sizeof *all);
    memcpy(all + early.count, late.items, late.count * sizeof *all);
    return (struct value_list){all, early.count + late.count};
}

void variables_add(struct buffer *run, const struct decoded_probe *variable, const uint8_t *payload,
                   size_t size)
{
    buffer_add(run, &(struct variable){variable, size}, sizeof(struct variable));
    buffer_add(run, payload, size);
    buffer_add_repeated(run, 0, align_up(size, _Alignof(struct variable)) - size);
}

static void set_named(struct named_values *values, const char *name, struct value value)
{
    size_t at = 0;
    while (at < values->count && strcmp(values->items[at].name, name) != 0)
        at++;
    if (at == CALL_MAX_VARIABLES)
        return;
    values->items[at] = (struct named_value){name, value};
    values->count = MAX(values->count, at + 1);
}

void variables_read(struct variables run, struct arena *arena, struct named_values *values)
{
    for (size_t at = 0; at < run.size;) {
        const struct variable *variable = (const struct variable *)(run.bytes + at);
        const struct prototype *prototype = variable->probe->prototype;
        struct value_list list = {0};
        if (prototype)
            list = values_at_entry(prototype, variable->payload, variable->size, arena);
        set_named(values, variable->probe->name, list.count ? list.items[0] : unknown);
        at += sizeof *variable + align_up(variable->size, _Alignof(struct variable));
    }
}

void call_variables(const struct call *call, struct arena *arena, struct named_values *values)
{
    values->count = 0;
    variables_read(call->entry_variables, arena, values);
    if (call->outcome == CALL_RETURNED)
        variables_read(call->return_variables, arena, values);
}
