/* The descriptors of x86-64 and i386. */
#include "sysdeps/abi.h"

#include "sysdeps/x86/analysis.h"
#include "sysdeps/x86/convention.h"
#include "sysdeps/x86/displace.h"
#include "sysdeps/x86/registers.h"

#include <asm/ldt.h>
#include <elf.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/ptrace.h>

/* Both ABIs. */

static void results(const struct registers *registers, uint64_t *words)
{
    const x86_registers *r = x86_view(registers);
    const uint64_t values[] = {r->rax, r->rdx, r->rdi, r->rsi, r->rcx,
                               r->r8,  r->r9,  r->rbx, r->r10, r->r11};
    memcpy(words, values, sizeof values);
}

static struct call_frame frame_at_entry(const struct abi *abi, const struct registers *registers,
                                        struct memory_reader *memory)
{
    address_t stack = registers_stack(registers);
    return (struct call_frame){memory_read_word(memory, stack, abi_word(abi)),
                               stack + abi_word(abi)};
}

/* `ret` leaves the return address just below the stack pointer. Only x86-64 has a red zone to
 * keep a signal handler off it. */
static bool has_returned(const struct abi *abi, const struct registers *registers,
                         struct memory_reader *memory, const struct call_frame *frame,
                         bool signalled)
{
    (void)registers;
    size_t word = abi_word(abi);
    return memory_read_word(memory, frame->stack - word, word) == frame->return_address ||
           (word == 4 && signalled);
}

static void syscall_set_result(struct registers *registers, int64_t result)
{
    x86_edit(registers)->rax = (uint64_t)result;
}

static void aim_at_gadget(x86_registers *r, address_t gadget, long number)
{
    r->rip = gadget;
    r->rax = (uint64_t)number;
    r->orig_rax = UINT64_MAX;
}

/* x86-64. */

static void arguments_64(const struct registers *registers, address_t stack_after_return,
                         uint64_t *words, address_t *stack)
{
    const x86_registers *r = x86_view(registers);
    const uint64_t values[] = {r->rdi, r->rsi, r->rdx, r->rcx, r->r8,
                               r->r9,  r->rax, r->rbx, r->r10, r->r11};
    memcpy(words, values, sizeof values);
    *stack = stack_after_return;
}

static uint64_t preserved_hash_64(const struct registers *registers)
{
    const x86_registers *r = x86_view(registers);
    return hash_mix(hash_mix(hash_mix(r->rbx, r->rbp), hash_mix(r->r12, r->r13)),
                    hash_mix(r->r14, r->r15));
}

static address_t thread_pointer_64(pid_t tid, const struct registers *registers)
{
    (void)tid;
    return x86_view(registers)->fs_base;
}

/* musl stores the stack pointer as it is; glibc mixes it with the thread's pointer guard. */
static void longjmp_stacks_64(pid_t tid, const struct registers *registers,
                              struct memory_reader *memory, address_t stacks[2])
{
    uint64_t saved = memory_read_word(memory, x86_view(registers)->rdi + 6 * sizeof saved, 8);
    uint64_t guard = memory_read_word(memory, thread_pointer_64(tid, registers) + 0x30, 8);
    stacks[0] = saved;
    stacks[1] = (saved >> 17 | saved << 47) ^ guard;
}

static uint64_t go_frame_64(const struct abi *abi, pid_t tid, const struct registers *registers,
                            struct memory_reader *memory, address_t stack)
{
    (void)tid;
    return abi_goroutine_frame(abi, memory, x86_view(registers)->r14, stack);
}

static void dwarf_registers_64(const struct registers *registers, uint64_t *dwarf)
{
    const x86_registers *r = x86_view(registers);
    const uint64_t values[] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
                               r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
                               r->r12, r->r13, r->r14, r->r15, r->rip};
    memcpy(dwarf, values, sizeof values);
}

static void syscall_get_64(pid_t tid, const struct registers *registers,
                           struct syscall_registers *call)
{
    (void)tid;
    const x86_registers *r = x86_view(registers);
    *call = (struct syscall_registers){
        (long)r->orig_rax, {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}, (int64_t)r->rax};
}

static void syscall_prepare_64(struct registers *registers, address_t gadget, long number,
                               const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    x86_registers *r = x86_edit(registers);
    aim_at_gadget(r, gadget, number);
    r->rdi = arguments[0];
    r->rsi = arguments[1];
    r->rdx = arguments[2];
    r->r10 = arguments[3];
    r->r8 = arguments[4];
    r->r9 = arguments[5];
}

/* i386. */

static void arguments_32(const struct registers *registers, address_t stack_after_return,
                         uint64_t *words, address_t *stack)
{
    const x86_registers *r = x86_view(registers);
    const uint64_t values[] = {r->rax, r->rdx, r->rcx};
    memcpy(words, values, sizeof values);
    *stack = stack_after_return;
}

static uint64_t preserved_hash_32(const struct registers *registers)
{
    const x86_registers *r = x86_view(registers);
    return hash_mix(hash_mix(r->rbx, r->rbp), hash_mix(r->rsi, r->rdi));
}

static address_t thread_pointer_32(pid_t tid, const struct registers *registers)
{
    struct user_desc area;
    uint64_t entry = x86_view(registers)->gs >> 3;
    return ptrace(PTRACE_GET_THREAD_AREA, tid, entry, &area) == 0 ? area.base_addr : 0;
}

static void longjmp_stacks_32(pid_t tid, const struct registers *registers,
                              struct memory_reader *memory, address_t stacks[2])
{
    address_t buffer = memory_read_word(memory, registers_stack(registers) + 4, 4);
    uint32_t saved = memory_read_word(memory, buffer + 4 * sizeof saved, 4);
    uint32_t guard = memory_read_word(memory, thread_pointer_32(tid, registers) + 0x18, 4);
    stacks[0] = saved;
    stacks[1] = (uint32_t)(saved >> 9 | saved << 23) ^ guard;
}

/* g is in the word below the thread pointer. */
static uint64_t go_frame_32(const struct abi *abi, pid_t tid, const struct registers *registers,
                            struct memory_reader *memory, address_t stack)
{
    address_t g = memory_read_word(memory, thread_pointer_32(tid, registers) - 4, 4);
    return abi_goroutine_frame(abi, memory, g, stack);
}

static void dwarf_registers_32(const struct registers *registers, uint64_t *dwarf)
{
    for (unsigned number = 0; number < 8; number++)
        dwarf[number] = x86_register(registers, number);
    dwarf[8] = registers_pc(registers);
}

static void syscall_get_32(pid_t tid, const struct registers *registers,
                           struct syscall_registers *call)
{
    (void)tid;
    const x86_registers *r = x86_view(registers);
    *call = (struct syscall_registers){
        (int32_t)r->orig_rax, {r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp}, (int32_t)r->rax};
}

static void syscall_prepare_32(struct registers *registers, address_t gadget, long number,
                               const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    x86_registers *r = x86_edit(registers);
    aim_at_gadget(r, gadget, number);
    r->rbx = arguments[0];
    r->rcx = arguments[1];
    r->rdx = arguments[2];
    r->rsi = arguments[3];
    r->rdi = arguments[4];
    r->rbp = arguments[5];
}

#define X86_COMMON                                                                                 \
    .trap = {0xcc}, .trap_size = 1, .trap_advance = 1, .syscall_size = 2, .results = results,      \
    .frame_at_entry = frame_at_entry, .has_returned = has_returned,                                \
    .classify_return_address = x86_classify_return_address, .call_leads_to = x86_call_leads_to,    \
    .go_prologue = x86_go_prologue, .errno_offset = x86_errno_offset,                              \
    .usdt_operand = x86_usdt_operand, .syscall_set_result = syscall_set_result,                    \
    .displace = x86_displace, .is_short = x86_is_short,                                            \
    .find_got_slot_uses = x86_find_got_slot_uses, .uses_got_slot = x86_uses_got_slot,              \
    .is_boundary = x86_is_boundary, .jumps_into = x86_jumps_into

static const struct abi abi_x86_64 = {
    X86_COMMON,
    .model = &model_x86_64,
    .convention = &convention_x86_64,
    .moves = &moves_x86_64,
    .machine = EM_X86_64,
    .audit_arch = AUDIT_ARCH_X86_64,
    .jump_slot = R_X86_64_JUMP_SLOT,
    .glob_dat = R_X86_64_GLOB_DAT,
    .irelative = R_X86_64_IRELATIVE,
    .absolute = R_X86_64_64,
    .mmap_name = "mmap",
    .reach = INT32_MAX,
    .syscall = {0x0f, 0x05},
    .arguments = arguments_64,
    .preserved_hash = preserved_hash_64,
    .longjmp_stacks = longjmp_stacks_64,
    .go_frame = go_frame_64,
    .thread_pointer = thread_pointer_64,
    .dwarf_registers = dwarf_registers_64,
    .syscall_get = syscall_get_64,
    .syscall_prepare = syscall_prepare_64,
};

static const struct abi abi_i386 = {
    X86_COMMON,
    .model = &model_i386,
    .convention = &convention_i386,
    .moves = &moves_i386,
    .machine = EM_386,
    .audit_arch = AUDIT_ARCH_I386,
    .jump_slot = R_386_JMP_SLOT,
    .glob_dat = R_386_GLOB_DAT,
    .irelative = R_386_IRELATIVE,
    .absolute = R_386_32,
    .mmap_name = "mmap2",
    .reach = UINT32_MAX,
    .callee_pops = 1024, /* the hidden pointer to a struct result, or all with stdcall */
    .syscall = {0xcd, 0x80},
    .arguments = arguments_32,
    .preserved_hash = preserved_hash_32,
    .longjmp_stacks = longjmp_stacks_32,
    .go_frame = go_frame_32,
    .thread_pointer = thread_pointer_32,
    .dwarf_registers = dwarf_registers_32,
    .syscall_get = syscall_get_32,
    .syscall_prepare = syscall_prepare_32,
};

const struct abi *const abi_all[] = {&abi_x86_64, &abi_i386, NULL};

const struct abi *abi_of_syscall_stop(pid_t tid, const struct registers *registers)
{
    enum { USER32_CS = 0x23 };
    long before = ptrace(PTRACE_PEEKTEXT, tid, registers_pc(registers) - abi_i386.syscall_size, 0);
    bool is_32_bit = x86_view(registers)->cs == USER32_CS ||
                     !memcmp(&before, abi_i386.syscall, abi_i386.syscall_size);
    return is_32_bit ? &abi_i386 : &abi_x86_64;
}
