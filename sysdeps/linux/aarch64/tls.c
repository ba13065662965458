#include "sysdeps/tls.h"

/* musl has it last in the thread's descriptor, which ends at the thread pointer. */
int32_t tls_vector_offset(bool is_musl)
{
    return is_musl ? -8 : 0;
}
