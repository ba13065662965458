#include "probe/usdt.h"

#include <string.h>

struct operand {
    char text[320];
    size_t size;
    bool is_signed;
};

static bool next_operand(const char **list, size_t word_size, struct operand *operand)
{
    const char *at = *list + strspn(*list, " ");
    if (!*at)
        return false;
    char *after;
    long size = strtol(at, &after, 10);
    after += *after == 'f';
    *operand = (struct operand){.size = word_size};
    if (*after == '@' && size && labs(size) <= 8) {
        operand->size = (size_t)labs(size);
        operand->is_signed = size < 0;
        at = after + 1;
    }
    /* An operand in brackets may hold spaces. */
    size_t length = *at == '[' ? strcspn(at, "]") : 0;
    length += strcspn(at + length, " ");
    memcpy(operand->text, at, MIN(length, sizeof operand->text - 1));
    *list = at + length;
    return true;
}

const struct prototype *usdt_prototype(const char *operands, const struct abi_model *model,
                                       struct arena *arena)
{
    static const struct type nothing = {.kind = TYPE_VOID, .alignment = 1};
    static const struct type number = {
        .kind = TYPE_INTEGER, .lens = LENS_GUESS, .size = 8, .alignment = 8, .is_signed = true};
    struct parameter *parameters = arena_zeroed(arena, CAPTURE_WORDS * sizeof *parameters);
    struct prototype *prototype = ARENA_NEW(arena, struct prototype);
    *prototype = (struct prototype){.result = &nothing, .parameters = parameters, .model = model};
    struct operand operand;
    while (prototype->parameter_count < CAPTURE_WORDS &&
           next_operand(&operands, model->word_size, &operand))
        parameters[prototype->parameter_count++].type = &number;
    return prototype;
}

struct module_symbols {
    struct symbol_finder finder;
    const struct module *module;
};

static address_t find_symbol(struct symbol_finder *finder, const char *name)
{
    const struct module *module = CONTAINER_OF(finder, struct module_symbols, finder)->module;
    struct elf_symbol symbol;
    return elf_find_symbol(module->image, name, true, &symbol) ? symbol.address + module->bias : 0;
}

bool usdt_arguments(const char *operands, struct address_space *space, const struct module *module,
                    const struct registers *registers, uint64_t words[CAPTURE_WORDS])
{
    struct module_symbols symbols = {{find_symbol}, module};
    struct operand operand;
    for (size_t i = 0; i < CAPTURE_WORDS && next_operand(&operands, abi_word(space->abi), &operand);
         i++) {
        uint64_t value;
        if (!space->abi->usdt_operand(operand.text, operand.size, registers, &space->memory.reader,
                                      &symbols.finder, &value))
            return false;
        unsigned unused = 64 - 8 * (unsigned)operand.size;
        value <<= unused;
        words[i] = operand.is_signed ? (uint64_t)((int64_t)value >> unused) : value >> unused;
    }
    return true;
}
