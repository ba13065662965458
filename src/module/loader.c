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

bool module_is_bare_loader(const struct module *module)
{
    struct elf_symbol symbol;
    return module->by_kernel && is_loader(module) &&
           !elf_find_export(module->image, "__libc_start_main", &symbol);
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
    bool only_grows;   /* so that what was there before need not be looked at */
    struct map unseen; /* the modules that were there before, by their dynamic section */
    struct map seen;
    struct mappings mappings; /* read when first needed */
    module_list added;
};

static bool is_mapped_by_kernel(const struct address_space *space, address_t dynamic)
{
    for (size_t i = 0; i < space->modules.count && space->modules.items[i]->by_kernel; i++)
        if (space->modules.items[i]->info->dynamic + space->modules.items[i]->bias == dynamic)
            return true;
    return false;
}

/* All mappings take long to read when there are many, so one library is first sought alone. */
static struct error *open_listed(struct update *update, address_t dynamic, address_t bias,
                                 struct stored_image **file)
{
    struct address_space *space = update->space;
    if (update->only_grows &&
        image_store_open_at(space->store, space->memory.tid, bias, &space->memory.reader, file)) {
        if (elf_image_info((*file)->image)->dynamic + bias == dynamic)
            return NULL;
        image_store_release(space->store, *file);
        *file = NULL;
    }
    if (!update->mappings.text)
        space_read_mappings(space, &update->mappings);
    return open_module(space, &update->mappings, dynamic, bias, file);
}

static void add_listed(struct update *update, address_t entry, unsigned namespace_id, bool is_main)
{
    struct address_space *space = update->space;
    address_t bias = word_at(space, entry, MAP_BIAS), dynamic = word_at(space, entry, MAP_DYNAMIC);
    if (!dynamic || map_put(&update->seen, dynamic, update) || map_get(&space->unreadable, dynamic))
        return;
    if (is_mapped_by_kernel(space, dynamic)) /* the loader is on the list of every namespace */
        return;
    const struct module *known = map_get(&update->unseen, dynamic);
    if (known && known->bias == bias) {
        map_remove(&update->unseen, dynamic);
        return;
    }

    char name[PATH_MAX];
    size_t length = space->memory.reader.read(
        &space->memory.reader, word_at(space, entry, MAP_NAME), name, sizeof name - 1);
    name[length] = '\0';

    struct stored_image *file = NULL;
    struct error *error = open_listed(update, dynamic, bias, &file);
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

struct namespace_lists {
    unsigned count;
    address_t heads[NAMESPACES];
    uint32_t states[NAMESPACES]; /* RT_* */
};

/* 0 if the loader is not glibc's. */
static address_t find_rtld_global(const struct address_space *space)
{
    struct elf_symbol symbol;
    for (size_t i = 0; i < space->modules.count && space->modules.items[i]->by_kernel; i++)
        if (elf_find_export(space->modules.items[i]->image, "_rtld_global", &symbol))
            return symbol.address + space->modules.items[i]->bias;
    return 0;
}

/* Before glibc 2.35, nothing links the r_debug of a dlmopen namespace to the first. But
 * _rtld_global starts with an array of namespaces, each of which starts with the head of its list
 * and, after the first, ends with its r_debug. Their size varies, and shows by where the second's
 * r_debug is. Its r_map is not used, because it is left dangling when the namespace is emptied. */
static void read_unlinked_namespaces(struct address_space *space, struct namespace_lists *lists)
{
    enum { MAX_NAMESPACE_WORDS = 32, DEBUG_WORDS = DEBUG_NEXT };
    address_t array = find_rtld_global(space);
    size_t word = abi_word(space->abi), stride = 0;
    uint8_t bytes[2 * MAX_NAMESPACE_WORDS * sizeof(uint64_t)];
    struct memory_reader *reader = &space->memory.reader;
    size_t size =
        array && space->loader_hook ? reader->read(reader, array, bytes, sizeof bytes) : 0;
    for (size_t words = DEBUG_WORDS; !stride && 2 * words * word <= size; words++)
        if (!memcmp(bytes + (2 * words - DEBUG_WORDS + DEBUG_HOOK) * word, &space->loader_hook,
                    word))
            stride = words;
    for (; stride && lists->count < NAMESPACES; lists->count++) {
        address_t r_debug = array + ((lists->count + 1) * stride - DEBUG_WORDS) * word;
        if (word_at(space, r_debug, DEBUG_HOOK) != space->loader_hook)
            break;
        lists->heads[lists->count] = word_at(space, array, lists->count * stride);
        lists->states[lists->count] = (uint32_t)word_at(space, r_debug, DEBUG_STATE);
    }
}

static void read_namespaces(struct address_space *space, address_t r_debug,
                            struct namespace_lists *lists)
{
    uint32_t version = 0;
    for (lists->count = 0; r_debug && lists->count < NAMESPACES; lists->count++) {
        version = (uint32_t)word_at(space, r_debug, DEBUG_VERSION);
        lists->heads[lists->count] = word_at(space, r_debug, DEBUG_MAP);
        lists->states[lists->count] = (uint32_t)word_at(space, r_debug, DEBUG_STATE);
        r_debug = version >= 2 ? word_at(space, r_debug, DEBUG_NEXT) : 0;
    }
    if (version == 1)
        read_unlinked_namespaces(space, lists);
}

/* The loader announces RT_ADD before it appends to a list, and RT_DELETE before it takes from one.
 * Says whether appending is all that has happened since the lists were walked. */
static bool follow_states(struct address_space *space, const struct namespace_lists *lists)
{
    bool grows = false, is_known = true;
    space->loader_busy = false;
    for (unsigned id = 0; id < lists->count; id++) {
        struct list_end *end = &space->list_ends[id];
        space->loader_busy |= lists->states[id] != RT_CONSISTENT;
        if (lists->states[id] == RT_ADD && end->state != LIST_UNKNOWN)
            end->state = LIST_GROWING;
        else if (lists->states[id] != RT_CONSISTENT ||
                 (end->entry && word_at(space, end->entry, MAP_DYNAMIC) != end->dynamic))
            end->state = LIST_UNKNOWN;
        grows |= end->state == LIST_GROWING;
        is_known &= end->state != LIST_UNKNOWN && end->entry;
    }
    return grows && is_known;
}

/* Returns the namespaces whose lists were not in the middle of a change, as a set of bits. */
static unsigned walk_namespaces(struct update *update, const struct namespace_lists *lists)
{
    struct address_space *space = update->space;
    unsigned settled = 0;
    for (unsigned id = 0; id < lists->count; id++) {
        if (lists->states[id] != RT_CONSISTENT)
            continue;
        settled |= 1U << id;
        struct list_end *end = &space->list_ends[id];
        address_t last = update->only_grows ? end->entry : 0;
        address_t entry = last ? word_at(space, last, MAP_NEXT) : lists->heads[id];
        for (size_t count = 0; entry && count < MAX_MODULES; count++) {
            add_listed(update, entry, id, id == 0 && !last);
            last = entry;
            entry = word_at(space, entry, MAP_NEXT);
        }
        *end = (struct list_end){LIST_WALKED, last, last ? word_at(space, last, MAP_DYNAMIC) : 0};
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

static void remove_unseen(struct update *update, unsigned settled, module_list *removed)
{
    struct address_space *space = update->space;
    if (!space->loader_busy)
        forget_unreadable(space, &update->seen);
    size_t kept = 0;
    VECTOR_EACH (each, &space->modules) {
        struct module *module = *each;
        if (!module->by_kernel && settled >> module->namespace_id & 1 &&
            map_get(&update->unseen, module->info->dynamic + module->bias))
            VECTOR_PUSH(removed, module);
        else
            space->modules.items[kept++] = module;
    }
    space->modules.count = kept;
}

size_t loader_update(struct address_space *space, module_list *removed, struct reporter *reporter)
{
    address_t r_debug = space->modules.count ? find_r_debug(space) : 0;
    if (!r_debug)
        return 0;
    if (!space->loader_hook)
        space->loader_hook = word_at(space, r_debug, DEBUG_HOOK);

    struct namespace_lists lists;
    read_namespaces(space, r_debug, &lists);
    struct update update = {
        .space = space, .reporter = reporter, .only_grows = follow_states(space, &lists)};
    if (space->loader_busy && lists.count == 1)
        return 0;
    size_t before = space->modules.count;
    for (size_t i = 0; !update.only_grows && i < before; i++) {
        struct module *module = space->modules.items[i];
        map_put(&update.unseen, module->info->dynamic + module->bias, module);
    }
    unsigned settled = walk_namespaces(&update, &lists);
    if (!update.only_grows)
        remove_unseen(&update, settled, removed);
    size_t kept = space->modules.count;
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
