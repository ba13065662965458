/* The marks that say which results are failures: errno[TEST && CLAUSE](TYPE) and its kin. */
#include "proto/parser.h"

static bool accept_marks(struct parser *parser, const char *marks)
{
    struct lexer start = parser->lexer;
    for (; *marks; marks++) {
        if (parser->lexer.token.length != 1 || *parser_take(parser).text != *marks) {
            parser->lexer = start;
            return false;
        }
    }
    return true;
}

static enum failure_test accept_test(struct parser *parser)
{
    static const struct {
        char text[4];
        enum failure_test test;
    } tests[] = {{"-1", FAILS_MINUS_ONE},
                 {"0", FAILS_ZERO},
                 {"<0", FAILS_NEGATIVE},
                 {"!=0", FAILS_NONZERO},
                 {"<=0", FAILS_NOT_POSITIVE}};
    for (size_t at = 0; at < COUNT_OF(tests); at++)
        if (accept_marks(parser, tests[at].text))
            return tests[at].test;
    return FAILS_ANY;
}

static bool parse_clause(struct parser *parser, struct prototype *prototype)
{
    struct failure_clause clause = {CLAUSE_HAS_BITS, .operand = UINT64_MAX};
    if (prototype->clause_count == PROTOTYPE_MAX_CLAUSES)
        parser_fail(parser, &parser->lexer.token, "a test has at most %d clauses after '&&'",
                    PROTOTYPE_MAX_CLAUSES);
    if (parser_accept_word(parser, "changed")) {
        clause.kind = CLAUSE_NEW_ERRNO;
    } else if (accept_marks(parser, "!=")) {
        clause.kind = CLAUSE_DIFFERS;
        parser_integer(parser, NULL, &clause.operand);
    } else {
        clause.kind = parser_accept(parser, '<')   ? CLAUSE_BELOW
                      : parser_accept(parser, '*') ? CLAUSE_POINTS_TO_BITS
                                                   : CLAUSE_HAS_BITS;
        if (parser_argument(parser, &clause.parameter) && clause.kind != CLAUSE_BELOW &&
            parser_peek(parser).kind != '&' && parser_accept(parser, '&'))
            parser_integer(parser, NULL, &clause.operand);
    }
    if (!parser->fault)
        prototype->clauses[prototype->clause_count++] = clause;
    return !parser->fault;
}

static void parse_test(struct parser *parser, struct prototype *prototype)
{
    struct token first = parser->lexer.token, next = parser_peek(parser);
    bool is_clause =
        (first.kind == '<' && token_starts_with(&next, "arg")) || token_is(&first, "changed");
    prototype->failure = accept_test(parser);
    if (is_clause || prototype->failure != FAILS_ANY) {
        for (bool has_more = !is_clause || parse_clause(parser, prototype); has_more;)
            has_more = accept_marks(parser, "&&") && parse_clause(parser, prototype);
        if (parser_accept(parser, ']'))
            return;
    }
    parser_fail(parser, &first,
                "expected one of the tests -1, 0, <0, !=0, <=0, <argN and changed, and then ']'");
}

static const struct type *parse_mark(struct parser *parser, struct prototype *prototype,
                                     bool is_inner)
{
    struct token mark = parser_take(parser);
    prototype->failure = FAILS_NEVER;
    prototype->cause = token_is(&mark, "errno")     ? CAUSE_ERRNO
                       : token_is(&mark, "errcode") ? CAUSE_RESULT
                                                    : CAUSE_NONE;
    if (parser_accept(parser, '['))
        parse_test(parser, prototype);
    else if (prototype->cause == CAUSE_NONE)
        return parser_fail(parser, &mark, "fails needs a test, as in fails[0](int)");
    if (!parser_expect(parser, '('))
        return NULL;

    /* fails[0](errno(int)): one result is a failure without an error number, and another has one.
     */
    bool is_outer = !is_inner && prototype->cause == CAUSE_NONE && !prototype->clause_count &&
                    function_has_failure_mark(parser);
    if (is_outer)
        prototype->other_failure = prototype->failure;
    const struct type *type =
        is_outer ? parse_mark(parser, prototype, true) : declarator_type(parser);
    return type && parser_expect(parser, ')') ? declarator_decayed(parser->maker, type) : NULL;
}

const struct type *failure_parse(struct parser *parser, struct prototype *prototype)
{
    const struct type *type = parse_mark(parser, prototype, false);
    if (type && prototype->failure == FAILS_NEVER)
        prototype->failure = prototype->cause == CAUSE_RESULT ? FAILS_NONZERO
                             : type->kind == TYPE_POINTER     ? FAILS_ZERO
                                                              : FAILS_MINUS_ONE;
    return parser->fault ? NULL : type;
}
