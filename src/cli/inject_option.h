/* The value of --inject. */
#pragma once

#include "cli/option_values.h"

option_apply inject_option_add;

/* Selects the calls that the rules name. */
struct error *inject_option_select(struct options *options);
