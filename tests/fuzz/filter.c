/* The input is a filter, a line break and a symbol. */
#include "filter/filter.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(bool holds)
{
    if (!holds)
        abort();
}

static bool selects(struct filter *filter, const char *symbol)
{
    static const struct filter_module module = {"libsail.so.1", "/no-such/libsail.so.1.4", false};
    struct filter_view *view = filter_view_new(filter, &module);
    bool selected = view && filter_view_selects(view, symbol);
    filter_view_free(view);
    return selected;
}

static void try_option(struct error *(*add)(struct filter *, const char *), const char *text,
                       const char *symbol)
{
    struct filter *filter = filter_new();
    filter_match_demangled(filter);
    struct error *error = add(filter, text);
    check(filter_is_empty(filter) == (error != NULL));
    if (error) {
        check(strstr(error_message(error), ", column "));
        error_free(error);
    } else {
        /* Options form a union, so saying one twice changes nothing. */
        bool selected = selects(filter, symbol);
        error_free(add(filter, text));
        check(selects(filter, symbol) == selected);
        size_t at = 0;
        while (filter_next_unmatched(filter, &at))
            ;
    }
    filter_free(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = alloc_substring((const char *)data, size);
    char *symbol = text + strcspn(text, "\n");
    if (*symbol)
        *symbol++ = '\0';
    try_option(filter_add, text, symbol);
    try_option(filter_add_library, text, symbol);
    free(text);
    return 0;
}
