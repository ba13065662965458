/* Makes types and lays them out. Private to this module. */
#pragma once

#include "base/arena.h"
#include "proto/type.h"

struct type_maker {
    const struct abi_model *model;
    struct arena *arena;
};

struct type *type_copy(const struct type_maker *maker, const struct type *type);
struct type *type_void(const struct type_maker *maker);
struct type *type_integer(const struct type_maker *maker, uint32_t size, bool is_signed,
                          enum lens lens);
struct type *type_real(const struct type_maker *maker, enum real_format format);
struct type *type_long_double(const struct type_maker *maker);
struct type *type_complex(const struct type_maker *maker, const struct type *real);
struct type *type_pointer(const struct type_maker *maker, const struct type *target);
struct type *type_address(const struct type_maker *maker);
struct type *type_char(const struct type_maker *maker);

/* The caller has made sure of type_array_fits(). */
struct type *type_array(const struct type_maker *maker, const struct type *element,
                        struct length length, enum lens lens);
bool type_array_fits(const struct type *element, struct length length);

/* A pointer to characters that end at a zero. */
struct type *type_string(const struct type_maker *maker, const struct type *character);

/* Copies `fields` and gives them offsets. NULL if the result would exceed TYPE_MAX_SIZE. */
struct type *type_struct(const struct type_maker *maker, const struct field *fields, size_t count,
                         bool is_union);
struct type *type_pair(const struct type_maker *maker, const struct type *half, enum lens lens);

/* A struct that is only declared counts as void, so that a pointer to it is an address, until
 * type_define() fills in both it and the copies that type_with_lens() has made of it. */
struct type *type_declare(const struct type_maker *maker);
void type_define(const struct type *declared, const struct type *definition);

/* These take only types that this file has made. */
bool type_is_only_declared(const struct type *type);
bool type_is_declared_by(const struct type *type, const struct type_maker *maker);
struct type *type_with_lens(const struct type_maker *maker, const struct type *type,
                            enum lens lens);

static inline uint64_t type_cut(const struct type *integer, uint64_t value)
{
    return integer->size < 8 ? value & ((UINT64_C(1) << 8 * integer->size) - 1) : value;
}

static inline bool type_is_string(const struct type *type)
{
    return type->kind == TYPE_POINTER && type->target->lens == LENS_STRING &&
           type->target->target->size == 1;
}
