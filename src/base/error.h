/* A function that can fail returns a `struct error *`, NULL on success, which the caller owns.
 * A message is one line for the user, without "ltrace: ", and names the cause and the cure. */
#pragma once

#include "base/alloc.h"

struct error;

ALLOCATES struct error *error_new(const char *format, ...) PRINTF_LIKE(1, 2);

/* "MESSAGE: strerror(number)" */
ALLOCATES struct error *error_from_errno(int number, const char *format, ...) PRINTF_LIKE(2, 3);

/* "MESSAGE: the message of cause". Takes `cause`. */
ALLOCATES struct error *error_wrap(struct error *cause, const char *format, ...) PRINTF_LIKE(2, 3);

const char *error_message(const struct error *error);
void error_free(struct error *error);

/* Where messages go that do not end the work. A NULL reporter discards them. */
struct reporter {
    void (*say)(struct reporter *self, const char *message);
};

void report(struct reporter *reporter, const char *format, ...) PRINTF_LIKE(2, 3);

/* Says and frees `error`, if there is one. */
void report_error(struct reporter *reporter, struct error *error);
