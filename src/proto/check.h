/* The promises of type.h, checked in one place for every source of prototypes. */
#pragma once

#include "proto/type.h"

/* How many types a prototype may unfold to, so that whoever walks it as a tree, stopping only at
 * a way back to an enclosing struct, ends soon. */
enum { PROTOTYPE_MAX_TYPES = 10000 };

/* Both give the reason for refusing, or NULL. */
const char *prototype_fault(const struct prototype *prototype);
const char *type_fault(const struct type *type, const struct abi_model *model);

/* Names of constants are printable ASCII, so they can be shown as they are. */
bool constant_name_is_valid(const char *name);
