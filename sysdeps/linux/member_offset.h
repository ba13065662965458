/* Finds a member of a private struct by the function that returns it. Each architecture's folder
 * implements this. */
#pragma once

#include "sysdeps/abi.h"

/* The first offset other than 0 that `getter` applies to its first argument; 0 if none is found. */
uint32_t member_offset(const struct abi *abi, const struct code *getter);
