/* Where a call comes from: backtraces, and the names of their frames. */
#include "recorder/recorder.h"

#include "module/interpreters.h"
#include "module/perf_map.h"
#include "recorder/locations.h"
#include "sysdeps/remote_pages.h"

/* Code that is generated at run time has ever new addresses. */
enum { MAX_LOCATED = 1 << 20 };

static uint64_t located_key(const struct stopped_thread *thread, address_t address)
{
    if (UNLIKELY(thread->space->located.count > MAX_LOCATED))
        map_free(&thread->space->located);
    return address ^ (uint64_t)thread->pid << 42;
}

static void add_location(struct recorder *recorder, const struct stopped_thread *thread,
                         address_t address, const void *payload, size_t size)
{
    struct record header = {
        .kind = RECORD_LOCATION, .thread = (uint32_t)thread->tid, .address = address};
    recorder_add(recorder, &header, payload, size);
}

static void add_definition(struct recorder *recorder, const struct stopped_thread *thread,
                           address_t address, const struct location_definition *location)
{
    location_definition_write(location, &recorder->payload);
    add_location(recorder, thread, address, recorder->payload.bytes, recorder->payload.size);
    recorder->payload.size = 0;
}

const struct interpreters *recorder_interpreters(struct recorder *recorder,
                                                 struct address_space *space)
{
    static const struct interpreters none;
    return recorder->config->app_depth
               ? space_interpreters(space, &recorder->refused, recorder->reporter)
               : &none;
}

static uint32_t flags_of(struct recorder *recorder, struct address_space *space,
                         const struct module *module)
{
    const struct interpreters *interpreters = recorder_interpreters(recorder, space);
    uint32_t flags = module->is_main ? LOCATION_PROGRAM : 0;
    for (size_t i = 0; i < interpreters->count; i++)
        flags |= interpreters->items[i].start == module->start ? LOCATION_INTERPRETER : 0;
    return flags;
}

static void locate_in_module(struct recorder *recorder, const struct stopped_thread *thread,
                             address_t address, const struct module *module, uint32_t manner)
{
    /* Unpacking the C library's debug information takes several times as long as all of --now. */
    bool is_brief = recorder->config->now && !strcmp(module->name, "libc.so.6");
    struct buffer *payload = &recorder->payload;
    location_request_write(module, address, flags_of(recorder, thread->space, module),
                           manner | (is_brief ? LOCATE_BRIEFLY : 0), payload);
    struct record header = {
        .kind = RECORD_LOCATION_REQUEST, .thread = (uint32_t)thread->tid, .address = address};
    recorder_add(recorder, &header, payload->bytes, payload->size);
    payload->size = 0;
}

/* The runtime may name such code late, and may put other code in its place. */
static void locate_generated(struct recorder *recorder, const struct stopped_thread *thread,
                             address_t address, const void *former)
{
    static const struct generated_code unnamed = {.name = ""};
    struct address_space *space = thread->space;
    if (!space->perf_map)
        space->perf_map = perf_map_new();
    const struct generated_code *code =
        perf_map_find(space->perf_map, thread->pid, address - 1, !former);
    code = code ? code : &unnamed;
    if (code == former)
        return;
    map_put(&space->located, located_key(thread, address), (void *)code);
    add_definition(recorder, thread, address,
                   &(struct location_definition){.module = code == &unnamed ? "" : "[jit]",
                                                 .offset = address - code->start,
                                                 .positions = {{code->name, "", 0, 0}},
                                                 .count = 1});
}

void recorder_locate(struct recorder *recorder, const struct stopped_thread *thread,
                     address_t address)
{
    struct address_space *space = thread->space;
    uint64_t key = located_key(thread, address);
    const void *former = map_get(&space->located, key);
    if (!address || former == space)
        return;

    /* The byte before a return address belongs to the call. */
    const struct module *module = space_module_at(space, address - 1);
    if (module) {
        map_put(&space->located, key, space);
        locate_in_module(recorder, thread, address, module, 0);
    } else {
        locate_generated(recorder, thread, address, former);
    }
}

void recorder_locate_instruction(struct recorder *recorder, const struct stopped_thread *thread,
                                 address_t address)
{
    const struct module *module = space_module_at(thread->space, address);
    if (!module)
        return;
    map_put(&thread->space->located, located_key(thread, address), thread->space);
    locate_in_module(recorder, thread, address, module, LOCATE_INSTRUCTION);
}

static bool is_ours(const struct address_space *space, address_t address)
{
    const struct module *module = space_module_at(space, address);
    return module && module->is_ours;
}

/* Each call that an agent traces adds up to two frames. `frames` has room for them. */
static size_t unwind_program(struct address_space *space, const struct unwind_registers *start,
                             address_t *frames, size_t depth)
{
    size_t count = space_unwind(space, start, frames, depth), kept = 0;
    while (kept < count && !is_ours(space, frames[kept]))
        kept++;
    if (kept == count)
        return count;
    count = space_unwind(space, start, frames, 3 * depth);
    for (size_t i = kept; i < count && kept < depth; i++)
        if (!is_ours(space, frames[i]))
            frames[kept++] = frames[i];
    return kept;
}

struct remote_walk {
    struct walk walk;
    struct recorder *recorder;
    const struct stopped_thread *thread;
    uint8_t definition[APP_MAX_DEFINITION];
};

static uint8_t *begin_definition(struct walk *walk, uint64_t id)
{
    struct remote_walk *self = CONTAINER_OF(walk, struct remote_walk, walk);
    struct address_space *space = self->thread->space;
    return map_put(&space->located, located_key(self->thread, id), space) ? NULL : self->definition;
}

static void end_definition(struct walk *walk, uint64_t id, size_t size)
{
    struct remote_walk *self = CONTAINER_OF(walk, struct remote_walk, walk);
    add_location(self->recorder, self->thread, id, self->definition, size);
}

static size_t walk_application(struct recorder *recorder, const struct stopped_thread *thread,
                               const struct backtrace_start *start, uint64_t *ids)
{
    struct address_space *space = thread->space;
    const struct interpreters *interpreters = recorder_interpreters(recorder, space);
    if (!interpreters->count || !start->thread_pointer)
        return 0;
    if (!recorder->pages)
        recorder->pages = remote_pages_new();
    struct remote_walk self;
    self.recorder = recorder;
    self.thread = thread;
    self.walk = (struct walk){
        .memory = remote_pages_begin(recorder->pages, &space->memory),
        .thread_pointer = start->thread_pointer,
        .innermost = start->app_frame,
        .hint = &recorder->hints[(size_t)thread->tid % COUNT_OF(recorder->hints)],
        .ids = ids,
        .room = recorder->config->app_depth,
        .begin = begin_definition,
        .end = end_definition,
    };
    return runtime_walk(interpreters, &self.walk);
}

void recorder_unwind(struct recorder *recorder, const struct stopped_thread *thread,
                     const struct backtrace_start *start, struct backtrace *backtrace)
{
    const struct trace_config *config = recorder->config;
    size_t room = 3 * (size_t)config->backtrace_depth;
    backtrace->native_count = backtrace->app_count = 0;
    if (!room)
        return;
    if (!backtrace->frames)
        backtrace->frames = alloc_zeroed(room + config->app_depth, sizeof(address_t));
    address_t *frames = backtrace->frames;
    backtrace->app_count = walk_application(recorder, thread, start, frames + room);

    /* The application's line is not among an interpreter's native frames. */
    size_t depth = backtrace->app_count ? config->shown_depth : config->backtrace_depth;
    if (depth)
        backtrace->native_count = unwind_program(thread->space, &start->registers, frames, depth);
    memmove(frames + backtrace->native_count, frames + room, backtrace->app_count * sizeof *frames);
}

void recorder_locate_all(struct recorder *recorder, const struct stopped_thread *thread,
                         const struct backtrace *backtrace)
{
    for (size_t i = 0; i < backtrace->native_count; i++)
        recorder_locate(recorder, thread, backtrace->frames[i]);
}

void recorder_add_backtrace(struct recorder *recorder, const struct stopped_thread *thread,
                            const struct backtrace *backtrace)
{
    struct record header = {.kind = RECORD_BACKTRACE,
                            .code = (uint16_t)recorder->config->shown_depth,
                            .thread = (uint32_t)thread->tid,
                            .probe = (uint32_t)backtrace->app_count};
    if (recorder->config->backtrace_depth)
        recorder_add(recorder, &header, backtrace->frames,
                     (backtrace->native_count + backtrace->app_count) * sizeof(address_t));
}

void recorder_backtrace(struct recorder *recorder, const struct stopped_thread *thread,
                        const struct backtrace_start *start)
{
    recorder_unwind(recorder, thread, start, &recorder->backtrace);
    recorder_locate_all(recorder, thread, &recorder->backtrace);
    recorder_add_backtrace(recorder, thread, &recorder->backtrace);
}

void recorder_origin(struct recorder *recorder, const struct stopped_thread *thread,
                     const struct call_frame *from, bool is_call)
{
    if (recorder->config->wants_callers)
        recorder_locate(recorder, thread, from->return_address);
    if (!recorder->config->backtrace_depth || !thread->registers || !thread->space->abi)
        return;
    struct registers registers = *thread->registers;
    registers_move(&registers, from->return_address, from->stack);
    const struct abi *abi = thread->space->abi;
    struct backtrace_start start = {
        .registers = {.pc = from->return_address, .pc_is_return_address = is_call}};
    abi->dwarf_registers(&registers, start.registers.dwarf);
    if (recorder_interpreters(recorder, thread->space)->count)
        start.thread_pointer = abi->thread_pointer(thread->tid, &registers);
    recorder_backtrace(recorder, thread, &start);
}
