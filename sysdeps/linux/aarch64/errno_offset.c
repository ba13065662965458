/* C libraries keep errno at a fixed distance from the thread pointer, and say where only in the
 * few instructions of __errno_location. Run those, with a thread pointer of 0. */
#include "sysdeps/aarch64/analysis.h"
#include "sysdeps/aarch64/instruction.h"

enum { MAX_STEPS = 16, REGISTERS = 32 };

struct machine {
    struct memory_reader *memory;
    uint64_t values[REGISTERS];
    bool saw_thread_pointer;
};

static bool compute_other(struct machine *machine, const struct a64_instruction *instruction)
{
    uint32_t word = instruction->word;
    uint64_t *result = &machine->values[instruction->d];
    unsigned shift = 16 * a64_bits(word, 21, 2);
    uint64_t part = (uint64_t)a64_bits(word, 5, 16) << shift;
    if ((word & 0xffffffe0) == 0xd53bd040) { /* mrs from tpidr_el0 */
        *result = 0;
        machine->saw_thread_pointer = true;
    } else if ((word & 0xffe0fc00) == 0x8b000000) { /* add */
        *result = machine->values[instruction->n] + machine->values[instruction->m];
    } else if ((word & 0xff800000) == 0xd2800000) { /* movz */
        *result = part;
    } else if ((word & 0xff800000) == 0xf2800000) { /* movk */
        *result = (*result & ~(UINT64_C(0xffff) << shift)) | part;
    } else { /* only hints, and the stp and ldp of a frame record, are of no account */
        return (word & 0xfffff01f) == A64_NOP || (word & 0xfe007fff) == 0xa8007bfd;
    }
    return true;
}

static bool compute(struct machine *machine, const struct a64_instruction *instruction)
{
    uint64_t *result = &machine->values[instruction->d];
    uint64_t sum = machine->values[instruction->n] + (uint64_t)instruction->immediate;
    switch (instruction->form) {
    case A64_IDLE:
        return true;
    case A64_ADDRESS:
        *result = instruction->target;
        return true;
    case A64_ADD_IMMEDIATE:
        *result = sum;
        return true;
    case A64_MOVE:
        *result = machine->values[instruction->m];
        return true;
    case A64_LOAD:
        return memory_read_all(machine->memory, sum, result, sizeof *result);
    default:
        return compute_other(machine, instruction);
    }
}

bool a64_errno_offset(const struct abi *abi, struct memory_reader *code, address_t function,
                      int64_t *offset)
{
    (void)abi;
    struct machine machine = {.memory = code};
    struct a64_instruction each;
    for (size_t i = 0; i < MAX_STEPS && a64_read(code, function + i * A64_SIZE, &each); i++) {
        if (each.form == A64_RETURN) {
            *offset = (int64_t)machine.values[0];
            return machine.saw_thread_pointer;
        }
        if (!compute(&machine, &each))
            break;
    }
    return false;
}
