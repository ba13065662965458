#include "sysdeps/aarch64/analysis.h"

#include "sysdeps/aarch64/instruction.h"
#include "sysdeps/aarch64/registers.h"

enum { GO_PROLOGUE_STEPS = 8, GO_G = 28, MAX_EPILOGUE = 24, REGISTERS = 32 };

#define AUTIA1716 0xd503219fU
#define AUTIB1716 0xd50321dfU
#define MOVE_RT_SIGRETURN_TO_X8 0xd2801168U

/* A trap leaves the thread on the breakpoint, where any signal may find it as well. */
bool a64_is_short(const struct abi *abi, const struct code *code)
{
    (void)abi, (void)code;
    return true;
}

bool a64_is_boundary(const struct abi *abi, const struct code *code, address_t address)
{
    (void)abi, (void)code;
    return address % A64_SIZE == 0;
}

bool a64_jumps_into(const struct abi *abi, const struct code *code, address_t lowest,
                    address_t highest)
{
    (void)abi;
    struct a64_instruction each;
    for (size_t i = 0; a64_at(code, i, &each); i++)
        if ((each.form == A64_JUMP || each.form == A64_BRANCH) && each.target >= lowest &&
            each.target <= highest)
            return true;
    return false;
}

/* The check loads stackguard(g), compares, and ends in `b.ls` to the call of morestack. */
size_t a64_go_prologue(const struct abi *abi, const struct code *function)
{
    (void)abi;
    struct a64_instruction each;
    if (!a64_at(function, 0, &each) || each.form != A64_LOAD || each.n != GO_G ||
        each.d != A64_X16 || (each.immediate != 16 && each.immediate != 24))
        return 0;
    for (size_t i = 1; i < GO_PROLOGUE_STEPS && a64_at(function, i, &each); i++)
        if ((each.word & 0xff00001f) == 0x54000009)
            return (i + 1) * A64_SIZE;
    return 0;
}

/* A PLT entry is adrp, ldr, and br; an add and a check of the signature may come before the br. */
static size_t stub_length(const struct code *code, size_t load_at)
{
    struct a64_instruction page, load, next;
    if (!load_at || !a64_at(code, load_at - 1, &page) || !a64_at(code, load_at, &load) ||
        page.form != A64_ADDRESS || page.d != load.n)
        return 0;
    for (size_t i = load_at + 1; i <= load_at + 3 && a64_at(code, i, &next); i++) {
        if (next.form == A64_JUMP_REGISTER && next.n == load.d)
            return i + 2 - load_at;
        bool adds = next.form == A64_ADD_IMMEDIATE && next.d == A64_X16 && load.d == A64_X17;
        if (!adds && next.word != AUTIA1716 && next.word != AUTIB1716)
            break;
    }
    return 0;
}

/* A tail call through the GOT loads the slot, leaves its frame, and jumps. Returns the address of
 * a jump that may be that, or 0. */
static address_t tail_call_after(const struct code *code, size_t load_at, unsigned loaded)
{
    uint32_t holders = 1U << loaded;
    struct a64_instruction next;
    for (size_t i = 1; i <= MAX_EPILOGUE && a64_at(code, load_at + i, &next); i++) {
        if (a64_leaves(&next))
            return next.form == A64_JUMP_REGISTER && (holders >> next.n & 1) ? next.address : 0;
        if (next.form == A64_MOVE && (holders >> next.m & 1))
            holders |= 1U << next.d;
    }
    return 0;
}

static void consider_load(const struct code *code, size_t at, const struct a64_instruction *load,
                          address_t slot, struct got_slot_search *search)
{
    if (slot < search->lowest || slot > search->highest)
        return;
    size_t length = load->form == A64_LOAD ? stub_length(code, at) : 0;
    if (length) {
        search->found(search, &(struct got_slot_use){GOT_SLOT_JUMP, load->address - A64_SIZE, slot,
                                                     (uint8_t)(length * A64_SIZE), false});
        return;
    }
    search->found(search,
                  &(struct got_slot_use){GOT_SLOT_LOAD, load->address, slot, A64_SIZE, true});
    address_t jump = tail_call_after(code, at, load->d);
    if (jump)
        search->found(search, &(struct got_slot_use){GOT_SLOT_JUMP, jump, slot, A64_SIZE, true});
}

/* Outside a PLT, the adrp may come long before its ldr, and other paths may lead there too. The
 * latest adrp of each register is a guess, which a64_uses_got_slot() checks. */
void a64_find_got_slot_uses(const struct abi *abi, const struct code *code,
                            struct got_slot_search *search)
{
    (void)abi;
    address_t pages[REGISTERS] = {0};
    for (size_t i = 0; i < code->size / A64_SIZE; i++) {
        uint8_t top = code->bytes[i * A64_SIZE + 3];
        struct a64_instruction each;
        if (((top & 0x1f) != 0x10 && top != 0xf9 && top != 0x58) || !a64_at(code, i, &each))
            continue;
        if (each.form == A64_ADDRESS && each.d != A64_ZERO)
            pages[each.d] = each.target;
        else if (each.form == A64_LOAD && pages[each.n])
            consider_load(code, i, &each, pages[each.n] + each.immediate, search);
        else if (each.form == A64_LOAD_LITERAL)
            consider_load(code, i, &each, each.target, search);
    }
}

bool a64_uses_got_slot(const struct abi *abi, const struct code *code,
                       const struct registers *registers, struct memory_reader *memory,
                       address_t slot)
{
    struct a64_instruction use;
    if (!a64_at(code, 0, &use))
        return false;
    if (use.form == A64_JUMP_REGISTER)
        return a64_register(registers, use.n) == memory_read_word(memory, slot, abi_word(abi));
    return (use.form == A64_LOAD ? a64_register(registers, use.n) + use.immediate : use.target) ==
           slot;
}

bool a64_is_signal_return(struct memory_reader *code, address_t address)
{
    uint32_t words[2];
    return memory_read_all(code, address, words, sizeof words) &&
           words[0] == MOVE_RT_SIGRETURN_TO_X8 && words[1] == A64_SVC;
}

static bool call_before(struct memory_reader *code, address_t return_address,
                        struct a64_instruction *call)
{
    return a64_read(code, return_address - A64_SIZE, call) &&
           (call->form == A64_CALL || call->form == A64_CALL_REGISTER);
}

enum return_address_kind a64_classify_return_address(const struct abi *abi,
                                                     struct memory_reader *code,
                                                     address_t return_address)
{
    (void)abi;
    struct a64_instruction call;
    if (a64_is_signal_return(code, return_address))
        return RETURN_ADDRESS_SIGRETURN;
    return call_before(code, return_address, &call) ? RETURN_ADDRESS_AFTER_CALL
                                                    : RETURN_ADDRESS_INVALID;
}

bool a64_call_leads_to(const struct abi *abi, const struct registers *registers,
                       struct memory_reader *code, address_t return_address, address_t lowest,
                       address_t highest, struct call_target *target)
{
    (void)abi;
    struct a64_instruction call;
    if (!call_before(code, return_address, &call))
        return false;
    *target = (struct call_target){.address = call.target, .indirect = call.form != A64_CALL};
    if (target->indirect)
        target->address = a64_strip(a64_register(registers, call.n));
    return target->address >= lowest && target->address <= highest;
}
