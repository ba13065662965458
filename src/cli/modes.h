/* Which options go together. */
#pragma once

#include "cli/options.h"

/* The message of the first rule that the options break, or NULL. */
const char *modes_conflict(const struct options *options);

/* Does any option say which calls to trace? */
bool modes_select_calls(const struct options *options);
