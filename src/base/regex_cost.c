#include "base/regex_cost.h"

#include <ctype.h>
#include <string.h>

enum { MAX_BRACKET = 4096, MAX_COUNT = 1 << 16 };

size_t regex_bracket_length(const char *text, bool in_regex)
{
    size_t at = 1;
    if (text[at] == '^' || (text[at] == '!' && !in_regex))
        at++;
    if (text[at] == ']')
        at++;
    for (; text[at] && at < MAX_BRACKET; at++) {
        char next = text[at + 1];
        if (text[at] == ']')
            return at + 1;
        if (text[at] == '\\' && next && !in_regex) {
            at++;
        } else if (text[at] == '[' && next && strchr(":.=", next)) {
            size_t end = at + 2;
            while (text[end] && end - at < 16 && !(text[end] == next && text[end + 1] == ']'))
                end++;
            if (text[end] == next && text[end + 1] == ']')
                at = end + 1;
        }
    }
    return 0;
}

/* regcomp writes repetitions out, and takes time that is exponential in the number of parts that
 * can match nothing; matching takes memory that is exponential in the n of ".*a.\{n\}". So the cost
 * of an expression is worked out first. */
struct cost {
    size_t size;    /* once written out */
    size_t empties; /* word anchors, and groups that can match nothing */
    size_t options; /* repetitions that can be left out, and line anchors */
    size_t doubts;  /* character classes that follow a loop */
    bool can_be_empty;
};

struct syntax {
    const char *escape; /* before the operators ( ) { } | + ? */
    bool is_strict;     /* refuses what is slow only at times */
    unsigned max_depth;
    struct cost limit;
    const char *too_complex, *too_deep;
};

static const struct syntax basic_syntax = {
    .escape = "\\",
    .is_strict = true,
    .max_depth = 16,
    .limit = {.size = 2048, .empties = 8, .options = 128, .doubts = 8},
    .too_complex = "the regular expression is too complex; split it into several rules",
    .too_deep = "groups nest more than 16 deep",
};

static const struct syntax extended_syntax = {
    .escape = "",
    .max_depth = 64,
    .limit = {.size = 8192, .empties = 16, .options = 1024, .doubts = SIZE_MAX},
    .too_complex = "it is too complex once its repetitions are written out",
    .too_deep = "groups nest more than 64 deep",
};

struct regex_scan {
    const struct syntax *syntax;
    const char *at;
    const char *problem;
    unsigned letters_wanted; /* two plain ones in a row show well enough where a loop ended */
};

static void add_cost(struct regex_scan *scan, struct cost *sum, struct cost part)
{
    sum->size += part.size;
    sum->empties += part.empties;
    sum->options += part.options;
    sum->doubts += part.doubts;
    const struct cost *limit = &scan->syntax->limit;
    if (!scan->problem && (sum->size > limit->size || sum->empties > limit->empties ||
                           sum->options > limit->options || sum->doubts > limit->doubts))
        scan->problem = scan->syntax->too_complex;
}

static bool is_operator(const struct regex_scan *scan, char sign)
{
    size_t length = strlen(scan->syntax->escape);
    return !strncmp(scan->at, scan->syntax->escape, length) && scan->at[length] == sign;
}

static bool take_operator(struct regex_scan *scan, char sign)
{
    if (!is_operator(scan, sign))
        return false;
    scan->at += strlen(scan->syntax->escape) + 1;
    return true;
}

static bool take(struct regex_scan *scan, const char *text)
{
    if (strncmp(scan->at, text, strlen(text)) != 0)
        return false;
    scan->at += strlen(text);
    return true;
}

static size_t take_count(struct regex_scan *scan)
{
    size_t count = 0;
    for (; isdigit((unsigned char)*scan->at); scan->at++)
        count = MIN(count * 10 + (*scan->at - '0'), MAX_COUNT);
    return count;
}

/* `most` counts copies, of which the last may be a loop. */
static bool take_repetition(struct regex_scan *scan, size_t *least, size_t *most)
{
    *least = 0;
    *most = 1;
    if (take(scan, "*") || take_operator(scan, '?'))
        return true;
    if (take_operator(scan, '+')) {
        *least = 1;
        *most = 2;
        return true;
    }
    if (!take_operator(scan, '{'))
        return false;
    *most = *least = take_count(scan);
    if (take(scan, ",")) {
        size_t limit = take_count(scan);
        *most = MAX(limit, *least + 1);
    }
    *most = MAX(*most, 1);
    take_operator(scan, '}');
    return true;
}

static struct cost scan_alternatives(struct regex_scan *scan, unsigned depth);

static struct cost scan_atom(struct regex_scan *scan, unsigned depth)
{
    if (take_operator(scan, '(')) {
        struct cost cost = scan_alternatives(scan, depth + 1);
        take_operator(scan, ')');
        cost.size++;
        cost.empties += cost.can_be_empty;
        return cost;
    }
    struct cost cost = {.size = 1};
    const char *at = scan->at;
    size_t length = *at == '[' ? regex_bracket_length(at, true) : 0;
    if (*at == '\\' && at[1]) {
        if (at[1] >= '1' && at[1] <= '9' && scan->syntax->is_strict) {
            scan->problem = "back-references are not supported";
            return cost;
        }
        cost.can_be_empty = strchr("bB<>`'", at[1]);
        cost.empties = 2 * cost.can_be_empty;
        length = 2;
    } else if (*at == '^' || *at == '$') {
        cost.can_be_empty = true;
        cost.options = 1;
    }
    if (scan->letters_wanted) {
        cost.doubts = *at == '.' || *at == '[' || (*at == '\\' && isalpha((unsigned char)at[1]));
        scan->letters_wanted = cost.doubts ? 2 : scan->letters_wanted - 1;
    }
    scan->at += MAX(length, 1);
    return cost;
}

static struct cost scan_piece(struct regex_scan *scan, unsigned depth)
{
    struct cost cost = scan_atom(scan, depth);
    size_t least, most;
    for (bool is_first = true; !scan->problem && take_repetition(scan, &least, &most);) {
        if (!is_first && scan->syntax->is_strict)
            scan->problem = "a repetition is repeated; leave one out";
        else if (cost.can_be_empty && scan->at[-1] != '?' && cost.size > 1 &&
                 scan->syntax->is_strict)
            scan->problem = "a repeated group must match at least one character";
        else if (cost.can_be_empty && most > least && !scan->syntax->is_strict)
            cost.empties += 2; /* a loop that can match nothing is the dearest kind */
        is_first = false;
        if (most > least && scan->at[-1] != '?')
            scan->letters_wanted = 2;
        cost = (struct cost){.size = cost.size * most + 1,
                             .empties = cost.empties * most,
                             .options = cost.options * most + most - least,
                             .doubts = cost.doubts * (most - 1 + (most == least)),
                             .can_be_empty = cost.can_be_empty || !least};
        add_cost(scan, &(struct cost){0}, cost);
    }
    return cost;
}

static struct cost scan_alternatives(struct regex_scan *scan, unsigned depth)
{
    struct cost sum = {0};
    bool branch_can_be_empty = true;
    if (depth > scan->syntax->max_depth)
        scan->problem = scan->syntax->too_deep;
    while (!scan->problem && *scan->at && (!depth || !is_operator(scan, ')'))) {
        struct cost part = {.size = 1};
        if (take_operator(scan, '|')) {
            part.empties = branch_can_be_empty;
            sum.can_be_empty |= branch_can_be_empty;
            branch_can_be_empty = true;
        } else {
            part = scan_piece(scan, depth);
            branch_can_be_empty &= part.can_be_empty;
        }
        add_cost(scan, &sum, part);
    }
    sum.can_be_empty |= branch_can_be_empty;
    return sum;
}

const char *regex_check_cost(const char *text, bool extended, size_t *fault)
{
    struct regex_scan scan = {.syntax = extended ? &extended_syntax : &basic_syntax, .at = text};
    scan_alternatives(&scan, 0);
    if (scan.problem)
        *fault = scan.at - text;
    return scan.problem;
}
