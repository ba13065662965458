/* Writes the rows of a summary, in their present order. */
#pragma once

#include "sink/tally.h"

/* The table, with at most `max_rows` rows above its total. */
void table_write(struct tally *tally, bool stats, size_t max_rows, struct buffer *out);

void table_write_histograms(struct tally *tally, struct buffer *out);

void table_write_json(const struct tally *tally, const struct summary_options *options,
                      struct buffer *out);
