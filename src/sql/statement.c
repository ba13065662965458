#include "sql/statement.h"

enum { MAX_ERROR = 512, LOG2_OF_WORD = 3 };

static const struct type character = {TYPE_INTEGER, LENS_CHAR, .size = 1, .alignment = 1};
static const struct type string = {TYPE_ARRAY, LENS_STRING, .alignment = 1, .target = &character,
                                   .is_path = true};
static const struct type pointer = {TYPE_POINTER, .size = sizeof(uint64_t), .alignment = 1,
                                    .target = &string};
static const struct parameter text_and_values = {.type = &pointer, .is_format = true};
static const struct abi_model model = {.name = "sql", .word_size = sizeof(uint64_t)};
static const struct prototype prototype = {
    .result = &pointer, .parameters = &text_and_values, .parameter_count = 1, .model = &model};

void sql_output_define(struct sql_output *output, struct catalog *catalog)
{
    static const char *const modules[SQL_DIALECTS] = {"mysql", "postgresql", "sqlite"};
    for (size_t i = 0; i < SQL_DIALECTS; i++)
        output->probes[i] = catalog_invent_probe(
            catalog, "sql",
            &(struct decoded_probe){.definition.module = modules[i], .prototype = &prototype});
}

static void add_head(struct buffer *out, enum payload_tag tag, uint64_t number)
{
    buffer_add_char(out, (char)(tag << 4 | sizeof number));
    buffer_add(out, &number, sizeof number);
}

static void add_bytes(struct buffer *out, struct sql_text text)
{
    add_head(out, text.is_cut ? PAYLOAD_BYTES_CUT : PAYLOAD_BYTES, text.size);
    buffer_add(out, text.bytes, text.size);
}

static bool begin_value(struct sql_values *values, enum payload_style style)
{
    if (values->count == PAYLOAD_MAX_CONVERSIONS) {
        values->has_more = true;
        return false;
    }
    values->count++;
    add_head(&values->items, PAYLOAD_CONVERSION,
             style << PAYLOAD_STYLE_SHIFT | (style == STYLE_STRING ? 0 : LOG2_OF_WORD));
    return true;
}

void sql_values_add_unknown(struct sql_values *values)
{
    if (begin_value(values, STYLE_SIGNED))
        add_head(&values->items, PAYLOAD_UNKNOWN, 0);
}

void sql_values_add_null(struct sql_values *values)
{
    if (begin_value(values, STYLE_ADDRESS))
        add_head(&values->items, PAYLOAD_ADDRESS, 0);
}

void sql_values_add_integer(struct sql_values *values, uint64_t integer, bool is_signed)
{
    if (begin_value(values, is_signed ? STYLE_SIGNED : STYLE_UNSIGNED))
        add_head(&values->items, PAYLOAD_NUMBER, integer);
}

void sql_values_add_real(struct sql_values *values, double real)
{
    if (begin_value(values, STYLE_REAL))
        add_bytes(&values->items, (struct sql_text){(const char *)&real, sizeof real, false});
}

void sql_values_add_text(struct sql_values *values, struct sql_text text)
{
    if (begin_value(values, STYLE_STRING))
        add_bytes(&values->items, text);
}

void sql_values_add_all(struct sql_values *values, const struct sql_values *more)
{
    values->has_more |= more->has_more || values->count + more->count > PAYLOAD_MAX_CONVERSIONS;
    if (values->count + more->count > PAYLOAD_MAX_CONVERSIONS)
        return;
    values->count += more->count;
    buffer_add(&values->items, more->items.bytes, more->items.size);
}

/* The calls that statements are made from are not shown, so nothing is inside them. */
static void find_parent(struct call *call)
{
    struct call *parent = call_link_follow(call->parent);
    while (parent && parent->probe->definition.sql_role)
        parent = call_link_follow(parent->parent);
    call->parent = call_link_to(parent);
    call->depth = parent ? parent->depth + 1 : 0;
}

struct statement *statement_new(struct sql_output *output, enum sql_dialect dialect,
                                enum statement_kind kind, struct sql_text text)
{
    struct statement *statement = NEW(struct statement);
    statement->kind = kind;
    statement->dialect = dialect;
    buffer_add(&statement->text, text.bytes, text.size);
    statement->text_is_cut = text.is_cut;

    struct call *call = &statement->call, origin = *output->origin;
    origin.entry.size = 0;
    call_copy(call, &origin);
    call->probe = output->probes[dialect];
    call->outcome = CALL_OPEN;
    call->inherited = false;
    call->delay_ns = 0;
    call->note.pointer = NULL;
    call->end_ns = statement->resumed_ns = call->start_ns;
    find_parent(call);
    return statement;
}

static const char *fold(struct statement *statement)
{
    struct sql_text text = statement_text(statement);
    if (statement->text_is_name)
        return text.bytes;
    sql_fold(statement->dialect, text.bytes, text.size, &statement->folded);
    buffer_add_text(&statement->folded, text.is_cut ? "..." : "");
    return buffer_text(&statement->folded);
}

void statement_announce(struct sql_output *output, struct statement *statement)
{
    if (statement->is_announced)
        return;
    statement->is_announced = true;
    output->has_shown = true;
    const struct sql_values *values = &statement->values;
    struct buffer *arguments = &statement->arguments;
    add_head(arguments, values->has_more ? PAYLOAD_LIST_CUT : PAYLOAD_LIST, 1 + values->count);
    add_bytes(arguments, statement_text(statement));
    buffer_add(arguments, values->items.bytes, values->items.size);

    struct call *call = &statement->call;
    call->entry = (struct captured){&prototype, (const uint8_t *)arguments->bytes, arguments->size};
    call->statement = output->folds ? fold(statement) : NULL;
    call->serial = ++*output->last_serial;
    sink_enter(output->next, call);
}

void statement_charge(const struct sql_output *output, struct statement *statement)
{
    if (output->now_ns <= statement->resumed_ns)
        return;
    statement->call.end_ns += output->now_ns - statement->resumed_ns;
    statement->call.delay_ns += MIN(output->delay_ns, output->now_ns - statement->resumed_ns);
    statement->resumed_ns = output->now_ns;
}

void statement_fail(struct statement *statement, const char *message, size_t size)
{
    if (!statement->failed)
        buffer_add(&statement->error, message, MIN(size, MAX_ERROR));
    statement->failed = statement->is_settled = true;
}

static void leave(struct sql_output *output, struct statement *statement, enum call_outcome outcome)
{
    struct call *call = &statement->call;
    bool is_shown =
        statement->kind == STATEMENT_RUN ||
        (statement->kind == STATEMENT_PREPARE && (statement->failed || outcome != CALL_RETURNED));
    if (is_shown) {
        statement_announce(output, statement);
        struct sql_text error = {statement->error.bytes, statement->error.size, false};
        output->scratch.size = 0;
        add_bytes(&output->scratch, !statement->failed ? sql_text_of("ok")
                                    : error.size       ? error
                                                       : sql_text_of("error"));
        call->returned = (struct captured){&prototype, (const uint8_t *)output->scratch.bytes,
                                           output->scratch.size};
        call->return_variables = (struct variables){0};
        call->outcome = outcome;
        call->failed = statement->failed;
        call->error_number = 0;
        call->end_thread = call->thread;
        call->self_ns = call_duration(call);
        output->next->leave(output->next, call);
    }
    statement_free(statement);
}

void statement_end(struct sql_output *output, struct statement *statement)
{
    leave(output, statement, CALL_RETURNED);
}

void statement_abandon(struct sql_output *output, struct statement *statement,
                       enum call_outcome outcome)
{
    if (!statement->is_settled)
        statement_charge(output, statement);
    leave(output, statement, statement->is_settled ? CALL_RETURNED : outcome);
}

void statement_free(struct statement *statement)
{
    buffer_free(&statement->call.kept);
    buffer_free(&statement->text);
    buffer_free(&statement->values.items);
    buffer_free(&statement->error);
    buffer_free(&statement->arguments);
    buffer_free(&statement->folded);
    free(statement);
}
