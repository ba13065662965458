/* All that the engines know of an ABI: one constant descriptor each. */
#pragma once

#include "base/memory.h"
#include "sysdeps/convention.h"
#include "sysdeps/registers.h"

enum { INSTRUCTION_MAX = 64, DISPLACED_MAX = 96, DISPLACED_MARKS = 4, SYSCALL_ARGUMENTS = 6 };

/* A thread at `offset` in displaced code is, to the program, at `pc` with a stack pointer that is
 * `pushed` higher. */
struct displaced_mark {
    uint8_t offset, pushed;
    address_t pc;
};

/* How to run an instruction whose place a breakpoint has taken. */
struct displaced {
    address_t jump_to;      /* if not 0, all it does is to go there, and there is no code */
    address_t jump_through; /* if not 0, all it does is to go where that word points */
    bool is_call;           /* the code makes a call without a call instruction */
    bool is_syscall;        /* a thread may sleep inside the code */
    bool is_indivisible;    /* marked only at its start, so a thread inside must run to its end */
    bool has_trap;          /* at some mark, a trap stands for a jump that would not reach */
    uint8_t code[DISPLACED_MAX];
    uint8_t size;
    struct displaced_mark marks[DISPLACED_MARKS];
    uint8_t mark_count;
};

enum displace_result { DISPLACE_DONE, DISPLACE_TOO_FAR, DISPLACE_REFUSED };

/* Instructions as they are in their file, without breakpoints. */
struct code {
    const uint8_t *bytes;
    size_t size;
    address_t address;
};

/* An instruction that uses a GOT slot. */
enum got_slot_use_kind { GOT_SLOT_JUMP, GOT_SLOT_CALL, GOT_SLOT_LOAD };

struct got_slot_use {
    enum got_slot_use_kind kind;
    address_t address, slot;
    uint8_t size;
    bool unconfirmed; /* may be the middle of another instruction, or use another base than the GOT
                       */
};

struct got_slot_search {
    address_t got;
    address_t lowest, highest; /* slots */
    void (*found)(struct got_slot_search *self, const struct got_slot_use *use);
};

/* A call as its callee sees it. */
struct call_frame {
    address_t return_address;
    address_t stack; /* the stack pointer after the return */
};

/* What the code before a return address says. */
enum return_address_kind {
    RETURN_ADDRESS_INVALID,
    RETURN_ADDRESS_AFTER_CALL,
    RETURN_ADDRESS_SIGRETURN, /* the trampoline that ends a signal handler */
};

struct call_target {
    address_t address; /* 0 if the registers do not tell */
    address_t through; /* the word that it was read from, or 0 */
    bool indirect;
};

/* The kernel's own results, the first of several, for a call that a signal has interrupted: restart
 * unless a handler without SA_RESTART runs, and restart unless any handler runs. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514 };

struct syscall_registers {
    long number; /* negative outside a system call */
    uint64_t arguments[SYSCALL_ARGUMENTS];
    int64_t result;
};

struct symbol_finder {
    address_t (*find)(struct symbol_finder *self, const char *name); /* 0 if there is none */
};

struct abi {
    const struct abi_model *model;
    const struct convention *convention;
    const struct move_reader *moves;
    uint16_t machine;                                  /* EM_* */
    uint32_t audit_arch;                               /* AUDIT_ARCH_* */
    uint32_t jump_slot, glob_dat, irelative, absolute; /* relocation types */
    const char *mmap_name; /* the system call that takes six plain arguments */
    uint64_t reach;        /* how far displaced code may lie from its origin */
    uint64_t far_reach;    /* if not 0, how far it may lie at the price of a second trap */

    uint16_t callee_pops; /* the most bytes of arguments that a callee takes off the stack */

    uint8_t trap[4], trap_size;
    uint8_t trap_advance; /* how far past a breakpoint the program counter is at the stop */
    uint8_t syscall[4], syscall_size;

    /* The kernel steps back to a system call that is to restart before it stops the thread for a
     * signal, and not after. */
    bool restarts_early;
    bool syscall_clobbers_vectors;

    /* Calls. "At entry" is before the callee's first instruction. */

    /* Fill the words and stack address of struct capture_registers. */
    void (*arguments)(const struct registers *registers, address_t stack_after_return,
                      uint64_t *words, address_t *stack);
    void (*results)(const struct registers *registers, uint64_t *words);

    struct call_frame (*frame_at_entry)(const struct abi *abi, const struct registers *registers,
                                        struct memory_reader *memory);

    /* Of the registers that a callee must preserve. */
    uint64_t (*preserved_hash)(const struct registers *registers);

    /* False if the thread has certainly come to the frame's return address by a jump, and not by a
     * return. With `signalled`, a handler may have run on the stack meanwhile. */
    bool (*has_returned)(const struct abi *abi, const struct registers *registers,
                         struct memory_reader *memory, const struct call_frame *frame,
                         bool signalled);

    enum return_address_kind (*classify_return_address)(const struct abi *abi,
                                                        struct memory_reader *code,
                                                        address_t return_address);

    /* At entry: is there a reading of the call before `return_address` that leads to the range
     * [lowest, highest]? `target` then describes it. */
    bool (*call_leads_to)(const struct abi *abi, const struct registers *registers,
                          struct memory_reader *code, address_t return_address, address_t lowest,
                          address_t highest, struct call_target *target);

    /* At entry to longjmp: the stack pointers that it may be about to restore. */
    void (*longjmp_stacks)(pid_t tid, const struct registers *registers,
                           struct memory_reader *memory, address_t stacks[2]);

    /* In Go code: a frame's identity, which survives the moving of its stack. */
    uint64_t (*go_frame)(const struct abi *abi, pid_t tid, const struct registers *registers,
                         struct memory_reader *memory, address_t stack);

    /* The size of the stack check that a Go function begins with, and may run twice. */
    size_t (*go_prologue)(const struct abi *abi, const struct code *function);

    /* Threads. */

    address_t (*thread_pointer)(pid_t tid, const struct registers *registers);

    /* What __errno_location, at `function`, adds to the thread pointer. */
    bool (*errno_offset)(const struct abi *abi, struct memory_reader *code, address_t function,
                         int64_t *offset);

    void (*dwarf_registers)(const struct registers *registers, uint64_t *dwarf);

    /* Evaluates one operand of a USDT probe, without its size prefix. A memory operand has
     * `size` bytes. */
    bool (*usdt_operand)(const char *text, size_t size, const struct registers *registers,
                         struct memory_reader *memory, struct symbol_finder *symbols,
                         uint64_t *value);

    /* System calls. */

    /* The call that a thread is in, or was in when a signal or ptrace event stopped it. */
    void (*syscall_get)(pid_t tid, const struct registers *registers,
                        struct syscall_registers *call);
    void (*syscall_set_result)(struct registers *registers, int64_t result);

    /* Makes the thread run the system call instruction at `gadget` next, and restart nothing. */
    void (*syscall_prepare)(struct registers *registers, address_t gadget, long number,
                            const uint64_t arguments[SYSCALL_ARGUMENTS]);

    /* Code. */

    /* Rewrites the first instruction of `code` to run at `destination`. */
    enum displace_result (*displace)(const struct abi *abi, const struct code *code,
                                     address_t destination, struct displaced *displaced);

    /* Could a thread rest `trap_advance` bytes into this code without having hit a breakpoint? */
    bool (*is_short)(const struct abi *abi, const struct code *code);

    void (*find_got_slot_uses)(const struct abi *abi, const struct code *code,
                               struct got_slot_search *search);

    /* Does an unconfirmed use, about to run, really use `slot`? */
    bool (*uses_got_slot)(const struct abi *abi, const struct code *code,
                          const struct registers *registers, struct memory_reader *memory,
                          address_t slot);

    /* Does an instruction start at `address`, when decoding from the start of `code`? */
    bool (*is_boundary)(const struct abi *abi, const struct code *code, address_t address);

    /* Does a direct jump in `code` lead to the range [lowest, highest]? */
    bool (*jumps_into)(const struct abi *abi, const struct code *code, address_t lowest,
                       address_t highest);
};

static inline size_t abi_word(const struct abi *abi)
{
    return abi->model->word_size;
}

/* For go_frame(), given the goroutine's descriptor. */
uint64_t abi_goroutine_frame(const struct abi *abi, struct memory_reader *memory, address_t g,
                             address_t stack);

/* The ABIs that this build traces, its own first; ends with NULL. */
extern const struct abi *const abi_all[];

/* NULL for one that is not supported. */
const struct abi *abi_of_elf(uint16_t machine, size_t word_size);
const struct abi *abi_of_audit_arch(uint32_t audit_arch);

/* That of the system call at which a thread has stopped, which may differ from its program's. */
const struct abi *abi_of_syscall_stop(pid_t tid, const struct registers *registers);
