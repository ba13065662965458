/* Finds the prototype of a function among the user's files, the built-in set and debug
 * information. One library serves one ABI, and reads a file when it is first needed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"
#include "proto/type.h"

struct Dwarf;
struct proto_library;
struct scope;

/* `paths` are the -F files and directories, left to right. The files are read now; a missing
 * one and each bad line go to `reporter`, which must outlive the library. */
struct proto_library *proto_library_new(const struct abi_model *model, const string_list *paths,
                                        struct reporter *reporter);

/* The same, with etc/ltrace.conf and usr/share/ltrace taken from under `root`. */
struct proto_library *proto_library_new_under(const char *root, const struct abi_model *model,
                                              const string_list *paths, struct reporter *reporter);
void proto_library_free(struct proto_library *library);

/* From now on, pointers inside the structs of debug information are followed too. */
void proto_library_follow_inner_pointers(struct proto_library *library);

/* These come after the built-in set, which knows more of a function than its declaration. */
void proto_library_use_headers(struct proto_library *library, struct scope *headers);

struct proto_query {
    const char *name;

    /* Modules, by SONAME or base name, whose own files are searched: the first list before the
     * second, and both after the -F files and before ~/.ltrace.conf. */
    const char *const *near_modules;
    size_t near_count;
    const char *const *far_modules;
    size_t far_count;

    /* Asked only if needed. Gives the debug information of the defining module, or
     * NULL, and the function's address in it, or 0 to search by name. May be NULL. */
    struct Dwarf *(*debug_information)(void *context, address_t *address);
    void *context;

    /* A function may only share its name with a built-in one. Its debug information then counts,
     * if that says something else. One that surely does never gets the built-in prototype. */
    bool may_be_namesake, is_namesake;
};

/* Appends the names and globs in a group, from the built-in set, the -F files and ~/.ltrace.conf.
 * They live as long as the library. */
struct error *proto_library_group(struct proto_library *library, const char *name,
                                  string_list *members);

#define PROTO_SOURCE_DEBUG "debug information"

struct proto_match {
    const struct prototype *prototype; /* never NULL; lives as long as the library */
    const char *source;                /* "FILE:LINE", "built-in", PROTO_SOURCE_DEBUG, "unknown" */
    bool known;                        /* else it is four guessed arguments and a result */
};

/* A USDT probe is looked up as a function named provider:name. */
struct proto_match proto_library_function(struct proto_library *library,
                                          const struct proto_query *query);

/* The prototype always has FAILS_KERNEL and CAUSE_RESULT. */
struct proto_match proto_library_syscall(struct proto_library *library, const char *name);

/* Parses a type as a user typed it; the typedefs of the global files are visible. */
struct error *proto_library_type(struct proto_library *library, const char *text,
                                 const struct type **type);
