/* Each architecture's folder implements this, for its 64-bit ABI. */
#pragma once

#include "base/memory.h"

/* From the thread pointer to the word that points to the thread's dynamic thread vector, which
 * leads to each module's thread-local variables. */
int32_t tls_vector_offset(bool is_musl);

/* The thread pointer of the glibc thread whose descriptor has the address `member`; or 0. */
address_t tls_find_thread_pointer(struct memory_reader *memory, address_t member);
