#include "sysdeps/rseq.h"

#include <sys/ptrace.h>

/* The kernel's own, which older headers lack. The request is from Linux 5.13. */
#define GET_RSEQ_CONFIGURATION 0x420f
enum { RSEQ_CS_OFFSET = 8 };

struct rseq_configuration {
    uint64_t area;
    uint32_t size, signature, flags, padding;
};

struct critical_section {
    uint32_t version, flags;
    uint64_t start, size, abort;
};

void rseq_abort_section(pid_t tid, struct registers *registers, struct memory_reader *memory)
{
    struct rseq_configuration rseq = {0};
    if (ptrace(GET_RSEQ_CONFIGURATION, tid, sizeof rseq, &rseq) <= 0 || !rseq.area)
        return;
    address_t current = memory_read_word(memory, rseq.area + RSEQ_CS_OFFSET, sizeof(uint64_t));
    struct critical_section section;
    if (current && memory_read_all(memory, current, &section, sizeof section) &&
        registers_pc(registers) - section.start < section.size)
        registers_move(registers, section.abort, registers_stack(registers));
}
