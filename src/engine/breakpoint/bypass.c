#include "engine/breakpoint/bypass.h"

#include "engine/breakpoint/remote.h"

enum { MAX_REPLAYS = 8, MAX_REMEMBERED = 1 << 16, MAX_MESSAGES = 10 };

static void refuse(struct engine *engine, struct task *task, struct breakpoint *breakpoint,
                   const char *reason)
{
    if (task->lost)
        return;
    struct trap_space *space = task_space(task);
    breakpoint_lift(&space->breakpoints, breakpoint);
    breakpoint->refused = true;
    breakpoint->resume_at = breakpoint->address;
    if (engine->refused++ >= MAX_MESSAGES)
        return;
    const struct module *module = space_module_at(&space->base, breakpoint->address);
    const struct probe_site *site = breakpoint->sites.count ? breakpoint->sites.items : NULL;
    report(engine->reporter, "%s%s at %s+%#llx will be missed from now on: %s",
           site ? "calls of " : "returns", site ? site->probe->name : "",
           module ? module->name : "",
           (unsigned long long)(breakpoint->address - (module ? module->bias : 0)), reason);
}

static bool has_shadow_stack(const struct task *task)
{
    struct proc_status status;
    return proc_read_status(task->tid, &status) && status.shadow_stack;
}

/* Returns why it failed, or NULL. */
static const char *place(struct engine *engine, struct task *task, struct breakpoint *breakpoint,
                         const struct code *code, struct displaced *displaced)
{
    struct trap_space *space = task_space(task);
    const struct abi *abi = space->base.abi;
    uint64_t key = hash_mix(hash_bytes(code->bytes, code->size), code->address);
    breakpoint->resume_at = (address_t)map_get(&space->scratch.by_code, key);
    if (breakpoint->resume_at)
        return NULL;
    if (displaced->is_call && has_shadow_stack(task))
        return "a call cannot be moved in a process with a shadow stack";

    /* Caves are small, so there a jump through a word is made by hand. */
    bool stays = displaced->is_syscall || displaced->is_indivisible;
    bool lasting = stays || displaced->jump_through;
    address_t slot = remote_take_scratch(engine, task, code->address, displaced->size, lasting);
    if (!slot && !lasting)
        slot = remote_take_far_scratch(engine, task, code->address, displaced->size);
    if (!slot) {
        breakpoint->resume_through = displaced->jump_through;
        return displaced->jump_through ? NULL
                                       : "no executable memory can be had near it, as happens "
                                         "under seccomp unless ltrace runs as root";
    }
    if (abi->displace(abi, code, slot, displaced) != DISPLACE_DONE ||
        !remote_memory_write(&space->base.memory, slot, displaced->code, displaced->size))
        return "its operand is out of reach of any free memory";
    scratch_add_slot(&space->scratch, slot, code->address, displaced);
    if (stays)
        scratch_pin(scratch_area_at(&space->scratch, slot), &space->base);
    map_put(&space->scratch.by_code, key, (void *)slot);
    breakpoint->resume_at = slot;
    return NULL;
}

static void examine(struct engine *engine, struct task *task, struct breakpoint *breakpoint)
{
    struct memory_reader *clean = &task_space(task)->breakpoints.clean;
    const struct abi *abi = task_abi(task);
    uint8_t bytes[INSTRUCTION_MAX];
    struct code code = {bytes, clean->read(clean, breakpoint->address, bytes, sizeof bytes),
                        breakpoint->address};
    breakpoint->is_short = abi->is_short(abi, &code);
    breakpoint->resume_at = breakpoint->resume_through = 0;

    struct displaced displaced;
    const char *problem = NULL;
    if (abi->displace(abi, &code, code.address, &displaced) == DISPLACE_REFUSED)
        problem = "the instruction there is not one that can run elsewhere";
    else if (displaced.jump_to)
        breakpoint->resume_at = displaced.jump_to;
    else
        problem = place(engine, task, breakpoint, &code, &displaced);
    if (problem)
        refuse(engine, task, breakpoint, problem);
    breakpoint->examined = !task->lost;
}

address_t bypass_destination(struct engine *engine, struct task *task,
                             struct breakpoint *breakpoint)
{
    if (UNLIKELY(!breakpoint->examined))
        examine(engine, task, breakpoint);
    if (LIKELY(breakpoint->resume_at))
        return breakpoint->resume_at;
    return memory_read_word(&task_space(task)->base.memory.reader, breakpoint->resume_through,
                            abi_word(task_abi(task)));
}

const struct displaced_insn *bypass_leave(const struct trap_space *space,
                                          struct registers *registers)
{
    const struct displaced_mark *mark;
    const struct displaced_insn *slot =
        scratch_slot_at(&space->scratch, registers_pc(registers), &mark);
    if (slot)
        registers_move(registers, mark->pc, registers_stack(registers) + mark->pushed);
    return slot;
}

bool bypass_is_at_exit(const struct trap_space *space, const struct registers *registers)
{
    const struct displaced_mark *mark;
    const struct displaced_insn *slot =
        scratch_slot_at(&space->scratch, registers_pc(registers), &mark);
    return slot && slot->has_trap;
}

static uint64_t replay_key(const struct registers *registers)
{
    return hash_mix(registers_hash(registers), registers_pc(registers));
}

void bypass_expect_replay(struct task *task)
{
    struct map *replays = &task_space(task)->replays;
    if (replays->count >= MAX_REMEMBERED)
        map_free(replays);
    map_put(replays, replay_key(&task->registers), (void *)(uintptr_t)(task->replayed + 1));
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

void bypass_before_signal(struct task *task, int signal)
{
    struct trap_space *space = task_space(task);
    address_t pc = registers_pc(&task->registers);
    struct area *area = scratch_area_at(&space->scratch, pc);
    if (!area)
        return;
    struct registers moved = task->registers;
    const struct displaced_insn *slot = bypass_leave(space, &moved);
    bool is_fault = slot && correct_fault(task, signal, pc, registers_pc(&moved));
    bool again = slot && registers_pc(&moved) == slot->origin;

    /* If signals come faster than we resume the thread, it would never get past the breakpoint.
     * A system call that is to restart steps back by itself, and must find itself there. */
    if (!area->cave_content &&
        (!slot || slot->is_syscall ||
         (again && !is_fault && !slot->has_trap && task->replayed >= MAX_REPLAYS))) {
        scratch_pin(area, &space->base);
        return;
    }
    task->registers = moved;
    registers_set(task->tid, &moved);
    if (again)
        bypass_expect_replay(task);
}

bool bypass_is_replay(struct task *task)
{
    struct map *replays = &task_space(task)->replays;
    task->replayed =
        replays->count ? (unsigned)(uintptr_t)map_remove(replays, replay_key(&task->registers)) : 0;
    return task->replayed > 0;
}
