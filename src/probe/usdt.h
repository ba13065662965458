/* The arguments of USDT probes. A probe's note lists them as SIZE@OPERAND, parted by spaces; a
 * negative size marks a signed one. */
#pragma once

#include "base/arena.h"
#include "base/operand.h"
#include "capture/capture.h"
#include "module/space.h"
#include "probe/selection.h"
#include "proto/type.h"

/* A probe is a no-op as long as a trap. What follows it serves as its return address. */
static inline address_t usdt_next(const struct abi *abi, const struct probe_site *site)
{
    return site->address + abi->trap_size;
}

/* For a probe that no file describes: one number for each operand. */
const struct prototype *usdt_prototype(const char *operands, const struct abi_model *model,
                                       struct arena *arena);

/* For the native ABI. Returns false if one cannot be parsed. */
bool usdt_parse_operands(const char *text, const struct module *module,
                         struct operand operands[CAPTURE_WORDS], size_t *count);

/* Returns false if an operand cannot be evaluated. `values->stack` has a bit for each such one. */
bool usdt_arguments(const char *operands, struct address_space *space, const struct module *module,
                    const struct registers *registers, struct capture_registers *values);
