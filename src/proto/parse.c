#include "proto/parse.h"

#include "proto/items.h"

#include <string.h>

struct first_error {
    struct reporter reporter;
    struct error *error;
};

static void keep_first_error(struct reporter *self, const char *message)
{
    struct first_error *first = CONTAINER_OF(self, struct first_error, reporter);
    if (!first->error && strstr(message, ": error: "))
        first->error = error_new("%s", message);
}

struct error *prototype_parse(const char *text, const struct abi_model *model, struct arena *arena,
                              const struct prototype **prototype)
{
    struct first_error first = {.reporter.say = keep_first_error};
    struct scope builtin = {.maker = {model, arena}, .is_builtin = true};
    struct scope scope = {.maker = builtin.maker, .outer = &builtin};
    struct item_source source = {
        .name = "text", .text = text, .size = strlen(text), .reporter = &first.reporter};
    *prototype = items_parse(&scope, &source);
    scope_clear(&scope);
    scope_clear(&builtin);
    if (!first.error && !*prototype)
        return error_new("the text holds no prototype");
    return first.error;
}
