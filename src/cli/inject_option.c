#include "cli/inject_option.h"

#include "decode/render.h"

#include <ctype.h>
#include <errno.h>

/* Higher numbers ask the kernel to restart a call. */
enum { MAX_ERROR = 511 };

static struct error *read_error(const char *text, struct inject_rule *rule)
{
    static const struct {
        const char *name;
        int number;
    } synonyms[] = {{"EWOULDBLOCK", EWOULDBLOCK}, {"ENOTSUP", ENOTSUP}, {"EDEADLOCK", EDEADLOCK}};
    uint64_t number = 0;
    struct error *error =
        isdigit((unsigned char)*text) ? option_read_number(text, 10, 1, MAX_ERROR, &number) : NULL;
    rule->error = (int)number;
    for (int each = 1; each <= MAX_ERROR; each++)
        if (errno_name(each) && !strcasecmp(errno_name(each), text))
            rule->error = each;
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (!strcasecmp(synonyms[i].name, text))
            rule->error = synonyms[i].number;
    return error || rule->error
               ? error
               : error_new("'%s' is not an error that errno(3) lists, such as ENOENT", text);
}

static struct error *read_result(const char *text, struct inject_rule *rule)
{
    char *end;
    errno = 0;
    rule->has_result = true;
    rule->result = *text == '-' ? (uint64_t)strtoll(text, &end, 0) : strtoull(text, &end, 0);
    return *text && !*end && !errno
               ? NULL
               : error_new("'%s' is not a whole number of 64 bits, such as 0, -1 or 0x10", text);
}

static struct error *read_when(char *text, struct inject_rule *rule)
{
    char *step = strchr(text, '+');
    if (step)
        *step++ = '\0';
    rule->step = step != NULL;
    struct error *error = option_read_number(text, 10, 1, UINT32_MAX, &rule->first);
    return error || !step || !*step ? error
                                    : option_read_number(step, 10, 1, UINT32_MAX, &rule->step);
}

static struct error *read_part(char *part, struct inject_rule *rule)
{
    static const char *const words[] = {"error", "retval", "delay", "when", NULL};
    enum { ERROR, RETVAL, DELAY };
    char *value = strchrnul(part, '=');
    if (*value)
        *value++ = '\0';
    unsigned word;
    struct error *error = option_read_word(part, words, &word);
    if (error)
        return error;
    error = word == ERROR    ? read_error(value, rule)
            : word == RETVAL ? read_result(value, rule)
            : word == DELAY  ? option_read_duration(value, 1, &rule->delay_ns)
                             : read_when(value, rule);
    return error ? error_wrap(error, "%s", part) : NULL;
}

static void read_name(char *name, struct inject_rule *rule)
{
    static const char prefix[] = "SYS_", suffix[] = "@SYS";
    char *at = strrchr(name, '@');
    bool has_prefix = !strncmp(name, prefix, strlen(prefix)),
         has_suffix = at && !strcmp(at, suffix);
    if (has_suffix)
        *at = '\0';
    rule->name = name + (has_prefix ? strlen(prefix) : 0);
    rule->only_syscalls = has_prefix || has_suffix;
}

struct error *inject_option_add(struct options *options, const struct option_row *row,
                                const char *text)
{
    (void)row;
    struct inject_rule rule = {.first = 1, .step = 1};
    char *rest = arena_string(&options->arena, text);
    struct error *error = NULL;
    read_name(strsep(&rest, ":"), &rule);
    while (rest && !error)
        error = read_part(strsep(&rest, ":"), &rule);
    if (error)
        return error;
    if (!*rule.name || strpbrk(rule.name, "@%,+/"))
        return error_new("'%s' does not begin with one name or glob; choose the library with -e or "
                         "-x, and repeat --inject for more names",
                         text);
    if (!rule.delay_ns == !(rule.error || rule.has_result))
        return error_new("say what happens to the call, as in open:error=ENOENT, getuid:retval=0 "
                         "or connect:delay=2s; a delay goes with neither of the others");
    VECTOR_PUSH(&options->config.injections, rule);
    return NULL;
}

struct error *inject_option_select(struct options *options)
{
    struct trace_config *config = &options->config;
    struct error *error = NULL;
    options->no_default = config->injections_select = true;
    VECTOR_EACH (rule, &config->injections) {
        if (rule->only_syscalls)
            VECTOR_PUSH(&config->syscalls, rule->name);
        else if (!error)
            error = filter_add(config->imports, rule->name);
    }
    return error ? error_wrap(error, "--inject") : NULL;
}
