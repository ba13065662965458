#include "code/unused.h"

static bool is_unused(const struct edit *edit)
{
    return edit && edit->trap == TRAP_ARMED && edit->length == LENGTH_UNKNOWN && !edit->roles &&
           !edit->jump;
}

void unused_find_pages(const struct edits *edits, page_list *pages)
{
    struct map seen = {0};
    MAP_EACH (entry, &edits->by_address) {
        address_t page = align_down(entry->key, MEMORY_BLOCK);
        if (!map_put(&seen, page, pages))
            VECTOR_PUSH(pages, page);
    }
    map_free(&seen);
}

void unused_lift_page(struct edits *edits, address_t page)
{
    const struct abi *abi = edits->space->base.abi;
    uint8_t bytes[MEMORY_BLOCK];
    VECTOR(struct edit *) lifted = {0};
    size_t size = remote_memory_peek(edits_memory(edits), page, bytes, sizeof bytes);
    for (size_t at = 0; at < size; at += abi->trap_size) {
        struct edit *edit = abi_is_trap(abi, bytes + at) ? edit_at(edits, page + at) : NULL;
        if (!is_unused(edit))
            continue;
        memcpy(bytes + at, edit->original, abi->trap_size);
        VECTOR_PUSH(&lifted, edit);
    }
    if (!lifted.count)
        return;
    address_t start = lifted.items[0]->address;
    address_t end = lifted.items[lifted.count - 1]->address + abi->trap_size;
    if (remote_memory_write(edits_memory(edits), start, bytes + (start - page), end - start))
        VECTOR_EACH (edit, &lifted)
            (*edit)->trap = TRAP_LIFTED;
    VECTOR_FREE(&lifted);
}
