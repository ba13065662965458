/* The few A64 instructions that a tracer must read or write. Each is one aligned word. */
#pragma once

#include "sysdeps/abi.h"

enum { A64_SIZE = 4, A64_PAGE = 4096 /* of adrp, whatever the kernel's */ };

/* Register numbers. 31 is the stack pointer in some places, and zero in others. */
enum { A64_X16 = 16, A64_X17 = 17, A64_FRAME = 29, A64_LINK = 30, A64_STACK = 31, A64_ZERO = 31 };

#define A64_NOP 0xd503201fU
#define A64_SVC 0xd4000001U
#define A64_BRK 0xd4200000U

enum a64_form {
    A64_OTHER,
    A64_IDLE, /* nop, bti, prfm of a literal */
    A64_BREAK,
    A64_SYSCALL,
    A64_LOAD_EXCLUSIVE,
    A64_STORE_EXCLUSIVE,

    /* These go to register `n`, signed or not. */
    A64_JUMP_REGISTER,
    A64_CALL_REGISTER,
    A64_RETURN,

    /* These have a `target`. */
    A64_JUMP,
    A64_CALL,
    A64_BRANCH,  /* b.cond, bc.cond, cbz, cbnz, tbz, tbnz */
    A64_ADDRESS, /* adr, adrp */
    A64_LOAD_LITERAL,
    A64_LOAD_VECTOR_LITERAL,

    A64_LOAD,          /* ldr xd, [xn, #immediate] */
    A64_ADD_IMMEDIATE, /* add or sub xd, xn, #immediate */
    A64_MOVE,          /* mov xd, xm */
};

struct a64_instruction {
    enum a64_form form;
    uint32_t word;
    unsigned d, n, m; /* the usual register fields, whether or not this form has them */
    address_t address, target;
    int64_t immediate;
};

static inline uint32_t a64_bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

struct a64_instruction a64_decode(uint32_t word, address_t address);

/* The instruction with this index; false past the end. */
bool a64_at(const struct code *code, size_t index, struct a64_instruction *instruction);
bool a64_read(struct memory_reader *memory, address_t address, struct a64_instruction *instruction);

/* Does it always go elsewhere than to the next instruction? */
bool a64_leaves(const struct a64_instruction *instruction);

bool a64_jump_reaches(address_t from, address_t to);
uint32_t a64_jump(address_t from, address_t to);

/* An A64_BRANCH that goes `distance` bytes instead. */
uint32_t a64_rebranch(uint32_t word, int32_t distance);

/* adrp and add, which together put `to` in register `d`. False if it is too far. */
bool a64_address(unsigned d, address_t from, address_t to, uint32_t words[2]);

/* A return address without its signature. */
address_t a64_strip(address_t address);
