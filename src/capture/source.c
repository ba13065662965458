/* Finds values in registers, kept words and the stack. */
#include "capture/machine.h"

bool machine_locate(struct machine *machine, const struct capture_source *source, uint8_t *gathered,
                    struct spot *spot)
{
    const uint8_t *registers = (const uint8_t *)machine->run->registers;
    if (source->kind == SOURCE_REGISTERS) {
        *spot = spot_local(registers + source->offset);
    } else if (source->kind == SOURCE_KEPT) {
        *spot = spot_local((const uint8_t *)machine->run->kept + source->offset);
    } else if (source->kind == SOURCE_STACK) {
        *spot = spot_remote(machine->run->registers->stack + source->offset);
    } else if (source->kind == SOURCE_PIECES) {
        for (size_t i = 0; i < SOURCE_MAX_SIZE; i += 8)
            *(loose_uint64 *)(gathered + i) = 0;
        for (size_t i = 0; i < source->piece_count; i++) {
            const struct capture_piece *piece = &source->pieces[i];
            address_t on_stack = machine->run->registers->stack + piece->from - PIECE_ON_STACK;
            if (piece->from < PIECE_ON_STACK)
                copy_bytes(gathered + piece->to, registers + piece->from, piece->size);
            else if (machine_read(machine, spot_remote(on_stack), gathered + piece->to,
                                  piece->size) < piece->size)
                return false;
        }
        *spot = spot_local(gathered);
    } else if (source->kind == SOURCE_IMMEDIATE) {
        *spot = spot_local(source->immediate);
    } else {
        return false;
    }

    if (!source->holds_address)
        return true;
    address_t address;
    bool found = machine_load_pointer(machine, *spot, &address);
    *spot = spot_remote(address);
    return found;
}

bool machine_integer_at(struct machine *machine, struct spot spot, struct capture_integer integer,
                        uint64_t *value)
{
    if (!integer.size)
        return false;
    if (integer.behind_pointer) {
        address_t address;
        if (!machine_load_pointer(machine, spot, &address) || !address)
            return false;
        spot = spot_remote(address);
    }
    if (!machine_load(machine, spot, integer.size, value))
        return false;
    *value = integer_extend(integer, *value);
    return true;
}

bool machine_integer_from(struct machine *machine, const struct capture_source *source,
                          struct capture_integer integer, uint64_t *value)
{
    uint8_t gathered[SOURCE_MAX_SIZE];
    struct spot spot;
    return machine_locate(machine, source, gathered, &spot) &&
           machine_integer_at(machine, spot, integer, value);
}
