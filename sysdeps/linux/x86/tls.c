#include "sysdeps/tls.h"

/* Both C libraries have it after the thread pointer's copy of itself. */
int32_t tls_vector_offset(bool is_musl)
{
    (void)is_musl;
    return 8;
}

/* The descriptor starts at the thread pointer, and points to itself twice. */
address_t tls_find_thread_pointer(struct memory_reader *memory, address_t member)
{
    enum { ALIGNMENT = 64, REACH = 2048 };
    for (address_t at = align_down(member, ALIGNMENT); member - at < REACH; at -= ALIGNMENT)
        if (memory_read_word(memory, at, 8) == at && memory_read_word(memory, at + 16, 8) == at)
            return at;
    return 0;
}
