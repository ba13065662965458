/* Forgets the locations that an optimiser may have given to a parameter's next value, and not to
 * its argument. `described` is by parameter. */
#pragma once

#include "plan/usage.h"

/* With `keeps_order`, the convention hands out registers in the order of the parameters. */
void doubts_drop(struct spread *described, const struct prototype *prototype, bool keeps_order);

/* For a function that LLVM has optimised. */
void doubts_drop_survivors(struct spread *described, const struct prototype *prototype,
                           const struct convention *convention, const struct usage *usage);
