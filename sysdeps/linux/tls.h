/* Each architecture's folder implements this, for its 64-bit ABI. */
#pragma once

#include "base/common.h"

/* From the thread pointer to the word that points to the thread's dynamic thread vector, which
 * leads to each module's thread-local variables. */
int32_t tls_vector_offset(bool is_musl);
