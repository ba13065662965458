#include "filter/pattern.h"

#include "base/regex_cost.h"

#include <fnmatch.h>
#include <string.h>

static struct error *compile_regex(struct pattern *pattern, size_t *fault)
{
    const char *problem = regex_check_cost(pattern->text, false, fault);
    if (problem)
        return error_new("%s", problem);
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
        size_t bracket = text[at] == '[' ? regex_bracket_length(text + at, false) : 0;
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
