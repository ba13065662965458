/* Reduces a statement to its shape, so that statements that differ only in their values are equal.
 */
#pragma once

#include "base/buffer.h"

enum sql_dialect { SQL_MYSQL, SQL_POSTGRESQL, SQL_SQLITE, SQL_DIALECTS };

/* Appends `text` on one line and without comments. Each literal and placeholder becomes "?", and
 * each list of them "(?)". The result holds no NUL, and is at most twice as long. */
void sql_fold(enum sql_dialect dialect, const char *text, size_t size, struct buffer *out);

/* Is the first word, after any comments and parentheses, one that begins a statement? */
bool sql_has_verb(enum sql_dialect dialect, const char *text, size_t size);
