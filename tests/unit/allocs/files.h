/* Allocation files in memory. */
#pragma once

#include "allocs/format/reader.h"
#include "allocs/format/writer.h"

int file_new(void);

/* Writes to a new file. file_finish() gives its descriptor. */
void file_start(struct allocs_writer *writer);
int file_finish(struct allocs_writer *writer);

/* Reads from the start. */
struct allocs_reader *file_read(int fd);

/* Random calls of `threads` threads, which free and resize each other's blocks, and end. */
void file_add_churn(struct allocs_writer *writer, size_t calls, uint32_t threads, uint64_t largest);
