#include "sysdeps/x86/analysis.h"

#include "sysdeps/x86/instruction.h"
#include "sysdeps/x86/registers.h"

#include <string.h>

enum { OPCODE_CALL = 0xe8, OPCODE_JUMP = 0xe9, BRANCH_SIZE = 5, MAX_RETPOLINE = 48 };
enum { SLOT_USE_SIZE = 6, SHORTEST_CALL = 2, MAX_CALL = 8, GO_PROLOGUE_STEPS = 8 };

bool x86_is_short(const struct abi *abi, const struct code *code)
{
    size_t word = abi_word(abi);
    struct instruction instruction;
    if (!instruction_skim(word, code, &instruction))
        return true;
    /* Old C libraries jump over a lock prefix when there is one thread. */
    return instruction.info.length == 1 || (instruction.info.attributes & ZYDIS_ATTRIB_HAS_LOCK);
}

bool x86_is_boundary(const struct abi *abi, const struct code *code, address_t address)
{
    size_t word = abi_word(abi);
    struct code rest = *code;
    struct instruction instruction;
    while (rest.address < address && instruction_skim(word, &rest, &instruction)) {
        /* A breakpoint may stand on the opcode, after the prefixes. */
        if (address == rest.address + instruction.info.raw.prefix_count)
            return true;
        rest = code_after(&rest, instruction.info.length);
    }
    return rest.address == address;
}

bool x86_jumps_into(const struct abi *abi, const struct code *code, address_t lowest,
                    address_t highest)
{
    size_t word = abi_word(abi);
    struct instruction instruction;
    for (struct code rest = *code; instruction_skim(word, &rest, &instruction);
         rest = code_after(&rest, instruction.info.length)) {
        address_t target;
        if (instruction.info.mnemonic != ZYDIS_MNEMONIC_CALL &&
            instruction_target(&instruction, &target) && target >= lowest && target <= highest)
            return true;
    }
    return false;
}

/* The check is a few moves, then `cmp ..., stackguard(g)` and `jbe` to the call of morestack. */
size_t x86_go_prologue(const struct abi *abi, const struct code *function)
{
    size_t word = abi_word(abi);
    struct code rest = *function;
    struct instruction instruction;
    bool compared = false;
    for (int step = 0; step < GO_PROLOGUE_STEPS && instruction_decode(word, &rest, &instruction);
         step++) {
        rest = code_after(&rest, instruction.info.length);
        const ZydisDecodedOperand *first = &instruction.operands[0];
        const ZydisDecodedOperand *second = &instruction.operands[1];
        switch (instruction.info.mnemonic) {
        case ZYDIS_MNEMONIC_JBE:
            return compared ? rest.address - function->address : 0;
        case ZYDIS_MNEMONIC_CMP:
            compared = second->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                       (second->mem.disp.value == (int64_t)(2 * word) ||
                        second->mem.disp.value == (int64_t)(3 * word)) &&
                       (word == 4 || second->mem.base == ZYDIS_REGISTER_R14);
            break;
        case ZYDIS_MNEMONIC_MOV:
        case ZYDIS_MNEMONIC_LEA:
        case ZYDIS_MNEMONIC_SUB:
            if (first->type != ZYDIS_OPERAND_TYPE_REGISTER ||
                first->reg.value == ZYDIS_REGISTER_RSP || first->reg.value == ZYDIS_REGISTER_ESP)
                return 0;
            break;
        case ZYDIS_MNEMONIC_JB:
        case ZYDIS_MNEMONIC_NOP:
            break;
        default:
            return 0;
        }
    }
    return 0;
}

/* The offset that a call or jump with this opcode at `at` leads to; SIZE_MAX if there is none. */
static size_t follow_branch(const struct code *code, size_t at, uint8_t opcode)
{
    int32_t distance;
    if (at >= code->size || code->size - at < BRANCH_SIZE || code->bytes[at] != opcode)
        return SIZE_MAX;
    memcpy(&distance, code->bytes + at + 1, sizeof distance);
    return at + BRANCH_SIZE + (size_t)distance;
}

/* A retpoline jumps through a register by calling `mov %register, (%rsp); ret`. Returns the number
 * of the register, or -1 if there is no retpoline at offset `at`. */
static int retpoline_register(const struct code *code, size_t at)
{
    at = follow_branch(code, at, OPCODE_CALL);
    if (at >= code->size || code->size - at < 5)
        return -1;
    const uint8_t *bytes = code->bytes + at;
    bool matches = (bytes[0] & ~4) == 0x48 && bytes[1] == 0x89 && (bytes[2] & 0xc7) == 4 &&
                   bytes[3] == 0x24 && bytes[4] == 0xc3;
    return matches ? (bytes[0] & 4) << 1 | bytes[2] >> 3 : -1;
}

static bool jumps_through_r11(const struct code *code, size_t at)
{
    return retpoline_register(code, at) == 11 ||
           retpoline_register(code, follow_branch(code, at, OPCODE_JUMP)) == 11;
}

/* Every use of a slot is an opcode, a ModRM byte and 32 bits that give the slot's address: from
 * the next instruction in 64-bit code; absolute, or from a register that holds the GOT's address,
 * in 32-bit code. In the first two forms 48 bits must match, so a match is no accident. */
static void consider_use(size_t word, const struct code *code, size_t at,
                         struct got_slot_search *search)
{
    const uint8_t *bytes = code->bytes + at;
    uint8_t modrm = bytes[1];
    bool based = word == 4 && (modrm & 0xc0) == 0x80 && (modrm & 7) != 4;
    if ((modrm & 0xc7) != 0x05 && !based)
        return;

    int32_t field;
    memcpy(&field, bytes + 2, sizeof field);
    struct got_slot_use use = {
        .address = code->address + at, .size = SLOT_USE_SIZE, .unconfirmed = based};
    address_t base = word == 8 ? use.address + SLOT_USE_SIZE : based ? search->got : 0;
    use.slot = word_truncate(word, base + (uint64_t)field);
    if (use.slot < search->lowest || use.slot > search->highest)
        return;

    if (bytes[0] == 0x8b) {
        if (word == 8 && (at == 0 || (bytes[-1] & 0xf8) != 0x48))
            return;
        bool into_r11 = word == 8 && bytes[-1] == 0x4c && modrm == 0x1d;
        use.kind =
            into_r11 && jumps_through_r11(code, at + SLOT_USE_SIZE) ? GOT_SLOT_JUMP : GOT_SLOT_LOAD;
        use.address -= word == 8; /* to the REX prefix */
        use.size += word == 8;
    } else if ((modrm & 0x38) == 0x10) {
        use.kind = GOT_SLOT_CALL;
    } else if ((modrm & 0x38) == 0x20) {
        use.kind = GOT_SLOT_JUMP;
    } else {
        return;
    }
    search->found(search, &use);
}

void x86_find_got_slot_uses(const struct abi *abi, const struct code *code,
                            struct got_slot_search *search)
{
    size_t word = abi_word(abi);
    static const uint8_t opcodes[] = {0xff, 0x8b};
    if (code->size < SLOT_USE_SIZE)
        return;
    const uint8_t *end = code->bytes + code->size - SLOT_USE_SIZE + 1;
    for (size_t i = 0; i < COUNT_OF(opcodes); i++)
        for (const uint8_t *at = code->bytes; (at = memchr(at, opcodes[i], end - at)); at++)
            consider_use(word, code, at - code->bytes, search);
}

bool x86_uses_got_slot(const struct abi *abi, const struct code *code,
                       const struct registers *registers, struct memory_reader *memory,
                       address_t slot)
{
    (void)memory;
    size_t word = abi_word(abi);
    struct instruction instruction;
    if (!instruction_decode(word, code, &instruction))
        return false;
    address_t address;
    for (size_t i = 0; i < instruction.info.operand_count_visible; i++)
        if (instruction_operand_address(&instruction, &instruction.operands[i], registers,
                                        &address))
            return address == slot;
    return false;
}

/* Code cannot be decoded backwards, so each length is one possible reading. */
static bool call_before(size_t word, struct memory_reader *code, address_t return_address,
                        size_t length, struct instruction *call)
{
    uint8_t bytes[MAX_CALL];
    struct code candidate = {bytes, length, return_address - length};
    if (!memory_read_all(code, candidate.address, bytes, length))
        return false;
    size_t prefix = (bytes[0] & 0xf0) == 0x40;
    return (bytes[prefix] == 0xe8 || bytes[prefix] == 0xff) &&
           instruction_decode(word, &candidate, call) && call->info.length == length &&
           call->info.mnemonic == ZYDIS_MNEMONIC_CALL;
}

static bool starts_with(struct memory_reader *code, address_t address, const char *bytes,
                        size_t size)
{
    uint8_t found[X86_LONGEST];
    return memory_read_all(code, address, found, size) && !memcmp(found, bytes, size);
}

enum return_address_kind x86_classify_return_address(const struct abi *abi,
                                                     struct memory_reader *code,
                                                     address_t return_address)
{
    size_t word = abi_word(abi);
    /* rt_sigreturn and sigreturn */
    if (word == 8 ? starts_with(code, return_address, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9)
                  : starts_with(code, return_address, "\xb8\xad\0\0\0\xcd\x80", 7) ||
                        starts_with(code, return_address, "\x58\xb8\x77\0\0\0\xcd\x80", 8))
        return RETURN_ADDRESS_SIGRETURN;
    struct instruction call;
    for (size_t length = SHORTEST_CALL; length <= MAX_CALL; length++)
        if (call_before(word, code, return_address, length, &call))
            return RETURN_ADDRESS_AFTER_CALL;
    return RETURN_ADDRESS_INVALID;
}

static void see_through_retpoline(const struct registers *registers, struct memory_reader *memory,
                                  struct call_target *target)
{
    uint8_t bytes[MAX_RETPOLINE];
    struct code code = {bytes, memory->read(memory, target->address, bytes, sizeof bytes),
                        target->address};
    int number = retpoline_register(&code, 0);
    if (number >= 0)
        *target = (struct call_target){.address = x86_register(registers, (unsigned)number),
                                       .indirect = true};
}

bool x86_call_leads_to(const struct abi *abi, const struct registers *registers,
                       struct memory_reader *code, address_t return_address, address_t lowest,
                       address_t highest, struct call_target *target)
{
    size_t word = abi_word(abi);
    struct registers before = *registers;
    x86_edit(&before)->rsp += word;
    struct instruction call;
    for (size_t length = SHORTEST_CALL; length <= MAX_CALL; length++) {
        if (!call_before(word, code, return_address, length, &call))
            continue;
        const ZydisDecodedOperand *operand = &call.operands[0];
        *target = (struct call_target){0};
        target->indirect = !instruction_target(&call, &target->address);
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            target->address =
                x86_register(&before, (unsigned)instruction_register_number(operand->reg.value));
        else if (instruction_operand_address(&call, operand, &before, &target->through))
            target->address = memory_read_word(code, target->through, word);
        else if (word == 8 && (target->address < lowest || target->address > highest))
            see_through_retpoline(&before, code, target);
        if (target->address >= lowest && target->address <= highest)
            return true;
    }
    return false;
}
