#include "module/branches.h"

#include "sysdeps/patch.h"

/* No instruction that a patch replaces begins further in. */
enum { MAX_DEPTH = 4 };

static branch_list none;

struct entry_search {
    struct branch_search search;
    struct map *by_entry;
};

static void found_branch(struct branch_search *search, address_t from, address_t to)
{
    struct map *by_entry = CONTAINER_OF(search, struct entry_search, search)->by_entry;
    for (address_t entry = to - MAX_DEPTH; entry != to; entry++) {
        branch_list *list = map_get(by_entry, entry);
        if (list == &none)
            map_put(by_entry, entry, list = NEW(branch_list));
        if (list)
            VECTOR_PUSH(list, (struct branch){from, to});
    }
}

void branches_search(const struct module *module, const address_list *entries)
{
    struct map *by_entry = &module->file->branches;
    address_list unknown = {0};
    address_t start = UINT64_MAX, end = 0;
    VECTOR_EACH (entry, entries) {
        address_t own = *entry - module->bias;
        if (map_get(by_entry, own) || !module_code(module, *entry, 1).size)
            continue;
        map_put(by_entry, own, &none);
        VECTOR_PUSH(&unknown, own);
        start = MIN(start, own);
        end = MAX(end, own + MAX_DEPTH + 1);
    }
    if (!unknown.count)
        return;

    uint8_t *marks = alloc_zeroed((end - start) / 8 + 1, 1);
    VECTOR_EACH (own, &unknown)
        for (size_t bit = *own - start + 1; bit <= *own - start + MAX_DEPTH; bit++)
            marks[bit / 8] |= 1U << bit % 8;
    struct entry_search search = {{start, end, marks, found_branch}, by_entry};
    size_t count;
    const struct elf_range *ranges = elf_image_code(module->image, false, &count);
    for (size_t i = 0; i < count; i++) {
        struct code code =
            module_code(module, ranges[i].start + module->bias, ranges[i].end - ranges[i].start);
        code.address = ranges[i].start;
        patch_find_branches(&code, &search.search);
    }
    free(marks);
    VECTOR_FREE(&unknown);
}

const branch_list *branches_after(const struct module *module, address_t entry)
{
    return map_get(&module->file->branches, entry - module->bias);
}

void branches_free(struct map *branches)
{
    MAP_EACH (entry, branches) {
        branch_list *list = entry->value;
        if (list != &none) {
            VECTOR_FREE(list);
            free(list);
        }
    }
    map_free(branches);
}
