/* Reads the stacks of interpreted languages. Freestanding, and compiled a second time into the
 * agent.
 *
 * A walker only reads memory. It never calls into the interpreter, whose lock another thread may
 * hold, so all that it reads may be damaged or changing: every loop has a bound, and every object
 * is checked before it is named.
 *
 * doc/contributing.md says how to add a runtime. */
#pragma once

#include "base/memory.h"

enum {
    MAX_INTERPRETERS = 4, /* in one process */
    APP_MAX_FUNCTION = 256,
    APP_MAX_FILE = 1024,
    APP_MAX_DEFINITION = APP_MAX_FUNCTION + APP_MAX_FILE + 32,
};

/* Where each thread has a module's thread-local variables. */
struct tls_block {
    int32_t vector_at; /* from the thread pointer to the pointer to its dynamic thread vector */
    uint32_t entry_at; /* from there to the pointer to the block */
    uint32_t size;     /* 0 if the module has none */
};

/* An interpreter that has been found in a process. It has no pointer of ours, so that it can be
 * copied to the agent. */
struct interpreter {
    uint32_t runtime; /* an index in `runtimes` */
    struct tls_block tls;
    address_t start, end; /* of its module */
    uint64_t facts[12];   /* the runtime's own: addresses and offsets */
};

struct interpreters {
    uint32_t count;
    struct interpreter items[MAX_INTERPRETERS];
};

/* A loaded module that may be an interpreter. */
struct runtime_module {
    struct memory_reader *memory;

    /* The address of a symbol that the module exports, or 0. */
    address_t (*symbol)(const struct runtime_module *self, const char *name);

    /* The first place where the module's constant data has `text`, or 0. */
    address_t (*search)(const struct runtime_module *self, const char *text);
};

/* No frame has either mark. */
enum { WALK_FROM_TOP, WALK_NO_FRAME };

struct walk {
    struct memory_reader *memory;
    address_t thread_pointer;
    address_t *hint; /* kept from one walk of a thread to the next; any value is safe */

    /* For a call that began earlier, the `mark` of a walk at that time. Frames that have come since
     * are left out, and all if the marked one is gone. */
    uint64_t innermost;
    uint64_t mark; /* stands for the first frame, and not for a recursive one just like it */

    /* A frame's id stands for its function, file and line. It is a hash of what they are read from,
     * since an interpreter gives the addresses of code that it has freed to other code. */
    uint64_t *ids;
    size_t count, room;

    /* Unless it is NULL, `begin` is called for each frame, and returns NULL if that has been
     * defined, else room for APP_MAX_DEFINITION bytes. `end` then gets the size of the payload of a
     * RECORD_LOCATION that has been written there. */
    uint8_t *(*begin)(struct walk *self, uint64_t id);
    void (*end)(struct walk *self, uint64_t id, size_t size);

    /* For the walkers. */
    const struct interpreter *interpreter;
    bool is_selective; /* the frame is the first, or may have to be defined */
    uint8_t *text, *at, *limit;
    const uint8_t *function, *file;
};

struct runtime {
    const char *language; /* as in JSON */
    const char *versions; /* that it can read, for messages */
    const char *mark;     /* a symbol that every version exports */

    /* Parts of the paths of the standard library and of installed packages. NULL ends them. */
    const char *const *library_paths;

    /* Fills `facts`. Returns false if the version or the kind of build is not known. */
    bool (*recognize)(const struct runtime_module *module, struct interpreter *interpreter);

    /* Adds the thread's frames, innermost first, until the walk has no more room. */
    void (*walk)(struct walk *walk);
};

extern const struct runtime runtime_python, runtime_ruby, runtime_php, runtime_perl;
extern const struct runtime *const runtimes[];
extern const size_t runtime_count;

/* Finds the frames of the first interpreter that is running in the thread. Returns how many. */
size_t runtime_walk(const struct interpreters *interpreters, struct walk *walk);
