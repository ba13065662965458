/* Learns from the kernel and the dynamic loader which modules a space has. */
#pragma once

#include "module/space.h"

/* Adds what exec has mapped: the program, its interpreter and the vDSO. Sets the space's ABI, and
 * its loader hook if a symbol tells. */
struct error *loader_read_program(struct address_space *space, struct reporter *reporter);

/* Brings the space up to date with the loader's lists, and finds its hook. New modules are put at
 * the end of `space->modules`, and their number returned. Those that have gone are moved to
 * `removed`, for the caller to release. */
size_t loader_update(struct address_space *space, module_list *removed, struct reporter *reporter);

/* Is this a dynamic loader that is not also the C library, as musl's is? */
bool module_is_bare_loader(const struct module *module);

/* Is this a program that no loader binds to libraries? */
bool module_is_static(const struct module *module);
