/* Asks the kernel what a descriptor of this thread is, for -y. */
#pragma once

#include "capture/names.h"

extern __attribute__((visibility("hidden"))) struct descriptor_calls agent_descriptors;
