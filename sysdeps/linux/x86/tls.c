#include "sysdeps/tls.h"

/* Both C libraries have it after the thread pointer's copy of itself. */
int32_t tls_vector_offset(bool is_musl)
{
    (void)is_musl;
    return 8;
}
