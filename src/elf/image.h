/* An ELF executable or shared object, of either class. Its content is untrusted. All addresses
 * are the file's own; add a module's bias for the tracee's. Whatever a function returns lives as
 * long as the image, and is worked out on first use. Section headers are never required. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct elf_image;

struct elf_segment {
    address_t address;
    uint64_t memory_size, offset, file_size;
    bool executable, writable;
};

struct elf_info {
    const char *path;
    uint16_t machine; /* EM_* */
    uint8_t word_size;
    bool relocatable; /* ET_DYN */
    bool has_go;      /* holds code from the Go compiler */
    address_t entry;
    address_t init;       /* DT_INIT, or 0 */
    address_t start, end; /* of all segments */
    address_t dynamic;    /* PT_DYNAMIC, or 0 */
    address_t got;        /* DT_PLTGOT, or 0 */
    address_t debug_slot; /* the value of DT_DEBUG, where the loader puts r_debug; or 0 */
    string_list needed;   /* DT_NEEDED */
    const char *interpreter, *soname;   /* or NULL */
    const char *rpath, *runpath;        /* or NULL */
    const struct elf_segment *segments; /* PT_LOAD */
    size_t segment_count;
    const uint8_t *build_id;
    size_t build_id_size; /* or 0 */
    address_t build_id_address;
};

/* Takes `fd`, and keeps no descriptor open. `path` is the file's name as its process sees it,
 * and `root` that process's root directory as we see it ("" if it is ours); both serve to
 * find debug files. Trouble with those goes to `reporter`. */
struct error *elf_image_open(int fd, const char *path, const char *root, struct reporter *reporter,
                             struct elf_image **image);

void elf_image_set_reporter(struct elf_image *image, struct reporter *reporter);

/* Like elf_image_open(), for bytes from malloc, which it takes. They may be a loaded module's
 * segments, each put back at its file offset; `bias` is then what the loader may have added to the
 * addresses in the dynamic section. */
struct error *elf_image_from_memory(void *bytes, size_t size, address_t bias, const char *path,
                                    const char *root, struct reporter *reporter,
                                    struct elf_image **image);

void elf_image_free(struct elf_image *image);
const struct elf_info *elf_image_info(const struct elf_image *image);

bool elf_image_has_section(const struct elf_image *image, const char *name);

/* Is `address` in a page of a segment? Anything may be mapped into the holes between them, as the
 * vDSO or generated code often is on a machine that aligns segments to more than a page. */
bool elf_image_covers(const struct elf_image *image, address_t address);

/* The file's bytes from `address` to the end of its segment, or NULL. */
const uint8_t *elf_image_bytes(const struct elf_image *image, address_t address, size_t *size);

struct elf_range {
    address_t start, end;
};

/* Where instructions are: the executable sections, else the executable segments. With
 * `stubs_only`, just the PLT sections, if the section headers tell them apart. */
const struct elf_range *elf_image_code(struct elf_image *image, bool stubs_only, size_t *count);

/* The function around `address`, by the unwind tables. */
bool elf_image_unwind_range(struct elf_image *image, address_t address, struct elf_range *range);
