#include "code/scratch.h"

#include "process/borrow.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 8, MAP_ATTEMPTS = 4, MAX_SEARCHED = 256 << 20 };

/* How an area begins. */
struct header {
    char magic[15];
    uint8_t pinned;
};

static const struct header fresh = {"ltrace scratch", 0};

struct vicinity {
    address_t center;
    uint64_t reach;
};

/* Half the reach is left for the distance from an instruction to its operand. */
static bool is_near(struct vicinity near, address_t address)
{
    uint64_t distance = MAX(address, near.center) - MIN(address, near.center);
    return near.reach >= UINT32_MAX || distance < near.reach / 2;
}

static struct area *add_area(struct scratch *scratch, address_t start, address_t next,
                             address_t end)
{
    VECTOR_PUSH(&scratch->areas,
                (struct area){.start = start, .next = next, .limit = end, .end = end});
    return &scratch->areas.items[scratch->areas.count - 1];
}

static bool has_header(struct address_space *space, address_t start, struct header *header)
{
    return remote_memory_peek(&space->memory, start, header, sizeof *header) == sizeof *header &&
           !memcmp(header->magic, fresh.magic, sizeof fresh.magic);
}

/* The kernel shows neighbouring areas as one mapping. */
struct area *scratch_adopt(struct scratch *scratch, struct address_space *space,
                           const struct mappings *mappings,
                           bool (*suits)(const void *context, address_t start), const void *context)
{
    VECTOR_EACH (mapping, &mappings->all) {
        if (!mapping->executable || mapping->writable || mapping->shared || *mapping->path ||
            mapping->end - mapping->start > MAX_SEARCHED)
            continue;
        struct header header;
        for (address_t at = mapping->start; at + SCRATCH_AREA_SIZE <= mapping->end;
             at += SCRATCH_AREA_SIZE)
            if (suits(context, at) && !scratch_area_at(scratch, at) &&
                has_header(space, at, &header) && !header.pinned)
                return add_area(scratch, at, at + sizeof fresh, at + SCRATCH_AREA_SIZE);
    }
    return NULL;
}

struct area *scratch_map(struct scratch *scratch, struct task *task, address_t start)
{
    const uint64_t arguments[] = {start,
                                  SCRATCH_AREA_SIZE,
                                  PROT_READ | PROT_EXEC,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
                                  UINT64_MAX,
                                  0};
    if (borrow_syscall(task, task_abi(task)->mmap_name, arguments) != (int64_t)start ||
        !remote_memory_write(task_memory(task), start, &fresh, sizeof fresh))
        return NULL;
    return add_area(scratch, start, start + sizeof fresh, start + SCRATCH_AREA_SIZE);
}

static bool is_in_vicinity(const void *near, address_t start)
{
    return is_near(*(const struct vicinity *)near, start);
}

/* mmap hands out memory downwards from the dynamic loader. An area above that moves nothing that is
 * mapped later, so with randomisation off the program has the addresses that it has untraced. */
static address_t gap_above_loader(const struct address_space *space,
                                  const struct mappings *mappings)
{
    VECTOR_EACH (each, &space->modules) {
        const struct module *module = *each;
        if (module->by_kernel && !module->is_main && !module->is_vdso)
            return mappings_gap_above(mappings, module->end, SCRATCH_AREA_SIZE);
    }
    return 0;
}

/* Another thread may take a gap before we do. */
static struct area *new_mapping(struct scratch *scratch, struct address_space *space,
                                struct task *task, struct vicinity near)
{
    struct area *area = NULL;
    for (int attempt = 0; attempt < MAP_ATTEMPTS && !area; attempt++) {
        struct mappings mappings;
        space_read_mappings(space, &mappings);
        area = scratch_adopt(scratch, space, &mappings, is_in_vicinity, &near);
        address_t gap = attempt ? 0 : gap_above_loader(space, &mappings);
        if (!gap || !is_near(near, gap))
            gap = mappings_find_gap(&mappings, near.center, SCRATCH_AREA_SIZE);
        if (!gap || !is_near(near, gap))
            gap = mappings_find_high_gap(&mappings, near.center, near.center + near.reach / 2,
                                         SCRATCH_AREA_SIZE);
        mappings_free(&mappings);
        if (!area && gap && is_near(near, gap))
            area = scratch_map(scratch, task, gap);
    }
    return area;
}

static struct elf_range cave_after(const struct module *module, size_t index)
{
    const struct elf_segment *segment = &module->info->segments[index];
    address_t start = align_up(segment->address + segment->memory_size, ALIGNMENT);
    address_t end = align_up(start, (uint64_t)getpagesize());
    if (index + 1 < module->info->segment_count)
        end = MIN(end, segment[1].address);
    if (!segment->executable || segment->writable || module->is_vdso || end < start)
        end = start;
    return (struct elf_range){start + module->bias, end + module->bias};
}

/* A library's cave goes when the library does, so it serves no other module. */
static struct area *new_cave(struct scratch *scratch, struct address_space *space,
                             struct vicinity near, size_t size)
{
    VECTOR_EACH (each, &space->modules) {
        const struct module *module = *each;
        if (!module->by_kernel && !module_contains(module, near.center))
            continue;
        for (size_t i = 0; i < module->info->segment_count; i++) {
            struct elf_range cave = cave_after(module, i);
            size_t room = cave.end - cave.start;
            if (room < size || !is_near(near, cave.start) || scratch_area_at(scratch, cave.start))
                continue;
            struct area *area = add_area(scratch, cave.start, cave.start, cave.end);
            area->cave_content = alloc_zeroed(room, 1);
            remote_memory_peek(&space->memory, cave.start, area->cave_content, room);
            return area;
        }
    }
    return NULL;
}

static bool serves(const struct area *area, const struct address_space *space, struct vicinity near,
                   size_t size, bool lasting)
{
    if (area->limit - area->next < size || !is_near(near, area->start))
        return false;
    if (!area->cave_content)
        return true;
    const struct module *owner = space_module_at(space, area->start - ALIGNMENT);
    return !lasting && owner && (owner->by_kernel || module_contains(owner, near.center));
}

static address_t take(struct scratch *scratch, struct task *task, struct vicinity near, size_t size,
                      bool lasting)
{
    struct address_space *space = &task_space(task)->base;
    size = align_up(size, ALIGNMENT);
    struct area *found = NULL;
    for (size_t i = scratch->areas.count; i > 0 && !found; i--)
        if (serves(&scratch->areas.items[i - 1], space, near, size, lasting))
            found = &scratch->areas.items[i - 1];
    if (!found && size <= SCRATCH_MAX_SIZE)
        found = new_mapping(scratch, space, task, near);
    if (!found && !lasting)
        found = new_cave(scratch, space, near, size);
    if (!found)
        return 0;
    found->next += size;
    return found->next - size;
}

address_t scratch_take(struct scratch *scratch, struct task *task, address_t near, size_t size,
                       bool lasting)
{
    return take(scratch, task, (struct vicinity){near, task_abi(task)->reach}, size, lasting);
}

address_t scratch_take_far(struct scratch *scratch, struct task *task, address_t near, size_t size)
{
    struct vicinity far = {near, task_abi(task)->far_reach};
    return far.reach ? take(scratch, task, far, size, false) : 0;
}

address_t scratch_put(struct scratch *scratch, struct task *task, address_t near, const void *bytes,
                      size_t size)
{
    address_t address = scratch_take(scratch, task, near, size, true);
    if (!address || !remote_memory_write(task_memory(task), address, bytes, size))
        return 0;
    scratch_lock(scratch_area_at(scratch, address), task_space(task));
    return address;
}

void scratch_trim(struct scratch *scratch, address_t end)
{
    scratch_area_at(scratch, end - 1)->next = align_up(end, ALIGNMENT);
}

struct area *scratch_area_at(const struct scratch *scratch, address_t address)
{
    VECTOR_EACH (area, &scratch->areas)
        if (address >= area->start && address < area->end)
            return area;
    return NULL;
}

static void set_marks(struct area *area, struct space *space, bool pinned, bool locked)
{
    uint8_t mark = pinned || locked;
    if (mark != (area->pinned || area->locked) && !area->cave_content)
        space_must_write(space, area->start + offsetof(struct header, pinned), &mark, 1);
    area->pinned = pinned;
    area->locked = locked;
}

void scratch_pin(struct area *area, struct space *space)
{
    set_marks(area, space, true, area->locked);
}

void scratch_lock(struct area *area, struct space *space)
{
    set_marks(area, space, area->pinned, true);
}

void scratch_unlock_all(struct scratch *scratch, struct space *space)
{
    VECTOR_EACH (area, &scratch->areas)
        set_marks(area, space, area->pinned, false);
}

void scratch_add_insn(struct scratch *scratch, address_t address, address_t origin,
                      const struct displaced *displaced)
{
    struct displaced_insn insn = {address,
                                  origin,
                                  displaced->is_syscall,
                                  displaced->has_trap,
                                  displaced->size,
                                  displaced->mark_count,
                                  {{0}}};
    memcpy(insn.marks, displaced->marks, sizeof insn.marks);
    struct area *area = scratch_area_at(scratch, address);
    VECTOR_PUSH(&area->insns, insn);
}

const struct displaced_insn *scratch_insn_at(const struct scratch *scratch, address_t pc,
                                             const struct displaced_mark **mark)
{
    const struct area *area = scratch_area_at(scratch, pc);
    for (size_t low = 0, high = area ? area->insns.count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct displaced_insn *insn = &area->insns.items[middle];
        if (pc < insn->address) {
            high = middle;
        } else if (pc >= insn->address + insn->size) {
            low = middle + 1;
        } else {
            for (*mark = insn->marks; *mark < insn->marks + insn->mark_count; (*mark)++)
                if (insn->address + (*mark)->offset == pc)
                    return insn;
            break;
        }
    }
    return NULL;
}

void scratch_inherit(struct scratch *scratch, const struct scratch *parent,
                     struct address_space *space)
{
    VECTOR_EACH (old, &parent->areas) {
        struct header header;
        if (!old->cave_content && !has_header(space, old->start, &header))
            continue; /* mapped after the fork */
        struct area *area = add_area(scratch, old->start, old->next, old->end);
        area->limit = old->limit;
        area->taken = old->taken ? alloc_copy(old->taken, SCRATCH_GRANULES) : NULL;
        area->pinned = old->pinned;
        area->locked = old->locked;
        if (old->cave_content)
            area->cave_content = alloc_copy(old->cave_content, old->end - old->start);
    }
}

static void area_free(struct area *area)
{
    VECTOR_FREE(&area->insns);
    free(area->cave_content);
    free(area->taken);
}

void scratch_forget(struct scratch *scratch, const struct module *module)
{
    size_t kept = 0;
    VECTOR_EACH (area, &scratch->areas) {
        if (area->cave_content && module_contains(module, area->start - ALIGNMENT)) {
            area_free(area);
            map_free(&scratch->by_code);
        } else {
            scratch->areas.items[kept++] = *area;
        }
    }
    scratch->areas.count = kept;
}

bool scratch_restore_caves(const struct scratch *scratch, struct remote_memory *memory)
{
    bool restored = true;
    VECTOR_EACH (area, &scratch->areas)
        if (area->cave_content)
            restored &= remote_memory_write(memory, area->start, area->cave_content,
                                            area->end - area->start);
    return restored;
}

void scratch_free(struct scratch *scratch)
{
    VECTOR_EACH (area, &scratch->areas)
        area_free(area);
    VECTOR_FREE(&scratch->areas);
    map_free(&scratch->by_code);
}
