#pragma once

#include "sysdeps/abi.h"

/* No register is clobbered: a breakpoint may stand anywhere, so none is known to be free. */
enum displace_result a64_displace(const struct abi *abi, const struct code *code,
                                  address_t destination, struct displaced *displaced);
