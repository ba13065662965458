#include "module/loader.h"

#include <elf.h>
#include <limits.h>
#include <link.h>
#include <string.h>

enum { MAX_MODULES = 1 << 16 };

/* The words of struct r_debug_extended and struct link_map that <link.h> makes public. */
enum { DEBUG_VERSION, DEBUG_MAP, DEBUG_HOOK, DEBUG_STATE, DEBUG_BASE, DEBUG_NEXT };
enum { MAP_BIAS, MAP_NAME, MAP_DYNAMIC, MAP_NEXT };

static const char hook_name[] = "_dl_debug_state";

static uint64_t word_at(struct address_space *space, address_t base, size_t index)
{
    size_t word = abi_word(space->abi);
    return memory_read_word(&space->memory.reader, base + index * word, word);
}

static bool is_loader(const struct module *module)
{
    struct elf_symbol symbol;
    return !module->info->interpreter && elf_find_export(module->image, hook_name, &symbol);
}

bool module_is_static(const struct module *module)
{
    return module->is_main && module->by_kernel && !module->info->interpreter;
}

static struct error *open_module(struct address_space *space, const struct mappings *mappings,
                                 address_t inside, address_t bias, struct stored_image **file)
{
    const struct mapping *mapping = mappings_find(mappings, inside);
    if (!mapping)
        return error_new("nothing is mapped where the loader says");
    return image_store_open_mapped(space->store, space->memory.tid, mappings, mapping, bias,
                                   &space->memory.reader, file);
}

/* Adds the module whose ELF header the auxiliary vector points to. */
static struct module *add_mapped_by_kernel(struct address_space *space,
                                           const struct mappings *mappings, uint64_t type,
                                           struct reporter *reporter)
{
    address_t header = proc_auxiliary_value(space->memory.tid, abi_word(space->abi), type);
    if (!header)
        return NULL;
    struct stored_image *file = NULL;
    struct error *error = open_module(space, mappings, header, header, &file);
    if (!file) {
        report_error(reporter, error);
        return NULL;
    }
    address_t first_page = align_down(elf_image_info(file->image)->start, MEMORY_BLOCK);
    struct module *module = module_new(file, header - first_page, "");
    module->by_kernel = true;
    VECTOR_PUSH(&space->modules, module);
    return module;
}

struct error *loader_read_program(struct address_space *space, struct reporter *reporter)
{
    pid_t tid = space->memory.tid;
    struct stored_image *file;
    struct error *error = image_store_open_program(space->store, tid, &file);
    if (error)
        return error;
    const struct elf_info *info = elf_image_info(file->image);
    space->abi = abi_of_elf(info->machine, info->word_size);
    if (!space->abi) {
        error = error_new("%s is built for a machine that this ltrace cannot trace", info->path);
        image_store_release(space->store, file);
        return error;
    }

    address_t entry = proc_auxiliary_value(tid, info->word_size, AT_ENTRY);
    if (!entry) { /* in the middle of an exec, or ending: its next stop will tell */
        image_store_release(space->store, file);
        return NULL;
    }
    struct module *program = module_new(file, info->relocatable ? entry - info->entry : 0, "");
    program->by_kernel = true;
    program->is_main = !is_loader(program); /* else it will load the program that it is given */
    VECTOR_PUSH(&space->modules, program);

    struct mappings mappings;
    proc_read_mappings(tid, &mappings);
    struct module *interpreter = add_mapped_by_kernel(space, &mappings, AT_BASE, reporter);
    struct module *vdso = add_mapped_by_kernel(space, &mappings, AT_SYSINFO_EHDR, NULL);
    if (vdso)
        vdso->is_vdso = true;
    mappings_free(&mappings);

    /* A static program has a loader of its own, for dlopen. */
    const struct module *loader = interpreter ? interpreter : program;
    struct elf_symbol hook;
    if (elf_find_symbol(loader->image, hook_name, false, &hook) && hook.is_function)
        space->loader_hook = hook.address + loader->bias;
    return NULL;
}

/* 0 until the loader has started. */
static address_t find_r_debug(struct address_space *space)
{
    const struct module *first = space->modules.items[0];
    if (first->is_main && first->info->debug_slot) {
        address_t r_debug = word_at(space, first->info->debug_slot + first->bias, 0);
        if (r_debug)
            return r_debug;
    }
    struct elf_symbol symbol;
    VECTOR_EACH (each, &space->modules) {
        const struct module *module = *each;
        if (!module->by_kernel || (module->is_main && module->info->interpreter))
            continue;
        if (elf_find_symbol(module->image, "_r_debug", false, &symbol))
            return symbol.address + module->bias;
        if (elf_find_export(module->image, "_dl_debug_addr", &symbol)) /* musl */
            return word_at(space, symbol.address + module->bias, 0);
    }
    return 0;
}

struct update {
    struct address_space *space;
    struct reporter *reporter;
    struct map unseen; /* the modules that were there before, by their dynamic section */
    struct map seen;
    struct mappings mappings; /* read when first needed */
    module_list added;
};

static void add_listed(struct update *update, address_t entry, unsigned namespace_id, bool is_main)
{
    struct address_space *space = update->space;
    address_t bias = word_at(space, entry, MAP_BIAS), dynamic = word_at(space, entry, MAP_DYNAMIC);
    if (!dynamic || map_put(&update->seen, dynamic, update) || map_get(&space->unreadable, dynamic))
        return;
    const struct module *known = map_get(&update->unseen, dynamic);
    if (known && (known->bias == bias || known->by_kernel)) {
        map_remove(&update->unseen, dynamic);
        return;
    }

    char name[PATH_MAX];
    size_t length = space->memory.reader.read(
        &space->memory.reader, word_at(space, entry, MAP_NAME), name, sizeof name - 1);
    name[length] = '\0';
    if (!update->mappings.text)
        space_read_mappings(space, &update->mappings);

    struct stored_image *file = NULL;
    struct error *error = open_module(space, &update->mappings, dynamic, bias, &file);
    if (file && elf_image_info(file->image)->dynamic + bias != dynamic) {
        image_store_release(space->store, file);
        file = NULL;
        error = error_new("its file is not the one that was loaded");
    }
    if (!file) {
        map_put(&space->unreadable, dynamic, space);
        report_error(update->reporter, error_wrap(error, "not tracing %s", name));
        return;
    }
    struct module *module = module_new(file, bias, name);
    module->namespace_id = namespace_id;
    module->is_main = is_main;
    VECTOR_PUSH(&update->added, module);
}

/* Returns the namespaces whose lists were not in the middle of a change, as a set of bits. */
static unsigned walk_namespaces(struct update *update, address_t r_debug)
{
    struct address_space *space = update->space;
    unsigned settled = 0;
    for (unsigned id = 0; r_debug && id < NAMESPACES; id++) {
        uint32_t version = (uint32_t)word_at(space, r_debug, DEBUG_VERSION);
        if ((uint32_t)word_at(space, r_debug, DEBUG_STATE) == RT_CONSISTENT) {
            settled |= 1U << id;
            address_t entry = word_at(space, r_debug, DEBUG_MAP);
            for (size_t count = 0; entry && count < MAX_MODULES; count++) {
                add_listed(update, entry, id, id == 0 && count == 0);
                entry = word_at(space, entry, MAP_NEXT);
            }
        } else {
            space->loader_busy = true;
        }
        r_debug = version >= 2 ? word_at(space, r_debug, DEBUG_NEXT) : 0;
    }
    return settled;
}

/* Another module may come to the place of one that could not be opened. */
static void forget_unreadable(struct address_space *space, const struct map *seen)
{
    struct map kept = {0};
    MAP_EACH (entry, &space->unreadable)
        if (map_get(seen, entry->key))
            map_put(&kept, entry->key, entry->value);
    map_free(&space->unreadable);
    space->unreadable = kept;
}

size_t loader_update(struct address_space *space, module_list *removed, struct reporter *reporter)
{
    address_t r_debug = space->modules.count ? find_r_debug(space) : 0;
    if (!r_debug)
        return 0;
    if (!space->loader_hook)
        space->loader_hook = word_at(space, r_debug, DEBUG_HOOK);

    struct update update = {.space = space, .reporter = reporter};
    VECTOR_EACH (module, &space->modules)
        map_put(&update.unseen, (*module)->info->dynamic + (*module)->bias, *module);
    space->loader_busy = false;
    unsigned settled = walk_namespaces(&update, r_debug);
    if (!space->loader_busy)
        forget_unreadable(space, &update.seen);

    size_t kept = 0, before = space->modules.count;
    for (size_t i = 0; i < before; i++) {
        struct module *module = space->modules.items[i];
        if (!module->by_kernel && settled >> module->namespace_id & 1 &&
            map_get(&update.unseen, module->info->dynamic + module->bias))
            VECTOR_PUSH(removed, module);
        else
            space->modules.items[kept++] = module;
    }
    space->modules.count = kept;
    VECTOR_EACH (module, &update.added)
        VECTOR_PUSH(&space->modules, *module);

    size_t added = update.added.count;
    if (added || kept != before)
        space_modules_changed(space);
    VECTOR_FREE(&update.added);
    mappings_free(&update.mappings);
    map_free(&update.unseen);
    map_free(&update.seen);
    return added;
}
