/* Operands of USDT probes, in AT&T syntax: $5, %eax, -8(%rbp), 8+name(%rip), (%rax,%rdx,8). */
#include "sysdeps/patch.h"
#include "sysdeps/x86/analysis.h"
#include "sysdeps/x86/instruction.h"
#include "sysdeps/x86/registers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME = 255 };

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '.')
        length++;
    return length;
}

/* The instruction pointer counts as 0: the symbol before it gives the whole address. */
static bool parse_register(const char **text, struct operand_term *term)
{
    if (**text != '%')
        return false;
    const char *name = *text + 1;
    size_t length = name_length(name);
    *text = name + length;
    if (length == 3 && !strncmp(name, "rip", length))
        return true;
    for (ZydisRegister each = ZYDIS_REGISTER_AL; each <= ZYDIS_REGISTER_R15; each++) {
        const char *spelling = ZydisRegisterGetString(each);
        if (strlen(spelling) == length && !strncmp(spelling, name, length)) {
            bool is_high = each >= ZYDIS_REGISTER_AH && each <= ZYDIS_REGISTER_BH;
            *term = (struct operand_term){.number = (uint8_t)instruction_register_number(each),
                                          .shift = is_high ? 8 : 0,
                                          .factor = 1};
            return true;
        }
    }
    return false;
}

/* Numbers and symbols, joined by + and -. */
static bool parse_sum(const char **text, struct symbol_finder *symbols, uint64_t *sum)
{
    for (*sum = 0; **text && **text != '(';) {
        bool negative = **text == '-';
        *text += negative || **text == '+';
        size_t length = name_length(*text);
        char name[MAX_NAME + 1];
        if (length == 0 || length > MAX_NAME)
            return false;
        memcpy(name, *text, length);
        name[length] = '\0';
        *text += length;
        bool is_number = isdigit((unsigned char)name[0]);
        uint64_t term = is_number ? strtoull(name, NULL, 0) : symbols->find(symbols, name);
        if (!is_number && !term)
            return false;
        *sum += negative ? -term : term;
    }
    return true;
}

static bool parse_address(const char *text, struct symbol_finder *symbols, struct operand *operand)
{
    struct operand_term *base = &operand->terms[0], *index = &operand->terms[1];
    if (!parse_sum(&text, symbols, &operand->constant))
        return false;
    if (!*text++)
        return true;
    if (*text != ',' && !parse_register(&text, base))
        return false;
    if (*text == ',') {
        text++;
        if (!parse_register(&text, index))
            return false;
        if (*text == ',')
            index->factor *= (uint32_t)strtoul(text + 1, NULL, 10);
    }
    return strchr(text, ')') != NULL;
}

bool patch_parse_operand(const char *text, struct symbol_finder *symbols, struct operand *operand)
{
    *operand = (struct operand){0};
    if (*text == '%')
        return strcmp(text, "%rip") != 0 && parse_register(&text, operand->terms) && !*text;
    if (*text == '$') {
        text++;
        return *text && parse_sum(&text, symbols, &operand->constant) && !*text;
    }
    operand->is_in_memory = true;
    return parse_address(text, symbols, operand);
}

bool x86_usdt_operand(const char *text, size_t size, const struct registers *registers,
                      struct memory_reader *memory, struct symbol_finder *symbols, uint64_t *value)
{
    struct operand operand;
    uint64_t values[OPERAND_REGISTERS];
    for (unsigned number = 0; number < OPERAND_REGISTERS; number++)
        values[number] = x86_register(registers, number);
    return patch_parse_operand(text, symbols, &operand) &&
           operand_evaluate(&operand, size, values, memory, value);
}
