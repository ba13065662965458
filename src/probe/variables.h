/* The global variables of --show. Each is given as NAME or NAME:TYPE. */
#pragma once

#include "base/arena.h"
#include "probe/registry.h"

enum { MAX_VARIABLES = 16 };

/* Refuses a type that does not parse. */
struct error *variables_check(struct registry *registry, const string_list *variables);

/* Fills `space->variables`, unless that has been done since its modules last changed. */
void variables_locate(struct registry *registry, const string_list *variables,
                      struct address_space *space);

/* One parameter: a pointer to `type`. */
const struct prototype *variable_prototype(struct proto_library *library, const char *type,
                                           const struct abi_model *model, struct arena *arena);

void variables_report_missing(const struct registry *registry, const string_list *variables,
                              struct reporter *reporter);
