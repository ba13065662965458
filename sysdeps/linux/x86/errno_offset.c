/* C libraries keep errno at a fixed distance from the thread pointer, and say where only in the
 * few instructions of __errno_location. Run those, with a thread pointer of 0. */
#include "sysdeps/x86/analysis.h"
#include "sysdeps/x86/instruction.h"
#include "sysdeps/x86/registers.h"

enum { MAX_STEPS = 16, GENERAL_REGISTERS = 16 };

struct machine {
    struct memory_reader *memory;
    uint64_t values[GENERAL_REGISTERS];
    address_t return_address; /* inside the thunk that 32-bit code calls to learn its address */
    bool saw_thread_pointer;
};

static uint64_t register_value(const struct machine *machine, ZydisRegister name)
{
    int number = instruction_register_number(name);
    return number < 0 ? 0 : machine->values[number];
}

static bool source_value(struct machine *machine, const struct instruction *instruction,
                         uint64_t *value)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        *value = source->imm.value.u;
    } else if (source->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        *value = register_value(machine, source->reg.value);
    } else if (source->mem.segment == ZYDIS_REGISTER_FS ||
               source->mem.segment == ZYDIS_REGISTER_GS) {
        *value = 0;
        machine->saw_thread_pointer = true;
        return source->mem.disp.value == 0;
    } else if (source->mem.base == ZYDIS_REGISTER_ESP) {
        *value = machine->return_address;
    } else {
        if (!instruction_rip_operand(instruction, value))
            *value = word_truncate(instruction->word, register_value(machine, source->mem.base) +
                                                          (uint64_t)source->mem.disp.value);
        if (instruction->info.mnemonic != ZYDIS_MNEMONIC_LEA)
            *value = memory_read_word(machine->memory, *value, instruction->word);
    }
    return true;
}

static bool compute(struct machine *machine, const struct instruction *instruction)
{
    const ZydisDecodedOperand *target = &instruction->operands[0];
    uint64_t value;
    if (target->type != ZYDIS_OPERAND_TYPE_REGISTER || !source_value(machine, instruction, &value))
        return false;
    int number = instruction_register_number(target->reg.value);
    if (number < 0)
        return false;
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_ADD)
        value += machine->values[number];
    machine->values[number] = value;
    return true;
}

bool x86_errno_offset(const struct abi *abi, struct memory_reader *code, address_t function,
                      int64_t *offset)
{
    size_t word = abi_word(abi);
    struct machine machine = {.memory = code};
    struct instruction instruction;
    address_t pc = function;
    for (int step = 0; step < MAX_STEPS && instruction_read(word, code, pc, &instruction); step++) {
        pc = instruction.next;
        switch (instruction.info.mnemonic) {
        case ZYDIS_MNEMONIC_MOV:
        case ZYDIS_MNEMONIC_LEA:
        case ZYDIS_MNEMONIC_ADD:
            if (!compute(&machine, &instruction))
                return false;
            break;
        case ZYDIS_MNEMONIC_CALL:
            machine.return_address = pc;
            if (word == 8 || !instruction_target(&instruction, &pc))
                return false;
            break;
        case ZYDIS_MNEMONIC_RET:
            if (!machine.return_address) {
                *offset = word == 8 ? (int64_t)machine.values[0] : (int32_t)machine.values[0];
                return machine.saw_thread_pointer;
            }
            pc = machine.return_address;
            machine.return_address = 0;
            break;
        case ZYDIS_MNEMONIC_ENDBR64:
        case ZYDIS_MNEMONIC_ENDBR32:
        case ZYDIS_MNEMONIC_NOP:
        case ZYDIS_MNEMONIC_PUSH: /* of a frame pointer */
        case ZYDIS_MNEMONIC_POP:
            break;
        default:
            return false;
        }
    }
    return false;
}
