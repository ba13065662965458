/* Captures a call of printf whose format, arguments and memory are all the input, then decodes
 * the input itself as if it were a payload. */
#include "base/cursor.h"
#include "decode/render.h"
#include "plan/plan.h"
#include "proto/parse.h"

#include <stdio.h>

/* The format starts shortly before a page boundary. */
enum { FORMAT_ADDRESS = 0xff0 };

struct input {
    struct memory_reader reader;
    const uint8_t *bytes;
    size_t size;
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static size_t read_input(struct memory_reader *self, address_t from, void *to, size_t size)
{
    const struct input *input = CONTAINER_OF(self, struct input, reader);
    uint64_t offset = from - FORMAT_ADDRESS;
    if (offset >= input->size)
        return 0;
    size = MIN(size, input->size - offset);
    memcpy(to, input->bytes + offset, size);
    return size;
}

static void show(const struct prototype *prototype, enum capture_phase phase,
                 const uint8_t *payload, size_t size)
{
    struct arena arena = {0};
    struct buffer text = {0};
    struct value result;
    struct value_list list =
        phase == CAPTURE_ENTRY
            ? values_at_entry(prototype, payload, size, &arena)
            : values_at_return(prototype, &(struct payloads){payload, payload, size, size}, &arena,
                               &result, NULL);
    for (size_t i = 0; i < list.count; i++)
        render_value(&list.items[i], &(struct render_limits){.string = 100, .array = 100}, &text);
    for (size_t i = 0; i < text.size; i++)
        if (text.bytes[i] < ' ' || text.bytes[i] > '~')
            abort();
    buffer_free(&text);
    arena_free(&arena);
}

static const struct prototype *choose_prototype(unsigned choice)
{
    static const struct abi_model models[] = {{"narrow", 4, 4, 12, 4, true},
                                              {"wide", 8, 8, 16, 16, false}};
    static const char *const texts[] = {
        "int f(format)",
        "int f(+format)",
        "int f(format(string(uint*)))",
        "errno(int) f(+bytes[retval], format, format)",
        ("typedef node = struct;\n"
         "typedef node = struct(uchar, array(node*, elt1)*, node*, string[elt1], sockaddr[elt1]);\n"
         "void f(node*, string(ushort*), bitvec(array(char, zero)*), timespec*, sigset*, time, "
         "flags(A=1), ldouble*, format)"),
    };
    static struct arena arena;
    static const struct prototype *prototypes[COUNT_OF(models) * COUNT_OF(texts)];
    choice %= COUNT_OF(prototypes);
    struct error *error =
        prototypes[choice]
            ? NULL
            : prototype_parse(texts[choice / 2], &models[choice % 2], &arena, &prototypes[choice]);
    if (error) {
        fprintf(stderr, "%s\n", error_message(error));
        abort();
    }
    return prototypes[choice];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    const struct prototype *prototype = choose_prototype(cursor_integer(&cursor, 1));
    uint64_t rules = cursor_integer(&cursor, 1), shortage = cursor_integer(&cursor, 1);
    struct plan_limits limits = {cursor_integer(&cursor, 1), .array = rules >> 5};
    struct convention convention = convention_words;
    convention.variadic = (struct variadic_rules){rules & 1 ? 8 : 0, rules & 2 ? 8 : 0,
                                                  (rules & 4) != 0, (rules & 8) != 0};
    struct capture_plan *plan;
    if (plan_compile(prototype, &convention, &limits, &plan))
        abort();

    struct input input = {{read_input}, cursor.at, cursor.left};
    struct capture_registers registers = {.stack = FORMAT_ADDRESS + input.size / 2};
    for (size_t i = 0; i < CAPTURE_WORDS; i++)
        registers.words[i] = FORMAT_ADDRESS + i * i;
    read_input(&input.reader, registers.stack, registers.vectors, sizeof registers.vectors);

    struct capture_kept kept;
    for (enum capture_phase phase = CAPTURE_ENTRY; phase <= CAPTURE_RETURN; phase++) {
        size_t room = rules & 16 ? shortage : plan->payload_max[phase];
        struct capture_run run = {&registers, &kept, &input.reader,
                                  .payload = alloc_resize(NULL, MAX(room, 1), 1), .room = room};
        size_t written = capture_execute(plan, phase, &run);
        if (written > room)
            abort();
        show(prototype, phase, run.payload, written);
        show(prototype, phase, input.bytes, input.size);
        free(run.payload);
    }
    free(plan);
    return 0;
}
