/* The built-in prototype files, as embed.cmake has sorted them into the program. */
#pragma once

#include "base/common.h"

enum builtin_kind { BUILTIN_FUNCTION = 'f', BUILTIN_GROUP = 'g', BUILTIN_TYPEDEF = 't' };

/* Each record is "<kind><name> <abi> <item>", where the ABI "~" means all and sorts last. The
 * tables hold no pointers, so the loader does not touch them. */
extern const char builtin_records[];
extern const uint32_t builtin_offsets[];
extern const size_t builtin_count;

/* The text of the item, or NULL. */
const char *builtin_find(enum builtin_kind kind, const char *name, size_t length, const char *abi);
