/* Finds the modules of a program without tracing it. Each function fills a space that the caller
 * closes, even after an error. */
#pragma once

#include "module/space.h"

struct survey {
    struct image_store *store;
    struct memory_cache *cache;
    struct reporter *reporter;
};

/* Only reads the process, which is neither stopped nor woken. */
struct error *survey_process(const struct survey *survey, pid_t pid, struct address_space *space);

/* A program or script with the libraries that it would start with, or a library alone; in that
 * case no module `is_main`. Nothing is run. The modules have no addresses. */
struct error *survey_file(const struct survey *survey, const char *name,
                          struct address_space *space);
