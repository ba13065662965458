/* Prints a row of a table in src/runtime, from an interpreter's own headers. */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* A member that is 0 is left out. */
#define VALUE(member, value) ((value) ? printf(".%s = %ld, ", #member, (long)(value)) : 0)
#define OFFSET(member, type, path) VALUE(member, offsetof(type, path))
