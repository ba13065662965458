/* libunwind, through remote accessors. It is given one frame at a time, and only frames that
 * have an FDE, so that it never guesses. */
#include "unwind/step.h"

#include <libunwind.h>
#include <string.h>

/* Exported for libunwind-ptrace and perf, though no installed header declares it. */
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                                       unw_proc_info_t *info, int need_unwind_info, void *context);

/* Where libunwind sees a search table with the one FDE at hand; no process has memory there. */
#define TABLE_ADDRESS ((unw_word_t)-4096)

enum { MAX_READS = 1 << 20 }; /* for one frame: an expression may loop */

struct unwind_library {
    unw_addr_space_t space;
};

struct context {
    const struct unwind_step *step;
    const struct elf_frame_entry *entry;
    size_t reads;
};

static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *argument)
{
    const struct context *context = argument;
    address_t start = context->step->bias + context->entry->code.start;
    unw_dyn_info_t table = {
        .start_ip = start,
        .end_ip = context->step->bias + context->entry->code.end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = start, .table_data = TABLE_ADDRESS, .table_len = 1},
    };
    if (ip < table.start_ip || ip >= table.end_ip)
        return -UNW_EINVAL;
    return UNW_OBJ(dwarf_search_unwind_table)(space, ip, &table, info, need_unwind_info, argument);
}

/* The tables come from the file, which spares reading the tracee. */
static bool read_constant(const struct unwind_step *step, address_t address, unw_word_t *value)
{
    const struct elf_info *info = elf_image_info(step->image);
    address -= step->bias;
    for (size_t i = 0; i < info->segment_count; i++) {
        const struct elf_segment *segment = &info->segments[i];
        if (segment->writable || address - segment->address >= segment->file_size)
            continue;
        size_t size;
        const uint8_t *bytes = elf_image_bytes(step->image, address, &size);
        *value = 0;
        memcpy(value, bytes, MIN(size, sizeof *value));
        return true;
    }
    return false;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int writes,
                         void *argument)
{
    (void)space;
    struct context *context = argument;
    if (writes || ++context->reads > MAX_READS)
        return -UNW_EINVAL;
    if (address == TABLE_ADDRESS) {
        int32_t row[] = {0, context->entry->address - context->entry->code.start};
        memcpy(value, row, sizeof *value);
        return 0;
    }
    bool done = read_constant(context->step, address, value) ||
                memory_read_all(context->step->memory, address, value, sizeof *value);
    return done ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int writes, void *argument)
{
    (void)space;
    const struct unwind_step *step = ((const struct context *)argument)->step;
    if (writes || number < 0 || number >= UNWIND_REGISTERS)
        return -UNW_EBADREG;
    *value = (unsigned)number == step->machine->pc ? step->instruction : step->frame->dwarf[number];
    return 0;
}

static void put_procedure(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument;
}

static int find_registered_code(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)list, (void)argument;
    return -UNW_ENOINFO;
}

struct unwind_library *unwind_library_new(void)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = put_procedure,
        .get_dyn_info_list_addr = find_registered_code,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    struct unwind_library *library = NEW(struct unwind_library);
    library->space = unw_create_addr_space(&accessors, 0);
    if (library->space)
        unw_set_caching_policy(library->space, UNW_CACHE_GLOBAL);
    return library;
}

void unwind_library_free(struct unwind_library *library)
{
    if (library && library->space)
        unw_destroy_addr_space(library->space);
    free(library);
}

void unwind_library_forget(struct unwind_library *library)
{
    if (library && library->space)
        unw_flush_cache(library->space, 0, 0);
}

enum unwind_outcome unwind_library_step(struct unwind_library *library,
                                        const struct unwind_step *step,
                                        const struct elf_frame_entry *entry)
{
    struct context context = {.step = step, .entry = entry};
    unw_cursor_t cursor;
    if (!library->space || unw_init_remote(&cursor, library->space, &context) < 0)
        return UNWIND_FAILED;
    int result = unw_step(&cursor);
    if (result <= 0)
        return result == 0 ? UNWIND_OUTERMOST : UNWIND_FAILED;

    unw_word_t value;
    for (unsigned i = 0; i < step->machine->register_count; i++)
        if (unw_get_reg(&cursor, (unw_regnum_t)i, &value) == 0)
            step->caller->dwarf[i] = value;
    if (unw_get_reg(&cursor, UNW_REG_IP, &value) < 0)
        return UNWIND_FAILED;
    step->caller->pc = value;
    step->caller->pc_is_return_address = !entry->is_signal;
    return UNWIND_STEPPED;
}
