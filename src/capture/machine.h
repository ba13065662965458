/* The state of one run of the interpreter, and what its parts share. */
#pragma once

#include "capture/code.h"

/* The smallest page of any machine. */
enum { MACHINE_PAGE = 4096 };

typedef uint64_t __attribute__((aligned(1), may_alias)) loose_uint64;
typedef uint32_t __attribute__((aligned(1), may_alias)) loose_uint32;

/* Whoever starts an item sees to it that there is room for one head. */
struct machine {
    struct capture_run *run;
    const struct capture_program *program;
    uint8_t *at, *end;
    address_t readable_page;
    uint32_t depth;
    uint32_t items_left;
    bool is_shallow;       /* pointers are not followed */
    uint64_t result_taken; /* by the arrays that share it */
};

/* Where a value is. Local ones are in the interpreter's own memory: they came in registers. */
struct spot {
    address_t address;
    bool is_local;
};

static inline struct spot spot_local(const void *bytes)
{
    return (struct spot){(uintptr_t)bytes, true};
}

static inline struct spot spot_remote(address_t address)
{
    return (struct spot){address, false};
}

static inline struct spot spot_after(struct spot spot, uint64_t offset)
{
    return (struct spot){spot.address + offset, spot.is_local};
}

static inline size_t machine_room(const struct machine *machine)
{
    return (size_t)(machine->end - machine->at);
}

static inline unsigned head_width(uint64_t number)
{
    return number ? (unsigned)(71 - __builtin_clzll(number)) / 8 : 0;
}

static inline void machine_put(struct machine *machine, enum payload_tag tag, uint64_t number)
{
    uint8_t *at = machine->at;
    unsigned width = head_width(number);
    at[0] = (uint8_t)(tag << 4 | width);
    *(loose_uint64 *)(at + 1) = number;
    machine->at = at + 1 + width;
}

static inline void machine_put_integer(struct machine *machine, enum payload_tag tag,
                                       uint64_t value, bool is_signed)
{
    bool is_negative = is_signed && (int64_t)value < 0;
    machine_put(machine, is_negative ? PAYLOAD_NEGATIVE : tag, is_negative ? ~value : value);
}

/* Rewrites a head, at its width, with a number that fits it. */
static inline void head_amend(uint8_t *head, enum payload_tag tag, uint64_t number)
{
    unsigned width = head[0] & 15;
    head[0] = (uint8_t)(tag << 4 | width);
    for (unsigned i = 1; i <= width; i++, number >>= 8)
        head[i] = (uint8_t)number;
}

static inline uint64_t integer_extend(struct capture_integer integer, uint64_t raw)
{
    unsigned spare = 64 - integer.bits;
    raw = raw >> integer.shift << spare;
    return integer.is_signed ? (uint64_t)((int64_t)raw >> spare) : raw >> spare;
}

static inline void copy_bytes(uint8_t *to, const uint8_t *from, size_t size)
{
    size_t done = 0;
    for (; done + 8 <= size; done += 8)
        *(loose_uint64 *)(to + done) = *(const loose_uint64 *)(from + done);
    for (; done < size; done++)
        to[done] = from[done];
}

/* Returns how many bytes could be read. */
static inline size_t machine_read(struct machine *machine, struct spot from, void *to, size_t size)
{
    if (from.is_local) {
        copy_bytes(to, (const uint8_t *)(uintptr_t)from.address, size);
        return size;
    }
    struct memory_reader *memory = machine->run->memory;
    return memory->read(memory, from.address, to, size);
}

/* An unsigned integer of at most 8 bytes. */
static inline bool machine_load(struct machine *machine, struct spot from, size_t size,
                                uint64_t *value)
{
    if (from.is_local && size == 8) {
        *value = *(const loose_uint64 *)(uintptr_t)from.address;
        return true;
    }
    if (from.is_local && size == 4) {
        *value = *(const loose_uint32 *)(uintptr_t)from.address;
        return true;
    }
    *value = 0;
    return machine_read(machine, from, value, size) == size;
}

static inline bool machine_load_pointer(struct machine *machine, struct spot from,
                                        address_t *address)
{
    return machine_load(machine, from, machine->program->word_size, address);
}

static inline size_t bytes_left_in_page(address_t address)
{
    return MACHINE_PAGE - address % MACHINE_PAGE;
}

static inline size_t find_zero_byte(const uint8_t *bytes, size_t at, size_t end)
{
    for (; at + 8 <= end; at += 8) {
        uint64_t word = *(const loose_uint64 *)(bytes + at);
        uint64_t zeroes = (word - 0x0101010101010101U) & ~word & 0x8080808080808080U;
        if (zeroes)
            return at + (size_t)__builtin_ctzll(zeroes) / 8;
    }
    while (at < end && bytes[at])
        at++;
    return at;
}

/* source.c */

/* A value that is in pieces is put together in `gathered`. */
bool machine_locate(struct machine *machine, const struct capture_source *source, uint8_t *gathered,
                    struct spot *spot);
bool machine_integer_at(struct machine *machine, struct spot spot, struct capture_integer integer,
                        uint64_t *value);
bool machine_integer_from(struct machine *machine, const struct capture_source *source,
                          struct capture_integer integer, uint64_t *value);

/* bytes.c */

struct byte_run {
    uint64_t count; /* of elements; UINT64_MAX if only a zero ends them */
    uint32_t limit;
    uint32_t element_size;
    bool until_zero;
};

/* These write nothing, and return false, if not even one element can be read. */
bool machine_put_bytes(struct machine *machine, struct spot spot, const struct byte_run *run);
bool machine_put_sockaddr(struct machine *machine, struct spot spot, uint64_t size);

/* Writes an item whatever `address` is. */
void machine_put_string(struct machine *machine, address_t address, const struct byte_run *run);

/* names.c. These write what goes before the value's item, or nothing. */
void machine_put_descriptor_name(struct machine *machine, uint64_t fd);
void machine_put_stream_name(struct machine *machine, address_t stream);

/* walk.c */
void machine_put_value(struct machine *machine, const struct capture_node *node, struct spot spot);

/* format.c */
void machine_put_format(struct machine *machine, address_t format, const struct capture_step *step);
