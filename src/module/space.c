#include "module/space.h"

#include "module/perf_map.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct module *module_new(struct stored_image *file, address_t bias, const char *name)
{
    static const char ours[] = "/memfd:" OUR_MODULE_PREFIX;
    const struct elf_info *info = elf_image_info(file->image);
    if (!*name || !strncmp(name, "/proc/", 6))
        name = info->path;
    const char *slash = strrchr(name, '/');
    struct module *module = NEW(struct module);
    *module = (struct module){
        .file = file,
        .image = file->image,
        .info = info,
        .name = alloc_string(info->soname ? info->soname
                             : slash      ? slash + 1
                                          : name),
        .bias = bias,
        .start = info->start + bias,
        .end = info->end + bias,
        .is_ours = !strncmp(info->path, ours, sizeof ours - 1),
        .users = 1,
    };
    return module;
}

void module_release(struct module *module, struct image_store *store)
{
    if (--module->users > 0)
        return;
    image_store_release(store, module->file);
    free(module->name);
    free(module);
}

struct code module_code(const struct module *module, address_t address, size_t most)
{
    struct code code = {.address = address};
    address_t own = address - module->bias;
    for (size_t i = 0; i < module->info->segment_count; i++) {
        const struct elf_segment *segment = &module->info->segments[i];
        if (segment->executable && own - segment->address < segment->file_size)
            code.bytes = elf_image_bytes(module->image, own, &code.size);
    }
    code.size = code.bytes ? MIN(code.size, most) : 0;
    return code;
}

bool module_has_instruction(const struct module *module, const struct abi *abi, address_t address)
{
    struct elf_range range;
    address_t own = address - module->bias;
    if (!elf_image_unwind_range(module->image, own, &range)) {
        size_t count;
        const struct elf_range *stubs = elf_image_code(module->image, true, &count);
        while (count && (own < stubs->start || own >= stubs->end))
            stubs++, count--;
        if (!count)
            return false;
        range = *stubs;
    }
    struct code code = module_code(module, range.start + module->bias, range.end - range.start);
    return abi->is_boundary(abi, &code, address);
}

static struct elf_image *image_at(struct unwind_source *source, address_t address, address_t *bias)
{
    const struct module *module =
        space_module_at(CONTAINER_OF(source, struct address_space, unwind_source), address);
    if (!module)
        return NULL;
    *bias = module->bias;
    return module->image;
}

struct error *space_open(struct address_space *space, pid_t tid, struct image_store *store,
                         struct memory_cache *cache)
{
    *space =
        (struct address_space){.store = store, .unwind_source = {&space->memory.reader, image_at}};
    space->maps_fd = proc_open(tid, "maps", O_RDONLY);
    return remote_memory_open(&space->memory, tid, cache);
}

void space_inherit(struct address_space *space, const struct address_space *parent)
{
    space->abi = parent->abi;
    space->loader_hook = parent->loader_hook;
    VECTOR_EACH (module, &parent->modules) {
        (*module)->users++;
        VECTOR_PUSH(&space->modules, *module);
    }
}

void space_close(struct address_space *space)
{
    if (space->unwinder)
        unwinder_free(space->unwinder);
    VECTOR_EACH (module, &space->modules)
        module_release(*module, space->store);
    VECTOR_FREE(&space->modules);
    map_free(&space->unreadable);
    VECTOR_FREE(&space->variables);
    map_free(&space->located);
    perf_map_free(space->perf_map);
    remote_memory_close(&space->memory);
    if (space->maps_fd >= 0)
        close(space->maps_fd);
}

bool space_read_mappings(const struct address_space *space, struct mappings *mappings)
{
    if (proc_read_mappings(space->memory.tid, mappings))
        return true;
    mappings_free(mappings);
    return proc_reread_mappings(space->maps_fd, mappings);
}

void space_modules_changed(struct address_space *space)
{
    if (space->unwinder)
        unwinder_forget(space->unwinder);
    map_free(&space->located);
    space->version++;
    space->knows_interpreters = false;
    space->variables.count = 0;
    memset(space->errno_offsets, 0, sizeof space->errno_offsets);
}

struct module *space_module_at(const struct address_space *space, address_t address)
{
    VECTOR_EACH (module, &space->modules)
        if (module_contains(*module, address))
            return *module;
    return NULL;
}

static bool exports(const struct module *module, const char *name, struct elf_symbol *symbol)
{
    return !module->is_vdso && !module->is_ours && elf_find_export(module->image, name, symbol);
}

struct module *space_find_exporter(const struct address_space *space, const struct module *importer,
                                   const char *name, struct elf_symbol *symbol)
{
    /* The loader itself is mapped first, but searched last, and serves every namespace. */
    struct module *last_resort = NULL;
    VECTOR_EACH (each, &space->modules) {
        struct module *module = *each;
        bool is_loader = module->by_kernel && !module->is_main;
        if ((!is_loader && module->namespace_id != importer->namespace_id) ||
            !exports(module, name, symbol))
            continue;
        if (!is_loader)
            return module;
        last_resort = module;
    }
    return last_resort && exports(last_resort, name, symbol) ? last_resort : NULL;
}

/* Reads a module's code from its file, clear of breakpoints, and its data from the process. */
struct clean_reader {
    struct memory_reader reader;
    struct address_space *space;
    const struct module *module;
};

static size_t read_clean(struct memory_reader *reader, address_t from, void *to, size_t size)
{
    struct clean_reader *clean = CONTAINER_OF(reader, struct clean_reader, reader);
    struct code code = module_code(clean->module, from, size);
    if (!code.size)
        return clean->space->memory.reader.read(&clean->space->memory.reader, from, to, size);
    memcpy(to, code.bytes, code.size);
    return code.size;
}

int64_t space_errno_offset(struct address_space *space, address_t address)
{
    static const char name[] = "__errno_location";
    const struct module *user = space_module_at(space, address);
    if (!user)
        return 0;
    int64_t *offset = &space->errno_offsets[user->namespace_id];
    if (*offset)
        return *offset;

    struct elf_symbol symbol;
    const struct module *library = space_find_exporter(space, user, name, &symbol);
    if (!library && elf_find_symbol(user->image, name, true, &symbol))
        library = user;
    struct clean_reader clean = {{read_clean}, space, library};
    if (library && !space->abi->errno_offset(space->abi, &clean.reader,
                                             symbol.address + library->bias, offset))
        *offset = 0;
    return *offset;
}

int space_read_errno(struct address_space *space, pid_t tid, const struct registers *registers,
                     address_t address)
{
    int64_t offset = space_errno_offset(space, address);
    if (!offset)
        return 0;
    address_t at = space->abi->thread_pointer(tid, registers) + (uint64_t)offset;
    return (int)memory_read_word(&space->memory.reader, at, sizeof(int));
}

size_t space_unwind(struct address_space *space, const struct unwind_registers *registers,
                    address_t *addresses, size_t room)
{
    if (!space->unwinder)
        space->unwinder = unwinder_new(space->abi->machine, &space->unwind_source);
    return unwinder_walk(space->unwinder, registers, addresses, room);
}
