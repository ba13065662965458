/* Has the system's C compiler preprocess headers. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

/* Each name is a file, or what goes between the brackets of an #include. `text` starts empty.
 * `word_size` is that of the programs that the compiler builds. */
struct error *preprocess(const string_list *names, struct buffer *text, size_t *word_size);
