#include "probe/addresses.h"

#include "elf/frames.h"
#include "sysdeps/moves.h"

static const struct elf_range *code_around(const struct module *module, address_t address)
{
    size_t count;
    const struct elf_range *ranges = elf_image_code(module->image, false, &count);
    for (size_t i = 0; i < count; i++)
        if (ranges[i].start <= address && address < ranges[i].end)
            return &ranges[i];
    return NULL;
}

/* The best name of the last function that starts at or before `address`. */
static const struct elf_symbol *symbol_before(const struct module *module, address_t address)
{
    size_t count;
    const struct elf_symbol *symbols = elf_functions(module->image, &count), *last = NULL;
    for (size_t i = 0; i < count && symbols[i].address <= address; i++)
        if (!last || symbols[i].address > last->address)
            last = &symbols[i];
    return last;
}

static struct code own_code(const struct module *module, address_t start, address_t end)
{
    struct code code = module_code(module, start + module->bias, end - start);
    code.address = start;
    return code;
}

/* The cold part of a function has an unwind table of its own, which starts with a frame. */
static bool has_no_frame(const struct module *module, const struct abi *abi, address_t address)
{
    const struct register_map *map = &abi->moves->registers;
    struct elf_frame_rule rule = {.frame_register = map->frame_pointer};
    return elf_frame_rule(module->image, address, &rule) && !rule.needs_expression &&
           !rule.is_outermost && rule.cfa_register == map->stack_pointer &&
           rule.cfa_offset == map->return_address_size;
}

static bool is_called(const struct abi *abi, struct code code, address_t address)
{
    bool is_call = false;
    while (!is_call && abi->moves->find_transfer(&code, address, &is_call))
        continue;
    return is_call;
}

struct error *address_examine(const struct module *module, const struct abi *abi, address_t address,
                              struct addressed *found)
{
    const struct elf_range *section = code_around(module, address);
    if (!section)
        return error_new("%s has no code there; give an address as objdump -d shows it",
                         module->name);
    struct elf_range unwound;
    const struct elf_symbol *symbol = symbol_before(module, address);
    bool has_table = elf_image_unwind_range(module->image, address, &unwound);
    address_t start = MAX(has_table ? unwound.start : section->start, symbol ? symbol->address : 0);

    struct code code = own_code(module, start, section->end);
    struct moves moves;
    while (code.address <= address && abi->moves->decode(&code, &moves) &&
           code.address + moves.length <= address)
        code = code_skip(&code, moves.length);
    if (code.address != address)
        return error_new("no instruction of %s starts there; the one before is at %#llx",
                         module->name, (unsigned long long)code.address);

    *found = (struct addressed){.symbol.address = address};
    if (symbol && symbol->address == address) {
        *found = (struct addressed){*symbol, true};
    } else if (has_table) {
        found->is_entry = address == unwound.start && has_no_frame(module, abi, address);
        found->symbol.size = found->is_entry ? unwound.end - address : 0;
    } else {
        found->is_entry = is_called(abi, own_code(module, section->start, section->end), address);
    }
    return NULL;
}
