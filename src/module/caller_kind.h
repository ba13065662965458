/* Which code may have its return addresses replaced while its calls are open. Some runtimes look
 * up their frames by return address, for garbage collection or exceptions. */
#pragma once

#include "module/space.h"

enum caller_kind {
    CALLER_ORDINARY,  /* known to leave its frames to the unwind tables */
    CALLER_GENERATED, /* not in any module's code */
    CALLER_RUNTIME,   /* of a language that finds its frames by their return addresses */
    CALLER_UNKNOWN,   /* it has no unwind table */
};

enum caller_kind caller_classify(const struct address_space *space, address_t return_address);

/* Does now the part of that which takes time in a large module. */
void caller_examine_module(const struct module *module);
