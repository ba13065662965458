#include "code/displaced.h"

#include "base/clock.h"

enum { MAX_REPLAYS = 8, MAX_REMEMBERED = 1 << 16 };

static bool has_shadow_stack(const struct task *task)
{
    struct proc_status status;
    return proc_read_status(task->tid, &status) && status.shadow_stack;
}

static const char *place(struct edits *edits, struct task *task, struct edit *edit,
                         const struct code *code, struct displaced *displaced)
{
    struct scratch *scratch = &edits->scratch;
    const struct abi *abi = task_abi(task);
    uint64_t key = hash_mix(hash_bytes(code->bytes, code->size), code->address);
    edit->resume_at = (address_t)map_get(&scratch->by_code, key);
    if (edit->resume_at)
        return NULL;
    if (displaced->is_call && has_shadow_stack(task))
        return "a call cannot be moved in a process with a shadow stack";

    /* Caves are small, so there the tracer follows a jump through a word itself. */
    bool stays = displaced->is_syscall || displaced->is_indivisible;
    bool lasting = stays || displaced->jump_through;
    address_t copy = scratch_take(scratch, task, code->address, displaced->size, lasting);
    if (!copy && !lasting)
        copy = scratch_take_far(scratch, task, code->address, displaced->size);
    if (!copy) {
        edit->resume_through = displaced->jump_through;
        return displaced->jump_through ? NULL
                                       : "no executable memory can be had near it, as happens "
                                         "under seccomp unless ltrace runs as root";
    }
    if (abi->displace(abi, code, copy, displaced) != DISPLACE_DONE ||
        !remote_memory_write(edits_memory(edits), copy, displaced->code, displaced->size))
        return "its operand is out of reach of any free memory";
    scratch_add_insn(scratch, copy, code->address, displaced);
    if (stays)
        scratch_pin(scratch_area_at(scratch, copy), edits->space);
    map_put(&scratch->by_code, key, (void *)copy);
    edit->resume_at = copy;
    return NULL;
}

static struct code read_code(struct edits *edits, const struct edit *edit,
                             uint8_t bytes[INSTRUCTION_MAX])
{
    struct memory_reader *reader = &edits->without_traps;
    return (struct code){bytes, reader->read(reader, edit->address, bytes, INSTRUCTION_MAX),
                         edit->address};
}

void displaced_measure(struct edits *edits, struct edit *edit)
{
    const struct abi *abi = edits->space->base.abi;
    uint8_t bytes[INSTRUCTION_MAX];
    struct code code = read_code(edits, edit, bytes);
    edit->length = abi->is_short(abi, &code) ? LENGTH_SHORT : LENGTH_LONG;
}

const char *displaced_prepare(struct edits *edits, struct task *task, struct edit *edit)
{
    const struct abi *abi = task_abi(task);
    uint8_t bytes[INSTRUCTION_MAX];
    struct code code = read_code(edits, edit, bytes);
    struct displaced displaced;
    if (abi->displace(abi, &code, code.address, &displaced) == DISPLACE_REFUSED)
        return "the instruction there is not one that can run elsewhere";
    edit->resume_at = displaced.jump_to;
    return displaced.jump_to ? NULL : place(edits, task, edit, &code, &displaced);
}

address_t displaced_destination(struct edits *edits, const struct edit *edit)
{
    if (edit->trap != TRAP_ARMED)
        return edit->address;
    if (LIKELY(edit->resume_at))
        return edit->resume_at;
    return memory_read_word(&edits_memory(edits)->reader, edit->resume_through,
                            abi_word(edits->space->base.abi));
}

const struct displaced_insn *displaced_leave(const struct edits *edits, struct registers *registers)
{
    const struct displaced_mark *mark;
    const struct displaced_insn *insn =
        scratch_insn_at(&edits->scratch, registers_pc(registers), &mark);
    if (insn)
        registers_move(registers, mark->pc, registers_stack(registers) + mark->pushed);
    return insn;
}

bool displaced_is_at_exit(const struct edits *edits, const struct registers *registers)
{
    const struct displaced_mark *mark;
    const struct displaced_insn *insn =
        scratch_insn_at(&edits->scratch, registers_pc(registers), &mark);
    return insn && insn->has_trap;
}

bool displaced_is_other_scratch(const struct edits *edits, address_t pc)
{
    const struct displaced_mark *mark;
    return scratch_area_at(&edits->scratch, pc) && !scratch_insn_at(&edits->scratch, pc, &mark);
}

bool displaced_is_superseded(const struct edits *edits, address_t pc)
{
    const struct displaced_mark *mark;
    const struct displaced_insn *insn = scratch_insn_at(&edits->scratch, pc, &mark);
    const struct edit *edit = insn ? edit_at(edits, insn->origin) : NULL;
    return edit && edit->jump && edit->trap != TRAP_ARMED && !insn->is_syscall && !insn->has_trap;
}

void displaced_expect_replay(struct edits *edits, const struct task *task, unsigned replays)
{
    if (edits->replays.count >= MAX_REMEMBERED)
        map_free(&edits->replays);
    map_put(&edits->replays, task_hash_registers(task), (void *)(uintptr_t)(replays + 1));
    struct edit *edit = edit_at(edits, registers_pc(&task->registers));
    if (edit && !edit->replays++)
        edit->replay_expected_ns = clock_now_ns();
}

/* A handler need not return. */
bool displaced_awaits_replay(const struct edit *edit)
{
    return edit->replays && clock_now_ns() - edit->replay_expected_ns < NS_PER_SECOND;
}

unsigned displaced_count_replay(struct edits *edits, const struct task *task)
{
    if (LIKELY(!edits->replays.count))
        return 0;
    uintptr_t count = (uintptr_t)map_remove(&edits->replays, task_hash_registers(task));
    struct edit *edit = count ? edit_at(edits, registers_pc(&task->registers)) : NULL;
    if (edit && edit->replays)
        edit->replays--;
    return (unsigned)count;
}

/* Some faults give the address of their instruction. */
static bool correct_fault(const struct task *task, int signal, address_t pc, address_t true_pc)
{
    siginfo_t info;
    if ((signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE) ||
        !ptrace_get_signal(task->tid, &info) || info.si_code <= 0)
        return false;
    if ((address_t)info.si_addr == pc) {
        info.si_addr = (void *)true_pc;
        ptrace_set_signal(task->tid, &info);
    }
    return true;
}

void displaced_before_signal(struct edits *edits, struct task *task, int signal, unsigned replays)
{
    address_t pc = registers_pc(&task->registers);
    struct area *area = scratch_area_at(&edits->scratch, pc);
    if (!area)
        return;
    struct registers moved = task->registers;
    const struct displaced_insn *insn = displaced_leave(edits, &moved);
    bool is_fault = insn && correct_fault(task, signal, pc, registers_pc(&moved));
    bool again = insn && registers_pc(&moved) == insn->origin;

    /* If signals come faster than we resume the thread, it would never get past the trap. A system
     * call that is to restart steps back by itself, and must find itself there. In both cases the
     * thread stays where it is. */
    if (!area->cave_content &&
        (!insn || insn->is_syscall ||
         (again && !is_fault && !insn->has_trap && replays >= MAX_REPLAYS))) {
        scratch_pin(area, edits->space);
        return;
    }
    task->registers = moved;
    registers_set(task->tid, &moved);
    if (again)
        displaced_expect_replay(edits, task, replays);
}
