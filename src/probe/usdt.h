/* The arguments of USDT probes. A probe's note lists them as SIZE@OPERAND, parted by spaces; a
 * negative size marks a signed one. */
#pragma once

#include "base/arena.h"
#include "capture/capture.h"
#include "module/space.h"
#include "proto/type.h"

/* For a probe that no file describes: one number for each operand. */
const struct prototype *usdt_prototype(const char *operands, const struct abi_model *model,
                                       struct arena *arena);

/* Returns false if an operand cannot be evaluated. */
bool usdt_arguments(const char *operands, struct address_space *space, const struct module *module,
                    const struct registers *registers, uint64_t words[CAPTURE_WORDS]);
