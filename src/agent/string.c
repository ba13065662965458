/* What the compiler may call even in freestanding code. */
#include <stddef.h>

__attribute__((used)) void *memcpy(void *to, const void *from, size_t size);
__attribute__((used)) void *memset(void *to, int byte, size_t size);

/* Without the `volatile`, the compiler would turn each loop into a call of its own function. */

void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)to)[i] = (char)byte;
    return to;
}
