/* What an engine says about a tracee. A stream of records is self-contained: nothing that reads
 * it touches the tracee or its files. Freestanding.
 *
 * Saved files hold these numbers, so they never change their meaning. */
#pragma once

#include "base/common.h"

enum record_kind {
    /* First in a stream. Payload: struct record_start. */
    RECORD_START = 1,

    /* Defines `probe` before its first use. Ids are small, but come in any order.
     * Payload: see definition.h. */
    RECORD_PROBE = 2,

    /* Names the code at `address` in the process of `thread`, replacing any earlier name. Comes
     * before a backtrace, or a call whose caller is wanted, uses that address. For a frame of an
     * interpreted application, `address` is an id that has the top bit set.
     * Payload: see definition.h. */
    RECORD_LOCATION = 3,

    /* A thread is traced from now on. Payload: struct record_thread. */
    RECORD_THREAD = 4,

    /* Entry to a function or system call, or a USDT probe firing. `address` is the return address
     * (the program counter, for the other two). `frame` identifies the call within its process
     * while it is open, and on one stack is lower for a deeper call. A call abandons the open
     * function calls that have its frame, unless it is a RECORD_TAIL_CALL, a system call or has
     * RECORD_NO_RETURN. Payload: what the entry plan captured. */
    RECORD_CALL = 5,

    /* Ends the newest open call of the process with this `probe` and `frame`, on whichever
     * thread it began; a system call ends on its own thread. It may have no call, and is then
     * ignored. Payload: what the return plan captured. */
    RECORD_RETURN = 6,

    /* Return addresses for the thread's next call, innermost first, and then the ids of `probe`
     * application frames. Of those, the first `code` are to be shown, and the rest only searched
     * for the line that made the call. Payload: uint64_t each. */
    RECORD_BACKTRACE = 7,

    /* `code` is the signal that the thread is about to get, and `address` its program counter.
     * Payload: if it is fatal, struct record_crash; a RECORD_BACKTRACE may then come before it. */
    RECORD_SIGNAL = 8,

    /* The process of `thread` replaced its program. `probe` is the id that the thread had before,
     * if that was another; `thread` is now its process's only one, and all open calls are over,
     * but for that thread's system call. */
    RECORD_EXEC = 9,

    /* The thread ended; `code` is its wait status. A process's leader comes last. */
    RECORD_EXIT = 10,

    /* `frame` calls of the thread were not recorded. */
    RECORD_LOSS = 11,

    /* Calls of `probe` that have no records of their own, to be added to a summary.
     * Payload: struct record_totals. */
    RECORD_TOTALS = 12,

    /* A named value for the thread's next call or return. `probe` is a PROBE_VARIABLE, and the
     * payload is what its entry plan captured. */
    RECORD_VARIABLE = 13,

    /* The thread's name from now on. Payload: text, with no NUL. */
    RECORD_NAME = 20,

    /* What the user was told about calls that the trace leaves out. Payload: text, with no NUL. */
    RECORD_NOTICE = 24,

    /* From now on the calls of `probe` are left out, if `code` is 1, or recorded again. Only for a
     * probe that has an SQL role. */
    RECORD_LEFT_OUT = 25,

    /* The thread has jumped out of its open call with this `probe` and `frame`, which was still
     * open at `time_ns`. The call may yet return, unless `code` is LEFT_FOR_GOOD. Without a probe,
     * it jumps at `time_ns` out of all its calls up to `frame`, and those from `address` up will
     * never return. */
    RECORD_LEFT = 28,

    /* Of the calls in a RECORD_TOTALS of `probe`, `frame` had durations in bucket `code`
     * (buckets.h). */
    RECORD_BUCKET = 29,

    /* The tracer has kept the thread stopped for the `frame` nanoseconds up to `address`, a time.
     * They do not count towards the durations of its calls. */
    RECORD_DELAY = 30,

    /* Never leaves the tracer: see recorder/locations.h. */
    RECORD_LOCATION_REQUEST = 255,
};

enum record_flag {
    /* Call: jumped to by the open call with this frame, and both will return at once. */
    RECORD_TAIL_CALL = 1 << 0,
    /* Call: no return will be seen, because there is no return address that can be watched. */
    RECORD_NO_RETURN = 1 << 1,
    /* Return: failed by its prototype's rule. `code` is the errno value, or 0 if none is known. */
    RECORD_FAILED = 1 << 2,
    /* Call: a system call that the thread has been found in, and whose return will not be seen.
     * It has lasted for at least `frame` nanoseconds. */
    RECORD_FOUND = 1 << 3,
    /* Call: --inject has replaced or delayed it. */
    RECORD_INJECTED = 1 << 4,
    /* Call, RECORD_LEFT: it comes after records with a later time. */
    RECORD_LATE = 1 << 7,
    /* Totals: all but the number of calls is worked out from a sample. */
    RECORD_ESTIMATE = 1 << 7,
};

enum { LEFT_FOR_GOOD = 1 };

/* Of the RECORD_FOUND call of a thread that is in no system call. */
#define NO_SYSCALL_NAME "none"

/* In the payload of a RECORD_LOCATION. */
enum location_flag {
    LOCATION_PROGRAM = 1 << 0,     /* in the executable */
    LOCATION_INTERPRETER = 1 << 1, /* in the module of an interpreter whose frames are read */
    LOCATION_APPLICATION = 1 << 2, /* interpreted code; its module is its language */
    LOCATION_LIBRARY = 1 << 3,     /* such code of the standard library, or of a package */
};

struct record {
    uint32_t size; /* of header and payload */
    uint8_t kind;
    uint8_t flags;
    uint16_t code;
    uint32_t thread;
    uint32_t probe;
    uint64_t time_ns; /* monotonic */
    uint64_t frame;
    uint64_t address;
    uint8_t payload[];
};

enum {
    RECORD_ALIGNMENT = 8,
    RECORD_MAX_SIZE = 16 << 20,
    RECORD_MAX_PROBES = 1 << 24,
};

static inline size_t record_payload_size(const struct record *record)
{
    return record->size - sizeof *record;
}

/* Does it only tell more of its thread's next call? */
static inline bool record_goes_before_call(const struct record *record)
{
    return record->kind == RECORD_BACKTRACE || record->kind == RECORD_VARIABLE;
}

struct record_start {
    uint64_t wall_ns; /* the time of day at `time_ns`, since the epoch */
};

struct record_thread {
    uint32_t process;
    /* For a process's first thread, the thread that forked it, or 0. The child is born inside
     * copies of that thread's open function calls. */
    uint32_t forked_from;
};

struct record_fault {
    uint32_t signal; /* 0 if there was none */
    int32_t code;
    uint64_t address;
};

struct record_crash {
    int32_t code;              /* si_code */
    uint32_t sender;           /* a process, by its id where the receiver is; or 0 */
    struct record_fault fault; /* this signal, or the one whose handler has raised it */
};

struct record_totals {
    uint64_t calls;
    uint64_t duration_ns;

    /* The payload may end here. */
    uint64_t has_statistics;
    uint64_t self_ns, failures, min_ns, max_ns;
};

/* Where records go. */
struct record_consumer {
    /* The record is valid during the call only. */
    void (*consume)(struct record_consumer *self, const struct record *record);

    /* Make visible what has been consumed, the left half of an open call included. A live
     * producer calls this several times a second, with or without new records. */
    void (*flush)(struct record_consumer *self);

    /* Set by the consumer when it wants no more: the producer then detaches. */
    bool satisfied;
};
