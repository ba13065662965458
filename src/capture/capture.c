/* Runs the steps of a program. */
#include "capture/machine.h"

static uint64_t errno_of(struct capture_run *run)
{
    return run->read_errno ? (uint64_t)run->read_errno(run) : 0;
}

static void keep(struct machine *machine, const struct capture_step *step)
{
    uint8_t gathered[SOURCE_MAX_SIZE];
    uint64_t *kept = machine->run->kept->words + step->operand;
    struct spot spot;
    for (size_t i = 0; i * sizeof *kept < step->size; i++)
        kept[i] = 0;
    if (step->kind == STEP_KEEP_ERRNO)
        *kept = errno_of(machine->run);
    else if (machine_locate(machine, &step->source, gathered, &spot))
        machine_read(machine, spot, kept, step->size);
}

static bool clause_holds(struct machine *machine, const struct capture_step *clause,
                         uint64_t result)
{
    uint64_t value;
    if (clause->kind == STEP_DIFFERS)
        return result != clause->operand;
    if (!machine_integer_from(machine, &clause->source, clause->integer, &value))
        return false;
    if (clause->kind == STEP_NEW_ERRNO) {
        uint64_t now = errno_of(machine->run);
        return now && now != value;
    }
    return clause->kind == STEP_BELOW ? result < value : value & clause->operand;
}

/* Returns how many steps are done. */
static size_t test_failure(struct machine *machine, const struct capture_step *step)
{
    struct capture_run *run = machine->run;
    uint64_t result;
    size_t done = 1 + step->clause_count;
    if (run->failed || !machine_integer_from(machine, &step->source, step->integer, &result) ||
        result - step->operand > step->span)
        return done;
    for (size_t i = 1; i < done; i++)
        if (!clause_holds(machine, step + i, result))
            return done;

    uint64_t number = 0;
    if (step->cause == STEP_CAUSE_RESULT)
        number = (int64_t)result < 0 ? -result : result;
    else if (step->cause == STEP_CAUSE_ERRNO)
        number = errno_of(run);
    run->failed = true;
    run->error_number = number <= UINT16_MAX ? (uint16_t)number : 0;
    if (!step->replaces_next || machine_room(machine) < PAYLOAD_HEAD_MAX)
        return done;
    machine_put_integer(machine, PAYLOAD_NUMBER, result, true);
    return done + 1;
}

/* A parameter is shown when its condition cannot be read. */
static bool is_shown(struct machine *machine, const struct capture_step *step)
{
    uint64_t value;
    return !machine_integer_from(machine, &step->source, step->integer, &value) ||
           (value & step->operand);
}

static inline uint64_t word_of(const struct capture_run *run, const struct capture_step *step)
{
    const uint8_t *word = (const uint8_t *)run->registers + step->source.offset;
    return integer_extend(step->integer, *(const loose_uint64 *)word);
}

static void put_string_step(struct machine *machine, const struct capture_step *step)
{
    const struct capture_node *node = capture_nodes(machine->program) + step->operand;
    struct byte_run run = {node->length.kind == SOURCE_ENDLESS ? UINT64_MAX : node->length.offset,
                           node->limit, node->size, node->until_zero};
    machine_put_string(machine, word_of(machine->run, step), &run);
}

static void put_other_step(struct machine *machine, const struct capture_step *step)
{
    uint8_t gathered[SOURCE_MAX_SIZE];
    struct spot spot;
    address_t address = 0;
    bool is_format = step->kind == STEP_FORMAT || step->kind == STEP_SCAN;
    machine->is_shallow =
        step->kind == STEP_SHALLOW || (step->kind == STEP_OUTPUT && machine->run->failed);
    machine->result_taken = 0;
    if (!machine_locate(machine, &step->source, gathered, &spot) ||
        (is_format && !machine_load_pointer(machine, spot, &address)))
        machine_put(machine, PAYLOAD_UNKNOWN, 0);
    else if (is_format)
        machine_put_format(machine, address, step);
    else
        machine_put_value(machine, capture_nodes(machine->program) + step->operand, spot);
}

/* Holds back a head's room for each later step, so that one long value does not hide the rest. */
static void put_step_sharing_room(struct machine *machine, const struct capture_step *step,
                                  const struct capture_step *last)
{
    size_t later_steps = 0;
    for (const struct capture_step *later = step + 1; later <= last; later++)
        later_steps += later->kind != STEP_IF_READ; /* which writes in the next one's room */
    uint8_t *end = machine->end;
    machine->end -= MIN(later_steps * PAYLOAD_HEAD_MAX, machine_room(machine) - PAYLOAD_HEAD_MAX);
    if (step->kind == STEP_STRING)
        put_string_step(machine, step);
    else
        put_other_step(machine, step);
    machine->end = end;
}

/* Runs the steps from `step` on, writing at `at`. */
static __attribute__((noinline)) size_t run_steps(const struct capture_program *program,
                                                  const struct capture_step *step,
                                                  struct capture_run *run, uint8_t *at, size_t room)
{
    struct machine machine = {
        .run = run,
        .program = program,
        .at = at,
        .end = run->payload + room,
        .readable_page = UINT64_MAX,
        .items_left = PAYLOAD_MAX_ITEMS,
    };

    /* Keeping and the failure test come first, so they run however little room there is. */
    const struct capture_step *end = program->steps + program->step_count;
    for (; step < end && step->kind <= STEP_KEEP_ERRNO; step++)
        keep(&machine, step);
    while (step < end && step->kind == STEP_FAILURE)
        step += test_failure(&machine, step);

    for (; step < end && machine_room(&machine) >= PAYLOAD_HEAD_MAX; step++) {
        if (LIKELY(step->kind == STEP_WORD)) {
            machine_put_integer(&machine, step->operand, word_of(run, step),
                                step->integer.is_signed);
        } else if (step->kind == STEP_IF_READ) {
            if (run->registers->stack & step->operand) {
                machine_put(&machine, PAYLOAD_UNKNOWN, 0);
                step += step[1].kind == STEP_WHEN ? 2 : 1;
            }
        } else if (step->kind != STEP_WHEN) {
            put_step_sharing_room(&machine, step, end - 1);
        } else if (!is_shown(&machine, step)) {
            machine_put(&machine, PAYLOAD_ABSENT, 0);
            step++;
        }
    }
    return (size_t)(machine.at - run->payload);
}

/* Returns false, having written nothing, unless the string is narrow, and ends within one read. */
static inline bool put_short_string(struct machine *machine, const struct capture_step *step)
{
    enum { MAX_LENGTH = 64 };
    const struct capture_node *node = capture_nodes(machine->program) + step->operand;
    address_t address = word_of(machine->run, step);
    if (node->size != 1 || !node->until_zero || node->length.kind != SOURCE_ENDLESS ||
        !node->limit || !address)
        return false;
    uint8_t *bytes = machine->at + 2;
    size_t asked = MIN(MIN(node->limit + 1, MAX_LENGTH), bytes_left_in_page(address));
    size_t got = machine_read(machine, spot_remote(address), bytes, asked);
    size_t size = find_zero_byte(bytes, 0, got);
    if (size == got)
        return false;
    machine->at[0] = PAYLOAD_BYTES << 4 | 1;
    machine->at[1] = (uint8_t)size;
    machine->at = bytes + size;
    return true;
}

/* Most calls have only numbers and short strings, which need none of the interpreter's state. */
size_t capture_execute(const struct capture_plan *plan, enum capture_phase phase,
                       struct capture_run *run)
{
    const struct capture_program *program = (const void *)(plan->code + plan->start[phase]);
    const struct capture_step *step = program->steps, *end = step + program->step_count;
    size_t room = plan->payload_max[phase];
    run->failed = false;
    run->error_number = 0;
    if (UNLIKELY(run->room < room))
        return run_steps(program, step, run, run->payload, run->room);

    struct machine machine = {.run = run, .program = program, .at = run->payload};
    for (; step < end; step++) {
        if (LIKELY(step->kind == STEP_WORD))
            machine_put_integer(&machine, step->operand, word_of(run, step),
                                step->integer.is_signed);
        else if (step->kind != STEP_STRING || !put_short_string(&machine, step))
            return run_steps(program, step, run, machine.at, room);
    }
    return (size_t)(machine.at - run->payload);
}
