/* Runs a capture plan: copies the values of one call out of a tracee, into a record's payload.
 * Freestanding, and free of floating point and vector instructions, so that it can run inside
 * the tracee as well. */
#pragma once

#include "base/memory.h"
#include "record/record.h"

enum {
    CAPTURE_WORDS = 12,
    CAPTURE_VECTORS = 8,
    CAPTURE_KEPT = 16,
};

/* A thread's registers, in the order of its calling convention.
 *
 * At entry to a function, `words` are the integer argument registers, then any register that
 * only points to the result, and `vectors` the floating-point argument registers. At return they
 * are the result registers. System calls, USDT probes and variables have each argument, and the
 * result, in one word. */
struct capture_registers {
    uint64_t words[CAPTURE_WORDS];
    uint64_t stack; /* the address of the first argument that is passed on the stack */
    uint8_t vectors[CAPTURE_VECTORS][16];
    uint8_t extended[2][16]; /* x87 st0 and st1, at return */
};

/* What the entry program keeps for the return program of the same call. */
struct capture_kept {
    uint64_t words[CAPTURE_KEPT];
};

enum capture_phase { CAPTURE_ENTRY, CAPTURE_RETURN };

enum capture_need {
    CAPTURE_NEEDS_VECTORS = 1 << 0,
    CAPTURE_NEEDS_EXTENDED = 1 << 1,
};

/* One block without pointers, so that it can be copied into another process. */
struct capture_plan {
    uint32_t size;           /* of the whole block */
    uint32_t payload_max[2]; /* by phase: the most that a run writes, under RECORD_MAX_SIZE / 2 */
    uint32_t start[2];       /* by phase: where its program starts in `code` */
    uint8_t needs[2];        /* by phase: the registers to fill besides `words` and `stack` */
    uint8_t kept_count;      /* how many words of struct capture_kept are used */
    bool skips_stack;        /* nothing shows where its calls come from */
    uint64_t code[];
};

struct capture_run {
    const struct capture_registers *registers;
    struct capture_kept *kept;
    struct memory_reader *memory;

    /* The thread's errno, or 0 if it is not known. Asked only after a failed call. */
    int (*read_errno)(struct capture_run *run);

    /* Where to write, and how much room there is. With less than `payload_max`, values that do
     * not fit come out truncated. */
    uint8_t *payload;
    size_t room;

    /* Results of a return program. */
    bool failed;
    uint16_t error_number;

    struct descriptor_calls *descriptors; /* for the plans that name them; may be NULL */
};

/* Returns the size of the payload. */
size_t capture_execute(const struct capture_plan *plan, enum capture_phase phase,
                       struct capture_run *run);
