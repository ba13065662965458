/* Opening the files that inputs/make-all has built. */
#pragma once

#include "base/buffer.h"
#include "elf/debug.h"
#include "elf/symbols.h"
#include "unit.h"

#include <fcntl.h>
#include <unistd.h>

static inline struct elf_image *open_as(const char *file, const char *path, const char *root,
                                        struct reporter *reporter)
{
    struct elf_image *image;
    struct error *error = elf_image_open(open(file, O_RDONLY), path, root, reporter, &image);
    assert_string_equal(error ? error_message(error) : "", "");
    return image;
}

static inline struct elf_image *open_image(const char *file)
{
    return open_as(file, file, "", NULL);
}

static inline struct buffer read_file(const char *file)
{
    struct buffer content = {0};
    int fd = open(file, O_RDONLY);
    for (ssize_t size; (size = read(fd, buffer_reserve(&content, 65536), 65536)) > 0;)
        content.size += size;
    assert_int_equal(close(fd), 0);
    return content;
}

/* One with no name if there is none. */
static inline struct elf_symbol function_named(struct elf_image *image, const char *name)
{
    size_t count;
    const struct elf_symbol *functions = elf_functions(image, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i];
    return (struct elf_symbol){0};
}
