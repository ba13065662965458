/* The file that a trace goes to, and what follows from its kind. */
#pragma once

#include "cli/options.h"

/* Gives stdout or stderr, or a new descriptor that is closed on exec. */
struct error *destination_open(const struct options *options, int *fd);

/* Sets the colour, the alignment and `in_step`. */
void destination_adapt(struct options *options, int fd);

bool destination_is_shared(int fd, int other);
const char *destination_name(const struct options *options);
