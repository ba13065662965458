#include "base/demangle.h"

#include "base/buffer.h"

#define HAVE_DECL_BASENAME 1
#include <demangle.h>
#include <setjmp.h>

enum { MAX_MANGLED = 4096, MAX_DEMANGLED = 65536, SHORT_NAME = 100 };

enum outcome { DEMANGLED, NOT_MANGLED, TOO_LONG };

struct collector {
    struct buffer *text;
    jmp_buf escape;
};

typedef int demangler(const char *name, int options, demangle_callbackref callback, void *context);

/* Back-references let a short name stand for terabytes, and a callback has no other way to stop
 * libiberty, which keeps its state on the stack. */
static void collect(const char *text, size_t length, void *context)
{
    struct collector *collector = context;
    if (length > MAX_DEMANGLED - collector->text->size)
        longjmp(collector->escape, 1);
    buffer_add(collector->text, text, length);
}

static enum outcome run(demangler *function, const char *name, int options, struct buffer *text)
{
    struct collector collector = {.text = text};
    text->size = 0;
    if (setjmp(collector.escape))
        return TOO_LONG;
    return function(name, options, collect, &collector) && text->size ? DEMANGLED : NOT_MANGLED;
}

/* libiberty searches all of a pack expansion (Dp) before it prints any, out of collect()'s
 * sight. With qualifiers (VK) in its place, the same tree is printed at once. */
static bool hides_huge_pack(const char *name, int options, struct buffer *text)
{
    if (strlen(name) <= SHORT_NAME || !strstr(name, "Dp"))
        return false;
    char *plain = alloc_string(name);
    for (char *at = plain; (at = strstr(at, "Dp"));) {
        *at++ = 'V';
        *at++ = 'K';
    }
    bool huge = run(cplus_demangle_v3_callback, plain, options, text) == TOO_LONG;
    free(plain);
    return huge;
}

char *demangle(const char *name, bool with_parameters)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') ||
        strnlen(name, MAX_MANGLED + 1) > MAX_MANGLED)
        return NULL;

    /* Rust first, as its older mangling is also valid C++. */
    int options = DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0);
    struct buffer text = {0};
    enum outcome outcome = run(rust_demangle_callback, name, options, &text);
    if (outcome == NOT_MANGLED && !hides_huge_pack(name, options, &text))
        outcome = run(cplus_demangle_v3_callback, name, options, &text);
    char *result = outcome == DEMANGLED ? alloc_string(buffer_text(&text)) : NULL;
    buffer_free(&text);
    return result;
}
