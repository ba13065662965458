/* The shared objects that are loaded into a tracee: the agent, and a user's hook. */
#pragma once

#include "elf/image.h"

struct payload {
    const uint8_t *bytes;
    size_t size;
    struct elf_image *image;
    char name[48]; /* of its memfd; tells its content */
};

struct error *payload_open_agent(struct payload *payload);

/* Refuses a file that is no hook for this ltrace. */
struct error *payload_open_hook(struct payload *payload, const char *path);

void payload_close(struct payload *payload);

/* The file's own address of an export, or 0. */
address_t payload_find(const struct payload *payload, const char *name);

/* Where the agent goes on after a fault at `pc`, or 0 if it expects none there. Both are the file's
 * own addresses. */
address_t payload_fixup(const struct payload *agent, address_t pc);
