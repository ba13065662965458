/* Tells which regular expressions would take regcomp() or regexec() too long. */
#pragma once

#include "base/common.h"

/* The length of the bracket expression that `text` starts with, or 0 if it is not closed. Unless
 * `in_regex`, it is that of a glob. */
size_t regex_bracket_length(const char *text, bool in_regex);

/* A basic expression is for names, of which a program may have millions, and has tighter limits
 * than an extended one. Returns why it is refused, or NULL; `fault` gets the offset of the cause.
 */
const char *regex_check_cost(const char *text, bool extended, size_t *fault);
