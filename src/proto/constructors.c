#include "proto/check.h"
#include "proto/parser.h"

enum { MAX_CONSTANTS = 65536 };

enum form {
    FORM_LENS,
    FORM_ARRAY,
    FORM_STRUCT,
    FORM_CONSTANTS,
    FORM_STRING,
    FORM_BYTES,
    FORM_COMPLEX,
    FORM_PATH,
    FORM_SWITCH,
};

static const struct constructor {
    char name[10];
    char openers[3];
    uint8_t form, lens;
} constructors[] = {
    {"string", "([", FORM_STRING, LENS_STRING},
    {"array", "(", FORM_ARRAY, LENS_PLAIN},
    {"struct", "(", FORM_STRUCT, LENS_PLAIN},
    {"enum", "([", FORM_CONSTANTS, LENS_ENUM},
    {"flags", "([", FORM_CONSTANTS, LENS_FLAGS},
    {"bytes", "[", FORM_BYTES, LENS_STRING},
    {"sockaddr", "[", FORM_BYTES, LENS_SOCKADDR},
    {"fdset", "[", FORM_BYTES, LENS_FD_SET},
    {"path", "[", FORM_PATH, LENS_STRING},
    {"switch", "([", FORM_SWITCH, LENS_PLAIN},
    {"complex", "(", FORM_COMPLEX, LENS_PLAIN},
    {"hex", "(", FORM_LENS, LENS_HEX},
    {"oct", "(", FORM_LENS, LENS_OCT},
    {"octal", "(", FORM_LENS, LENS_OCT},
    {"bin", "(", FORM_LENS, LENS_BIN},
    {"bool", "(", FORM_LENS, LENS_BOOL},
    {"bitvec", "(", FORM_LENS, LENS_BITVEC},
    {"hide", "(", FORM_LENS, LENS_HIDE},
};

static const struct constructor *constructor_named(const struct token *word)
{
    for (size_t at = 0; at < COUNT_OF(constructors); at++)
        if (token_is(word, constructors[at].name))
            return &constructors[at];
    return NULL;
}

bool constructor_starts(const struct lexer *lexer)
{
    const struct constructor *constructor = constructor_named(&lexer->token);
    if (!constructor)
        return false;
    struct lexer ahead = *lexer;
    lexer_next(&ahead);
    int opener = ahead.token.kind;
    if ((opener != '(' && opener != '[') || !strchr(constructor->openers, opener))
        return false;
    lexer_next(&ahead);
    return ahead.token.kind != '*'; /* bool (*callback)(int) */
}

static bool parse_bound(struct parser *parser, struct length *length)
{
    struct token token = parser->lexer.token;
    uint64_t number = 0;
    if (token.kind == TOKEN_NUMBER || token.kind == '(') {
        length->source = LENGTH_CONSTANT;
        return parser_integer(parser, NULL, &length->value);
    }
    if (token_is(&token, "retval") || token_is_numbered(&token, "arg", &number)) {
        length->source = number ? LENGTH_PARAMETER : LENGTH_RESULT;
    } else if (token_is_numbered(&token, "elt", &number) && number) {
        length->source = LENGTH_FIELD;
    } else {
        parser_expected(parser, "a length (a number, argN or eltN from 1, retval or zero)");
        return false;
    }
    length->value = number ? number - 1 : 0;
    parser->last_reference = parser_take(parser);
    if (length->source == LENGTH_FIELD || !parser_accept(parser, '*'))
        return true;
    if (!token_is_numbered(&parser->lexer.token, "arg", &length->times) || !length->times) {
        parser_expected(parser, "argN, from 1, to multiply the length by");
        return false;
    }
    parser_take(parser);
    return true;
}

/* min(LENGTH, argN) or min(LENGTH, rest) */
static bool parse_capped_bound(struct parser *parser, struct length *length)
{
    uint32_t index = 0;
    if (!parser_accept_word(parser, "min"))
        return parse_bound(parser, length);
    struct token at = parser->lexer.token;
    if (!parser_expect(parser, '(') || !parse_bound(parser, length) || !parser_expect(parser, ','))
        return false;
    if (length->source == LENGTH_CONSTANT)
        parser_fail(parser, &at, "min() starts with argN, eltN or retval");
    length->shares_result = parser_accept_word(parser, "rest");
    if (!length->shares_result && parser_argument(parser, &index))
        length->at_most = index + 1;
    return !parser->fault && parser_expect(parser, ')');
}

static bool parse_length(struct parser *parser, struct length *length)
{
    if (!parser_accept_word(parser, "zero"))
        return parse_capped_bound(parser, length);
    length->until_zero = true;
    if (!parser_accept(parser, '('))
        return true;
    if (!parser_descend(parser))
        return false;
    bool parsed = parse_length(parser, length) && parser_expect(parser, ')');
    parser->depth--;
    return parsed;
}

static bool parse_bracketed_length(struct parser *parser, struct length *length)
{
    return parser_expect(parser, '[') && parse_length(parser, length) && parser_expect(parser, ']');
}

static const struct type *parse_enclosed_type(struct parser *parser, char open, char close)
{
    const struct type *type = parser_expect(parser, open) ? declarator_type(parser) : NULL;
    return type && parser_expect(parser, close) ? type : NULL;
}

const struct type *constructor_array(struct parser *parser, const struct token *at,
                                     const struct type *element, struct length length,
                                     enum lens lens)
{
    if (!element->size)
        return parser_fail(parser, at, "the elements of an array need a fixed size above 0");
    if (!type_array_fits(element, length))
        return parser_fail(parser, at, "this array is larger than 16 MiB; shorten it");
    return type_array(parser->maker, element, length, lens);
}

static const struct type *parse_array(struct parser *parser, const struct token *at)
{
    struct length length = {0};
    parser_take(parser);
    const struct type *element = declarator_type(parser);
    if (!element || !parser_expect(parser, ',') || !parse_length(parser, &length) ||
        !parser_expect(parser, ')'))
        return NULL;
    return constructor_array(parser, at, element, length, LENS_PLAIN);
}

static bool has_open_length(const struct type *type)
{
    return type->kind == TYPE_ARRAY && type->length.source != LENGTH_CONSTANT;
}

bool constructor_add_field(struct parser *parser, const struct token *at, field_list *fields,
                           const struct type *type, const struct token *name)
{
    if (type_is_only_declared(type))
        parser_fail(parser, at, "this struct is not defined yet, so only a pointer to it will do");
    else if (type->kind == TYPE_VOID)
        parser_fail(parser, at, "a field cannot be void; hide(int) passes over an int");
    else if (fields->count && has_open_length(fields->items[fields->count - 1].type))
        parser_fail(parser, at,
                    "no field can follow an array of varying length; add * to that "
                    "array if the struct only points to it");
    else if (fields->count == PROTOTYPE_MAX_TYPES)
        parser_fail(parser, at, "a struct has at most %d fields", PROTOTYPE_MAX_TYPES);
    else
        VECTOR_PUSH(fields, (struct field){type, .name = parser_name(parser, name)});
    return !parser->fault;
}

const struct type *constructor_struct(struct parser *parser, field_list *fields, bool is_union)
{
    const struct type *type =
        parser->fault ? NULL : type_struct(parser->maker, fields->items, fields->count, is_union);
    VECTOR_FREE(fields);
    return type ? type
                : parser_fail(parser, &parser->lexer.token, "this struct is larger than 16 MiB");
}

static void expect_end_of_list(struct parser *parser, char close)
{
    if (!parser->fault && !parser_accept(parser, close))
        parser_expected(parser, close == ')' ? "',' or ')'" : "',' or '}'");
}

static const struct type *parse_struct(struct parser *parser)
{
    field_list fields = {0};
    parser_take(parser);
    while (parser->lexer.token.kind != ')') {
        struct token at = parser->lexer.token, name;
        struct specifier specifier;
        const struct type *type =
            specifier_parse(parser, &specifier)
                ? declarator_parse(parser, specifier, DECLARED_AS_FIELD, &name)
                : NULL;
        if (!type || !constructor_add_field(parser, &at, &fields, type, &name) ||
            !parser_accept(parser, ','))
            break;
    }
    expect_end_of_list(parser, ')');
    return constructor_struct(parser, &fields, false);
}

static bool parse_constant(struct parser *parser, enum lens lens, constant_list *constants)
{
    if (parser->lexer.token.kind != TOKEN_WORD) {
        parser_expected(parser, "the name of a constant");
        return false;
    }
    struct token name = parser_take(parser);
    struct constant constant = {
        .name = arena_substring(parser->maker->arena, name.text, name.length),
        .value = constants->count ? constants->items[constants->count - 1].value + 1 : 0,
    };
    if (parser_accept(parser, '='))
        parser_integer(parser, constants, &constant.value);
    else if (lens == LENS_FLAGS)
        parser_fail(parser, &name, "a flag needs a value: write %.*s=BITS", TOKEN_TEXT(&name));
    constant.mask = constant.value;
    if (lens == LENS_FLAGS && parser_accept(parser, '/') &&
        parser_integer(parser, constants, &constant.mask) && (constant.value & ~constant.mask))
        parser_fail(parser, &name, "the value of %.*s has bits outside its mask",
                    TOKEN_TEXT(&name));
    if (constants->count == MAX_CONSTANTS)
        parser_fail(parser, &name, "a type has at most %d constants", MAX_CONSTANTS);
    VECTOR_PUSH(constants, constant);
    return !parser->fault;
}

/* ltrace lets the comma be left out, and files in use do so. */
static bool accept_separator(struct parser *parser, char close)
{
    return parser_accept(parser, ',') || (close == ')' && parser->lexer.token.kind == TOKEN_WORD);
}

static const struct type *wide_enough(const struct type_maker *maker, const struct type *base,
                                      const constant_list *constants)
{
    VECTOR_EACH (constant, constants)
        if (constant->value > UINT32_MAX && ~constant->value > UINT32_MAX)
            return type_integer(maker, sizeof(int64_t), true, LENS_PLAIN);
    return base;
}

const struct type *constructor_constants(struct parser *parser, const struct type *base,
                                         enum lens lens, char close)
{
    constant_list constants = {0};
    const char *start = parser->lexer.token.text;
    while (parser->lexer.token.kind != close && parse_constant(parser, lens, &constants) &&
           accept_separator(parser, close))
        continue;
    expect_end_of_list(parser, close);

    struct type *type = NULL;
    if (!parser->fault && parser->source->is_header) {
        base = wide_enough(parser->maker, base, &constants);
        lens =
            memchr(start, '<', parser->lexer.token.text - start) ? LENS_FLAGS : lens; /* 1 << 2 */
    }
    if (!parser->fault) {
        VECTOR_EACH (constant, &constants) {
            constant->value = type_cut(base, constant->value);
            constant->mask = type_cut(base, constant->mask);
        }
        type = type_with_lens(parser->maker, base, lens);
        type->is_character = base->lens == LENS_CHAR;
        type->constant_count = constants.count;
        type->constants = arena_copy(parser->maker->arena, constants.items,
                                     constants.count * sizeof *constants.items);
    }
    VECTOR_FREE(&constants);
    return type;
}

static const struct type *parse_constants(struct parser *parser, enum lens lens)
{
    struct token at = parser->lexer.token;
    const struct type *base = at.kind == '['
                                  ? parse_enclosed_type(parser, '[', ']')
                                  : type_integer(parser->maker, 4, lens == LENS_ENUM, LENS_PLAIN);
    if (base && (base->kind != TYPE_INTEGER || base->size > 8))
        return parser_fail(parser, &at, "the base type must be an integer of at most 64 bits");
    if (!base || !parser_expect(parser, '('))
        return NULL;
    return constructor_constants(parser, base, lens, ')');
}

static bool is_character(const struct type *type)
{
    return type->kind == TYPE_INTEGER && type->size <= 8;
}

/* NULL if there are no characters in `type`. */
static const struct type *as_text(const struct type_maker *maker, const struct type *type,
                                  unsigned depth)
{
    if (is_character(type))
        return type_with_lens(maker, type, LENS_CHAR);
    if (type->kind == TYPE_ARRAY && is_character(type->target))
        return type_with_lens(maker, type, LENS_STRING);
    if ((type->kind != TYPE_POINTER && type->kind != TYPE_ARRAY) || depth > TYPE_MAX_DEPTH)
        return NULL;
    if (type->target->kind == TYPE_VOID)
        return type_string(maker, type_char(maker));
    if (is_character(type->target))
        return type_string(maker, type->target);
    struct type *copy = type_copy(maker, type);
    copy->target = as_text(maker, type->target, depth + 1);
    return copy->target ? copy : NULL;
}

static const struct type *parse_string(struct parser *parser, const struct token *at)
{
    struct length length = {.until_zero = true};
    if (parser->lexer.token.kind == '[')
        return parse_bracketed_length(parser, &length) ? word_bounded_string(parser->maker, length)
                                                       : NULL;
    const struct type *type = parse_enclosed_type(parser, '(', ')');
    if (type)
        type = as_text(parser->maker, type, 0);
    return type ? type
                : parser_fail(parser, at,
                              "string() takes an integer, or an array of or pointer to integers");
}

static const struct type *parse_bytes(struct parser *parser, const struct constructor *constructor)
{
    struct length length = {.until_zero = constructor->form == FORM_PATH};
    if (!parse_bracketed_length(parser, &length))
        return NULL;
    if (constructor->lens != LENS_STRING)
        return word_bytes_as(parser->maker, length, constructor->lens);
    return constructor->form == FORM_PATH ? word_path(parser->maker, length)
                                          : word_bounded_string(parser->maker, length);
}

const struct type *constructor_parse(struct parser *parser)
{
    struct token at = parser_take(parser);
    const struct constructor *constructor = constructor_named(&at);
    switch (constructor->form) {
    case FORM_ARRAY:
        return parse_array(parser, &at);
    case FORM_STRUCT:
        return parse_struct(parser);
    case FORM_CONSTANTS:
        return parse_constants(parser, constructor->lens);
    case FORM_STRING:
        return parse_string(parser, &at);
    case FORM_BYTES:
    case FORM_PATH:
        return parse_bytes(parser, constructor);
    case FORM_SWITCH:
        return switch_parse(parser);
    default:
        break;
    }
    const struct type *type = parse_enclosed_type(parser, '(', ')');
    if (!type)
        return NULL;
    if (constructor->form == FORM_LENS)
        return type_with_lens(parser->maker, type, constructor->lens);
    return type->kind == TYPE_REAL
               ? type_complex(parser->maker, type)
               : parser_fail(parser, &at, "complex() takes float, double or ldouble");
}
