#include "base/alloc.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static void *checked(void *block)
{
    if (!block) {
        fputs("ltrace: out of memory\n", stderr);
        abort();
    }
    return block;
}

void *alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *alloc_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, count ? count : 1, size ? size : 1));
}

void *alloc_pages(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return checked(pages == MAP_FAILED ? NULL : pages);
}

void *alloc_copy(const void *bytes, size_t size)
{
    void *copy = alloc_resize(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *alloc_string(const char *text)
{
    return checked(strdup(text));
}

char *alloc_substring(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *alloc_vformat(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *alloc_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vformat(format, arguments);
    va_end(arguments);
    return text;
}
