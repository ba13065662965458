/* Runs a tool of the system, and collects what it writes. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct command_output {
    struct buffer out, messages;
    bool succeeded;
};

/* Fails only if the command cannot be started. Replaces what `output` holds. */
struct error *command_run(const string_list *words, const char *input,
                          struct command_output *output);
void command_output_free(struct command_output *output);

/* Splits at blanks, unless a backslash comes before them. `text` may be NULL. */
void command_add_words(string_list *words, const char *text, struct arena *arena);
