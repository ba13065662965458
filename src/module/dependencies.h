/* Finds the libraries that a program would start with, by the rules of ld.so(8) and of musl. No
 * loader is run: the program names its own, and even the system's is not safe on a hostile file. */
#pragma once

#include "module/space.h"

/* Adds the file as a module at no address. */
struct error *dependencies_add_file(struct address_space *space, const char *name);

/* Adds, in the order of loading, what the space's only module needs, and reports what is missing.
 */
void dependencies_add_all(struct address_space *space, struct reporter *reporter);
