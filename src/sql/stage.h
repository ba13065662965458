/* A stage that turns the calls that have an SQL role into calls of `sql`, one for each statement.
 */
#pragma once

#include "decode/decoder.h"

/* Takes `next`. With `folds`, each call gets its `statement`. `reporter`, which may be NULL, is
 * told if there are none; `has_children` says that child processes are traced too. */
struct sink *sql_stage_new(struct catalog *catalog, struct decoder *decoder, bool folds,
                           struct reporter *reporter, bool has_children, struct sink *next);
