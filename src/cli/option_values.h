/* The `apply` functions that store a plain value in the field of an option's row. */
#pragma once

#include "cli/option_table.h"

typedef struct error *option_apply(struct options *options, const struct option_row *row,
                                   const char *text);

option_apply option_set_flag;     /* bool */
option_apply option_set_text;     /* const char * */
option_apply option_set_number;   /* uint32_t, from `least` to `most` */
option_apply option_set_count;    /* uint64_t, above 0 */
option_apply option_set_duration; /* uint64_t, in ns */
option_apply option_add_filter;   /* struct filter * */

struct error *option_read_number(const char *text, int base, uint64_t least, uint64_t most,
                                 uint64_t *number);

struct error *option_read_duration(const char *text, uint64_t least, uint64_t *result);

/* Which of `words`, which end with NULL, `text` is. */
struct error *option_read_word(const char *text, const char *const *words, unsigned *index);

/* Adds the parts of `text` that are not empty. */
void option_split(struct options *options, const char *text, char separator, string_list *parts);
