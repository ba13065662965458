/* What the parts of the parser share. After the first fault of an item, which is kept in the
 * parser, functions give NULL or false. */
#pragma once

#include "proto/items.h"
#include "proto/lexer.h"

struct parser {
    struct lexer lexer;
    struct scope *scope;
    const struct type_maker *maker;
    const struct item_source *source;
    unsigned depth, message_count;
    bool defined_a_declared_struct;

    char *fault;
    struct token fault_at;
    struct token last_reference; /* the item's latest argN, eltN or retval */
};

typedef VECTOR(struct constant) constant_list;
typedef VECTOR(struct field) field_list;

/* The arguments for "%.*s". */
#define TOKEN_TEXT(token) (int)MIN((token)->length, 80), (token)->text

/* parser.c: tokens and numbers */

void *parser_fail(struct parser *parser, const struct token *at, const char *format, ...)
    PRINTF_LIKE(3, 4);
void *parser_expected(struct parser *parser, const char *what);
void parser_say(struct parser *parser, const struct token *at, const char *severity,
                const char *message);
bool parser_accept(struct parser *parser, int kind);
bool parser_accept_word(struct parser *parser, const char *word);
bool parser_expect(struct parser *parser, char mark);
struct token parser_take(struct parser *parser);
struct token parser_peek(const struct parser *parser);

/* Each successful call is paired with `parser->depth--`. */
bool parser_descend(struct parser *parser);

/* Stands at `open`, and goes past the mark that closes it. */
bool parser_skip_group(struct parser *parser, char open, char close);

/* A constant expression, which may name the `earlier` constants. These may be NULL. */
bool parser_integer(struct parser *parser, const constant_list *earlier, uint64_t *value);

/* Takes argN, and gives N - 1. */
bool parser_argument(struct parser *parser, uint32_t *index);

/* A copy of the token's text, or NULL if it has none. */
const char *parser_name(struct parser *parser, const struct token *name);

/* Whether the token is `prefix` and then decimal digits. */
bool token_is_numbered(const struct token *token, const char *prefix, uint64_t *number);

/* words.c: types that have a name of their own */

const struct type *word_classic_type(const struct type_maker *maker, const struct token *word);
const struct type *word_added_type(const struct type_maker *maker, const struct token *word);
const struct type *word_bounded_string(const struct type_maker *maker, struct length length);
const struct type *word_bytes_as(const struct type_maker *maker, struct length length,
                                 enum lens lens);
const struct type *word_path(const struct type_maker *maker, struct length length);

/* constructors.c: array(...), struct(...), enum(...), string[...] and the lenses */

bool constructor_starts(const struct lexer *lexer);
const struct type *constructor_parse(struct parser *parser);
const struct type *constructor_constants(struct parser *parser, const struct type *base,
                                         enum lens lens, char close);
const struct type *constructor_array(struct parser *parser, const struct token *at,
                                     const struct type *element, struct length length,
                                     enum lens lens);
bool constructor_add_field(struct parser *parser, const struct token *at, field_list *fields,
                           const struct type *type, const struct token *name);

/* Frees `fields`. */
const struct type *constructor_struct(struct parser *parser, field_list *fields, bool is_union);

/* switch.c */

/* Stands after the word `switch`. */
const struct type *switch_parse(struct parser *parser);

/* failure.c */

/* errno(...), errcode(...) or fails[...](...) around a result's type, which it returns. */
const struct type *failure_parse(struct parser *parser, struct prototype *prototype);

/* specifier.c: the part of a declaration before its stars and name */

struct specifier {
    const struct type *type;
    bool is_const;
    bool is_tagged; /* written as a C struct, union or enum */
};

bool specifier_parse(struct parser *parser, struct specifier *specifier);

/* Passes qualifiers, storage classes and attributes. Returns whether `const` was among them. */
bool specifier_skip_decorations(struct parser *parser);
bool token_looks_like_macro(const struct token *token);

/* declarator.c: stars, the name, and C's brackets */

enum declared_as { DECLARED_AS_PARAMETER, DECLARED_AS_FIELD };

const struct type *declarator_pointers(struct parser *parser, struct specifier specifier);

/* `name->length` is 0 if there is none. */
const struct type *declarator_parse(struct parser *parser, struct specifier specifier,
                                    enum declared_as place, struct token *name);

/* An array stands for a pointer to it. */
const struct type *declarator_decayed(const struct type_maker *maker, const struct type *type);

/* A specifier and its stars. */
const struct type *declarator_type(struct parser *parser);

/* function.c */

/* Goes on from `specifier`, or from a failure mark if that is NULL. Stops at the parenthesis that
 * closes the parameters. */
const struct prototype *function_parse(struct parser *parser, struct specifier *specifier,
                                       struct token *name);
bool function_has_failure_mark(const struct parser *parser);
