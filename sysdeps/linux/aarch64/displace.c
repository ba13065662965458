#include "sysdeps/aarch64/displace.h"

#include "sysdeps/aarch64/instruction.h"

#include <string.h>

/* Go keeps a frame pointer just below the stack pointer, so these step over it. */
#define PUSH_X16 0xf81e0ff0U /* str x16, [sp, #-32]! */
#define POP_X16 0xf84207f0U  /* ldr x16, [sp], #32 */

#define RETURN_TO_X0 0xd65f0000U
#define CALL_BIT (1U << 21)   /* tells blr from br */
#define SIGNED_BIT (1U << 11) /* tells blraa from blr */

struct writer {
    struct displaced *out;
    address_t origin, destination;
    bool too_far;
};

static address_t here(const struct writer *writer)
{
    return writer->destination + writer->out->size;
}

static void put(struct writer *writer, uint32_t word)
{
    memcpy(writer->out->code + writer->out->size, &word, sizeof word);
    writer->out->size += sizeof word;
}

static void mark(struct writer *writer, address_t pc)
{
    struct displaced *out = writer->out;
    if (!out->is_indivisible)
        out->marks[out->mark_count++] = (struct displaced_mark){out->size, 0, pc};
}

/* Ends the code on a path on which the instruction is done. A long jump would need a register, so
 * the tracer makes it, unless the thread may get there after the tracer has left. */
static void leave_to(struct writer *writer, address_t pc)
{
    struct displaced *out = writer->out;
    bool reaches = a64_jump_reaches(here(writer), pc);
    out->has_trap |= !reaches;
    writer->too_far |= !reaches && (out->is_syscall || out->is_indivisible);
    mark(writer, pc);
    put(writer, reaches ? a64_jump(here(writer), pc) : A64_BRK);
}

/* The instruction overwrites register `d` anyway, so half-way it can still start again. */
static void put_address(struct writer *writer, unsigned d, address_t address)
{
    uint32_t words[2];
    writer->too_far |= !a64_address(d, here(writer), address, words);
    put(writer, words[0]);
    if (address % A64_PAGE) {
        mark(writer, writer->origin);
        put(writer, words[1]);
    }
}

/* The same load, from the address in register `base`. */
static void put_load(struct writer *writer, const struct a64_instruction *load, unsigned base)
{
    static const uint32_t loads[2][3] = {{0xb9400000, 0xf9400000, 0xb9800000},  /* w, x, ldrsw */
                                         {0xbd400000, 0xfd400000, 0x3dc00000}}; /* s, d, q */
    put_address(writer, base, load->target);
    mark(writer, writer->origin);
    put(writer,
        loads[load->form == A64_LOAD_VECTOR_LITERAL][load->word >> 30] | base << 5 | load->d);
}

/* The callee must see the true return address. `ret` is the jump that needs no landing pad. */
static void write_call(struct writer *writer, const struct a64_instruction *call)
{
    writer->out->is_call = true;
    put_address(writer, A64_LINK, call->address + A64_SIZE);
    if (call->form == A64_CALL) {
        leave_to(writer, call->target);
        return;
    }
    mark(writer, writer->origin);
    put(writer, call->word & SIGNED_BIT ? call->word & ~CALL_BIT : RETURN_TO_X0 | call->n << 5);
}

/* How many instructions there are up to and with a store-exclusive, if the code from index `first`
 * on falls through to one; else 0. */
static size_t sequence_length(const struct code *code, size_t first)
{
    struct a64_instruction next;
    for (size_t i = first; a64_at(code, i, &next); i++) {
        if (next.form == A64_STORE_EXCLUSIVE)
            return i + 1;
        if (a64_leaves(&next) || next.form == A64_LOAD_EXCLUSIVE || next.form == A64_BREAK)
            break;
    }
    return 0;
}

/* A processor may fail a store-exclusive that is far from its load, so all of the sequence moves.
 * Each branch out of it gets an exit of its own, after the one for falling through. */
static bool write_sequence(struct writer *writer, const struct code *code, size_t length)
{
    address_t exits[DISPLACED_MAX / A64_SIZE] = {code->address + length * A64_SIZE};
    size_t exit_count = 1;
    struct a64_instruction each;
    for (size_t i = 0; i < length && a64_at(code, i, &each); i++) {
        if (length + exit_count >= COUNT_OF(exits) || (each.target && each.form != A64_BRANCH))
            return false;
        if (each.form == A64_BRANCH && each.target - code->address >= length * A64_SIZE) {
            each.word = a64_rebranch(each.word, (int32_t)((length + exit_count - i) * A64_SIZE));
            exits[exit_count++] = each.target;
        }
        put(writer, each.word);
    }
    writer->out->is_indivisible = true;
    for (size_t i = 0; i < exit_count; i++)
        leave_to(writer, exits[i]);
    return true;
}

/* Forms that Armv9.5 added, and that read the program counter in ways that are not handled:
 * compare-and-branch, and the signing of a return address with the place that signs it. */
static bool is_unknown_relative(uint32_t word)
{
    return (word & 0x7e000000) == 0x74000000 || (word & 0xffc0001f) == 0x5500001f ||
           (word & 0xffc0001f) == 0xf380001f || (word & 0xfffffbff) == 0xdac1a3fe ||
           word == 0xd50324ff;
}

static bool is_refused(const struct code *code, const struct a64_instruction *instruction)
{
    switch (instruction->form) {
    case A64_BREAK:
        return true;
    case A64_CALL_REGISTER: /* the return address would overwrite the target, or its modifier */
        return instruction->n == A64_LINK ||
               ((instruction->word & SIGNED_BIT) && instruction->d == A64_LINK);
    case A64_LOAD_VECTOR_LITERAL:
        return instruction->word >> 30 == 3;
    case A64_LOAD_EXCLUSIVE:
        return false;
    default: /* a trap inside an exclusive sequence makes it fail every time */
        return is_unknown_relative(instruction->word) || sequence_length(code, 0);
    }
}

static bool does_nothing(const struct a64_instruction *instruction)
{
    bool sets_a_register =
        instruction->form == A64_ADDRESS || instruction->form == A64_LOAD_LITERAL;
    return instruction->form == A64_IDLE || (sets_a_register && instruction->d == A64_ZERO);
}

static void write_single(struct writer *writer, const struct a64_instruction *instruction)
{
    switch (instruction->form) {
    case A64_CALL:
    case A64_CALL_REGISTER:
        write_call(writer, instruction);
        return;
    case A64_JUMP_REGISTER:
    case A64_RETURN:
        put(writer, instruction->word);
        return;
    case A64_BRANCH: /* the copy branches over one exit, to a second one */
        put(writer, a64_rebranch(instruction->word, 2 * A64_SIZE));
        leave_to(writer, instruction->address + A64_SIZE);
        leave_to(writer, instruction->target);
        return;
    case A64_ADDRESS:
        put_address(writer, instruction->d, instruction->target);
        break;
    case A64_LOAD_LITERAL:
        put_load(writer, instruction, instruction->d);
        break;
    case A64_LOAD_VECTOR_LITERAL:
        writer->out->is_indivisible = true;
        put(writer, PUSH_X16);
        put_load(writer, instruction, A64_X16);
        put(writer, POP_X16);
        break;
    default:
        writer->out->is_syscall = instruction->form == A64_SYSCALL;
        put(writer, instruction->word);
    }
    leave_to(writer, instruction->address + A64_SIZE);
}

enum displace_result a64_displace(const struct abi *abi, const struct code *code,
                                  address_t destination, struct displaced *displaced)
{
    (void)abi;
    struct a64_instruction instruction;
    *displaced = (struct displaced){0};
    if (!a64_at(code, 0, &instruction) || is_refused(code, &instruction))
        return DISPLACE_REFUSED;
    if (instruction.form == A64_JUMP || does_nothing(&instruction)) {
        displaced->jump_to =
            instruction.form == A64_JUMP ? instruction.target : code->address + A64_SIZE;
        return displaced->jump_to ? DISPLACE_DONE : DISPLACE_REFUSED;
    }

    struct writer writer = {displaced, code->address, destination, false};
    mark(&writer, code->address);
    size_t length = instruction.form == A64_LOAD_EXCLUSIVE ? sequence_length(code, 1) : 0;
    if (!length)
        write_single(&writer, &instruction);
    else if (!write_sequence(&writer, code, length))
        return DISPLACE_REFUSED;
    return writer.too_far ? DISPLACE_TOO_FAR : DISPLACE_DONE;
}
