#include "header/guess.h"

#include <string.h>

static bool is_one_of(const char *name, const char *list)
{
    size_t length = strlen(name);
    for (; *list; list += strcspn(list, " "), list += *list == ' ')
        if (!strncasecmp(list, name, length) && (!list[length] || list[length] == ' '))
            return true;
    return false;
}

/* In `const char *name, size_t size` the size is of something else. */
static bool is_length_of(const struct parameter *length, const struct parameter *text)
{
    const struct type *type = length->type;
    if (type->kind != TYPE_INTEGER || type->lens != LENS_PLAIN || type->size < sizeof(int32_t))
        return false;
    const char *own = text->name ? text->name : "", *name = length->name;
    if (!name)
        return text->type->target->target->lens != LENS_CHAR && type->size >= text->type->size;
    bool is_named_after = *own && !strncasecmp(name, own, strlen(own));
    if (is_named_after) {
        name += strlen(own);
        name += *name == '_';
    }
    bool is_buffer = is_one_of(own, "buf buffer data d in input mem bytes chunk src msg ptr");
    return is_one_of(name, "len length nbytes n_bytes") ||
           ((is_named_after || is_buffer) && is_one_of(name, "l n sz size count cnt num dlen"));
}

/* Bytes of a known number may hold zeroes, but a negative length stands for "up to the zero". */
static const struct type *bounded(const struct type_maker *maker, const struct type *character,
                                  const struct type *length, size_t index)
{
    bool until_zero = length->is_signed || character->lens == LENS_CHAR;
    return type_pointer(maker,
                        type_array(maker, character,
                                   (struct length){LENGTH_PARAMETER, until_zero, .value = index},
                                   LENS_STRING));
}

static bool is_text(const struct type *type)
{
    return type->kind == TYPE_POINTER && type->target->lens == LENS_STRING &&
           type->target->length.source == LENGTH_NONE;
}

/* A result of `char *` or `xmlChar *` is text, and one of `unsigned char *` a digest or a key. */
static bool returns_text(const struct type *type, const char *spelling)
{
    return type->target->kind == TYPE_INTEGER && type->target->size == 1 &&
           strcasestr(spelling, "char") && !strstr(spelling, "unsigned") &&
           !strcasestr(spelling, "uchar") && !strstr(spelling, "u_char");
}

const struct prototype *guess_pointers(const struct type_maker *maker,
                                       const struct prototype *declared, const char *result_text,
                                       unsigned format)
{
    struct prototype *prototype = arena_copy(maker->arena, declared, sizeof *declared);
    size_t count = declared->parameter_count;
    struct parameter *parameters =
        arena_copy(maker->arena, declared->parameters, count * sizeof *parameters);
    prototype->parameters = parameters;
    for (size_t i = 0; i < count; i++) {
        struct parameter *parameter = &parameters[i];
        parameter->is_format = i + 1 == format && format == count && is_text(parameter->type);
        if (parameter->type->kind == TYPE_POINTER && !is_text(parameter->type))
            parameter->type = type_address(maker);
        else if (is_text(parameter->type) && i + 1 < count &&
                 is_length_of(parameter + 1, parameter))
            parameter->type =
                bounded(maker, parameter->type->target->target, parameter[1].type, i + 1);
    }
    const struct type *result = declared->result;
    if (result->kind == TYPE_POINTER && !is_text(result))
        prototype->result = returns_text(result, result_text) ? type_string(maker, result->target)
                                                              : type_address(maker);
    return prototype;
}
