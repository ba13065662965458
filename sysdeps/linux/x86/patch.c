#include "sysdeps/patch.h"

#include "sysdeps/x86/agent/frame.h"
#include "sysdeps/x86/displace.h"
#include "sysdeps/x86/instruction.h"

#include <string.h>

enum { WORD = 8, JUMP_SIZE = 5, CALL_SIZE = 6, FUNCTION_ALIGNMENT = 16 };
enum { MODRM_OPCODE = 0x38, MODRM_JUMP = 0x20 };

/* call *site(%rip); jmp *-24(%rsp); nop */
static const uint8_t head[] = {0xff, 0x15, 0xc2, 0xff, 0xff, 0xff, 0xff, 0x64, 0x24, 0xe8, 0x90};

_Static_assert(THUNK_SITE_SIZE + CALL_SIZE == 0x100 - 0xc2, "the head reads the site's first word");
_Static_assert(THUNK_SITE_SIZE + CALL_SIZE == SITE_TO_RETURN, "the trampoline finds the site");
_Static_assert(THUNK_SITE_SIZE + sizeof head == SITE_TO_GO, "so does a probe's");

const struct thunk_layout thunk_layout = {.entry = THUNK_SITE_SIZE,
                                          .breakpoint = THUNK_SITE_SIZE + sizeof head - 1,
                                          .go = THUNK_SITE_SIZE + sizeof head};

static bool is_padding(const struct code *code, size_t from, size_t to)
{
    struct instruction instruction;
    for (size_t at = from; at < to; at += instruction.info.length) {
        struct code rest = code_after(code, at);
        if (!instruction_skim(WORD, &rest, &instruction) ||
            (instruction.info.mnemonic != ZYDIS_MNEMONIC_NOP &&
             instruction.info.mnemonic != ZYDIS_MNEMONIC_INT3))
            return false;
    }
    return code->address + to <= align_up(code->address + from, FUNCTION_ALIGNMENT);
}

enum patch_verdict patch_measure(enum patch_kind kind, const struct code *code,
                                 size_t function_size, struct patch_extent *extent)
{
    *extent = (struct patch_extent){0};
    while (extent->size < JUMP_SIZE) {
        struct code rest = code_after(code, extent->size);
        struct instruction instruction;
        struct displaced displaced;
        if ((kind == PATCH_ENTRY || kind == PATCH_PROBE) && extent->size >= function_size)
            return PATCH_TOO_SHORT;
        if (!instruction_skim(WORD, &rest, &instruction) ||
            x86_displace(abi_all[0], &rest, rest.address, &displaced) != DISPLACE_DONE)
            return PATCH_UNMOVABLE;
        extent->size += instruction.info.length;
        extent->instructions++;

        /* A thread may sleep in a system call, or return from a call, at any time. */
        if (displaced.is_syscall || (displaced.is_call && extent->size < JUMP_SIZE))
            return PATCH_UNMOVABLE;
        /* A thread is stepped out of a thunk before a signal, and would save the trap flag. */
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_PUSHFQ)
            return PATCH_UNMOVABLE;
        if (instruction_ends_flow(&instruction) && extent->size < JUMP_SIZE) {
            if (extent->size < function_size || !is_padding(code, extent->size, JUMP_SIZE))
                return PATCH_TOO_SHORT;
            extent->size = JUMP_SIZE;
        }
    }
    return kind != PATCH_CALL || extent->size == CALL_SIZE ? PATCH_POSSIBLE : PATCH_UNMOVABLE;
}

static bool put_jump(uint8_t *bytes, uint8_t opcode, address_t from, address_t to)
{
    int64_t distance = (int64_t)(to - (from + JUMP_SIZE));
    int32_t narrow = (int32_t)distance;
    bytes[0] = opcode;
    memcpy(bytes + 1, &narrow, sizeof narrow);
    return narrow == distance;
}

/* Appends one instruction. Unless it is the last, it goes on to whatever is appended next. */
static bool append(struct thunk *thunk, address_t address, const struct code *code, address_t next,
                   bool is_last)
{
    uint8_t *out = thunk->bytes + thunk->size;
    address_t at = address + thunk->size;
    struct displaced displaced;
    if (x86_displace(abi_all[0], code, at, &displaced) != DISPLACE_DONE)
        return false;
    if (displaced.jump_to) {
        if (displaced.jump_to == next && !is_last)
            return true;
        thunk->size += JUMP_SIZE;
        return put_jump(out, 0xe9, at, displaced.jump_to);
    }

    memcpy(out, displaced.code, displaced.size);
    size_t size = displaced.size;
    const struct displaced_mark *onward = &displaced.marks[1];
    if (!is_last && onward->offset == size - JUMP_SIZE)
        size -= JUMP_SIZE;
    else if (!is_last)
        put_jump(out + onward->offset, 0xe9, at + onward->offset, at + size);
    thunk->size += size;
    return true;
}

/* A probe's head steps over the red zone, and leads to this tail, which makes the call. */
static void append_probe_tail(struct thunk *thunk)
{
    static const uint8_t skip_red_zone[] = {0x48, 0x8d, 0x64, 0x24, (uint8_t)-RED_ZONE};
    uint8_t *bytes = thunk->bytes;
    size_t jump = thunk_layout.entry + sizeof skip_red_zone, tail = thunk->size;
    size_t to_go = tail + CALL_SIZE, to_breakpoint = to_go + JUMP_SIZE;
    memcpy(bytes + thunk_layout.entry, skip_red_zone, sizeof skip_red_zone);
    put_jump(bytes + jump, 0xe9, jump, tail);
    bytes[tail] = head[0];
    put_jump(bytes + tail + 1, head[1], tail + 1, 0);
    put_jump(bytes + to_go, 0xe9, to_go, thunk_layout.go);
    put_jump(bytes + to_breakpoint, 0xe9, to_breakpoint, thunk_layout.breakpoint);
    thunk->size = to_breakpoint + JUMP_SIZE;
}

bool patch_build(enum patch_kind kind, const struct code *replaced, address_t address,
                 struct thunk *thunk, uint8_t *patch)
{
    *thunk = (struct thunk){.size = thunk_layout.go};
    memcpy(thunk->bytes + thunk_layout.entry, head, sizeof head);

    /* The patch makes the call, so that its return address is the same; the thunk only jumps. */
    uint8_t bytes[PATCH_MAX];
    struct code code = {memcpy(bytes, replaced->bytes, replaced->size), replaced->size,
                        replaced->address};
    if (kind == PATCH_CALL)
        bytes[1] = (bytes[1] & ~MODRM_OPCODE) | MODRM_JUMP;

    for (bool is_last = false; !is_last;) {
        struct instruction instruction;
        if (!instruction_skim(WORD, &code, &instruction))
            return false;
        is_last = instruction.info.length >= code.size || instruction_ends_flow(&instruction);
        thunk->moves.items[thunk->moves.count].from = (uint16_t)(code.address - replaced->address);
        thunk->moves.items[thunk->moves.count++].to = (uint16_t)thunk->size;
        if (!append(thunk, address, &code, instruction.next, is_last))
            return false;
        code = code_after(&code, instruction.info.length);
    }

    if (kind == PATCH_PROBE)
        append_probe_tail(thunk);

    address_t entry = address + thunk_layout.entry;
    memcpy(patch, replaced->bytes, replaced->size);
    if (kind != PATCH_CALL)
        return put_jump(patch, 0xe9, replaced->address, entry);
    patch[0] = 0x67; /* a prefix that changes nothing */
    return put_jump(patch + 1, 0xe8, replaced->address + 1, entry);
}

static void consider(struct branch_search *search, address_t from, address_t to)
{
    uint64_t bit = to - search->start;
    if (UNLIKELY(bit < search->end - search->start && search->marks[bit / 8] >> bit % 8 & 1))
        search->found(search, from, to);
}

/* Decoding a large module would take seconds, so every byte is taken for an opcode. */
void patch_find_branches(const struct code *code, struct branch_search *search)
{
    const uint8_t *bytes = code->bytes;
    for (size_t at = 0; at + 2 <= code->size; at++) {
        uint8_t opcode = bytes[at];
        address_t from = code->address + at;
        bool is_long =
            (opcode & 0xfe) == 0xe8 || ((opcode & 0xf0) == 0x80 && at && bytes[at - 1] == 0x0f);
        if (is_long && at + JUMP_SIZE <= code->size) {
            int32_t distance;
            memcpy(&distance, bytes + at + 1, sizeof distance);
            consider(search, from - (opcode < 0xe8), from + JUMP_SIZE + (uint64_t)distance);
        } else if ((opcode & 0xf0) == 0x70 || opcode == 0xeb || (opcode & 0xfc) == 0xe0) {
            consider(search, from, from + 2 + (uint64_t)(int8_t)bytes[at + 1]);
        }
    }
}

/* No jump leads back into the making of a frame. */
static bool makes_frame(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_PUSH ||
           (mnemonic == ZYDIS_MNEMONIC_SUB && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[0].reg.value == ZYDIS_REGISTER_RSP);
}

/* A function that makes a frame at all does so before any loop through a switch. */
bool patch_fears_jump_table(const struct code *function)
{
    struct instruction instruction;
    bool adds = false;
    for (struct code rest = *function; instruction_decode(WORD, &rest, &instruction);
         rest = code_after(&rest, instruction.info.length)) {
        const ZydisDecodedOperand *operand = &instruction.operands[0];
        if (makes_frame(&instruction))
            return false;
        bool indexed = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.scale == WORD;
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP &&
            (indexed || (adds && operand->type == ZYDIS_OPERAND_TYPE_REGISTER)))
            return true;
        adds = instruction.info.mnemonic == ZYDIS_MNEMONIC_ADD;
    }
    return false;
}

void patch_adapt_agent(void *file, size_t size)
{
    (void)file, (void)size;
}
