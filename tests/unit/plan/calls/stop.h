/* What the caller sends on its standard input, a socket, at each entry and return. It then waits
 * for one byte. The layout is the same for both word sizes. */
#pragma once

#include "capture/capture.h"

struct stop {
    struct capture_registers registers;
    char prototype[256];
    char expected[256];
};
