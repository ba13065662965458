/* The probes of a trace: each thing whose calls are shown under one name. A probe outlives the
 * modules and processes that it was found in, so loading a library again adds none. */
#pragma once

#include "module/space.h"
#include "probe/config.h"
#include "proto/library.h"
#include "record/definition.h"

struct probe {
    uint32_t id;
    enum probe_kind kind;
    const char *name;
    const char *home; /* the module that defines it, or that makes the call if it is an import */
    address_t own_address;          /* in `home`'s file, of an entry or a USDT probe; else 0 */
    const char *operands;           /* of a USDT probe; the type of a variable */
    const struct sql_function *sql; /* if --sql has selected it */
    bool qualified;
    bool found;       /* a variable that some module has had */
    bool is_resolver; /* of an IFUNC */
    bool is_left_out; /* for now, by --max-overhead */
    bool was_read_ahead;

    bool is_injected;                           /* a function that --inject names */
    const struct prototype *injected_prototype; /* once one of its calls has been replaced */

    /* Set by registry_prepare(). */
    bool prepared;
    bool entry_suffices;
    struct capture_plan *plan; /* NULL if no values are captured */
};

struct registry;

struct registry *registry_new(const struct trace_config *config, struct reporter *reporter);
void registry_free(struct registry *registry);
struct reporter *registry_reporter(const struct registry *registry);

/* Reads the -F files now, so that their errors come before the trace. */
struct proto_library *registry_library(struct registry *registry, const struct abi *abi);

/* Finds or makes the probe like `wanted`, of which `kind`, `name`, `own_address`, `operands`, `sql`
 * and `qualified` count. NULL if there are too many. */
struct probe *registry_probe(struct registry *registry, const struct module *home,
                             const struct probe *wanted);

/* `type` is in the prototype language. NULL if there are too many probes. */
struct probe *registry_variable(struct registry *registry, const struct abi *abi, const char *name,
                                const char *type);

/* The variable of this name that some module has had, or NULL. */
const struct probe *registry_found_variable(const struct registry *registry, const char *name);

/* NULL for a system call that is not selected. */
struct probe *registry_syscall(struct registry *registry, const struct abi *abi, long number);

/* Whether or not it is selected. A negative number stands for being in no system call. NULL if
 * there are too many probes. */
struct probe *registry_any_syscall(struct registry *registry, const struct abi *abi, long number);

/* A probe's prototype, and the module that defines it ("" if none does). `home` is NULL for a
 * system call. */
struct proto_match registry_prototype(struct registry *registry, const struct probe *probe,
                                      const struct abi *abi, const struct address_space *space,
                                      const struct module *home, const char **module);

/* Compiles the plan, and appends the payload that defines the probe. Most probes are never hit, so
 * this waits for the first use. */
void registry_prepare(struct registry *registry, struct probe *probe, const struct abi *abi,
                      const struct address_space *space, const struct module *home,
                      struct buffer *definition);
