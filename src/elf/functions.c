/* All the functions of an image, in order. */
#include "elf/private.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

struct candidate {
    struct elf_symbol symbol;
    bool is_old_version;
};

typedef VECTOR(struct candidate) candidate_list;

static void add_table(struct elf_image *image, const struct elf_table *table, size_t count,
                      bool with_variables, candidate_list *list)
{
    for (size_t i = 1; i < count; i++) {
        struct candidate candidate;
        struct elf_symbol *symbol = &candidate.symbol;
        if (!elf_table_symbol(image, table, i, symbol) ||
            !(symbol->is_function || (with_variables && symbol->size)))
            continue;
        candidate.is_old_version = elf_table_is_hidden(table, i);
        const char *version = symbol->is_exported ? NULL : strchr(symbol->name, '@');
        if (version) {
            candidate.is_old_version = version[1] != '@';
            symbol->name = arena_substring(&image->arena, symbol->name, version - symbol->name);
        }
        if (*symbol->name)
            VECTOR_PUSH(list, candidate);
    }
}

static void gather(struct elf_image *image, candidate_list *list)
{
    struct elf_table table = elf_table_of(&image->file);
    if (!table.count)
        table = elf_debug_table(image, ELF_REACH_SERVERS);
    add_table(image, &image->dynamic_symbols, elf_dynamic_symbol_count(image), false, list);
    add_table(image, &table, table.count, false, list);
    if (table.count || !image->info.has_go)
        return;
    elf_symbol_list functions = {0};
    elf_add_go_functions(image, &functions);
    VECTOR_EACH (function, &functions)
        VECTOR_PUSH(list, (struct candidate){.symbol = *function});
    VECTOR_FREE(&functions);
}

/* Pointers to the candidates by address, from malloc. A radix sort, as the tracee waits. */
static struct candidate **sort_by_address(const struct elf_info *info, candidate_list *list)
{
    struct candidate **from = alloc_zeroed(list->count, sizeof *from);
    struct candidate **to = alloc_zeroed(list->count, sizeof *to);
    for (size_t i = 0; i < list->count; i++)
        from[i] = &list->items[i];
    for (unsigned shift = 0; shift < 64 && (info->end - info->start) >> shift;
         shift += DIGIT_BITS) {
        size_t places[DIGITS + 1] = {0};
        VECTOR_EACH (candidate, list)
            places[((candidate->symbol.address - info->start) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < list->count; i++)
            to[places[((from[i]->symbol.address - info->start) >> shift) % DIGITS]++] = from[i];
        struct candidate **sorted = to;
        to = from;
        from = sorted;
    }
    free((void *)to);
    return from;
}

static int compare_standing(const struct candidate *a, const struct candidate *b)
{
    if (a->symbol.is_exported != b->symbol.is_exported)
        return a->symbol.is_exported ? -1 : 1;
    return a->is_old_version - b->is_old_version;
}

static int compare_names(const void *left, const void *right)
{
    const struct candidate *a = *(struct candidate *const *)left;
    const struct candidate *b = *(struct candidate *const *)right;
    int order = strcmp(a->symbol.name, b->symbol.name);
    return order ? order : compare_standing(a, b);
}

static int compare_sizes(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

static int compare_merit(const void *left, const void *right)
{
    const struct candidate *a = *(struct candidate *const *)left;
    const struct candidate *b = *(struct candidate *const *)right;
    int order = compare_standing(a, b);
    if (!order)
        order = compare_sizes(strspn(a->symbol.name, "_"), strspn(b->symbol.name, "_"));
    if (!order)
        order = compare_sizes(strlen(a->symbol.name), strlen(b->symbol.name));
    return order ? order : strcmp(a->symbol.name, b->symbol.name);
}

/* Puts the names of one address in order, each once, and returns how many are left. */
static size_t rank_aliases(struct candidate **aliases, size_t count)
{
    if (count == 1 || (count == 2 && compare_standing(aliases[0], aliases[1]) <= 0 &&
                       strcmp(aliases[0]->symbol.name, aliases[1]->symbol.name) == 0))
        return 1;
    qsort((void *)aliases, count, sizeof *aliases, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (strcmp(aliases[i]->symbol.name, aliases[kept - 1]->symbol.name) != 0)
            aliases[kept++] = aliases[i];
    qsort((void *)aliases, kept, sizeof *aliases, compare_merit);
    return kept;
}

/* Takes `list`. */
static void put_in_order(struct elf_image *image, candidate_list list, elf_symbol_list *out)
{
    if (!list.count) {
        VECTOR_FREE(&list);
        return;
    }
    struct candidate **sorted = sort_by_address(&image->info, &list);
    for (size_t first = 0, end; first < list.count; first = end) {
        end = first + 1;
        while (end < list.count && sorted[end]->symbol.address == sorted[first]->symbol.address)
            end++;
        size_t kept = rank_aliases(sorted + first, end - first);
        for (size_t i = 0; i < kept; i++)
            VECTOR_PUSH(out, sorted[first + i]->symbol);
    }
    free((void *)sorted);
    VECTOR_FREE(&list);
}

const struct elf_symbol *elf_functions(struct elf_image *image, size_t *count)
{
    if (!image->knows_functions) {
        candidate_list list = {0};
        gather(image, &list);
        put_in_order(image, list, &image->functions);
    }
    image->knows_functions = true;
    *count = image->functions.count;
    return image->functions.items;
}

const struct elf_symbol *elf_indirect_functions(struct elf_image *image, size_t *count)
{
    if (!image->knows_ifuncs) {
        candidate_list list = {0};
        struct elf_table table = elf_table_of(&image->file);
        add_table(image, &image->dynamic_symbols, elf_dynamic_symbol_count(image), false, &list);
        add_table(image, &table, table.count, false, &list);
        size_t kept = 0;
        VECTOR_EACH (candidate, &list)
            if (candidate->symbol.is_ifunc)
                list.items[kept++] = *candidate;
        list.count = kept;
        put_in_order(image, list, &image->ifuncs);
    }
    image->knows_ifuncs = true;
    *count = image->ifuncs.count;
    return image->ifuncs.items;
}

static void find_all_symbols(struct elf_image *image)
{
    candidate_list list = {0};
    struct elf_table table = elf_table_of(&image->file);
    if (!table.count)
        table = elf_debug_table(image, ELF_REACH_DISK);
    add_table(image, &image->dynamic_symbols, elf_dynamic_symbol_count(image), true, &list);
    add_table(image, &table, table.count, true, &list);
    put_in_order(image, list, &image->symbols);
    image->knows_symbols = true;
}

const struct elf_symbol *elf_symbol_at(struct elf_image *image, address_t address)
{
    if (!image->knows_symbols)
        find_all_symbols(image);
    const struct elf_symbol *symbols = image->symbols.items;
    size_t after = 0;
    for (size_t high = image->symbols.count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (symbols[middle].address <= address)
            after = middle + 1;
        else
            high = middle;
    }
    while (after > 1 && symbols[after - 2].address == symbols[after - 1].address)
        after--;
    const struct elf_symbol *symbol = after ? &symbols[after - 1] : NULL;
    return symbol && address - symbol->address < (symbol->is_function ? 1 : symbol->size) ? symbol
                                                                                          : NULL;
}
