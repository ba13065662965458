/* Opens the files that processes have mapped, each once however many map it. */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "elf/image.h"
#include "sysdeps/proc.h"

struct stored_image {
    struct elf_image *image;
    struct elf_image *twin; /* see image_store_lend_twin() */
    bool has_lent_twin;
    uint64_t identity; /* the same whenever this content is opened */
    size_t users;
    unsigned runtime_scope; /* kept by caller_kind.c */
    struct map branches;    /* kept by branches.c */
};

struct image_store;

struct image_store *image_store_new(struct reporter *reporter);
void image_store_free(struct image_store *store);

/* Opens the module of process `pid` that has `mapping` among its mappings and is loaded at `bias`
 * (UINT64_MAX if that is not known). The file may have been deleted or replaced, or lie under
 * another root: what cannot be shown to be the mapped file is read from `memory` instead. */
struct error *image_store_open_mapped(struct image_store *store, pid_t pid,
                                      const struct mappings *mappings,
                                      const struct mapping *mapping, address_t bias,
                                      struct memory_reader *memory, struct stored_image **image);

/* The same without the mappings, for a library whose ELF header is at `start`. False if it is not
 * laid out as usual, or its file cannot be opened. */
bool image_store_open_at(struct image_store *store, pid_t pid, address_t start,
                         struct memory_reader *memory, struct stored_image **image);

/* Opens the program that process `pid` executes. */
struct error *image_store_open_program(struct image_store *store, pid_t pid,
                                       struct stored_image **image);

struct error *image_store_open_file(struct image_store *store, const char *path,
                                    struct stored_image **image);

void image_store_release(struct image_store *store, struct stored_image *image);

/* An image is for one thread. From now on, each file is opened a second time, for another. */
void image_store_make_twins(struct image_store *store);

/* That one, which then stays as long as the store; NULL if it could not be opened. */
struct elf_image *image_store_lend_twin(struct stored_image *image);

struct image_visitor {
    void (*visit)(struct image_visitor *self, struct elf_image *image);
};

/* Visits the images that are in use, and those that are kept after their last use. */
void image_store_visit(const struct image_store *store, struct image_visitor *visitor);
