/* What is at an address that the user has given to -x. */
#pragma once

#include "module/space.h"

struct addressed {
    struct elf_symbol symbol; /* its name is NULL if the address has none */
    bool is_entry;            /* of a function; else a call is not what comes to it */
};

/* `address` is the file's own. Fails unless an instruction starts there. */
struct error *address_examine(const struct module *module, const struct abi *abi, address_t address,
                              struct addressed *found);
