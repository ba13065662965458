/* Makes the records of stopped threads. They wait here until recorder_deliver(), so that a thread
 * can run on while its records are formatted. */
#pragma once

#include "probe/registry.h"

/* The native frames, then the application's. */
struct backtrace {
    address_t *frames; /* the caller's to free; NULL at first */
    size_t native_count, app_count;
};

struct recorder {
    const struct trace_config *config;
    struct registry *registry;
    struct record_consumer *consumer; /* NULL discards */
    struct reporter *reporter;
    struct buffer pending, payload;
    struct backtrace backtrace;

    /* For application frames. */
    struct remote_pages *pages;
    struct map refused;
    address_t hints[1024]; /* by thread */
};

struct stopped_thread {
    pid_t tid, pid;
    struct address_space *space;
    const struct registers *registers; /* may be NULL for a system call without a backtrace */
    struct memory_reader *memory;      /* to capture values from; NULL for the space's */
};

void recorder_free(struct recorder *recorder);

/* `header` needs no size, and gets the present time. */
void recorder_add(struct recorder *recorder, const struct record *header, const void *payload,
                  size_t size);

/* Defines the probe if this is its first use. `home` is NULL for a system call. */
void recorder_define(struct recorder *recorder, struct probe *probe, const struct abi *abi,
                     const struct address_space *space, const struct module *home);

/* Names the code at a return address, unless that has been done for this process. */
void recorder_locate(struct recorder *recorder, const struct stopped_thread *thread,
                     address_t address);

/* Names an instruction itself, and not the call before it. The name stays for that address. */
void recorder_locate_instruction(struct recorder *recorder, const struct stopped_thread *thread,
                                 address_t address);

/* None unless the options want application frames. */
const struct interpreters *recorder_interpreters(struct recorder *recorder,
                                                 struct address_space *space);

/* Adds what the options want to know of a call's origin: its caller, or a backtrace that starts at
 * `from`, which is a return address if `is_call`. */
void recorder_origin(struct recorder *recorder, const struct stopped_thread *thread,
                     const struct call_frame *from, bool is_call);

struct backtrace_start {
    struct unwind_registers registers;
    address_t thread_pointer; /* 0 if it is not known */
    uint64_t app_frame;       /* a walk's `innermost` */
};

/* Adds a backtrace, if the options want one. */
void recorder_backtrace(struct recorder *recorder, const struct stopped_thread *thread,
                        const struct backtrace_start *start);

/* The same in three steps, of which only the first needs the thread's stack. */
void recorder_unwind(struct recorder *recorder, const struct stopped_thread *thread,
                     const struct backtrace_start *start, struct backtrace *backtrace);
void recorder_locate_all(struct recorder *recorder, const struct stopped_thread *thread,
                         const struct backtrace *backtrace);
void recorder_add_backtrace(struct recorder *recorder, const struct stopped_thread *thread,
                            const struct backtrace *backtrace);

/* Adds the values of the --show variables, for the thread's next call. */
void recorder_variables(struct recorder *recorder, const struct stopped_thread *thread);

struct capture_request {
    const struct probe *probe;
    struct capture_registers *registers; /* with `words` and `stack` filled */
    struct capture_kept *kept;
    address_t code; /* an address in the module whose errno the call sets */
};

/* Adds a call or a return, as `header` says, with the values that the probe's plan captures. */
void recorder_capture(struct recorder *recorder, const struct stopped_thread *thread,
                      const struct record *header, const struct capture_request *request);

void recorder_deliver(struct recorder *recorder);
