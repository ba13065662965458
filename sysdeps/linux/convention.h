/* Calling conventions: where a function finds its arguments and leaves its result. */
#pragma once

#include "base/abi_model.h"

struct convention;

/* System calls, USDT probes and variables: each value is one word. */
extern const struct convention convention_words;
