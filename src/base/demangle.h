/* C++ and Rust symbol names, as their authors wrote them. */
#pragma once

#include "base/common.h"

/* From malloc. NULL if `name` is not mangled, or is past a limit: 1,024 bytes for a C++ name,
 * 4,096 for a Rust name, and 65,536 for the result. Rust names have no parameters, and come
 * without their hash. The result is as untrusted as `name`. */
char *demangle(const char *name, bool with_parameters);
