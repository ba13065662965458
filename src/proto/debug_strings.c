#include "proto/debug.h"

#include <dwarf.h>
#include <string.h>

/* Classes that begin with two words: a pointer to characters, and their number. */
static const struct string_class {
    char name[24], length_member[17];
    uint8_t length_word;
    bool by_reference;
} classes[] = {
    {"basic_string<char,", "_M_string_length", 1, true},
    {"basic_string_view<char,", "_M_len", 0, false},
    {"basic_string_view<char,", "__size_", 1, false},
};

static bool is_instance(Dwarf_Die *die, const struct string_class *class, uint64_t word_size)
{
    if (strncmp(die_name(die), class->name, strlen(class->name)) != 0)
        return false;
    /* With an allocator that has state, the pointer is not the first word. */
    for (Dwarf_Die child = {0}; die_next_child(die, &child);)
        if (die_is_field(&child) && !strcmp(die_name(&child), class->length_member))
            return die_number(&child, DW_AT_data_member_location, UINT64_MAX) ==
                   class->length_word * word_size;
    return false;
}

const struct type *debug_string_class(const struct type_maker *maker, Dwarf_Die *die)
{
    uint64_t word_size = maker->model->word_size, size = die_number(die, DW_AT_byte_size, 0);
    if (size < 2 * word_size || size > TYPE_MAX_SIZE)
        return NULL;
    for (const struct string_class *class = classes; class < classes + COUNT_OF(classes);
         class ++) {
        if (!is_instance(die, class, word_size))
            continue;
        struct length length = {LENGTH_FIELD, false, class->length_word, 0};
        struct field fields[2] = {0};
        fields[class->length_word].type = type_integer(maker, word_size, false, LENS_HIDE);
        fields[!class->length_word].type =
            type_pointer(maker, type_array(maker, type_char(maker), length, LENS_STRING));
        struct type *type = type_struct(maker, fields, COUNT_OF(fields), false);
        type->size = size;
        type->by_reference = class->by_reference;
        return type;
    }
    return NULL;
}
