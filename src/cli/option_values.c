#include "cli/option_values.h"

#include "base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

static void *field_of(struct options *options, const struct option_row *row)
{
    return (char *)options + row->field;
}

struct error *option_read_number(const char *text, int base, uint64_t least, uint64_t most,
                                 uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, base);
    if (isdigit((unsigned char)*text) && !*end && !errno && *number >= least && *number <= most)
        return NULL;
    return error_new("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, least, most);
}

struct error *option_read_word(const char *text, const char *const *words, unsigned *index)
{
    for (*index = 0; words[*index]; ++*index)
        if (!strcmp(text, words[*index]))
            return NULL;
    struct buffer choices = {0};
    for (size_t i = 0; words[i]; i++)
        buffer_add_format(&choices, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
    struct error *error = error_new("'%s' is not known; use %s", text, buffer_text(&choices));
    buffer_free(&choices);
    *index = 0;
    return error;
}

void option_split(struct options *options, const char *text, char separator, string_list *parts)
{
    while (*text) {
        const char *end = strchrnul(text, separator);
        if (end > text)
            VECTOR_PUSH(parts, arena_substring(&options->arena, text, end - text));
        text = *end ? end + 1 : end;
    }
}

struct error *option_set_flag(struct options *options, const struct option_row *row,
                              const char *text)
{
    (void)text;
    *(bool *)field_of(options, row) = true;
    return NULL;
}

struct error *option_set_text(struct options *options, const struct option_row *row,
                              const char *text)
{
    *(const char **)field_of(options, row) = text;
    return *text ? NULL : error_new("%s is empty", row->argument);
}

struct error *option_set_number(struct options *options, const struct option_row *row,
                                const char *text)
{
    uint64_t number;
    struct error *error = option_read_number(text, 10, row->least, row->most, &number);
    *(uint32_t *)field_of(options, row) = (uint32_t)number;
    return error;
}

struct error *option_set_count(struct options *options, const struct option_row *row,
                               const char *text)
{
    return option_read_number(text, 10, 1, INT64_MAX, field_of(options, row));
}

struct error *option_read_duration(const char *text, uint64_t least, uint64_t *result)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"\xc2\xb5s", 1e3}, {"ms", 1e6},  {"s", 1e9},
                 {"", 1e9}, {"m", 6e10}, {"min", 6e10},      {"h", 3.6e12}};
    char *unit;
    double amount = strtod(text, &unit);
    bool is_decimal = unit > text && unit == text + strspn(text, "0123456789.");
    for (size_t i = 0; is_decimal && i < COUNT_OF(units); i++) {
        double ns = amount * units[i].ns + 0.5;
        if (!strcmp(unit, units[i].name) && ns >= (double)least && ns < (double)INT64_MAX) {
            *result = (uint64_t)ns;
            return NULL;
        }
    }
    return error_new("'%s' is not a time%s, such as 250us, 100ms, 1.5s, 10m or 2h", text,
                     least ? " above zero" : "");
}

struct error *option_set_duration(struct options *options, const struct option_row *row,
                                  const char *text)
{
    return option_read_duration(text, row->least, field_of(options, row));
}

struct error *option_add_filter(struct options *options, const struct option_row *row,
                                const char *text)
{
    return filter_add(*(struct filter **)field_of(options, row), text);
}
