#include "sink/keys.h"

#include "sink/json_value.h"
#include "sink/words.h"

enum { MAX_KEYS = 16, MAX_NESTED_CALLERS = 64 };

static const char *const key_names[] = {
    [KEY_RESULT] = "result", [KEY_CALLER] = "caller",       [KEY_STACK] = "stack",
    [KEY_MODULE] = "module", [KEY_THREAD] = "thread",       [KEY_PROCESS] = "process",
    [KEY_LINE] = "line",     [KEY_STATEMENT] = "statement",
};

struct error *keys_add(key_list *keys, const char *name)
{
    struct key key = {.kind = KEY_VARIABLE, .name = name};
    if (keys->count == MAX_KEYS)
        return error_new("there can be at most %d keys", MAX_KEYS);
    VECTOR_EACH (earlier, keys)
        if (!strcmp(earlier->name, name))
            return NULL;
    for (size_t kind = KEY_RESULT; kind < COUNT_OF(key_names); kind++)
        if (!strcmp(name, key_names[kind]))
            key.kind = (enum key_kind)kind;
    if (!strncmp(name, "arg", 3) && name[3] && !name[3 + strspn(name + 3, "0123456789")]) {
        key.kind = KEY_ARGUMENT;
        key.argument = strtoul(name + 3, NULL, 10);
        if (!key.argument--)
            return error_new("arguments count from arg1; the result is 'result'");
    }
    VECTOR_PUSH(keys, key);
    return NULL;
}

void keys_begin_with_statement(key_list *keys)
{
    if (keys_find(keys, KEY_STATEMENT))
        return;
    VECTOR_PUSH(keys, (struct key){0});
    memmove(keys->items + 1, keys->items, (keys->count - 1) * sizeof *keys->items);
    keys->items[0] = (struct key){.kind = KEY_STATEMENT, .name = key_names[KEY_STATEMENT]};
}

const struct key *keys_find(const key_list *keys, enum key_kind kind)
{
    VECTOR_EACH (key, keys)
        if (key->kind == kind)
            return key;
    return NULL;
}

static void add_separator(struct buffer *out)
{
    if (out->size)
        buffer_add_text(out, " < ");
}

static void add_stack(const struct display *display, const struct call *call, struct buffer *out)
{
    for (size_t i = 0; i < display_stack_size(display, call); i++) {
        for (size_t inlined = 0; inlined < frame_function_count(&call->stack[i]); inlined++) {
            add_separator(out);
            words_add_function(out, &call->stack[i], inlined);
        }
    }
    for (size_t i = 0; i < display_app_size(display, call); i++) {
        add_separator(out);
        words_add_app_frame(out, call->stack[call->stack_size + i].location->positions);
    }
    const struct call *outer = out->size ? NULL : call_link_follow(call->parent);
    for (int left = MAX_NESTED_CALLERS; outer && left; left--) {
        add_separator(out);
        words_add_name(out, outer->probe->name);
        outer = call_link_follow(outer->parent);
    }
}

static void add_word(struct key_writer *writer, struct key *key, const struct call *call,
                     struct buffer *out)
{
    struct buffer *word = &writer->word;
    word->size = 0;
    if (key->kind == KEY_THREAD || key->kind == KEY_PROCESS) {
        buffer_add_unsigned(out, key->kind == KEY_THREAD ? call->thread : call->process);
        return;
    }
    if (key->kind == KEY_MODULE)
        words_add_name(word, call->probe->definition.module);
    else if (key->kind == KEY_CALLER)
        words_add_function(word, &(struct stack_frame){call->return_address, call->caller}, 0);
    else if (key->kind == KEY_STACK)
        add_stack(writer->display, call, word);
    else if (key->kind == KEY_STATEMENT)
        words_add_name(word, call->statement);
    else if (key->kind == KEY_LINE && call_line(call))
        words_add_line(word, call_line(call));

    key->was_seen |= word->size > 0;
    key->was_missed |= !word->size;
    if (!word->size)
        buffer_add_text(out, writer->json ? "null" : "-");
    else if (writer->json)
        json_add_string(out, buffer_text(word));
    else
        buffer_add(out, word->bytes, word->size);
}

static const struct value *find_variable(struct key_writer *writer, struct key *key,
                                         const struct call *call, struct value *value)
{
    struct named_values values;
    call_variables(call, &writer->arena, &values);
    for (size_t i = 0; i < values.count; i++) {
        if (!strcmp(values.items[i].name, key->name)) {
            key->was_seen = true;
            *value = values.items[i].value;
            return value;
        }
    }
    return NULL;
}

void key_writer_add_one(struct key_writer *writer, struct key *key, const struct call *call,
                        struct buffer *out)
{
    const struct render_limits *limits = &writer->display->limits;
    struct value result, variable;
    struct value_list arguments = {0};
    if (key->kind == KEY_ARGUMENT || key->kind == KEY_RESULT)
        arguments = call_values(call, &writer->arena, &result);

    const struct value *value = NULL;
    if (key->kind == KEY_ARGUMENT && key->argument < arguments.count)
        value = &arguments.items[key->argument];
    else if (key->kind == KEY_RESULT)
        value = &result;
    else if (key->kind == KEY_VARIABLE)
        value = find_variable(writer, key, call, &variable);

    if (!value)
        add_word(writer, key, call, out);
    else if (writer->json)
        json_add_value(out, value, limits);
    else
        words_add_result(out, value, limits);
    arena_reset(&writer->arena);
}

void key_writer_add(struct key_writer *writer, const struct call *call, struct buffer *out)
{
    size_t start = out->size;
    VECTOR_EACH (key, writer->keys) {
        if (!key_applies(key, call))
            continue;
        if (writer->json)
            json_add_key(out, key->name, out->size == start);
        else
            buffer_add_char(out, ' ');
        key_writer_add_one(writer, key, call, out);
    }
}

void key_writer_free(struct key_writer *writer)
{
    arena_free(&writer->arena);
    buffer_free(&writer->word);
}
