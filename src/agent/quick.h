/* Captures numbers and short strings without the interpreter. Most calls have nothing else. */
#pragma once

#include "agent/agent.h"
#include "capture/machine.h"

enum {
    QUICK_STRING = 128, /* the most bytes that are read of one */
    QUICK_STEP_ROOM = 2 + QUICK_STRING,
};

static inline const struct capture_program *quick_program(const struct capture_plan *plan,
                                                          enum capture_phase phase)
{
    return (const void *)(plan->code + plan->start[phase]);
}

static inline uint64_t quick_word(const struct agent_frame *frame, const struct capture_step *step)
{
    const uint8_t *word = (const uint8_t *)&frame->registers + step->source.offset;
    return integer_extend(step->integer, *(const loose_uint64 *)word);
}

/* False if only the interpreter can tell. */
static inline bool quick_step_succeeds(const struct agent_frame *frame,
                                       const struct capture_step *step)
{
    return step->source.kind == SOURCE_REGISTERS && !step->source.holds_address &&
           !step->integer.behind_pointer && step->integer.size &&
           quick_word(frame, step) - step->operand > step->span;
}

/* At a return. False if only the interpreter can tell. */
static ALWAYS_INLINE bool quick_call_succeeded(const struct event *event)
{
    const struct capture_plan *plan = event_plan(event);
    const struct capture_program *program = plan ? quick_program(plan, CAPTURE_RETURN) : NULL;
    for (uint32_t i = 0;
         program && i < program->step_count && program->steps[i].kind == STEP_FAILURE;
         i += 1 + program->steps[i].clause_count)
        if (!quick_step_succeeds(event->frame, &program->steps[i]))
            return false;
    return true;
}

static inline bool quick_call_failed(const struct event *event, struct capture_kept *kept)
{
    struct record record = {0};
    if (!quick_call_succeeded(event))
        records_capture(event, CAPTURE_RETURN, kept, &record, 0);
    return record.flags & RECORD_FAILED;
}

static ALWAYS_INLINE uint8_t *quick_string(const struct capture_node *node, address_t address,
                                           uint8_t *at)
{
    if (UNLIKELY(node->size != 1 || !node->until_zero || node->length.kind != SOURCE_ENDLESS ||
                 !node->limit || !agent_page_is_known(address)))
        return NULL;
    size_t most = MIN(bytes_left_in_page(address), QUICK_STRING);
    for (size_t done = 0; done + 8 <= most && done <= node->limit; done += 8) {
        uint64_t word;
        if (UNLIKELY(!machine_try_load(address + done, &word))) {
            *agent_page_place(address) = 0;
            return NULL;
        }
        *(loose_uint64 *)(at + 2 + done) = word;
        uint64_t zeroes = (word - 0x0101010101010101U) & ~word & 0x8080808080808080U;
        if (zeroes) {
            size_t size = done + (size_t)__builtin_ctzll(zeroes) / 8;
            at[0] = PAYLOAD_BYTES << 4 | 1;
            at[1] = (uint8_t)size;
            return LIKELY(size <= node->limit) ? at + 2 + size : NULL;
        }
    }
    return NULL;
}

/* Writes a payload at `at`. Returns its end, or NULL if it takes the interpreter, or a step would
 * begin after `last`, which has QUICK_STEP_ROOM bytes after it. */
static ALWAYS_INLINE uint8_t *quick_capture(const struct event *event, enum capture_phase phase,
                                            uint8_t *at, const uint8_t *last)
{
    const struct capture_plan *plan = event_plan(event);
    if (UNLIKELY(!plan))
        return at;
    const struct capture_program *program = quick_program(plan, phase);
    const struct capture_node *nodes = capture_nodes(program);
    const struct capture_step *end = program->steps + program->step_count;
    for (const struct capture_step *step = program->steps; step < end; step++) {
        if (UNLIKELY(at > last))
            return NULL;
        if (LIKELY(step->kind == STEP_WORD)) {
            struct machine machine = {.at = at};
            machine_put_integer(&machine, step->operand, quick_word(event->frame, step),
                                step->integer.is_signed);
            at = machine.at;
        } else if (step->kind == STEP_STRING) {
            at = quick_string(nodes + step->operand, quick_word(event->frame, step), at);
            if (UNLIKELY(!at))
                return NULL;
        } else if (step->kind == STEP_FAILURE && quick_step_succeeds(event->frame, step)) {
            step += step->clause_count;
        } else {
            return NULL;
        }
    }
    return at;
}

static inline void quick_header(const struct event *event, enum capture_phase phase,
                                struct record *record)
{
    bool at_entry = phase == CAPTURE_ENTRY;
    *record = (struct record){.kind = at_entry ? RECORD_CALL : RECORD_RETURN,
                              .flags = at_entry && event->stub->depth ? RECORD_TAIL_CALL : 0,
                              .probe = event->site->probe,
                              .frame = event->frame->registers.stack,
                              .address = event->stub->origin};
}

/* Fills `record`, which has `room` bytes in all, but for its time. False if that takes the
 * interpreter. */
static ALWAYS_INLINE bool quick_record(const struct event *event, enum capture_phase phase,
                                       struct record *record, size_t room)
{
    uint8_t *end =
        quick_capture(event, phase, record->payload, (uint8_t *)record + room - QUICK_STEP_ROOM);
    if (UNLIKELY(!end))
        return false;
    quick_header(event, phase, record);
    record->size = (uint32_t)(end - (uint8_t *)record);
    return true;
}
