/* Turns the calls and returns of one process into the events of its file, each allocation once. */
#pragma once

#include "allocs/format/functions.h"
#include "allocs/format/writer.h"
#include "allocs/record/addresses.h"
#include "record/record.h"

enum { HEAP_MAX_OPEN = 8, HEAP_MAX_WRAPPERS = 4 };

struct heap {
    struct allocs_writer writer;
    struct address_table blocks;
};

/* An open call that allocates. */
struct heap_call {
    uint64_t frame;
    uint32_t probe;
    uint32_t block;    /* the number, plus 1, that `address` had; 0 if it had none */
    address_t address; /* that is being resized, or 0 */
    struct allocs_request request;

    bool is_part;       /* of the enclosing call, like new's call to malloc */
    bool has_own_parts; /* it allocated more than once, so its parts were recorded by themselves */

    /* What a part returned. It is presumably this call's result too, unless this one throws. */
    address_t held;
    struct allocs_request held_request;
};

/* The latest free, and the functions that it has been handed on to, as from delete to free. */
struct heap_release {
    address_t address;
    uint64_t frame;
    size_t count;
    uint32_t probes[HEAP_MAX_WRAPPERS];
};

struct heap_thread {
    struct heap *heap;
    uint32_t number;
    uint32_t next_stack;

    /* A thread of glibc ends with calls of free(NULL), and then passes the blocks in its cache,
     * which the program has freed already, to free again. Frees that may be those are held back,
     * and dropped if the thread does end. */
    bool follows_null;
    uint32_t doubtful_frees;

    struct heap_release release;
    size_t open_count;
    struct heap_call open[HEAP_MAX_OPEN]; /* the innermost last */
};

/* A free needs no return. */
void heap_enter(struct heap_thread *thread, const struct allocs_symbol *symbol,
                const struct record *record);
void heap_return(struct heap_thread *thread, const struct allocs_symbol *symbol,
                 const struct record *record);

/* The thread has exited, or else is no longer traced. */
void heap_end_thread(struct heap_thread *thread, bool has_exited);

/* Releases every block. */
void heap_exec(struct heap *heap);
