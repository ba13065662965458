/* "SIGTERM" and "ENOENT", or NULL. glibc has these names only from 2.32 on, and musl has none. */
#pragma once

const char *system_signal_name(int number);
const char *system_error_name(int number);
