#include "engine/patch/candidates.h"

#include "elf/frames.h"
#include "module/branches.h"
#include "probe/usdt.h"

enum { CODE_WINDOW = PATCH_MAX + INSTRUCTION_MAX, MAX_GAP = 512, GAP_STEP = 8 };

/* A stub changes a function's return address. Leading underscores do not count. */
static bool minds_its_caller(const char *name)
{
    static const char *const names[] = {
        "dlopen",
        "dlmopen",
        "dlsym",
        "dlvsym",
        "dl_iterate_phdr",
        "libc_dlsym",
        "libc_dlvsym",
        "libc_dlopen_mode",
        "setjmp",
        "sigsetjmp",
        "getcontext",
        "setcontext",
        "swapcontext",
        "vfork",
        "clone",
        "clone3",
        "prctl",
        "arch_prctl",
        "mcount",
        "fentry__",
        "morestack",
        "morestack_non_split",
        "uw_init_context_1",
    };
    name += strspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (name[0] == names[i][0] && !strcmp(name, names[i]))
            return true;
    return strstr(name, "_thunk") != NULL;
}

enum patch_kind candidate_kind(const struct probe_site *site)
{
    switch (site->kind) {
    case SITE_USDT:
        return PATCH_PROBE;
    case SITE_IMPORT_CALL:
        return PATCH_CALL;
    case SITE_IMPORT_JUMP:
        return PATCH_JUMP;
    default:
        return PATCH_ENTRY;
    }
}

/* The agent starts a backtrace without the link register. */
static bool has_return_address_on_stack(const struct probe_site *site)
{
    struct elf_frame_rule rule = {0};
    return elf_frame_rule(site->home->image, site->address - site->home->bias, &rule) &&
           rule.return_address.kind == ELF_SAVED_ON_STACK;
}

static enum fallback judge_probe(const struct fast_space *space, const struct edit *edit,
                                 const struct probe_site *site)
{
    struct operand operands[CAPTURE_WORDS];
    size_t count;
    if (edit->sites.count > 1 || edit->jump)
        return FALLBACK_OVERLAP;
    if (space->state.backtrace_depth && !has_return_address_on_stack(site))
        return FALLBACK_UNWIND;
    return usdt_parse_operands(site->probe->operands, site->home, operands, &count) ? FALLBACK_NONE
                                                                                    : FALLBACK_USDT;
}

static enum fallback judge_site(const struct probe_site *site)
{
    if (site->uncalled)
        return FALLBACK_NOT_CALLED;
    if (site->probe->is_injected)
        return FALLBACK_INJECTED;
    if (site->kind == SITE_RESOLVER)
        return FALLBACK_LOADER;
    if (site->kind == SITE_IMPORT_LOAD || site->unconfirmed)
        return FALLBACK_OVERLAP;
    return minds_its_caller(site->probe->name) ? FALLBACK_CALLER : FALLBACK_NONE;
}

static bool unwind_range(const struct module *module, address_t address, struct elf_range *range)
{
    if (!elf_image_unwind_range(module->image, address - module->bias, range))
        return false;
    *range = (struct elf_range){range->start + module->bias, range->end + module->bias};
    return true;
}

static enum fallback judge_function(const struct abi *abi, struct candidate *candidate)
{
    const struct module *module = candidate->module;
    address_t start = candidate->function.start, last = start + candidate->extent.size - 1;
    struct elf_range other;
    if (unwind_range(module, last, &other) && other.start > start)
        return FALLBACK_SHORT;
    struct code code = module_code(module, start, candidate->function.end - start);
    if (abi->jumps_into(abi, &code, start, last) ||
        (candidate->extent.instructions > 1 && patch_fears_jump_table(&code)))
        return FALLBACK_JUMPED_INTO;
    return FALLBACK_NONE;
}

static enum fallback judge(struct fast_space *space, struct candidate *candidate)
{
    struct edits *table = space->edits;
    const struct edit *edit = candidate->edit;
    const struct module *module = candidate->module;
    address_t address = edit->address;
    enum fallback before = (enum fallback)(uintptr_t)map_get(&space->fallbacks, address);
    if (before == FALLBACK_FAULTED || before == FALLBACK_JUMPED_INTO)
        return before;
    VECTOR_EACH (site, &edit->sites) {
        enum fallback reason =
            site->kind == SITE_USDT ? judge_probe(space, edit, site) : judge_site(site);
        if (reason)
            return reason;
    }

    /* The code belongs to the last site; each earlier one wraps the patch of the next. */
    const struct probe_site *site = &edit->sites.items[edit->sites.count - 1];
    enum patch_kind kind = candidate_kind(site);
    struct elf_range range = {address, address};
    bool has_table = unwind_range(module, address, &range);
    if ((kind == PATCH_ENTRY || kind == PATCH_PROBE) && module->info->has_go && !has_table)
        return FALLBACK_GO;
    struct elf_symbol symbol;
    if (kind == PATCH_ENTRY && module->by_kernel && !module->is_main && !module->is_vdso &&
        !elf_find_export(module->image, site->probe->name, &symbol))
        return FALLBACK_LOADER; /* which has functions with conventions of their own */
    candidate->function =
        (struct elf_range){address, site->size ? address + site->size : range.end};

    uint8_t bytes[CODE_WINDOW];
    struct code code = {
        bytes, table->without_traps.read(&table->without_traps, address, bytes, sizeof bytes),
        address};
    enum patch_verdict verdict =
        patch_measure(kind, &code, candidate->function.end - address, &candidate->extent);
    if (verdict != PATCH_POSSIBLE || candidate->extent.size > MIN(code.size, PATCH_MAX))
        return verdict == PATCH_TOO_SHORT ? FALLBACK_SHORT : FALLBACK_UNMOVABLE;
    memcpy(candidate->jump.original, bytes, candidate->extent.size);
    for (size_t i = 1; i < candidate->extent.size; i++) {
        const struct edit *other = edit_at(table, address + i);
        if (other && (other->trap != TRAP_LIFTED || other->jump))
            return FALLBACK_OVERLAP;
    }
    const struct abi *abi = space->target->base.abi;
    if (kind != PATCH_PROBE)
        return kind == PATCH_ENTRY ? judge_function(abi, candidate) : FALLBACK_NONE;
    code = module_code(module, address, range.end - address);
    return abi->jumps_into(abi, &code, address + 1, address + candidate->extent.size - 1)
               ? FALLBACK_JUMPED_INTO
               : FALLBACK_NONE;
}

struct candidate *candidates_find(const candidate_list *candidates, address_t address)
{
    size_t low = 0;
    for (size_t high = candidates->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (candidates->items[middle].edit->address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct candidate *found = low ? &candidates->items[low - 1] : NULL;
    return found && !found->fallback && address - found->edit->address < found->extent.size ? found
                                                                                            : NULL;
}

/* The C library's start-up files have a few functions without an unwind table, which can be decoded
 * from the end of the one before. Other code without a table may hold anything. */
static bool may_be_instruction(const struct module *module, const struct abi *abi,
                               address_t address)
{
    struct elf_range range;
    if (unwind_range(module, address, &range))
        return module_has_instruction(module, abi, address);
    for (address_t at = address; address - at < MAX_GAP; at -= GAP_STEP) {
        if (unwind_range(module, at, &range)) {
            struct code code = module_code(module, range.end, MAX_GAP + INSTRUCTION_MAX);
            return range.end + code.size <= address || abi->is_boundary(abi, &code, address);
        }
    }
    return true;
}

/* One pass serves all of the module's sites, since others may be offered later. */
static void search_branches(const struct edits *edits, const struct module *module)
{
    address_list entries = {0};
    MAP_EACH (entry, &edits->by_address)
        if (((const struct edit *)entry->value)->sites.count && module_contains(module, entry->key))
            VECTOR_PUSH(&entries, entry->key);
    branches_search(module, &entries);
    VECTOR_FREE(&entries);
}

/* Written assembly may jump into another function, just past its first instruction. */
static bool has_intruder(const struct edits *edits, const struct candidate *candidate)
{
    const struct module *module = candidate->module;
    address_t entry = candidate->edit->address;
    if (!branches_after(module, entry))
        search_branches(edits, module);
    const branch_list *branches = branches_after(module, entry);
    for (size_t i = 0; branches && i < branches->count; i++) {
        address_t from = branches->items[i].from + module->bias;
        if (branches->items[i].to + module->bias - entry < candidate->extent.size &&
            (from < candidate->function.start || from >= candidate->function.end) &&
            may_be_instruction(module, edits->space->base.abi, from))
            return true;
    }
    return false;
}

static int by_address(const void *a, const void *b)
{
    address_t left = ((const struct offer *)a)->address;
    address_t right = ((const struct offer *)b)->address;
    return (left > right) - (left < right);
}

bool candidates_gather(struct fast_space *space, candidate_list *candidates)
{
    struct traced_space *traced = traced_space(space->target);
    bool in_use = false;
    qsort(traced->offers.items, traced->offers.count, sizeof *traced->offers.items, by_address);
    VECTOR_EACH (offer, &traced->offers) {
        struct candidate candidate = {.edit = edit_at(space->edits, offer->address),
                                      .module =
                                          space_module_at(&space->target->base, offer->address)};
        const struct edit *edit = candidate.edit;
        if (!edit || !candidate.module || edit->trap != TRAP_ARMED || !edit->sites.count)
            continue;
        if (!candidates->count || candidates->items[candidates->count - 1].edit != edit) {
            candidate.fallback = judge(space, &candidate);
            if (!candidate.fallback && candidate.extent.instructions > 1 &&
                has_intruder(space->edits, &candidate))
                candidate.fallback = FALLBACK_JUMPED_INTO;
            VECTOR_PUSH(candidates, candidate);
        }
        in_use |= offer->unused_at != space->target->loop->stops_handled &&
                  !candidates->items[candidates->count - 1].fallback;
    }
    traced->offers.count = 0;
    return in_use;
}
