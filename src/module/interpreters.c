#include "module/interpreters.h"

#include "elf/tls.h"
#include "sysdeps/tls.h"

#include <string.h>

struct examined {
    struct runtime_module view;
    const struct address_space *space;
    const struct module *module;
};

/* A program may have its own copy of a library's variable, which is then the one in use. */
static address_t find_symbol(const struct runtime_module *view, const char *name)
{
    const struct examined *self = CONTAINER_OF(view, const struct examined, view);
    const struct module *program = self->space->modules.items[0];
    struct elf_symbol symbol, copy;
    if (!elf_find_export(self->module->image, name, &symbol))
        return 0;
    if (!symbol.is_function && elf_find_export(program->image, name, &copy))
        return copy.address + program->bias;
    return symbol.address + self->module->bias;
}

static address_t search_constants(const struct runtime_module *view, const char *text)
{
    const struct module *module = CONTAINER_OF(view, const struct examined, view)->module;
    for (size_t i = module->info->segment_count; i-- > 0;) {
        const struct elf_segment *segment = &module->info->segments[i];
        size_t size;
        const uint8_t *bytes =
            segment->writable ? NULL : elf_image_bytes(module->image, segment->address, &size);
        const uint8_t *found = bytes ? memmem(bytes, size, text, strlen(text)) : NULL;
        if (found)
            return module->bias + segment->address + (size_t)(found - bytes);
    }
    return 0;
}

/* Loaders number the modules that have thread-local variables from 1, in the order of loading. An
 * entry of glibc's vector is two words, and one of musl's one. */
static struct tls_block find_tls(const struct address_space *space, const struct module *home)
{
    uint32_t number = 0;
    bool is_musl = false, has_passed = false;
    VECTOR_EACH (module, &space->modules) {
        struct elf_symbol symbol;
        number += !has_passed && elf_tls_size((*module)->image);
        has_passed |= *module == home;
        is_musl |= elf_find_export((*module)->image, "_dl_debug_addr", &symbol);
    }
    return (struct tls_block){tls_vector_offset(is_musl), number * (is_musl ? 8 : 16),
                              (uint32_t)MIN(elf_tls_size(home->image), UINT32_MAX)};
}

static void report_unknown(const struct module *module, const struct runtime *runtime,
                           struct map *refused, struct reporter *reporter)
{
    if (!map_put(refused, module->file->identity, refused))
        report(reporter, "backtraces have only native frames: %s is not a 64-bit release of %s",
               module->info->path, runtime->versions);
}

static void examine(struct address_space *space, const struct module *module, struct map *refused,
                    struct reporter *reporter)
{
    struct interpreters *found = &space->interpreters;
    for (uint32_t i = 0; i < runtime_count && found->count < MAX_INTERPRETERS; i++) {
        struct elf_symbol mark;
        const struct runtime *runtime = runtimes[i];
        if (!elf_find_export(module->image, runtime->mark, &mark))
            continue;
        struct examined self = {
            {&space->memory.reader, find_symbol, search_constants}, space, module};
        struct interpreter *interpreter = &found->items[found->count];
        *interpreter = (struct interpreter){.runtime = i,
                                            .tls = find_tls(space, module),
                                            .start = module->start,
                                            .end = module->end};
        if (module->info->word_size != 8 || !runtime->recognize(&self.view, interpreter))
            report_unknown(module, runtime, refused, reporter);
        else
            found->count++;
    }
}

const struct interpreters *space_interpreters(struct address_space *space, struct map *refused,
                                              struct reporter *reporter)
{
    if (LIKELY(space->knows_interpreters))
        return &space->interpreters;
    space->knows_interpreters = true;
    space->interpreters.count = 0;
    VECTOR_EACH (module, &space->modules)
        examine(space, *module, refused, reporter);
    return &space->interpreters;
}
