#include "sysdeps/moves.h"

#include "sysdeps/x86/convention.h"
#include "sysdeps/x86/instruction.h"

#include <string.h>

enum { CALL_OPCODE = 0xe8, JUMP_OPCODE = 0xe9, TRANSFER_SIZE = 5, SPARE = MOVE_REGISTERS - 1 };

static const struct register_map *map_of(const struct instruction *instruction)
{
    return instruction->word == 8 ? &moves_x86_64.registers : &moves_i386.registers;
}

/* -1 for a register that holds no arguments. */
static int dwarf_number(const struct instruction *instruction, ZydisRegister name)
{
    static const uint8_t numbers_64[] = {0, 2, 1, 3, 7, 6, 4, 5};
    ZydisRegisterClass class = ZydisRegisterGetClass(name);
    if (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM)
        return map_of(instruction)->first_vector + ZydisRegisterGetId(name);
    int number = instruction_register_number(name);
    return instruction->word == 8 && number >= 0 && number < 8 ? numbers_64[number] : number;
}

static bool convert(const struct instruction *instruction, const ZydisDecodedOperand *operand,
                    struct move_operand *converted)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        ZydisRegister name = operand->reg.value;
        int number = dwarf_number(instruction, name);
        *converted = move_register((unsigned)number);
        converted->offset = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
        return number >= 0;
    }
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return false;
    int base = dwarf_number(instruction, operand->mem.base);
    *converted = move_memory((unsigned)base, operand->mem.disp.value);
    return base >= 0 && operand->mem.index == ZYDIS_REGISTER_NONE &&
           operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS;
}

static void add_read(const struct instruction *instruction, ZydisRegister name, struct moves *moves)
{
    int number = dwarf_number(instruction, name);
    if (number >= 0)
        moves_add_read(moves, (unsigned)number);
}

static void add_memory_read(const struct instruction *instruction,
                            const ZydisDecodedOperand *operand, struct moves *moves)
{
    struct move_operand from;
    if (convert(instruction, operand, &from) && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM) {
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            moves_add(moves, MOVE_READ, move_register(0), from, MIN(operand->size / 8, UINT8_MAX));
    } else if (dwarf_number(instruction, operand->mem.base) >= 0) {
        moves_add(moves, MOVE_READ, move_register(0), from, 0);
    }
    add_read(instruction, operand->mem.index, moves);
}

/* xor %eax, %eax and its like, and conversions, which keep a part that nobody wants. */
static bool ignores_own_value(const struct instruction *instruction, size_t index)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    size_t last = MAX(instruction->info.operand_count_visible, 1) - 1;
    const char *name = ZydisMnemonicGetString(instruction->info.mnemonic);
    if (strstr(name, "cvt"))
        return index < last;
    if (!strstr(name, "xor") && strcmp(name, "sbb") != 0 && !strstr(name, "pcmpeq"))
        return false;
    return last && operands[last].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[last - 1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[last].reg.value == operands[last - 1].reg.value;
}

static void add_any(const struct instruction *instruction, struct moves *moves)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    size_t count = instruction->info.operand_count;
    for (size_t i = 0; i < count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY) {
            add_memory_read(instruction, &operands[i], moves);
        } else if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                   operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ &&
                   !ignores_own_value(instruction, i)) {
            add_read(instruction, operands[i].reg.value, moves);
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct move_operand to;
        if (!(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        bool is_known = convert(instruction, &operands[i], &to);
        if (is_known)
            moves_add_clobber(moves, to, MIN(operands[i].size / 8, UINT8_MAX));
        moves->has_effect |= operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY || (is_known && i);
    }
}

static bool add_stack_operation(const struct instruction *instruction, struct moves *moves)
{
    unsigned stack = map_of(instruction)->stack_pointer, word = instruction->word;
    struct move_operand operand;
    bool is_known = convert(instruction, instruction->operands, &operand);
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_PUSH) {
        if (instruction->operands->type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_memory_read(instruction, instruction->operands, moves);
        /* Compilers push any register to align the stack, so this does not count as using it. */
        moves_add_sum(moves, stack, stack, -(int64_t)word);
        moves_add_clobber(moves, move_memory(stack, 0), word);
    } else if (instruction->info.mnemonic == ZYDIS_MNEMONIC_POP && is_known) {
        moves_add_clobber(moves, operand, word);
        moves_add_sum(moves, stack, stack, word);
        moves->has_effect = operand.number <= 2; /* no preserved register is among these */
    } else if (instruction->info.mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        moves_add_sum(moves, stack, map_of(instruction)->frame_pointer, word);
        moves_add_clobber(moves, move_register(map_of(instruction)->frame_pointer), word);
    } else {
        return false;
    }
    return true;
}

static bool add_with_immediate(const struct instruction *instruction, struct move_operand to,
                               struct moves *moves)
{
    int64_t number = instruction->operands[1].imm.value.s;
    unsigned size = instruction->operands[0].size / 8;
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (size != instruction->word)
            return false;
        moves_add_sum(moves, to.number, to.number,
                      instruction->info.mnemonic == ZYDIS_MNEMONIC_SUB ? -number : number);
        return true;
    case ZYDIS_MNEMONIC_AND: /* a bool is masked before it is stored */
        if (number == 1)
            moves_add(moves, MOVE_COPY, to, to, 1);
        return number == 1;
    case ZYDIS_MNEMONIC_SHR:
        if (number <= 0 || number % 8 || number / 8 >= size)
            return false;
        moves_add(moves, MOVE_COPY, to, (struct move_operand){false, to.number, (int)number / 8},
                  size - number / 8);
        return true;
    default:
        return false;
    }
}

static bool is_copy(const char *name)
{
    static const char copies[][8] = {"mov",    "movzx",  "movsx",  "movsxd", "movd",   "movq",
                                     "movss",  "movsd",  "movaps", "movups", "movapd", "movupd",
                                     "movdqa", "movdqu", "movlps", "movlpd"};
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        if (!strcmp(name + (*name == 'v'), copies[i]))
            return true;
    return false;
}

static bool add_binary(const struct instruction *instruction, struct moves *moves)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    struct move_operand to, from;
    if (instruction->info.operand_count_visible != 2 || !convert(instruction, operands, &to))
        return false;
    if (operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return !to.in_memory && add_with_immediate(instruction, to, moves);
    if (!convert(instruction, operands + 1, &from))
        return false;
    unsigned size = MIN(MIN(operands[0].size, operands[1].size) / 8, MOVE_REGISTER_SIZE);
    moves->has_effect = to.in_memory || mnemonic == ZYDIS_MNEMONIC_XCHG;
    if (mnemonic == ZYDIS_MNEMONIC_LEA && operands[0].size == 8 * instruction->word) {
        moves_add_sum(moves, to.number, from.number, from.offset);
    } else if (mnemonic == ZYDIS_MNEMONIC_XCHG) {
        moves_add(moves, MOVE_COPY, move_register(SPARE), to, size);
        moves_add(moves, MOVE_COPY, to, from, size);
        moves_add(moves, MOVE_COPY, from, move_register(SPARE), size);
    } else if (is_copy(ZydisMnemonicGetString(mnemonic))) {
        moves_add(moves, operands[0].size < 32 ? MOVE_MERGE : MOVE_COPY, to, from, size);
    } else {
        return false;
    }
    return true;
}

/* On i386, a call that only learns its own address: it is followed by an add, or by a pop. */
static bool add_address_call(const struct instruction *call, const struct code *code,
                             struct moves *moves)
{
    struct instruction next;
    address_t target;
    struct code rest = code_skip(code, call->info.length);
    if (call->word != 4 || !instruction_target(call, &target) ||
        !instruction_decode(call->word, &rest, &next))
        return false;
    bool is_thunk = next.info.mnemonic == ZYDIS_MNEMONIC_ADD && next.info.raw.imm[0].size == 32 &&
                    next.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                    next.operands[0].reg.value != ZYDIS_REGISTER_ESP;
    struct move_operand written;
    if ((!is_thunk && target != call->next) || !convert(&next, next.operands, &written))
        return false;
    moves_add_clobber(moves, written, 4);
    moves->length += next.info.length;
    return true;
}

static bool decode(size_t word, const struct code *code, struct moves *moves)
{
    struct instruction instruction;
    if (!instruction_decode(word, code, &instruction))
        return false;
    *moves = (struct moves){.length = instruction.info.length};
    switch (instruction.info.meta.category) {
    case ZYDIS_CATEGORY_CALL:
        if (!add_address_call(&instruction, code, moves))
            moves->flow = FLOW_CALL;
        break;
    case ZYDIS_CATEGORY_RET:
        moves->flow = FLOW_RETURN;
        break;
    case ZYDIS_CATEGORY_COND_BR:
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_INTERRUPT:
        moves->flow = FLOW_ELSEWHERE;
        break;
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
        break;
    default:
        if (!add_stack_operation(&instruction, moves) && !add_binary(&instruction, moves))
            add_any(&instruction, moves);
    }
    return true;
}

static bool decode_64(const struct code *code, struct moves *moves)
{
    return decode(8, code, moves);
}

static bool decode_32(const struct code *code, struct moves *moves)
{
    return decode(4, code, moves);
}

static bool find_transfer(struct code *code, address_t target, bool *is_call)
{
    for (size_t at = 0; at + TRANSFER_SIZE <= code->size; at++) {
        int32_t distance;
        if (code->bytes[at] != CALL_OPCODE && code->bytes[at] != JUMP_OPCODE)
            continue;
        memcpy(&distance, code->bytes + at + 1, sizeof distance);
        if (code->address + at + TRANSFER_SIZE + (uint64_t)(int64_t)distance == target) {
            *is_call = code->bytes[at] == CALL_OPCODE;
            *code = code_skip(code, at + TRANSFER_SIZE);
            return true;
        }
    }
    return false;
}

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11 };
enum { EAX, ECX, EDX, EBX, ESP, EBP };

const struct move_reader moves_x86_64 = {
    .registers = {.stack_pointer = RSP,
                  .frame_pointer = RBP,
                  .first_vector = 17,
                  .return_address_size = 8,
                  .entry_words = {RDI, RSI, RDX, RCX, R8, R9, RAX, RBX, R10, R11},
                  .result_words = {RAX, RDX, RDI, RSI, RCX, R8, R9, RBX, R10, R11},
                  .word_count = 10,
                  .common_words = 6,
                  .go_words = {RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11},
                  .go_word_count = 9,
                  .go_vector_count = 15},
    .decode = decode_64,
    .find_transfer = find_transfer,
};

const struct move_reader moves_i386 = {
    .registers = {.stack_pointer = ESP,
                  .frame_pointer = EBP,
                  .first_vector = 21,
                  .return_address_size = 4,
                  .entry_words = {EAX, EDX, ECX},
                  .result_words = {EAX, EDX},
                  .word_count = 3,
                  .common_words = 3},
    .decode = decode_32,
    .find_transfer = find_transfer,
};
