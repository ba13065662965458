#include "call.h"

#include "proto/parse.h"
#include "unit.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

const struct abi_model model_lp64 = {"lp64", 8, 8, 16, 16, true};

static size_t read_process(struct memory_reader *self, address_t from, void *to, size_t size)
{
    struct process_memory *memory = CONTAINER_OF(self, struct process_memory, reader);
    memory->reads++;
    memory->highest = MAX(memory->highest, from + size);
    ssize_t got = process_vm_readv(memory->pid, &(struct iovec){to, size}, 1,
                                   &(struct iovec){(void *)from, size}, 1, 0);
    return got < 0 ? 0 : (size_t)got;
}

static int read_errno(struct capture_run *run)
{
    return CONTAINER_OF(run, struct call, run)->error_number;
}

void call_init(struct call *call)
{
    *call = (struct call){
        .limits = {.string = 32, .array = 4},
        .shown = {.string = UINT32_MAX, .array = UINT32_MAX},
        .model = &model_lp64,
        .convention = &convention_words,
        .memory = {{read_process}, .pid = getpid()},
    };
}

void call_free(struct call *call)
{
    arena_free(&call->arena);
    buffer_free(&call->entry);
    buffer_free(&call->text);
    free(call->plan);
    free(call->payload);
}

int call_set_up(void **state)
{
    call_init(*state = NEW(struct call));
    return 0;
}

int call_tear_down(void **state)
{
    call_free(*state);
    free(*state);
    return 0;
}

void call_use(struct call *call, const struct prototype *prototype)
{
    free(call->plan);
    call->prototype = prototype;
    assert_null(plan_compile(prototype, call->convention, &call->limits, &call->plan));
}

void call_compile(struct call *call, const char *prototype)
{
    arena_reset(&call->arena);
    struct error *error = prototype_parse(prototype, call->model, &call->arena, &call->prototype);
    if (error)
        fail_msg("%s: %s", prototype, error_message(error));
    call_use(call, call->prototype);
}

const char *call_render(struct call *call, enum capture_phase phase, const uint8_t *payload,
                        size_t size)
{
    struct arena arena = {0};
    struct value result;
    struct payloads payloads = {(const uint8_t *)call->entry.bytes, payload, call->entry.size,
                                size};
    struct value_list list =
        phase == CAPTURE_ENTRY
            ? values_at_entry(call->prototype, payload, size, &arena)
            : values_at_return(call->prototype, &payloads, &arena, &result, NULL);
    call->text.size = 0;
    for (size_t i = 0; i < list.count; i++) {
        buffer_add_text(&call->text, i ? ", " : "");
        render_value(&list.items[i], &call->shown, &call->text);
    }
    if (phase == CAPTURE_RETURN) {
        buffer_add_text(&call->text, list.count ? " = " : "= ");
        render_value(&result, &call->shown, &call->text);
    }
    arena_free(&arena);
    return buffer_text(&call->text);
}

const char *call_capture(struct call *call, enum capture_phase phase)
{
    /* Spoil what the plan did not ask for, as an engine may. */
    struct capture_registers registers = call->registers;
    if (!(call->plan->needs[phase] & CAPTURE_NEEDS_VECTORS))
        memset(registers.vectors, 0xa5, sizeof registers.vectors);
    if (!(call->plan->needs[phase] & CAPTURE_NEEDS_EXTENDED))
        memset(registers.extended, 0xa5, sizeof registers.extended);
    for (size_t i = call->plan->kept_count; i < CAPTURE_KEPT; i++)
        call->kept.words[i] = 0xa5;

    size_t room = call->room ? call->room : call->plan->payload_max[phase];
    call->payload = alloc_resize(call->payload, room + 1, 1);
    call->payload[room] = 0xa5;
    call->run = (struct capture_run){&registers, &call->kept,   &call->memory.reader,
                                     read_errno, call->payload, .room = room};
    call->payload_size = capture_execute(call->plan, phase, &call->run);
    assert_true(call->payload_size <= room);
    assert_int_equal(call->payload[room], 0xa5);
    if (phase == CAPTURE_ENTRY) {
        call->entry.size = 0;
        buffer_add(&call->entry, call->payload, call->payload_size);
    }

    call_render(call, phase, call->payload, call->payload_size);
    if (call->run.failed) {
        const char *name = errno_name(call->run.error_number);
        buffer_add_format(&call->text, " %s", name ? name : "failed");
    }
    return buffer_text(&call->text);
}

const char *call_enter(struct call *call, const char *prototype, struct capture_registers registers)
{
    call_compile(call, prototype);
    call->registers = registers;
    return call_capture(call, CAPTURE_ENTRY);
}

const char *call_return(struct call *call, uint64_t result)
{
    call->registers = WORDS(result);
    return call_capture(call, CAPTURE_RETURN);
}

void *copy_before_hole(const void *bytes, size_t size)
{
    static char *hole;
    if (!hole) {
        size_t page = (size_t)getpagesize();
        char *start = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(start, page, PROT_READ | PROT_WRITE), 0);
        hole = start + page;
    }
    return memcpy(hole - size, bytes, size);
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    uint64_t number = hash_mix(hash_mix(0, ++*seed), 0);
    return bound ? number % bound : number;
}

void assert_printable(const char *text)
{
    for (; *text; text++)
        assert_in_range(*text, ' ', '~');
}
