/* The descriptor of AArch64. */
#include "sysdeps/abi.h"

#include "sysdeps/aarch64/analysis.h"
#include "sysdeps/aarch64/convention.h"
#include "sysdeps/aarch64/displace.h"
#include "sysdeps/aarch64/instruction.h"
#include "sysdeps/aarch64/registers.h"
#include "sysdeps/aarch64/syscall.h"
#include "sysdeps/proc.h"

#include <elf.h>
#include <linux/audit.h>
#include <string.h>

enum { WORD = 8, CAPTURED_WORDS = 12, FIRST_PRESERVED = 19, GO_G = 28 };
enum { DWARF_REGISTERS = 33, JUMP_BUFFER_STACK = 13 * WORD };

static void arguments(const struct registers *registers, address_t stack_after_return,
                      uint64_t *words, address_t *stack)
{
    memcpy(words, a64_view(registers)->regs, CAPTURED_WORDS * sizeof *words);
    *stack = stack_after_return;
}

static void results(const struct registers *registers, uint64_t *words)
{
    memcpy(words, a64_view(registers)->regs, CAPTURED_WORDS * sizeof *words);
}

static struct call_frame frame_at_entry(const struct abi *abi, const struct registers *registers,
                                        struct memory_reader *memory)
{
    (void)abi, (void)memory;
    return (struct call_frame){a64_strip(a64_register(registers, A64_LINK)),
                               registers_stack(registers)};
}

static uint64_t preserved_hash(const struct registers *registers)
{
    uint64_t hash = 0;
    for (unsigned number = FIRST_PRESERVED; number <= A64_FRAME; number++)
        hash = hash_mix(hash, a64_register(registers, number));
    return hash;
}

/* A return leaves its address in the link register; `retaa` leaves it signed. */
static bool has_returned(const struct abi *abi, const struct registers *registers,
                         struct memory_reader *memory, const struct call_frame *frame,
                         bool signalled)
{
    (void)signalled;
    return frame_at_entry(abi, registers, memory).return_address == frame->return_address;
}

/* musl stores the stack pointer as it is. glibc mixes it with a guard, which is the second of the
 * random words that the kernel gave the process. */
static void longjmp_stacks(pid_t tid, const struct registers *registers,
                           struct memory_reader *memory, address_t stacks[2])
{
    address_t random = proc_auxiliary_value(tid, WORD, AT_RANDOM);
    stacks[0] = memory_read_word(memory, a64_register(registers, 0) + JUMP_BUFFER_STACK, WORD);
    stacks[1] = stacks[0] ^ memory_read_word(memory, random + WORD, WORD);
}

static uint64_t go_frame(const struct abi *abi, pid_t tid, const struct registers *registers,
                         struct memory_reader *memory, address_t stack)
{
    (void)tid;
    return abi_goroutine_frame(abi, memory, a64_register(registers, GO_G), stack);
}

static address_t thread_pointer(pid_t tid, const struct registers *registers)
{
    (void)registers;
    address_t pointer = 0;
    a64_get_set(tid, NT_ARM_TLS, &pointer, sizeof pointer);
    return pointer;
}

static void dwarf_registers(const struct registers *registers, uint64_t *dwarf)
{
    memcpy(dwarf, registers->raw, DWARF_REGISTERS * sizeof *dwarf);
}

static const struct abi abi_aarch64 = {
    .model = &model_aarch64,
    .convention = &convention_aarch64,
    .moves = &moves_aarch64,
    .machine = EM_AARCH64,
    .audit_arch = AUDIT_ARCH_AARCH64,
    .jump_slot = R_AARCH64_JUMP_SLOT,
    .glob_dat = R_AARCH64_GLOB_DAT,
    .irelative = R_AARCH64_IRELATIVE,
    .absolute = R_AARCH64_ABS64,
    .mmap_name = "mmap",
    .reach = 128 << 20,
    .far_reach = INT32_MAX,
    .trap = {0x00, 0x00, 0x20, 0xd4},
    .trap_size = A64_SIZE,
    .syscall = {0x01, 0x00, 0x00, 0xd4},
    .syscall_size = A64_SIZE,
    .restarts_early = true,
    .syscall_clobbers_vectors = true, /* the scalable ones */
    .arguments = arguments,
    .results = results,
    .frame_at_entry = frame_at_entry,
    .preserved_hash = preserved_hash,
    .has_returned = has_returned,
    .classify_return_address = a64_classify_return_address,
    .call_leads_to = a64_call_leads_to,
    .longjmp_stacks = longjmp_stacks,
    .go_frame = go_frame,
    .go_prologue = a64_go_prologue,
    .thread_pointer = thread_pointer,
    .errno_offset = a64_errno_offset,
    .dwarf_registers = dwarf_registers,
    .usdt_operand = a64_usdt_operand,
    .syscall_get = a64_syscall_get,
    .syscall_set_result = a64_syscall_set_result,
    .syscall_prepare = a64_syscall_prepare,
    .displace = a64_displace,
    .is_short = a64_is_short,
    .find_got_slot_uses = a64_find_got_slot_uses,
    .uses_got_slot = a64_uses_got_slot,
    .is_boundary = a64_is_boundary,
    .jumps_into = a64_jumps_into,
};

const struct abi *const abi_all[] = {&abi_aarch64, NULL};

const struct abi *abi_of_syscall_stop(pid_t tid, const struct registers *registers)
{
    (void)tid, (void)registers;
    return abi_all[0];
}
