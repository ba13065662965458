/* One pattern of a filter: a name, a glob or a regular expression. It matches whole names. */
#pragma once

#include "base/error.h"

#include <regex.h>

enum { PATTERN_MAX_LENGTH = 4096 };

enum pattern_kind { PATTERN_ANY, PATTERN_LITERAL, PATTERN_GLOB, PATTERN_REGEX };

/* All zeroes matches everything. */
struct pattern {
    enum pattern_kind kind;
    char *text;           /* a literal's is without escapes */
    size_t prefix_length; /* of a glob's text before the first special character */
    regex_t *regex;
};

/* `text` has no slashes around it. On failure, `fault` is the offset of the cause. */
struct error *pattern_compile(struct pattern *pattern, const char *text, size_t length,
                              bool is_regex, size_t *fault);
bool pattern_matches(const struct pattern *pattern, const char *name);
void pattern_free(struct pattern *pattern);
