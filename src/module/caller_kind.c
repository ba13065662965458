#include "module/caller_kind.h"

#include "elf/frames.h"

#include <string.h>

/* Which code of a runtime's module reads return addresses. Code with no unwind table always may:
 * that covers Go, the built-in functions of V8, and most written assembly. */
enum runtime_scope {
    SCOPE_UNEXAMINED,
    SCOPE_NONE,
    SCOPE_WITH_PERSONALITY, /* an interpreter in assembly that has its own unwinder among C code */
    SCOPE_ALL,
};

/* A module that defines or imports such a symbol holds code of that runtime. */
static const struct {
    const char *symbol;
    enum runtime_scope scope;
} signs[] = {
    {"caml_call_gc", SCOPE_ALL}, /* OCaml */
    {"caml_program", SCOPE_ALL},
    {"caml_plugin_header", SCOPE_ALL},
    {"stg_upd_frame_info", SCOPE_ALL}, /* GHC */
    {"stg_gc_noregs", SCOPE_ALL},
    {"mono_aot_file_info", SCOPE_ALL},
    {"DotNetRuntimeDebugHeader", SCOPE_ALL},     /* .NET's native AOT */
    {"graal_create_isolate", SCOPE_ALL},         /* GraalVM's native images */
    {"_kDartVmSnapshotInstructions", SCOPE_ALL}, /* Dart */
    {"__go_go", SCOPE_ALL},                      /* gccgo */
    {"luaJIT_setmode", SCOPE_WITH_PERSONALITY},
};

/* These hold tables that are keyed by return address, or the code that such tables describe. */
static const char *const sections[] = {".llvm_stackmaps", "__managedcode", ".svm_heap", ".note.gc"};

static void look_for_sign(void *context, const char *name)
{
    enum runtime_scope *scope = context;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (name[0] == signs[i].symbol[0] && name[1] == signs[i].symbol[1] &&
            !strcmp(name, signs[i].symbol))
            *scope = MAX(*scope, signs[i].scope);
}

static enum runtime_scope examine(struct elf_image *image)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (elf_image_has_section(image, sections[i]))
            return SCOPE_ALL;
    enum runtime_scope scope = SCOPE_NONE;
    elf_visit_names(image, look_for_sign, &scope);
    return scope;
}

void caller_examine_module(const struct module *module)
{
    if (module->file->runtime_scope == SCOPE_UNEXAMINED)
        module->file->runtime_scope = examine(module->image);
}

enum caller_kind caller_classify(const struct address_space *space, address_t return_address)
{
    address_t call = return_address - 1;
    const struct module *module = space_module_at(space, call);
    if (!module || !module_code(module, call, 1).size)
        return CALLER_GENERATED;
    caller_examine_module(module);
    enum runtime_scope scope = module->file->runtime_scope;
    struct elf_frame_entry entry;
    if (scope == SCOPE_ALL)
        return CALLER_RUNTIME;
    if (!elf_frame_entry(module->image, call - module->bias, &entry))
        return module->info->has_go ? CALLER_RUNTIME : CALLER_UNKNOWN;
    return scope == SCOPE_WITH_PERSONALITY && entry.has_personality ? CALLER_RUNTIME
                                                                    : CALLER_ORDINARY;
}
