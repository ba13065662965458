#include "recorder/locations.h"

#include "elf/debug.h"
#include "record/definition.h"

#include <string.h>

/* The module's name follows. */
struct request {
    struct elf_image *image;
    address_t own_address;
    uint32_t flags, manner;
};

void location_request_write(const struct module *module, address_t address, uint32_t flags,
                            uint32_t manner, struct buffer *out)
{
    struct request request = {image_store_lend_twin(module->file), address - module->bias, flags,
                              manner};
    buffer_add(out, &request, sizeof request);
    buffer_add(out, module->name, strlen(module->name) + 1);
}

const struct record *location_answer(const struct record *request, struct reporter *reporter,
                                     struct buffer *out)
{
    struct request asked;
    memcpy(&asked, request->payload, sizeof asked);
    struct location_definition location = {.module = (const char *)request->payload + sizeof asked,
                                           .flags = asked.flags};
    struct elf_position found[COUNT_OF(location.positions)] = {{"", "", 0, 0}};
    address_t start = 0;
    location.count = 1;
    if (asked.image) {
        elf_image_set_reporter(asked.image, reporter);
        address_t call = asked.own_address - !(asked.manner & LOCATE_INSTRUCTION);
        location.count = asked.manner & LOCATE_BRIEFLY
                             ? elf_describe_briefly(asked.image, call, found, &start)
                             : elf_describe(asked.image, call, found, COUNT_OF(found), &start);
    }
    location.offset = asked.own_address - start;
    for (size_t i = 0; i < location.count; i++)
        location.positions[i] = (struct source_position){found[i].function, found[i].file,
                                                         found[i].line, found[i].column};
    out->size = 0;
    buffer_add(out, request, sizeof *request);
    location_definition_write(&location, out);
    struct record *answer = (struct record *)out->bytes;
    answer->kind = RECORD_LOCATION;
    answer->size = (uint32_t)out->size;
    return answer;
}
