#include "sysdeps/abi.h"
#include "unwind/step.h"

/* In a register whose value is not known. No memory is there. */
static const uint64_t unknown = UINT64_C(0xa5a5a5a5ffffff00);

struct unwinder {
    const struct unwind_machine *machine; /* or NULL */
    struct unwind_source *source;
    struct unwind_library *library; /* made on first use */
};

struct unwinder *unwinder_new(uint16_t machine, struct unwind_source *source)
{
    struct unwinder *unwinder = NEW(struct unwinder);
    unwinder->machine = unwind_machine_find(machine);
    unwinder->source = source;
    return unwinder;
}

void unwind_registers_from(uint16_t machine, address_t pc, address_t stack,
                           struct unwind_registers *registers)
{
    *registers = (struct unwind_registers){.pc = pc};
    for (size_t i = 0; i < UNWIND_REGISTERS; i++)
        registers->dwarf[i] = unknown;
    registers->dwarf[unwind_machine_find(machine)->stack_pointer] = stack;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (unwinder)
        unwind_library_free(unwinder->library);
    free(unwinder);
}

void unwinder_forget(struct unwinder *unwinder)
{
    unwind_library_forget(unwinder->library);
}

/* Outside the modules, any readable memory may be a JIT compiler's. */
static bool may_be_code(struct unwind_source *source, address_t address)
{
    address_t bias;
    uint8_t byte;
    struct elf_image *image = source->image_at(source, address, &bias);
    if (!image)
        return memory_read_all(source->memory, address, &byte, 1);
    const struct elf_info *info = elf_image_info(image);
    for (size_t i = 0; i < info->segment_count; i++)
        if (address - bias - info->segments[i].address < info->segments[i].memory_size)
            return info->segments[i].executable;
    return false;
}

static bool is_go(const struct unwind_step *step)
{
    return step->image && elf_image_info(step->image)->has_go;
}

/* The frame pointer leads to a pair of words: the caller's frame pointer, and the return address.
 */
static enum unwind_outcome follow_frame_pointer(const struct unwinder *unwinder,
                                                const struct unwind_step *step)
{
    const struct unwind_machine *machine = step->machine;
    size_t size = machine->word_size;
    address_t pair = step->frame->dwarf[machine->frame_pointer];

    /* Only Go is sure to keep the chain; elsewhere 0 may be any variable's value. */
    if (!pair)
        return is_go(step) ? UNWIND_OUTERMOST : UNWIND_FAILED;
    if (pair % size || (pair < step->frame->dwarf[machine->stack_pointer] && !is_go(step)))
        return UNWIND_FAILED;
    address_t next = memory_read_word(step->memory, pair, size);
    address_t back = unwind_strip(machine, memory_read_word(step->memory, pair + size, size));
    if (next == pair || !back || !may_be_code(unwinder->source, back - 1))
        return UNWIND_FAILED;
    step->caller->pc = back;
    step->caller->dwarf[machine->frame_pointer] = next;
    step->caller->dwarf[machine->stack_pointer] = pair + 2 * size;
    return UNWIND_STEPPED;
}

static enum unwind_outcome step_without_tables(const struct unwinder *unwinder,
                                               const struct unwind_step *step)
{
    const struct unwind_machine *machine = step->machine;
    struct unwind_registers *caller = step->caller;
    caller->pc_is_return_address = false;
    if (machine->leave_signal(step->memory, &caller->pc, caller->dwarf))
        return UNWIND_STEPPED;
    caller->pc_is_return_address = true;
    if (!step->frame->pc_is_return_address &&
        machine->leave_leaf(step->memory, &caller->pc, caller->dwarf))
        return UNWIND_STEPPED;
    return follow_frame_pointer(unwinder, step);
}

static enum unwind_outcome take_step(struct unwinder *unwinder, const struct unwind_step *step)
{
    address_t address = step->instruction - step->bias;
    struct elf_frame_entry entry;
    bool has_entry = step->image && elf_frame_entry(step->image, address, &entry);
    if (has_entry && step->machine->has_libunwind) {
        if (!unwinder->library)
            unwinder->library = unwind_library_new();
        return unwind_library_step(unwinder->library, step, &entry);
    }

    /* Go's .debug_frame knows neither the frame pointer nor where a stack ends. */
    bool may_have_rules = has_entry || (step->image && !is_go(step));
    struct Dwarf_Frame_s *rules = may_have_rules ? elf_frame_state(step->image, address) : NULL;
    return rules ? unwind_rules_step(step, rules) : step_without_tables(unwinder, step);
}

/* The pair lies as far up as the prologue says, or a little further if the function has pushed
 * arguments or aligned its stack. What is nearer may be left from earlier calls. */
static void recover_frame_pointer(const struct unwinder *unwinder, const struct unwind_step *step,
                                  struct unwind_registers *frame)
{
    enum { MAX_PUSHED = 64, MAX_CODE = 4096 };
    const struct unwind_machine *machine = step->machine;
    const struct abi *abi = abi_of_elf(elf_image_info(step->image)->machine, machine->word_size);
    struct elf_range function;
    size_t size, word = machine->word_size;
    uint64_t distance;
    if (!abi || !elf_image_unwind_range(step->image, step->instruction - step->bias, &function))
        return;
    const uint8_t *code = elf_image_bytes(step->image, function.start, &size);
    if (!code ||
        !machine->frame_size(word, code, MIN(MIN(size, MAX_CODE), function.end - function.start),
                             &distance))
        return;
    for (size_t pushed = 0; pushed <= MAX_PUSHED; pushed += word) {
        address_t pair = frame->dwarf[machine->stack_pointer] + distance + pushed;
        address_t back = memory_read_word(step->memory, pair + word, word);
        if (back && may_be_code(unwinder->source, back - 1) &&
            abi->classify_return_address(abi, step->memory, back) != RETURN_ADDRESS_INVALID) {
            frame->dwarf[machine->frame_pointer] = pair;
            return;
        }
    }
}

static bool needs_frame_pointer(const struct unwind_step *step)
{
    struct elf_frame_rule rule = {.frame_register = step->machine->frame_pointer};
    return step->image && elf_frame_rule(step->image, step->instruction - step->bias, &rule) &&
           rule.cfa_register == rule.frame_register;
}

static enum unwind_outcome go_to_caller(struct unwinder *unwinder, struct unwind_registers *frame)
{
    if (!unwinder->machine)
        return UNWIND_FAILED;
    struct unwind_registers caller = *frame;
    struct unwind_step step = {
        .machine = unwinder->machine,
        .memory = unwinder->source->memory,
        .instruction = frame->pc - frame->pc_is_return_address,
        .frame = frame,
        .caller = &caller,
    };
    step.image = unwinder->source->image_at(unwinder->source, step.instruction, &step.bias);
    if (UNLIKELY(frame->dwarf[step.machine->frame_pointer] == unknown) &&
        step.machine->frame_size && needs_frame_pointer(&step))
        recover_frame_pointer(unwinder, &step, frame);
    enum unwind_outcome outcome = take_step(unwinder, &step);
    unsigned stack = unwinder->machine->stack_pointer;
    if (outcome == UNWIND_STEPPED &&
        (!caller.pc || caller.pc == unwind_strip(step.machine, unknown) ||
         (caller.pc == frame->pc && caller.dwarf[stack] == frame->dwarf[stack])))
        return UNWIND_FAILED;
    *frame = caller;
    return outcome;
}

size_t unwinder_walk(struct unwinder *unwinder, const struct unwind_registers *registers,
                     address_t *addresses, size_t room)
{
    struct unwind_registers frame = *registers;
    size_t count = 0;
    for (enum unwind_outcome outcome = UNWIND_STEPPED; count < room;) {
        addresses[count++] = outcome == UNWIND_STEPPED ? frame.pc : 0;
        if (outcome == UNWIND_FAILED || count == room)
            break;
        outcome = go_to_caller(unwinder, &frame);
        if (outcome == UNWIND_OUTERMOST)
            break;
    }
    return count;
}
