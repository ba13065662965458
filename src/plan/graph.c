#include "plan/graph.h"

#include "plan/nameable.h"

#include <string.h>

enum {
    /* Debug information can reach a whole program's types from one pointer. Beyond these,
     * pointers to further structs are shown as addresses. */
    GRAPH_MAX_NODES = 4096,
    GRAPH_MAX_DEPTH = 4 * PAYLOAD_MAX_DEPTH,

    BIT_SET_MAX_SIZE = 4096,
};

static uint32_t add_type(struct graph *graph, const struct type *type, bool as_bits);

static uint32_t add_node(struct graph *graph, struct capture_node node)
{
    VECTOR_PUSH(&graph->nodes, node);
    return graph->nodes.count - 1;
}

static uint32_t add_unknown(struct graph *graph)
{
    return add_node(graph, (struct capture_node){.kind = NODE_UNKNOWN});
}

uint32_t graph_add_blob(struct graph *graph, uint32_t size)
{
    return add_node(graph, (struct capture_node){
                               .kind = NODE_BYTES,
                               .size = 1,
                               .limit = MIN(size, BIT_SET_MAX_SIZE),
                               .extent = size,
                               .length = {SOURCE_CONSTANT, .offset = size},
                           });
}

struct capture_integer graph_integer(const struct type *type, bool through_pointer)
{
    type = type_without_names(type);
    bool behind_pointer =
        through_pointer && type->kind == TYPE_POINTER && type->target->kind == TYPE_INTEGER;
    if (behind_pointer)
        type = type->target;
    if (type->kind != TYPE_INTEGER && type->kind != TYPE_POINTER)
        return (struct capture_integer){0};
    uint8_t size = MIN(type->size, sizeof(uint64_t));
    return (struct capture_integer){
        .size = size,
        .bits = 8 * size,
        .is_signed = type->kind == TYPE_INTEGER && type->is_signed,
        .behind_pointer = behind_pointer,
    };
}

/* Leaves no source if the length cannot be known in this phase. */
static void set_length(struct graph *graph, struct capture_node *node, const struct length *length)
{
    const struct prototype *prototype = graph->sources->prototype;
    node->until_zero = length->until_zero;
    node->length_is_end = length->is_end;
    if (length->source == LENGTH_NONE) {
        node->length.kind = SOURCE_ENDLESS;
    } else if (length->source == LENGTH_CONSTANT || length->source == LENGTH_FIELD) {
        node->length.kind = length->source == LENGTH_FIELD ? SOURCE_FIELD : SOURCE_CONSTANT;
        node->length.offset = MIN(length->value, UINT32_MAX);
    } else if (length->source == LENGTH_PARAMETER && length->value < prototype->parameter_count) {
        node->length = sources_parameter(graph->sources, length->value, graph->phase);
        node->integer = graph_integer(prototype->parameters[length->value].type, true);
    } else if (length->source == LENGTH_RESULT && graph->phase == CAPTURE_RETURN) {
        node->length = sources_result(graph->sources);
        node->integer = graph_integer(prototype->result, true);
    }
    if (length->times && length->times <= prototype->parameter_count) {
        node->times = sources_parameter(graph->sources, length->times - 1, graph->phase);
        node->times_integer = graph_integer(prototype->parameters[length->times - 1].type, true);
    }
    if (length->at_most && length->at_most <= prototype->parameter_count) {
        node->cap = sources_parameter(graph->sources, length->at_most - 1, graph->phase);
        node->cap_integer = graph_integer(prototype->parameters[length->at_most - 1].type, true);
    } else if (length->shares_result && graph->phase == CAPTURE_RETURN) {
        node->cap = sources_result(graph->sources);
        node->cap_integer = graph_integer(prototype->result, true);
        node->cap_is_shared = true;
    }
}

static uint32_t add_array(struct graph *graph, const struct type *type, bool as_bits)
{
    struct capture_node node = {
        .kind = NODE_BYTES, .size = type->target->size, .extent = type->size};
    set_length(graph, &node, &type->length);
    if (node.size && type->lens == LENS_STRING) {
        node.limit = MAX(graph->limits.string, type->is_path ? graph->limits.path : 0);
    } else if (node.size && (type->lens == LENS_SIGSET || type->lens == LENS_FD_SET || as_bits)) {
        node.length_in_bits = type->lens == LENS_FD_SET;
        node.limit = BIT_SET_MAX_SIZE / node.size;
    } else if (node.size == 1 && type->lens == LENS_SOCKADDR) {
        node.kind = NODE_SOCKADDR;
        node.limit = CAPTURE_SOCKADDR_MAX;
    } else {
        node.kind = NODE_ARRAY;
        node.limit = graph->limits.array;
        if (type->target->lens == LENS_HIDE)
            node.length = (struct capture_source){.kind = SOURCE_CONSTANT};
        node.target = graph_add_type(graph, type->target, NULL);
    }
    if (node.length.kind == SOURCE_CONSTANT)
        node.limit = MIN(node.limit, node.length.offset);
    return add_node(graph, node);
}

static struct capture_node compile_field(struct graph *graph, const struct field *field,
                                         uint32_t struct_size)
{
    struct capture_node node = {
        .kind = NODE_FIELD,
        .is_hidden = field->type->lens == LENS_HIDE,
        .size = field->offset,
        .integer = graph_integer(field->type, true),
    };
    uint32_t size = field->type->size;
    bool is_bit_field = field->bit_size && field->type->kind == TYPE_INTEGER;
    if (is_bit_field) {
        node.size += field->bit_offset / 8;
        node.integer.shift = field->bit_offset % 8;
        node.integer.bits = field->bit_size;
        node.integer.size = size = (node.integer.shift + field->bit_size + 7) / 8;
    }

    bool is_sound =
        (uint64_t)node.size + size <= struct_size && node.integer.size <= sizeof(uint64_t);
    if (!is_sound)
        node.integer.size = 0;
    if (node.is_hidden)
        return node;
    if (!is_sound)
        node.target = add_unknown(graph);
    else if (is_bit_field)
        node.target = add_node(graph, (struct capture_node){NODE_INTEGER, .integer = node.integer});
    else
        node.target = graph_add_type(graph, field->type, field->name);
    return node;
}

/* A type with another lens is a copy that shares the fields, so those identify a struct. */
static uintptr_t find_struct(const struct graph *graph, const struct type *type)
{
    return type->field_count ? (uintptr_t)map_get(&graph->structs, (uintptr_t)type->fields) : 0;
}

static uint32_t add_struct(struct graph *graph, const struct type *type)
{
    uintptr_t found = find_struct(graph, type);
    if (found) {
        graph->shares_nodes = true;
        return found - 1;
    }

    uint32_t index = graph->nodes.count;
    add_node(graph,
             (struct capture_node){NODE_STRUCT, .target = index + 1, .limit = type->field_count});
    if (type->field_count)
        map_put(&graph->structs, (uintptr_t)type->fields, (void *)((uintptr_t)index + 1));
    for (size_t i = 0; i < type->field_count; i++)
        add_unknown(graph);
    const struct type *outer = graph->enclosing;
    graph->enclosing = type;
    for (size_t i = 0; i < type->field_count; i++) {
        struct capture_node field = compile_field(graph, &type->fields[i], type->size);
        graph->nodes.items[index + 1 + i] = field;
    }
    graph->enclosing = outer;
    return index;
}

/* A call that has not returned selects as if it had failed. */
static void set_selector(struct graph *graph, struct capture_node *node,
                         struct discriminant selector)
{
    const struct type *enclosing = graph->enclosing;
    if (selector.source == SELECTOR_TAG) {
        node->length = (struct capture_source){SOURCE_TAG, .offset = selector.index};
        node->integer = (struct capture_integer){selector.size, .bits = selector.bits};
    } else if (selector.source == SELECTOR_FIELD) {
        node->length = (struct capture_source){SOURCE_FIELD, .offset = selector.index};
        if (enclosing && selector.index < enclosing->field_count)
            node->integer = graph_integer(enclosing->fields[selector.index].type, true);
    } else if (selector.source == SELECTOR_RESULT && graph->phase == CAPTURE_ENTRY) {
        node->length.kind = SOURCE_IMMEDIATE;
        memset(node->length.immediate, 0xff, sizeof node->length.immediate);
        node->integer = graph_integer(graph->sources->prototype->result, false);
    } else {
        set_length(
            graph, node,
            &(struct length){selector.source == SELECTOR_RESULT ? LENGTH_RESULT : LENGTH_PARAMETER,
                             .value = selector.index});
    }
}

/* A constant as the selector would read it. */
static uint64_t as_selector(struct capture_integer selector, uint64_t constant)
{
    unsigned spare = selector.bits ? 64 - selector.bits : 0;
    constant <<= spare;
    return selector.is_signed ? (uint64_t)((int64_t)constant >> spare) : constant >> spare;
}

static uint32_t add_variant(struct graph *graph, const struct type *type)
{
    uint32_t index = graph->nodes.count;
    struct capture_node node = {NODE_VARIANT, .target = index + 1, .limit = type->field_count};
    set_selector(graph, &node, type->selector);
    add_node(graph, node);
    bool has_outputs = false;
    for (size_t i = 0; i < type->field_count; i++) {
        add_unknown(graph);
        has_outputs |= type->fields[i].is_output;
    }
    for (size_t i = 0; i < type->field_count; i++) {
        const struct field *field = &type->fields[i];
        bool is_default = !field->range.first && field->range.last == UINT64_MAX;
        bool is_repeated = i && field->type == field[-1].type;
        struct capture_node choice = {
            NODE_CASE,
            .is_hidden = field->type->kind == TYPE_VOID && type->selector.source != SELECTOR_TAG,
            .is_input = has_outputs && !field->is_output,
            .size = field->offset,
            .target = is_repeated ? graph->nodes.items[index + i].target
                                  : add_type(graph, field->type, false),
            .first = as_selector(node.integer, field->range.first),
            .last = is_default ? UINT64_MAX : as_selector(node.integer, field->range.last),
        };
        graph->nodes.items[index + 1 + i] = choice;
    }
    return index;
}

static bool is_worth_following(const struct graph *graph, const struct type *target)
{
    if (target->kind == TYPE_VOID || target->lens == LENS_HIDE || graph->depth > GRAPH_MAX_DEPTH)
        return false;
    while (target->kind == TYPE_ARRAY)
        target = target->target;
    return target->kind != TYPE_STRUCT || graph->nodes.count < GRAPH_MAX_NODES ||
           find_struct(graph, target);
}

static uint32_t add_by_kind(struct graph *graph, const struct type *type, bool as_bits)
{
    switch (type->kind) {
    case TYPE_INTEGER:
        if (type->size > sizeof(uint64_t))
            return graph_add_blob(graph, type->size);
        return add_node(graph,
                        (struct capture_node){NODE_INTEGER, .integer = graph_integer(type, false)});
    case TYPE_REAL:
        return graph_add_blob(graph, type->format == REAL_X87 ? MIN(type->size, PAYLOAD_X87_SIZE)
                                                              : type->size);
    case TYPE_POINTER:
        if (!is_worth_following(graph, type->target))
            return add_node(graph, (struct capture_node){.kind = NODE_ADDRESS});
        return add_node(graph,
                        (struct capture_node){NODE_POINTER, .null_is_empty = type->null_is_empty,
                                              .target = add_type(graph, type->target, as_bits)});
    case TYPE_ARRAY:
        return add_array(graph, type, as_bits);
    case TYPE_STRUCT:
        return as_bits ? graph_add_blob(graph, type->size) : add_struct(graph, type);
    case TYPE_VARIANT:
        return add_variant(graph, type);
    default:
        return add_unknown(graph);
    }
}

/* A bitvec takes an array or a struct as one run of bytes. */
static uint32_t add_type(struct graph *graph, const struct type *type, bool as_bits)
{
    graph->depth++;
    as_bits = type->lens == LENS_BITVEC || (as_bits && type->lens == LENS_PLAIN);
    uint32_t index = add_by_kind(graph, type, as_bits);
    graph->depth--;
    return index;
}

uint32_t graph_add_type(struct graph *graph, const struct type *type, const char *name)
{
    uint32_t index = add_type(graph, type, false);
    graph->nodes.items[index].has_name =
        graph->limits.names &&
        (nameable_is_descriptor(type, name) || nameable_is_stream(type, name));
    return index;
}

void graph_free(struct graph *graph)
{
    VECTOR_FREE(&graph->nodes);
    map_free(&graph->structs);
}
