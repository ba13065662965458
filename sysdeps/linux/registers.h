/* The registers of a stopped thread. Each architecture's folder implements this. A function
 * that takes a thread id returns false if the thread has been killed meanwhile. */
#pragma once

#include "base/common.h"

#include <sys/types.h>

/* The general registers, in the kernel's layout. */
struct registers {
    unsigned long long raw[36]; /* the kernel's type for a register, so that it may alias one */
};

bool registers_get(pid_t tid, struct registers *registers);
bool registers_set(pid_t tid, const struct registers *registers);

/* Quicker than registers_set() when only the program counter has changed. */
bool registers_set_pc_only(pid_t tid, const struct registers *registers);

/* The first 8 vector registers, and the top two of a floating-point stack if there is one. */
bool registers_get_vectors(pid_t tid, uint8_t vectors[8][16], uint8_t extended[2][16]);

address_t registers_pc(const struct registers *registers);
address_t registers_stack(const struct registers *registers);
void registers_move(struct registers *registers, address_t pc, address_t stack);

/* At entry to a function. */
bool registers_set_return_address(pid_t tid, struct registers *registers, address_t address);

/* At the entry of a system call: makes it another, with the same arguments. */
bool registers_replace_syscall(pid_t tid, long number);

/* A saved return address, without any pointer authentication code. */
address_t registers_strip_signature(uint64_t saved);

/* At a system call stop that is not a seccomp filter's. See ptrace_get_syscall(). */
bool registers_at_syscall_exit(const struct registers *registers, bool has_entered);

/* Of all that a program can see in them but the program counter and the flags. */
uint64_t registers_hash(const struct registers *registers);

/* Hardware breakpoints: they stop one thread before it runs an instruction, and change no
 * memory. */
enum { WATCHES = 4 };

/* Sets all of a thread's hardware breakpoints; 0 marks one that is not in use. */
bool registers_watch(pid_t tid, const address_t addresses[WATCHES]);

/* Lets a thread that has stopped at a hardware breakpoint run the instruction. Returns false if
 * the processor cannot do that while the breakpoint is set. */
bool registers_pass_watch(pid_t tid);
