#include "base/error.h"

#include <string.h>

struct error {
    char *message;
};

PRINTF_LIKE(2, 0)
static struct error *compose(const char *cause, const char *format, va_list arguments)
{
    struct error *error = NEW(struct error);
    char *text = alloc_vformat(format, arguments);
    error->message = cause ? alloc_format("%s: %s", text, cause) : alloc_string(text);
    free(text);
    return error;
}

struct error *error_new(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(NULL, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_from_errno(int number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(strerror(number), format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(cause->message, format, arguments);
    va_end(arguments);
    error_free(cause);
    return error;
}

const char *error_message(const struct error *error)
{
    return error->message;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

void report(struct reporter *reporter, const char *format, ...)
{
    if (!reporter)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *message = alloc_vformat(format, arguments);
    va_end(arguments);
    reporter->say(reporter, message);
    free(message);
}

void report_error(struct reporter *reporter, struct error *error)
{
    if (error && reporter)
        reporter->say(reporter, error->message);
    error_free(error);
}
