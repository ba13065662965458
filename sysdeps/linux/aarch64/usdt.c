/* Operands of USDT probes: 5, x0, w1, [sp, 12], [x0, #:lo12:name+8], [x1, w2, sxtw 3]. */
#include "sysdeps/aarch64/analysis.h"
#include "sysdeps/aarch64/instruction.h"
#include "sysdeps/aarch64/registers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME = 255 };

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

static bool parse_register(const char **text, const struct registers *registers, uint64_t *value)
{
    *value = 0;
    if (take(text, "xzr") || take(text, "wzr"))
        return true;
    if (take(text, "sp")) {
        *value = registers_stack(registers);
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
    *value = a64_register(registers, (unsigned)number) & (narrow ? UINT32_MAX : UINT64_MAX);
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

static bool parse_offset(const char **text, const struct registers *registers,
                         struct symbol_finder *symbols, uint64_t *offset)
{
    take(text, "#");
    if (take(text, ":lo12:"))
        return parse_low_bits(text, symbols, offset);
    if (!parse_register(text, registers, offset))
        return parse_number(text, offset);
    if (!take(text, ","))
        return true;
    if (take(text, "sxtw"))
        *offset = (uint64_t)(int32_t)*offset;
    else if (!take(text, "lsl") && !take(text, "uxtw") && !take(text, "sxtx"))
        return false;
    uint64_t shift;
    parse_number(text, &shift);
    *offset <<= shift % 64;
    return true;
}

bool a64_usdt_operand(const char *text, size_t size, const struct registers *registers,
                      struct memory_reader *memory, struct symbol_finder *symbols, uint64_t *value)
{
    if (!take(&text, "["))
        return (parse_register(&text, registers, value) || parse_number(&text, value)) && !*text;
    uint64_t base, offset = 0;
    *value = 0;
    return size <= sizeof *value && parse_register(&text, registers, &base) &&
           (!take(&text, ",") || parse_offset(&text, registers, symbols, &offset)) &&
           take(&text, "]") && !*text && memory_read_all(memory, base + offset, value, size);
}
