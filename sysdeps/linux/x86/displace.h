/* Rewrites an instruction to run at another address. */
#pragma once

#include "sysdeps/abi.h"

enum displace_result x86_displace(const struct abi *abi, const struct code *code,
                                  address_t destination, struct displaced *displaced);
