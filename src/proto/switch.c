/* switch[ENUM](SELECTOR, LABEL, LABEL = TYPE, FIRST ... LAST = +TYPE, default = TYPE) */
#include "proto/parser.h"

enum { MAX_CASES = 1024 };

static bool parse_selector(struct parser *parser, struct discriminant *selector)
{
    uint64_t number;
    if (token_is(&parser->lexer.token, "retval")) {
        selector->source = SELECTOR_RESULT;
    } else if (token_is_numbered(&parser->lexer.token, "elt", &number) && number) {
        *selector = (struct discriminant){SELECTOR_FIELD, .index = MIN(number - 1, UINT32_MAX)};
    } else {
        selector->source = SELECTOR_PARAMETER;
        return parser_argument(parser, &selector->index);
    }
    parser->last_reference = parser_take(parser);
    return true;
}

static bool parse_label(struct parser *parser, const constant_list *names, field_list *cases)
{
    struct case_range range = {0, UINT64_MAX};
    if (cases->count == MAX_CASES)
        parser_fail(parser, &parser->lexer.token, "a switch has at most %d labels", MAX_CASES);
    if (!parser_accept_word(parser, "default") && parser_integer(parser, names, &range.first)) {
        range.last = range.first;
        if (parser_accept(parser, TOKEN_ELLIPSIS))
            parser_integer(parser, names, &range.last);
    }
    VECTOR_PUSH(cases, (struct field){.range = range});
    return !parser->fault;
}

static bool parse_case(struct parser *parser, const constant_list *names, field_list *cases)
{
    size_t first = cases->count;
    while (parse_label(parser, names, cases) && parser_accept(parser, ','))
        continue;
    if (parser->fault || !parser_expect(parser, '='))
        return false;
    bool is_output = parser_accept(parser, '+');
    struct token at = parser->lexer.token;
    const struct type *type = declarator_type(parser);
    if (type && type_is_only_declared(type))
        parser_fail(parser, &at, "this struct is not defined yet, so only a pointer to it will do");
    for (size_t i = first; type && i < cases->count; i++) {
        cases->items[i].type =
            i == first ? declarator_decayed(parser->maker, type) : cases->items[first].type;
        cases->items[i].is_output = is_output;
    }
    return type && !parser->fault;
}

const struct type *switch_parse(struct parser *parser)
{
    struct type variant = {TYPE_VARIANT, .size = 1, .alignment = 1};
    constant_list names = {0};
    if (parser_accept(parser, '[')) {
        const struct type *named = declarator_type(parser);
        if (!named || !parser_expect(parser, ']'))
            return NULL;
        names = (constant_list){(struct constant *)named->constants, named->constant_count, 0};
    }
    if (!parser_expect(parser, '(') || !parse_selector(parser, &variant.selector) ||
        !parser_expect(parser, ','))
        return NULL;

    field_list cases = {0};
    while (parse_case(parser, &names, &cases) && parser_accept(parser, ','))
        continue;
    bool is_good = !parser->fault && parser_expect(parser, ')');
    for (size_t i = 0; is_good && i < cases.count; i++) {
        variant.size = MAX(variant.size, cases.items[i].type->size);
        variant.alignment = MAX(variant.alignment, cases.items[i].type->alignment);
    }
    variant.field_count = cases.count;
    variant.fields =
        arena_copy(parser->maker->arena, cases.items, cases.count * sizeof *cases.items);
    VECTOR_FREE(&cases);
    return is_good ? type_copy(parser->maker, &variant) : NULL;
}
