#include "code/punning.h"

#include <string.h>

enum { GRANULE = SCRATCH_GRANULE, GRANULES = SCRATCH_GRANULES, MAP_ATTEMPTS = 4, MIB = 1 << 20 };

/* Each area's first bytes are left to scratch_take(), which then seldom needs one of its own. */
enum { SPARED = 4096 };

/* Distances from the patch, best first. Below it nothing grows; above a program lies its heap. The
 * rest of a jump's reach is left for the operands of moved instructions. */
static const struct {
    int64_t lowest, highest;
} windows[] = {{-768LL * MIB, 0}, {1536LL * MIB, 1792LL * MIB}, {0, 1536LL * MIB}};

struct request {
    const struct pun *pun;
    size_t size;
};

/* The first place for the thunk from `lowest` on that ends by `end`, or 0. */
static address_t place_between(const struct request *request, address_t lowest, address_t end)
{
    address_t entry = pun_next_destination(request->pun, lowest + thunk_layout.entry);
    address_t start = entry - thunk_layout.entry;
    return entry && start + request->size <= end ? start : 0;
}

static bool is_in_window(const struct request *request, address_t address)
{
    int64_t distance = (int64_t)(address - request->pun->patch);
    return distance >= windows[0].lowest - SCRATCH_AREA_SIZE && distance < windows[1].highest;
}

static address_t take_in(struct area *area, const struct request *request)
{
    address_t start = MAX(area->next, area->start + SPARED);
    while ((start = place_between(request, start, area->end))) {
        if (!area->taken)
            area->taken = alloc_zeroed(GRANULES, 1);
        uint8_t *first = area->taken + (start - area->start) / GRANULE;
        uint8_t *end = area->taken + (start + request->size - 1 - area->start) / GRANULE + 1;
        const uint8_t *busy = memrchr(first, 1, (size_t)(end - first));
        if (!busy) {
            memset(first, 1, (size_t)(end - first));
            area->limit = MIN(area->limit, MAX(area->next, align_down(start, GRANULE)));
            return start;
        }
        const uint8_t *vacant = memchr(busy, 0, (size_t)(area->taken + GRANULES - busy));
        if (!vacant)
            break;
        start = area->start + (size_t)(vacant - area->taken) * GRANULE;
    }
    return 0;
}

static bool suits(const void *context, address_t start)
{
    const struct request *request = context;
    return is_in_window(request, start) &&
           place_between(request, start + SPARED, start + SCRATCH_AREA_SIZE);
}

static address_t find_gap_between(const struct mappings *mappings, const struct request *request,
                                  address_t lowest, address_t highest)
{
    for (address_t start = lowest; (start = place_between(request, start, highest));) {
        address_t area = align_down(start, SCRATCH_AREA_SIZE);
        address_t vacant = mappings_next_gap(mappings, area, SCRATCH_AREA_SIZE);
        if (!vacant)
            return 0;
        if (vacant == area && suits(request, area))
            return area;
        start = MAX(vacant, area + SCRATCH_AREA_SIZE);
    }
    return 0;
}

static address_t find_gap(const struct mappings *mappings, const struct request *request)
{
    address_t found = 0;
    int64_t patch = (int64_t)request->pun->patch;
    for (size_t i = 0; i < COUNT_OF(windows) && !found; i++)
        found = find_gap_between(mappings, request,
                                 (address_t)MAX(patch + windows[i].lowest, SCRATCH_AREA_SIZE),
                                 (address_t)(patch + windows[i].highest));
    return found;
}

/* Another thread may take a gap before we do. */
static struct area *new_area(struct scratch *scratch, struct task *task,
                             const struct request *request)
{
    struct address_space *space = &task_space(task)->base;
    struct area *area = NULL;
    for (int attempt = 0; attempt < MAP_ATTEMPTS && !area; attempt++) {
        struct mappings mappings;
        space_read_mappings(space, &mappings);
        area = scratch_adopt(scratch, space, &mappings, suits, request);
        address_t gap = area ? 0 : find_gap(&mappings, request);
        mappings_free(&mappings);
        if (!area && !gap)
            return NULL;
        area = area ? area : scratch_map(scratch, task, gap);
    }
    return area;
}

address_t punning_take(struct scratch *scratch, struct task *task, const struct pun *pun,
                       size_t size)
{
    const struct request request = {pun, size};
    for (size_t i = scratch->areas.count; i > 0; i--) {
        struct area *area = &scratch->areas.items[i - 1];
        address_t start = !area->cave_content && is_in_window(&request, area->start)
                              ? take_in(area, &request)
                              : 0;
        if (start)
            return start;
    }
    struct area *area = new_area(scratch, task, &request);
    return area ? take_in(area, &request) : 0;
}
