/* The payloads of the records that define things. */
#pragma once

#include "base/buffer.h"
#include "record/record.h"
#include "record/sql_role.h"

enum probe_kind {
    PROBE_IMPORT = 0,   /* a call that `caller` makes through its PLT or GOT */
    PROBE_ENTRY = 1,    /* entry to a function of `module` */
    PROBE_SYSCALL = 2,  /* a system call */
    PROBE_USDT = 3,     /* a static probe named provider:name; it has no return */
    PROBE_VARIABLE = 4, /* a global variable: the one parameter of its prototype */
};

struct probe_definition {
    enum probe_kind kind;
    bool qualified;     /* shown as caller->name or name@module, and not bare */
    const char *name;   /* as in the symbol table: not demangled */
    const char *module; /* that defines it; "" if not known */
    const char *caller; /* for an import, else "" */

    /* As prototype_encode() writes it. Empty when no values are captured. */
    const uint8_t *prototype;
    size_t prototype_size;

    enum sql_role sql_role; /* if it has one, its calls are only shown as statements */
};

enum { LOCATION_MAX_INLINES = 32 };

struct source_position {
    const char *function; /* "" if not known */
    const char *file;     /* "" if not known */
    uint32_t line, column;
};

struct location_definition {
    const char *module; /* "" outside every module */
    uint64_t offset;    /* from the start of the last function, or of the module if it is unnamed */

    /* The inlined functions, innermost first, and last the function that has a symbol. */
    struct source_position positions[LOCATION_MAX_INLINES + 1];
    size_t count; /* at least 1 */

    uint32_t flags; /* enum location_flag */
};

/* These append a payload to `out`. */
void probe_definition_write(const struct probe_definition *probe, struct buffer *out);
void location_definition_write(const struct location_definition *location, struct buffer *out);

/* These return false for a damaged payload. The result points into the record. */
bool probe_definition_read(const struct record *record, struct probe_definition *probe);
bool location_definition_read(const struct record *record, struct location_definition *location);
