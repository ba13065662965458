/* The containers of libstdc++, libc++, Go and Rust, known by their names and members. A converted
 * container keeps all its words as hidden fields, since they decide where it is passed. */
#include "proto/debug_types.h"

#include <dwarf.h>
#include <string.h>

enum { GO_KIND = 0x2900, GO_KIND_SLICE = 23, GO_KIND_STRING = 24, MAX_WORDS = 8 };

struct container {
    struct converter converter;
    const struct type_maker *maker;
    Dwarf_Die *die;
    const char *name;
    uint64_t size, word_size;
};

static bool is_named(const struct container *container, const char *prefix)
{
    return !strncmp(container->name, prefix, strlen(prefix));
}

/* Finds the word that has one of two names, and gives the type that it points to, if it does. */
static bool find_word(const struct container *container, const char *name, const char *other_name,
                      size_t *word, struct peeled *target)
{
    Dwarf_Die member;
    uint64_t offset = 0;
    if (!die_find_member(container->die, name, &member, &offset) &&
        !(other_name && die_find_member(container->die, other_name, &member, &offset)))
        return false;
    *word = offset / container->word_size;
    struct peeled pointer = die_type(&member);
    if (target)
        *target = pointer.tag == DW_TAG_pointer_type ? die_type(&pointer.die)
                                                     : (struct peeled){.tag = -1};
    return offset % container->word_size == 0 && offset < container->size && *word < MAX_WORDS;
}

static struct peeled first_template_argument(const struct container *container)
{
    for (Dwarf_Die child = {0}; die_next_child(container->die, &child);)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
            return die_type(&child);
    return (struct peeled){.tag = -1};
}

/* A row of words, of which only one is shown. */
static struct type *with_shown_word(const struct container *container, size_t count, size_t shown,
                                    const struct type *type)
{
    struct field fields[MAX_WORDS] = {0};
    if (count > MAX_WORDS || shown >= count || count * container->word_size > container->size)
        return NULL;
    for (size_t i = 0; i < count; i++)
        fields[i].type =
            i == shown ? type
                       : type_integer(container->maker, container->word_size, false, LENS_HIDE);
    struct type *row = type_struct(container->maker, fields, count, false);
    row->size = container->size;
    row->lens = LENS_INNER;
    return row;
}

static struct type *sequence(const struct container *container, size_t data, struct length length,
                             const struct type *element, bool is_text)
{
    size_t count = MIN(container->size / container->word_size, MAX_WORDS);
    if (!element || length.value >= count || length.value == data)
        return NULL;
    struct type *pointer =
        type_pointer(container->maker, type_array(container->maker, element, length,
                                                  is_text ? LENS_STRING : LENS_PLAIN));
    pointer->null_is_empty = true;
    return with_shown_word(container, count, data, pointer);
}

static struct length in_field(size_t word)
{
    return (struct length){LENGTH_FIELD, .value = word};
}

static bool is_byte(const struct type *type)
{
    return type && type->kind == TYPE_INTEGER && type->size == 1 &&
           (type->lens == LENS_CHAR || (type->lens == LENS_PLAIN && !type->is_signed));
}

/* C++. */

static struct type *cxx_text(const struct container *container, size_t data, size_t length,
                             const struct type *character)
{
    struct type *type = sequence(container, data, in_field(length), character, true);
    if (type) {
        type->lens = LENS_PLAIN;
        type->field_count = MAX(data, length) + 1;
    }
    return type;
}

/* The lowest bit tells a long string from one that follows its length in place. */
static struct type *libcxx_string(const struct container *container)
{
    const struct type_maker *maker = container->maker;
    struct type *variant =
        variant_new(maker, container->size, (struct discriminant){SELECTOR_TAG, 0, 1, 1}, 2);
    struct field fields[] = {
        {type_integer(maker, 1, false, LENS_HIDE), .bit_offset = 1, .bit_size = 7},
        {.type = type_array(maker, type_char(maker), in_field(0), LENS_STRING)},
    };
    const struct type *on_heap = cxx_text(container, 2, 1, type_char(maker));
    if (!on_heap)
        return NULL;
    variant_add(variant, type_struct(maker, fields, COUNT_OF(fields), false), 0, 0);
    variant_add(variant, on_heap, 1, 1);
    return variant;
}

static bool is_in_namespace(Dwarf_Die *die, const char *name)
{
    Dwarf_Die *scopes = NULL;
    bool is_in = dwarf_getscopes_die(die, &scopes) > 1 && !strcmp(die_name(&scopes[1]), name);
    free(scopes);
    return is_in;
}

/* Clang leaves out a class that the C++ library itself instantiates, or the one inside it. */
static struct type *declared_string(struct container *container)
{
    if (strcmp(container->name,
               "basic_string<char, std::char_traits<char>, std::allocator<char> >") == 0 &&
        is_in_namespace(container->die, "__cxx11")) {
        container->size = 2 * container->word_size + 16;
        return cxx_text(container, 0, 1, type_char(container->maker));
    }
    container->size = 3 * container->word_size;
    return is_named(container,
                    "basic_string<char, std::__1::char_traits<char>, std::__1::allocator<")
               ? libcxx_string(container)
               : NULL;
}

static struct type *cxx_string(struct container *container)
{
    size_t data, length;
    struct peeled character;
    if (dwarf_hasattr(container->die, DW_AT_declaration))
        return declared_string(container);
    if (is_named(container, "basic_string<char, std::__1::") &&
        container->size == 3 * container->word_size)
        return libcxx_string(container);
    if (!find_word(container, "_M_p", NULL, &data, NULL) &&
        find_word(container, "_M_string_length", NULL, &length, NULL))
        return declared_string(container);
    if ((!find_word(container, "_M_p", "_M_str", &data, &character) &&
         !find_word(container, "__data_", "__data", &data, &character)) ||
        (!find_word(container, "_M_string_length", "_M_len", &length, NULL) &&
         !find_word(container, "__size_", "__size", &length, NULL)))
        return NULL;
    const struct type *element = convert_element(container->converter, &character);
    return element && element->kind == TYPE_INTEGER && element->size <= sizeof(uint32_t)
               ? cxx_text(container, data, length, element)
               : NULL;
}

static struct type *cxx_sequence(const struct container *container)
{
    size_t data, end;
    struct peeled target;
    bool is_span = is_named(container, "span<");
    if (is_span ? !find_word(container, "_M_ptr", "__data", &data, &target) ||
                      !find_word(container, "_M_extent_value", "__size", &end, NULL)
                : !find_word(container, "_M_start", "__begin_", &data, &target) ||
                      !find_word(container, "_M_finish", "__end_", &end, NULL))
        return NULL;
    struct length length = in_field(end);
    length.is_end = !is_span;
    const struct type *element = convert_element(container->converter, &target);
    return sequence(container, data, length, element, element && element->lens == LENS_CHAR);
}

static struct type *cxx_optional(const struct container *container)
{
    Dwarf_Die member;
    uint64_t offset = 0;
    struct peeled argument = first_template_argument(container);
    if (!die_find_member(container->die, "_M_engaged", &member, &offset) &&
        !die_find_member(container->die, "__engaged_", &member, &offset))
        return NULL;
    struct converter converter = container->converter;
    converter.fields_left = converter.fields_left ? converter.fields_left : &(unsigned){512};
    const struct type *value = convert_type(converter, &argument);
    if (!value || !value->size || value->size > offset || offset >= container->size)
        return NULL;
    struct type *variant = variant_new(container->maker, container->size,
                                       (struct discriminant){SELECTOR_TAG, offset, 1, 8}, 2);
    variant_add(variant, variant_label(container->maker, "nullopt"), 0, 0);
    variant_add(variant, value, 1, 1);
    return variant;
}

static struct type *cxx_smart_pointer(const struct container *container)
{
    struct peeled argument = first_template_argument(container);
    size_t word = 0;
    if (is_named(container, "unique_ptr<")
            ? container->size != container->word_size || argument.tag < 0
            : !find_word(container, "_M_ptr", "__ptr_", &word, NULL))
        return NULL;
    const struct type *target = argument.tag > 0 && argument.tag != DW_TAG_array_type
                                    ? convert_element(container->converter, &argument)
                                    : NULL;
    return with_shown_word(container, container->size / container->word_size, word,
                           target ? type_pointer(container->maker, target)
                                  : type_address(container->maker));
}

static struct type *cxx_container(struct container *container)
{
    struct type *type = NULL;
    bool is_declared = dwarf_hasattr(container->die, DW_AT_declaration);
    if (is_named(container, "basic_string<") || is_named(container, "basic_string_view<"))
        type = cxx_string(container);
    else if (is_named(container, "vector<") || is_named(container, "span<"))
        type = cxx_sequence(container);
    else if (is_named(container, "optional<"))
        type = cxx_optional(container);
    else if (is_named(container, "unique_ptr<") || is_named(container, "shared_ptr<"))
        type = cxx_smart_pointer(container);
    if (type)
        type->by_reference = is_declared || die_passing(container->die) == PASSED_BY_REFERENCE;
    return type;
}

/* Go. */

/* What an interface holds has a type that only the running program knows. */
static struct type *go_interface(const struct container *container)
{
    const struct type_maker *maker = container->maker;
    struct field words[] = {{type_address(maker), .name = "type"},
                            {type_address(maker), .name = "data"}};
    struct discriminant tag = {SELECTOR_TAG, 0, container->word_size, 8 * container->word_size};
    if (container->size != 2 * container->word_size)
        return NULL;
    struct type *variant = variant_new(maker, container->size, tag, 2);
    variant_add(variant, type_address(maker), 0, 0);
    variant_add(variant, type_struct(maker, words, COUNT_OF(words), false), 0, UINT64_MAX);
    return variant;
}

static struct type *go_container(const struct container *container)
{
    uint64_t kind = die_number(container->die, GO_KIND, 0);
    size_t data, length;
    struct peeled target;
    if (!strcmp(container->name, "runtime.iface") || !strcmp(container->name, "runtime.eface"))
        return go_interface(container);
    if ((kind != GO_KIND_SLICE && kind != GO_KIND_STRING) ||
        !find_word(container, "str", "array", &data, &target) ||
        !find_word(container, "len", NULL, &length, NULL))
        return NULL;
    const struct type *element = convert_element(container->converter, &target);
    return sequence(container, data, in_field(length), element, is_byte(element));
}

/* Rust. */

static struct type *rust_container(const struct container *container)
{
    size_t data, length;
    struct peeled target;
    bool is_string = !strcmp(container->name, "String") || !strcmp(container->name, "PathBuf") ||
                     !strcmp(container->name, "OsString");
    if (is_string || is_named(container, "Vec<")) {
        if (!find_word(container, "pointer", NULL, &data, NULL) ||
            !find_word(container, "len", NULL, &length, NULL) ||
            container->size != 3 * container->word_size)
            return NULL;
        target = first_template_argument(container);
    } else if (find_word(container, "data_ptr", NULL, &data, &target) &&
               find_word(container, "length", NULL, &length, NULL) &&
               container->size == 2 * container->word_size && strpbrk(container->name, "&*<")) {
        const char *pointee = target.tag > 0 ? die_name(&target.die) : "";
        is_string =
            !strcmp(pointee, "Path") || !strcmp(pointee, "OsStr") || !strcmp(pointee, "CStr");
        if (!is_string && !strchr(container->name, '[') && strcmp(pointee, "u8") != 0)
            return NULL; /* a struct that ends in a slice */
    } else {
        return NULL;
    }
    const struct type *element =
        is_string ? type_char(container->maker) : convert_element(container->converter, &target);
    return sequence(container, data, in_field(length), element, is_byte(element));
}

const struct type *convert_container(struct converter converter, Dwarf_Die *die)
{
    struct container container = {converter,
                                  converter.maker,
                                  die,
                                  die_name(die),
                                  die_number(die, DW_AT_byte_size, 0),
                                  converter.maker->model->word_size};
    if (converter.in_union || container.size > TYPE_MAX_SIZE)
        return NULL;
    return converter.language == LANGUAGE_GO     ? go_container(&container)
           : converter.language == LANGUAGE_RUST ? rust_container(&container)
                                                 : cxx_container(&container);
}
