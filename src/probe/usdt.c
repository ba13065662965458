#include "probe/usdt.h"

#include "sysdeps/patch.h"

#include <string.h>

struct operand_text {
    char text[320];
    size_t size;
    bool is_signed, is_real;
};

static bool next_operand(const char **list, size_t word_size, struct operand_text *operand)
{
    const char *at = *list + strspn(*list, " ");
    if (!*at)
        return false;
    char *after;
    long size = strtol(at, &after, 10);
    bool is_real = *after == 'f';
    after += is_real;
    *operand = (struct operand_text){.size = word_size};
    if (*after == '@' && size >= -8 && size <= 8 && size) {
        operand->size = (size_t)labs(size);
        operand->is_signed = size < 0 && !is_real;
        operand->is_real = is_real && operand->size >= sizeof(float);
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
    static const struct type reals[] = {
        {TYPE_REAL, .size = 4, .alignment = 4, .format = REAL_BINARY32},
        {TYPE_REAL, .size = 8, .alignment = 8, .format = REAL_BINARY64},
    };
    struct parameter *parameters = arena_zeroed(arena, CAPTURE_WORDS * sizeof *parameters);
    struct prototype *prototype = ARENA_NEW(arena, struct prototype);
    *prototype = (struct prototype){.result = &nothing, .parameters = parameters, .model = model};
    struct operand_text operand;
    while (prototype->parameter_count < CAPTURE_WORDS &&
           next_operand(&operands, model->word_size, &operand))
        parameters[prototype->parameter_count++].type =
            operand.is_real ? &reals[operand.size > sizeof(float)] : &number;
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

bool usdt_parse_operands(const char *text, const struct module *module,
                         struct operand operands[CAPTURE_WORDS], size_t *count)
{
    struct module_symbols symbols = {{find_symbol}, module};
    struct operand_text next;
    for (*count = 0; *count < CAPTURE_WORDS && next_operand(&text, sizeof(address_t), &next);
         ++*count) {
        if (!patch_parse_operand(next.text, &symbols.finder, &operands[*count]))
            return false;
        operands[*count].size = (uint8_t)next.size;
        operands[*count].is_signed = next.is_signed;
    }
    return true;
}

bool usdt_arguments(const char *operands, struct address_space *space, const struct module *module,
                    const struct registers *registers, struct capture_registers *values)
{
    struct module_symbols symbols = {{find_symbol}, module};
    struct operand_text operand;
    *values = (struct capture_registers){0};
    for (size_t i = 0; i < CAPTURE_WORDS && next_operand(&operands, abi_word(space->abi), &operand);
         i++) {
        struct operand form = {.size = (uint8_t)operand.size, .is_signed = operand.is_signed};
        uint64_t value;
        if (space->abi->usdt_operand(operand.text, operand.size, registers, &space->memory.reader,
                                     &symbols.finder, &value))
            values->words[i] = operand_extend(&form, value);
        else
            values->stack |= UINT64_C(1) << i;
    }
    return !values->stack;
}
