/* Operands of USDT probes, in AT&T syntax: $5, %eax, -8(%rbp), 8+name(%rip), (%rax,%rdx,8). */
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
static bool parse_register(const char **text, const struct registers *registers, uint64_t *value)
{
    if (**text != '%')
        return false;
    const char *name = *text + 1;
    size_t length = name_length(name);
    *text = name + length;
    *value = 0;
    if (length == 3 && !strncmp(name, "rip", length))
        return true;
    for (ZydisRegister each = ZYDIS_REGISTER_AL; each <= ZYDIS_REGISTER_R15; each++) {
        const char *spelling = ZydisRegisterGetString(each);
        if (strlen(spelling) == length && !strncmp(spelling, name, length)) {
            *value = x86_register(registers, (unsigned)instruction_register_number(each));
            if (each >= ZYDIS_REGISTER_AH && each <= ZYDIS_REGISTER_BH)
                *value >>= 8;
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

static bool parse_address(const char *text, const struct registers *registers,
                          struct symbol_finder *symbols, address_t *address)
{
    uint64_t base = 0, index = 0;
    if (!parse_sum(&text, symbols, address))
        return false;
    if (!*text++)
        return true;
    if (*text != ',' && !parse_register(&text, registers, &base))
        return false;
    if (*text == ',') {
        text++;
        if (!parse_register(&text, registers, &index))
            return false;
        if (*text == ',')
            index *= strtoull(text + 1, NULL, 10);
    }
    *address += base + index;
    return strchr(text, ')') != NULL;
}

bool x86_usdt_operand(const char *text, size_t size, const struct registers *registers,
                      struct memory_reader *memory, struct symbol_finder *symbols, uint64_t *value)
{
    if (*text == '%')
        return strcmp(text, "%rip") != 0 && parse_register(&text, registers, value) && !*text;
    if (*text == '$') {
        text++;
        return *text && parse_sum(&text, symbols, value) && !*text;
    }
    address_t address;
    *value = 0;
    return size <= sizeof *value && parse_address(text, registers, symbols, &address) &&
           memory_read_all(memory, address, value, size);
}
