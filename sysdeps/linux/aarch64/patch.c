/* A patch is one branch. A landing pad must stay where it is, so there the branch comes second. */
#include "sysdeps/patch.h"

#include "sysdeps/aarch64/agent/stub_mask.h"
#include "sysdeps/aarch64/displace.h"
#include "sysdeps/aarch64/instruction.h"
#include "sysdeps/aarch64/registers.h"

#include <string.h>

/* adr x17, site; ldr x16, [x17]; br x16; nop */
static const uint32_t head[] = {0x10fffe51, 0xf9400230, 0xd61f0200, A64_NOP};

_Static_assert(THUNK_SITE_SIZE == 56, "the head finds the site's first word");

const struct thunk_layout thunk_layout = {.entry = THUNK_SITE_SIZE,
                                          .breakpoint = THUNK_SITE_SIZE + sizeof head - A64_SIZE,
                                          .go = THUNK_SITE_SIZE + sizeof head};

#define SIGN_TO_CHECK 0x80U /* makes autiasp of paciasp */

/* paciasp or pacibsp */
static bool signs(uint32_t word)
{
    return (word & ~0x40U) == 0xd503233f;
}

static bool is_landing_pad(uint32_t word)
{
    return signs(word) || (word & ~0xc0U) == 0xd503241f;
}

static struct code code_from(const struct code *code, size_t offset)
{
    return (struct code){code->bytes + offset, code->size - offset, code->address + offset};
}

/* The size of a PLT entry from its adrp on, or 0. The thunk gets all of it, so that a signal that
 * has been held back finds the thread in the callee: a PLT has no unwind table. */
static size_t stub_size(const struct code *code)
{
    struct a64_instruction each;
    if (!a64_at(code, 0, &each) || each.form != A64_ADDRESS)
        return 0;
    for (size_t i = 1; i < PATCH_MAX / A64_SIZE && a64_at(code, i, &each) && !each.target; i++)
        if (each.form == A64_JUMP_REGISTER)
            return (i + 1) * A64_SIZE;
    return 0;
}

enum patch_verdict patch_measure(enum patch_kind kind, const struct code *code,
                                 size_t function_size, struct patch_extent *extent)
{
    struct a64_instruction replaced;
    if (kind == PATCH_CALL || !a64_at(code, 0, &replaced) ||
        (kind == PATCH_PROBE && replaced.word != A64_NOP))
        return PATCH_UNMOVABLE;
    if (kind == PATCH_JUMP && stub_size(code)) { /* the rest of it stays, and still works */
        *extent = (struct patch_extent){stub_size(code), 1};
        return PATCH_POSSIBLE;
    }
    extent->instructions = 1 + is_landing_pad(replaced.word);
    extent->size = extent->instructions * A64_SIZE;
    if (extent->instructions > 1 && (function_size < extent->size || !a64_at(code, 1, &replaced)))
        return PATCH_TOO_SHORT;

    /* A thread may sleep in a system call, and an exclusive sequence loops back to its start. */
    struct code last = code_from(code, extent->size - A64_SIZE);
    struct displaced displaced;
    return a64_displace(abi_all[0], &last, last.address, &displaced) != DISPLACE_DONE ||
                   displaced.is_syscall || replaced.form == A64_LOAD_EXCLUSIVE ||
                   is_landing_pad(replaced.word)
               ? PATCH_UNMOVABLE
               : PATCH_POSSIBLE;
}

static void append(struct thunk *thunk, const void *bytes, size_t size)
{
    memcpy(thunk->bytes + thunk->size, bytes, size);
    thunk->size += size;
}

static bool append_jump(struct thunk *thunk, address_t address, address_t to)
{
    address_t from = address + thunk->size;
    append(thunk, &(uint32_t){a64_jump(from, to)}, A64_SIZE);
    return a64_jump_reaches(from, to);
}

static void note_move(struct thunk *thunk, size_t from)
{
    thunk->moves.items[thunk->moves.count].from = (uint16_t)from;
    thunk->moves.items[thunk->moves.count++].to = (uint16_t)thunk->size;
}

static bool append_displaced(struct thunk *thunk, address_t address, const struct code *code)
{
    struct displaced displaced;
    if (a64_displace(abi_all[0], code, address + thunk->size, &displaced) != DISPLACE_DONE ||
        displaced.has_trap)
        return false;
    append(thunk, displaced.code, displaced.size);
    return !displaced.jump_to || append_jump(thunk, address, displaced.jump_to);
}

static bool build_for_stub(const struct code *stub, address_t address, struct thunk *thunk,
                           uint8_t *patch)
{
    address_t entry = address + thunk_layout.entry;
    note_move(thunk, 0);
    if (!append_displaced(thunk, address, stub))
        return false;
    thunk->size -= A64_SIZE; /* the jump back */
    append(thunk, stub->bytes + A64_SIZE, stub->size - A64_SIZE);
    memcpy(patch, stub->bytes, stub->size);
    memcpy(patch, &(uint32_t){a64_jump(stub->address, entry)}, A64_SIZE);
    return a64_jump_reaches(stub->address, entry);
}

/* The head leads to code that saves what a call clobbers. The trampoline leaves x16 0 unless the
 * thread is to go to the breakpoint. */
static bool build_for_probe(const struct code *nop, address_t address, struct thunk *thunk,
                            uint8_t *patch)
{
    static const uint32_t call[] = {
        0xa9be47f0, /* stp x16, x17, [sp, #-32]! */
        0xf9000bfe, /* str x30, [sp, #16] */
        0x10fffd71, /* adr x17, site */
        0xf9400230, /* ldr x16, [x17] */
        0xd63f0200, /* blr x16 */
        0xf9400bfe, /* ldr x30, [sp, #16] */
        0xb5000070, /* cbnz x16, the second of the two exits */
    };
    static const uint32_t restore = 0xa8c247f0; /* ldp x16, x17, [sp], #32 */
    address_t entry = address + thunk_layout.entry, next = nop->address + A64_SIZE;
    note_move(thunk, 0);
    bool reaches = append_jump(thunk, address, next);
    memcpy(thunk->bytes + thunk_layout.entry, &(uint32_t){a64_jump(entry, address + thunk->size)},
           A64_SIZE);
    append(thunk, call, sizeof call);
    append(thunk, &restore, A64_SIZE);
    reaches &= append_jump(thunk, address, next);
    append(thunk, &restore, A64_SIZE);
    append_jump(thunk, address, address + thunk_layout.breakpoint);
    memcpy(patch, &(uint32_t){a64_jump(nop->address, entry)}, A64_SIZE);
    return reaches && a64_jump_reaches(nop->address, entry);
}

bool patch_build(enum patch_kind kind, const struct code *replaced, address_t address,
                 struct thunk *thunk, uint8_t *patch)
{
    *thunk = (struct thunk){.size = thunk_layout.entry};
    append(thunk, head, sizeof head);
    if (kind == PATCH_PROBE)
        return build_for_probe(replaced, address, thunk, patch);
    if (kind == PATCH_JUMP && stub_size(replaced))
        return build_for_stub(replaced, address, thunk, patch);
    size_t kept = replaced->size - A64_SIZE;
    if (kept) {
        note_move(thunk, 0);
        append(thunk, replaced->bytes, kept);
    }
    note_move(thunk, kept);
    struct code last = code_from(replaced, kept);
    if (!append_displaced(thunk, address, &last))
        return false;

    /* The agent must see the return address as the caller made it. */
    uint32_t first;
    address_t entry = address + thunk_layout.entry, destination = entry;
    memcpy(&first, replaced->bytes, sizeof first);
    if (signs(first)) {
        destination = address + thunk->size;
        append(thunk, &(uint32_t){first | SIGN_TO_CHECK}, A64_SIZE);
        append_jump(thunk, address, entry);
    }
    memcpy(patch, &first, sizeof first);
    memcpy(patch + kept, &(uint32_t){a64_jump(last.address, destination)}, A64_SIZE);
    return a64_jump_reaches(last.address, destination);
}

void patch_find_branches(const struct code *code, struct branch_search *search)
{
    struct a64_instruction each;
    for (size_t i = 0; i < code->size / A64_SIZE; i++) {
        bool may_branch = (code->bytes[i * A64_SIZE + 3] & 0x1c) == 0x14;
        if (!may_branch || !a64_at(code, i, &each))
            continue;
        uint64_t bit = each.target - search->start;
        if (bit < search->end - search->start && search->marks[bit / 8] >> bit % 8 & 1)
            search->found(search, each.address, each.target);
    }
}

/* Code that has a landing pad at its entry has one wherever a table leads. */
bool patch_fears_jump_table(const struct code *function)
{
    (void)function;
    return false;
}

void patch_adapt_agent(void *file, size_t size)
{
    enum { STUB_ALIGNMENT = 16 };
    static const uint8_t placeholder[] = {STUB_MASK_PLACEHOLDER};
    address_t highest_user_address = (UINT64_C(1) << 55) - 1;
    uint64_t mask = align_down(a64_strip(highest_user_address), STUB_ALIGNMENT);
    for (void *place; (place = memmem(file, size, placeholder, sizeof placeholder));)
        memcpy(place, &mask, sizeof mask);
}
