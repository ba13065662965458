/* An address space: memory, and the modules that are loaded in it. Threads share one, and so do
 * processes made by vfork or CLONE_VM. */
#pragma once

#include "base/map.h"
#include "elf/symbols.h"
#include "module/image_store.h"
#include "runtime/runtime.h"
#include "sysdeps/abi.h"
#include "sysdeps/remote_memory.h"
#include "unwind/unwind.h"

enum { NAMESPACES = 16 }; /* of dlmopen, in glibc */

/* How the memfd of a module of ours is named. */
#define OUR_MODULE_PREFIX "ltrace-"

/* A loaded image. A forked space shares its parent's modules. */
struct module {
    struct stored_image *file;
    struct elf_image *image;
    const struct elf_info *info;
    char *name; /* SONAME, else base name */
    address_t bias, start, end;
    unsigned namespace_id;
    bool is_main;
    bool is_vdso;
    bool is_ours;   /* an agent or a hook, which is never traced */
    bool by_kernel; /* mapped by exec, and never unloaded */
    size_t users;
};

typedef VECTOR(struct module *) module_list;

/* A variable of --show; at address 0 while no module has it. */
struct variable_place {
    struct probe *probe;
    address_t address;
};

/* The end of the loader's list for one namespace, when it was last walked. */
struct list_end {
    enum { LIST_UNKNOWN, LIST_WALKED, LIST_GROWING } state;
    address_t entry, dynamic;
};

struct address_space {
    const struct abi *abi;
    struct remote_memory memory;
    int maps_fd; /* for when the process no longer lets us open it */
    struct image_store *store;
    module_list modules; /* in the order of loading */

    unsigned version;                        /* counts the changes to `modules` */
    VECTOR(struct variable_place) variables; /* empty until asked for */

    address_t loader_hook; /* the loader calls this around each change; 0 if not known */
    bool loader_busy;      /* in the middle of a change, when last looked at */
    struct list_end list_ends[NAMESPACES];
    struct map unreadable; /* the dynamic sections of modules that could not be opened */

    int64_t errno_offsets[NAMESPACES]; /* 0 until known */
    struct unwind_source unwind_source;
    struct unwinder *unwinder;
    struct map located; /* the addresses that have a location record, mixed with the process id */
    struct perf_map *perf_map; /* made on first use */

    bool knows_interpreters;
    struct interpreters interpreters;
};

/* `name` is the loader's name for it, or "". */
struct module *module_new(struct stored_image *file, address_t bias, const char *name);
void module_release(struct module *module, struct image_store *store);

/* The module's instructions from `address`, as they are in its file; none if it has no code there.
 */
struct code module_code(const struct module *module, address_t address, size_t most);

/* Does an instruction start at `address`? False if no unwind table or PLT section tells. */
bool module_has_instruction(const struct module *module, const struct abi *abi, address_t address);

static inline bool module_contains(const struct module *module, address_t address)
{
    return address >= module->start && address < module->end &&
           elf_image_covers(module->image, address - module->bias);
}

/* Opens the memory of `tid`. There are no modules, and no ABI, until the loader is asked. */
struct error *space_open(struct address_space *space, pid_t tid, struct image_store *store,
                         struct memory_cache *cache);

/* Gives a forked child's space what its parent's has. */
void space_inherit(struct address_space *space, const struct address_space *parent);
void space_close(struct address_space *space);

bool space_read_mappings(const struct address_space *space, struct mappings *mappings);

/* Call after a change to `modules`. */
void space_modules_changed(struct address_space *space);

struct module *space_module_at(const struct address_space *space, address_t address);

/* The module whose export `name` an import of `importer` binds to, by the order of loading. */
struct module *space_find_exporter(const struct address_space *space, const struct module *importer,
                                   const char *name, struct elf_symbol *symbol);

/* The errno of a stopped thread, in the C library that serves the code at `address`; 0 if unknown.
 */
int space_read_errno(struct address_space *space, pid_t tid, const struct registers *registers,
                     address_t address);

/* The distance of that errno from the thread pointer; 0 if unknown. */
int64_t space_errno_offset(struct address_space *space, address_t address);

size_t space_unwind(struct address_space *space, const struct unwind_registers *registers,
                    address_t *addresses, size_t room);
