/* Operands of USDT probes: 5, x0, w1, [sp, 12], [x0, #:lo12:name+8], [x1, w2, sxtw 3]. */
#include "sysdeps/aarch64/analysis.h"
#include "sysdeps/aarch64/instruction.h"
#include "sysdeps/aarch64/registers.h"
#include "sysdeps/patch.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME = 255, MAX_SHIFT = 4, STACK_POINTER = 31 };

static bool take(const char **text, const char *word)
{
    const char *at = *text + strspn(*text, " ");
    if (strncmp(at, word, strlen(word)) != 0)
        return false;
    *text = at + strlen(word);
    return true;
}

static bool parse_number(const char **text, uint64_t *value)
{
    char *end;
    take(text, "#");
    *value = strtoull(*text, &end, 0);
    bool found = end != *text;
    *text = end;
    return found;
}

static bool parse_register(const char **text, struct operand_term *term)
{
    if (take(text, "xzr") || take(text, "wzr"))
        return true;
    if (take(text, "sp")) {
        *term = (struct operand_term){.number = STACK_POINTER, .factor = 1};
        return true;
    }
    const char *at = *text;
    bool narrow = take(&at, "w");
    if ((!narrow && !take(&at, "x")) || !isdigit((unsigned char)*at))
        return false;
    char *end;
    unsigned long number = strtoul(at, &end, 10);
    if (number > A64_LINK)
        return false;
    *text = end;
    *term = (struct operand_term){.number = (uint8_t)number, .is_narrow = narrow, .factor = 1};
    return true;
}

/* What is left of a symbol's address after its page, which the base register holds. */
static bool parse_low_bits(const char **text, struct symbol_finder *symbols, uint64_t *offset)
{
    char name[MAX_NAME + 1] = "";
    size_t length = strcspn(*text, "+-] ");
    if (length > MAX_NAME)
        return false;
    memcpy(name, *text, length);
    *text += length;
    uint64_t address = symbols->find(symbols, name), addend;
    parse_number(text, &addend);
    *offset = (address + addend) % A64_PAGE;
    return address != 0;
}

static bool parse_offset(const char **text, struct symbol_finder *symbols, struct operand *operand)
{
    struct operand_term *index = &operand->terms[1];
    take(text, "#");
    if (take(text, ":lo12:"))
        return parse_low_bits(text, symbols, &operand->constant);
    if (!parse_register(text, index))
        return parse_number(text, &operand->constant);
    if (!take(text, ","))
        return true;
    if (take(text, "sxtw"))
        index->is_narrow = index->is_signed = true;
    else if (!take(text, "lsl") && !take(text, "uxtw") && !take(text, "sxtx"))
        return false;
    uint64_t shift;
    parse_number(text, &shift);
    index->factor <<= MIN(shift, MAX_SHIFT);
    return shift <= MAX_SHIFT;
}

bool patch_parse_operand(const char *text, struct symbol_finder *symbols, struct operand *operand)
{
    *operand = (struct operand){.is_in_memory = take(&text, "[")};
    if (!operand->is_in_memory)
        return (parse_register(&text, operand->terms) || parse_number(&text, &operand->constant)) &&
               !*text;
    return parse_register(&text, operand->terms) &&
           (!take(&text, ",") || parse_offset(&text, symbols, operand)) && take(&text, "]") &&
           !*text;
}

bool a64_usdt_operand(const char *text, size_t size, const struct registers *registers,
                      struct memory_reader *memory, struct symbol_finder *symbols, uint64_t *value)
{
    struct operand operand;
    uint64_t values[OPERAND_REGISTERS];
    memcpy(values, registers->raw, sizeof values); /* x0 to x30, and sp */
    return patch_parse_operand(text, symbols, &operand) &&
           operand_evaluate(&operand, size, values, memory, value);
}
