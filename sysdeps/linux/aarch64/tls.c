#include "sysdeps/tls.h"

/* musl has it last in the thread's descriptor, which ends at the thread pointer. */
int32_t tls_vector_offset(bool is_musl)
{
    return is_musl ? -8 : 0;
}

/* The descriptor ends at the thread pointer. The first block of the vector follows the two words
 * there, at its own alignment. */
address_t tls_find_thread_pointer(struct memory_reader *memory, address_t member)
{
    enum { HEADER = 16, REACH = 4096 };
    for (address_t at = align_up(member, HEADER); at - member < REACH; at += HEADER) {
        address_t vector = memory_read_word(memory, at, 8);
        uint64_t gap = vector ? memory_read_word(memory, vector + 16, 8) - at : 0;
        if (gap >= HEADER && gap <= REACH && !(gap & (gap - 1)) &&
            !memory_read_word(memory, at + 8, 8))
            return at;
    }
    return 0;
}
