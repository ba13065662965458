#include "filter/pattern.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum {
    MAX_REGEX_SIZE = 2048,
    MAX_REGEX_DEPTH = 16,
    MAX_REGEX_EMPTIES = 8,
    MAX_REGEX_OPTIONS = 128,
    MAX_REGEX_DOUBTS = 8,
};

size_t pattern_bracket_length(const char *text, bool in_regex)
{
    size_t at = 1;
    if (text[at] == '^' || (text[at] == '!' && !in_regex))
        at++;
    if (text[at] == ']')
        at++;
    for (; text[at] && at < PATTERN_MAX_LENGTH; at++) {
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

struct regex_scan {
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
    if (!scan->problem && (sum->size > MAX_REGEX_SIZE || sum->empties > MAX_REGEX_EMPTIES ||
                           sum->options > MAX_REGEX_OPTIONS || sum->doubts > MAX_REGEX_DOUBTS))
        scan->problem = "the regular expression is too complex; split it into several rules";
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
        count = MIN(count * 10 + (*scan->at - '0'), MAX_REGEX_SIZE + 1);
    return count;
}

/* `most` counts copies, of which the last may be a loop. */
static bool take_repetition(struct regex_scan *scan, size_t *least, size_t *most)
{
    *least = 0;
    *most = 1;
    if (take(scan, "*") || take(scan, "\\?"))
        return true;
    if (take(scan, "\\+")) {
        *least = 1;
        *most = 2;
        return true;
    }
    if (!take(scan, "\\{"))
        return false;
    *most = *least = take_count(scan);
    if (take(scan, ",")) {
        size_t limit = take_count(scan);
        *most = MAX(limit, *least + 1);
    }
    *most = MAX(*most, 1);
    take(scan, "\\}");
    return true;
}

static struct cost scan_alternatives(struct regex_scan *scan, unsigned depth);

static struct cost scan_atom(struct regex_scan *scan, unsigned depth)
{
    if (take(scan, "\\(")) {
        struct cost cost = scan_alternatives(scan, depth + 1);
        take(scan, "\\)");
        cost.size++;
        cost.empties += cost.can_be_empty;
        return cost;
    }
    struct cost cost = {.size = 1};
    const char *at = scan->at;
    size_t length = *at == '[' ? pattern_bracket_length(at, true) : 0;
    if (*at == '\\' && at[1]) {
        if (at[1] >= '1' && at[1] <= '9') {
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
        if (!is_first)
            scan->problem = "a repetition is repeated; leave one out";
        else if (cost.can_be_empty && scan->at[-1] != '?' && cost.size > 1)
            scan->problem = "a repeated group must match at least one character";
        is_first = false;
        if (most > least && scan->at[-1] != '?')
            scan->letters_wanted = 2;
        cost = (struct cost){.size = cost.size * most + 1,
                             .empties = cost.empties * most,
                             .options = cost.options * most + most - least,
                             .doubts = cost.doubts * (most - 1 + (most == least)),
                             .can_be_empty = cost.can_be_empty || !least};
    }
    return cost;
}

static struct cost scan_alternatives(struct regex_scan *scan, unsigned depth)
{
    struct cost sum = {0};
    bool branch_can_be_empty = true;
    if (depth > MAX_REGEX_DEPTH)
        scan->problem = "groups nest more than 16 deep";
    while (!scan->problem && *scan->at && (!depth || strncmp(scan->at, "\\)", 2) != 0)) {
        struct cost part = {.size = 1};
        if (take(scan, "\\|")) {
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

static struct error *compile_regex(struct pattern *pattern, size_t *fault)
{
    struct regex_scan scan = {.at = pattern->text};
    scan_alternatives(&scan, 0);
    if (scan.problem) {
        *fault = scan.at - pattern->text;
        return error_new("%s", scan.problem);
    }
    regex_t *regex = NEW(regex_t);
    int code = regcomp(regex, pattern->text, REG_NOSUB);
    if (code) {
        char reason[128];
        regerror(code, regex, reason, sizeof reason);
        free(regex);
        return error_new("bad regular expression: %s", reason);
    }
    pattern->kind = PATTERN_REGEX;
    pattern->regex = regex;
    return NULL;
}

static void remove_escapes(char *text)
{
    char *to = text;
    for (; *text; text++) {
        if (*text == '\\')
            text++;
        *to++ = *text;
    }
    *to = '\0';
}

static struct error *compile_glob(struct pattern *pattern, size_t *fault)
{
    const char *text = pattern->text;
    pattern->kind = PATTERN_LITERAL;
    for (size_t at = 0; text[at]; at++) {
        size_t bracket = text[at] == '[' ? pattern_bracket_length(text + at, false) : 0;
        *fault = at;
        if (text[at] == '\\') {
            if (!text[++at])
                return error_new("nothing follows the backslash");
        } else if (bracket || text[at] == '*' || text[at] == '?') {
            pattern->kind = PATTERN_GLOB;
            at += bracket ? bracket - 1 : 0;
        } else if (text[at] == '[' && text[at + 1] != ']') {
            return error_new("'[' is not closed; write '\\[' for the character itself");
        }
    }
    if (!text[strspn(text, "*")])
        pattern->kind = PATTERN_ANY;
    else if (pattern->kind == PATTERN_LITERAL)
        remove_escapes(pattern->text);
    pattern->prefix_length = strcspn(text, "*?[\\");
    return NULL;
}

struct error *pattern_compile(struct pattern *pattern, const char *text, size_t length,
                              bool is_regex, size_t *fault)
{
    *fault = 0;
    *pattern = (struct pattern){0};
    if (length > PATTERN_MAX_LENGTH)
        return error_new("a pattern may have at most %d bytes", PATTERN_MAX_LENGTH);
    pattern->text = alloc_substring(text, length);
    return is_regex && length ? compile_regex(pattern, fault) : compile_glob(pattern, fault);
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
    switch (pattern->kind) {
    case PATTERN_ANY:
        return true;
    case PATTERN_LITERAL:
        return strcmp(pattern->text, name) == 0;
    case PATTERN_GLOB:
        /* A name that was pasted may hold brackets of its own. */
        return strncmp(pattern->text, name, pattern->prefix_length) == 0 &&
               (fnmatch(pattern->text, name, 0) == 0 || strcmp(pattern->text, name) == 0);
    case PATTERN_REGEX:
        break;
    }
    size_t length = strlen(name);
    return length <= INT32_MAX &&
           re_match(pattern->regex, name, (regoff_t)length, 0, NULL) == (regoff_t)length;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern->regex)
        regfree(pattern->regex);
    free(pattern->regex);
    free(pattern->text);
    *pattern = (struct pattern){0};
}
