/* The functions that --sql watches, and what it captures of each. */
#pragma once

#include "base/arena.h"
#include "module/space.h"
#include "plan/plan.h"
#include "record/sql_role.h"

struct sql_function {
    const char *name;
    enum sql_role role;

    /* A prototype without a name, and with two more forms. "@N TYPE" is a further parameter that
     * shows argument N again, or the result if N is 0. "{GETTER:TYPE}" is a pointer to the
     * library's own struct, of which it shows the member that the function GETTER returns. */
    const char *prototype;
};

enum sql_needs {
    SQL_NEEDS_NOTHING,
    SQL_NEEDS_STATEMENTS,
    SQL_NEEDS_VALUES, /* the bound values too */
};

/* Statements are captured whole, whatever -s and -A say. */
extern const struct plan_limits sql_limits;

struct sql_definition {
    const struct sql_function *function;
    struct elf_symbol symbol;
};

typedef VECTOR(struct sql_definition) sql_definition_list;

/* The functions of this module that are watched at their entries. The caller frees the list. */
sql_definition_list sql_definitions(const struct module *module, enum sql_needs needs);

/* How a module's calls of socket and TLS functions are watched: as its own traffic, as that of
 * MySQL's client library, or not at all. */
enum sql_importer { SQL_IMPORTS_NONE, SQL_IMPORTS_TRAFFIC, SQL_IMPORTS_LIBRARY };

enum sql_importer sql_importer_of(const struct module *module, enum sql_needs needs);

/* NULL if calls of this import are not watched. */
const struct sql_function *sql_import(enum sql_importer importer, const char *name);

struct error *sql_prototype(const struct sql_function *function, const struct module *home,
                            const struct abi *abi, struct arena *arena,
                            const struct prototype **prototype);
