#include "elf/debug.h"

#include "base/map.h"
#include "elf/private.h"
#include "elf/split.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

enum { MAX_DEPTH = 128 };

/* Code that a unit or a function covers. */
struct span {
    struct elf_range range;
    Dwarf_Die die;
};

typedef VECTOR(struct span) span_list;

struct description {
    address_t start;
    size_t count;
    struct elf_position positions[];
};

struct elf_debug {
    Dwarf *dwarf, *shared_dwarf;
    struct elf_file shared_file, expanded, shared_expanded;
    bool knows_units;
    span_list units;
    struct map functions;    /* by the offset of their unit: span_list */
    struct map descriptions; /* by address */
};

static bool has_dwarf(const struct elf_file *file)
{
    return file &&
           (elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info") ||
            elf_file_section(file, ".debug_frame"));
}

static struct error *begin_dwarf(const struct elf_file *file, struct elf_file *expanded,
                                 Dwarf **dwarf)
{
    struct error *error = elf_file_expand_zstd(file, expanded);
    if (error)
        return error;
    *dwarf = dwarf_begin_elf(expanded->elf ? expanded->elf : file->elf, DWARF_C_READ, NULL);
    return *dwarf ? NULL : error_new("%s", dwarf_errmsg(-1));
}

/* Left alone, libdw would take any file of the right name, without a look at its build ID. */
static struct error *attach_shared(struct elf_image *image, struct elf_debug *debug,
                                   const char *owner)
{
    const char *name;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(debug->dwarf, &name, &id);
    if (size == 0)
        return NULL;
    if (size < 0)
        return error_new("its link to a shared debug file is damaged");
    if (elf_open_shared_debug_file(image, owner, name, cursor_over(id, size), &debug->shared_file))
        error_free(begin_dwarf(&debug->shared_file, &debug->shared_expanded, &debug->shared_dwarf));
    if (!debug->shared_dwarf)
        return error_new("it needs the shared debug file %s", name);
    dwarf_setalt(debug->dwarf, debug->shared_dwarf);
    dwarf_setalt(debug->shared_dwarf, debug->shared_dwarf); /* or libdw follows its link too */
    return NULL;
}

static void open_dwarf(struct elf_image *image, struct elf_debug *debug)
{
    const struct elf_file *file = &image->file;
    if (!elf_file_section(file, ".debug_info") && !elf_file_section(file, ".zdebug_info") &&
        has_dwarf(elf_debug_file(image, ELF_REACH_SERVERS)))
        file = &image->debug;
    if (!has_dwarf(file))
        return;
    const char *owner = file == &image->debug ? image->debug_path : image->info.path;
    struct error *error = begin_dwarf(file, &debug->expanded, &debug->dwarf);
    if (!error)
        error = attach_shared(image, debug, owner);
    if (!error) {
        elf_set_split_root(debug->dwarf, image->root);
        return;
    }
    report_error(image->reporter,
                 error_wrap(error, "ignoring the debug information of %s", image->info.path));
    dwarf_end(debug->dwarf);
    debug->dwarf = NULL;
}

bool elf_has_own_dwarf(const struct elf_image *image)
{
    return has_dwarf(&image->file);
}

struct Dwarf *elf_dwarf(struct elf_image *image)
{
    if (!image->dwarf) {
        image->dwarf = NEW(struct elf_debug);
        open_dwarf(image, image->dwarf);
    }
    return image->dwarf->dwarf;
}

void elf_debug_free(struct elf_debug *debug)
{
    if (!debug)
        return;
    MAP_EACH (entry, &debug->functions)
        VECTOR_FREE((span_list *)entry->value);
    map_free_with_values(&debug->functions);
    map_free(&debug->descriptions);
    VECTOR_FREE(&debug->units);
    elf_set_split_root(debug->dwarf, NULL);
    dwarf_end(debug->dwarf);
    dwarf_end(debug->shared_dwarf);
    elf_file_close(&debug->shared_file);
    elf_file_close(&debug->expanded);
    elf_file_close(&debug->shared_expanded);
    free(debug);
}

/* Code that the linker has discarded is left at address 0, or somewhere else that is no code. */
static void add_spans(const struct elf_image *image, Dwarf_Die *die, span_list *spans)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start && start < end && elf_is_code(image, start))
            VECTOR_PUSH(spans, (struct span){{start, end}, *die});
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->range.start > b->range.start) - (a->range.start < b->range.start);
}

static void sort_spans(span_list *spans)
{
    if (spans->count)
        qsort(spans->items, spans->count, sizeof *spans->items, compare_spans);
}

static int compare_with_span(const void *key, const void *item)
{
    address_t address = *(const address_t *)key;
    const struct span *span = item;
    return (address >= span->range.end) - (address < span->range.start);
}

static struct span *span_at(const span_list *spans, address_t address)
{
    if (!spans->count)
        return NULL;
    return bsearch(&address, spans->items, spans->count, sizeof *spans->items, compare_with_span);
}

/* From the units themselves, since clang writes no .debug_aranges. */
static struct span *unit_at(struct elf_image *image, address_t address)
{
    struct elf_debug *debug = image->dwarf;
    if (debug->dwarf && !debug->knows_units) {
        Dwarf_Die die;
        for (Dwarf_CU *unit = NULL;
             dwarf_get_units(debug->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
            if (die.addr)
                add_spans(image, &die, &debug->units);
        sort_spans(&debug->units);
    }
    debug->knows_units = true;
    return span_at(&debug->units, address);
}

/* `last` is the entry seen last: in damaged data a sibling may lie before it. */
static void add_functions(const struct elf_image *image, Dwarf_Die *parent, unsigned depth,
                          void **last, span_list *spans)
{
    Dwarf_Die die;
    if (depth == MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (die.addr <= *last)
            return;
        *last = die.addr;
        if (dwarf_tag(&die) == DW_TAG_subprogram)
            add_spans(image, &die, spans);
        add_functions(image, &die, depth + 1, last, spans);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static struct span *function_at(struct elf_image *image, Dwarf_Die *unit, address_t address)
{
    span_list *spans = map_get(&image->dwarf->functions, dwarf_dieoffset(unit));
    if (!spans) {
        spans = NEW(span_list);
        map_put(&image->dwarf->functions, dwarf_dieoffset(unit), spans);
        Dwarf_Die full = elf_full_unit(unit);
        void *last = NULL;
        add_functions(image, &full, 0, &last, spans);
        sort_spans(spans);
    }
    return span_at(spans, address);
}

static bool enter_scope(Dwarf_Die *scope, address_t address)
{
    Dwarf_Die die;
    if (dwarf_child(scope, &die) != 0)
        return false;
    do {
        if (dwarf_tag(&die) != DW_TAG_subprogram && dwarf_haspc(&die, address) > 0) {
            *scope = die;
            return true;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

static const char *function_name(Dwarf_Die *die)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = text_of(die, names[i]);
        if (text)
            return text;
    }
    return "";
}

static const char *full_path(struct elf_image *image, Dwarf_Die *unit, const char *file)
{
    if (!file)
        return "";
    const char *directory = text_of(unit, DW_AT_comp_dir);
    if (*file == '/' || !directory || *directory != '/')
        return file;
    char *path = alloc_format("%s/%s", directory, file);
    const char *kept = arena_string(&image->arena, path);
    free(path);
    return kept;
}

static void set_call_site(struct elf_image *image, Dwarf_Die *unit, Dwarf_Die *inlined,
                          struct elf_position *position)
{
    Dwarf_Files *files;
    size_t count;
    Dwarf_Word file = number_of(inlined, DW_AT_call_file, UINT64_MAX);
    if (dwarf_getsrcfiles(unit, &files, &count) == 0 && file < count)
        position->file = full_path(image, unit, dwarf_filesrc(files, file, NULL, NULL));
    position->line = number_of(inlined, DW_AT_call_line, 0);
    position->column = number_of(inlined, DW_AT_call_column, 0);
}

static void set_line(struct elf_image *image, Dwarf_Die *unit, address_t address,
                     struct elf_position *position)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    int number, column;
    if (!line || dwarf_lineno(line, &number) != 0 || dwarf_linecol(line, &column) != 0)
        return;
    position->file = full_path(image, unit, dwarf_linesrc(line, NULL, NULL));
    position->line = number;
    position->column = column;
}

/* Writes up to MAX_DEPTH positions, outermost first, over a first one that is blank. */
static size_t read_positions(struct elf_image *image, address_t address,
                             struct elf_position *positions, address_t *start)
{
    struct span *unit = unit_at(image, address);
    if (!unit)
        return 1;
    size_t count = 1;
    struct span *function = function_at(image, &unit->die, address);
    if (function) {
        Dwarf_Die scope = function->die;
        positions[0].function = function_name(&scope);
        *start = function->range.start;
        for (unsigned depth = 1; depth < MAX_DEPTH && enter_scope(&scope, address); depth++) {
            if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
                continue;
            set_call_site(image, &unit->die, &scope, &positions[count - 1]);
            positions[count++] = (struct elf_position){function_name(&scope), "", 0, 0};
        }
    }
    set_line(image, &unit->die, address, &positions[count - 1]);
    return count;
}

static const struct elf_symbol *symbol_at(struct elf_image *image, address_t address)
{
    size_t low = 0, high;
    const struct elf_symbol *symbols = elf_functions(image, &high);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;
    const struct elf_symbol *symbol = &symbols[low - 1];
    uint64_t size = symbol->size;
    for (; symbol > symbols && symbol[-1].address == symbol->address; symbol--)
        size = MAX(size, symbol[-1].size);
    if (size || address == symbol->address)
        return address - symbol->address <= size - 1 ? symbol : NULL;

    /* Assembly often gives no size. Signal trampolines start their unwind entry a byte early. */
    struct elf_range range;
    bool covered = elf_image_unwind_range(image, address, &range);
    return covered && range.start <= symbol->address && symbol->address - range.start <= 1 ? symbol
                                                                                           : NULL;
}

static struct description *describe(struct elf_image *image, address_t address)
{
    struct elf_position positions[MAX_DEPTH];
    positions[0] = (struct elf_position){"", "", 0, 0};
    address_t start = 0;
    size_t count = read_positions(image, address, positions, &start);
    const struct elf_symbol *symbol = symbol_at(image, address);
    if (symbol) {
        positions[0].function = symbol->name;
        start = symbol->address;
    }
    struct description *description =
        arena_take(&image->arena, sizeof *description + count * sizeof *positions);
    description->start = start;
    description->count = count;
    for (size_t i = 0; i < count; i++)
        description->positions[i] = positions[count - 1 - i];
    return description;
}

size_t elf_describe_briefly(struct elf_image *image, address_t address,
                            struct elf_position *position, address_t *start)
{
    const struct elf_symbol *symbol = symbol_at(image, address);
    *position = (struct elf_position){symbol ? symbol->name : "", "", 0, 0};
    *start = symbol ? symbol->address : 0;
    return 1;
}

size_t elf_describe(struct elf_image *image, address_t address, struct elf_position *positions,
                    size_t room, address_t *start)
{
    elf_dwarf(image);
    struct description *description = map_get(&image->dwarf->descriptions, address);
    if (!description) {
        description = describe(image, address);
        map_put(&image->dwarf->descriptions, address, description);
    }
    size_t count = MIN(room, description->count);
    if (count) {
        memcpy(positions, description->positions, (count - 1) * sizeof *positions);
        positions[count - 1] = description->positions[description->count - 1];
    }
    *start = description->start;
    return count;
}
