#include "proto/parser.h"

enum { WORD = 0, SIGNED = true, UNSIGNED = false, SOCKET_ADDRESS_SIZE = 128, SIGNAL_SET_SIZE = 8 };

struct integer_word {
    char name[14];
    uint8_t size;
    bool is_signed;
    uint8_t lens;
};

static const struct integer_word classic_integers[] = {
    {"int", 4, SIGNED, LENS_PLAIN},     {"uint", 4, UNSIGNED, LENS_PLAIN},
    {"long", WORD, SIGNED, LENS_PLAIN}, {"ulong", WORD, UNSIGNED, LENS_PLAIN},
    {"char", 1, SIGNED, LENS_CHAR},     {"itn", 4, SIGNED, LENS_PLAIN},
    {"short", 2, SIGNED, LENS_PLAIN},   {"ushort", 2, UNSIGNED, LENS_PLAIN},
    {"llong", 8, SIGNED, LENS_PLAIN},   {"ullong", 8, UNSIGNED, LENS_PLAIN},
    {"oct", 4, SIGNED, LENS_OCT},       {"octal", 4, SIGNED, LENS_OCT},
};

static const struct integer_word added_integers[] = {
    {"size_t", WORD, UNSIGNED, LENS_PLAIN},     {"ssize_t", WORD, SIGNED, LENS_PLAIN},
    {"uchar", 1, UNSIGNED, LENS_PLAIN},         {"schar", 1, SIGNED, LENS_PLAIN},
    {"off_t", WORD, SIGNED, LENS_PLAIN},        {"off64_t", 8, SIGNED, LENS_PLAIN},
    {"ptrdiff_t", WORD, SIGNED, LENS_PLAIN},    {"intptr_t", WORD, SIGNED, LENS_PLAIN},
    {"uintptr_t", WORD, UNSIGNED, LENS_PLAIN},  {"intmax_t", 8, SIGNED, LENS_PLAIN},
    {"uintmax_t", 8, UNSIGNED, LENS_PLAIN},     {"pid_t", 4, SIGNED, LENS_PLAIN},
    {"uid_t", 4, UNSIGNED, LENS_PLAIN},         {"gid_t", 4, UNSIGNED, LENS_PLAIN},
    {"mode_t", 4, UNSIGNED, LENS_OCT},          {"time_t", WORD, SIGNED, LENS_PLAIN},
    {"socklen_t", 4, UNSIGNED, LENS_PLAIN},     {"wchar_t", 4, SIGNED, LENS_CHAR},
    {"signal", 4, SIGNED, LENS_SIGNAL},         {"time", WORD, SIGNED, LENS_TIME},
    {"bool", 1, UNSIGNED, LENS_BOOL},           {"_Bool", 1, UNSIGNED, LENS_BOOL},
    {"wint_t", 4, UNSIGNED, LENS_CHAR},         {"char16_t", 2, UNSIGNED, LENS_CHAR},
    {"char32_t", 4, UNSIGNED, LENS_CHAR},       {"useconds_t", 4, UNSIGNED, LENS_PLAIN},
    {"clockid_t", 4, SIGNED, LENS_PLAIN},       {"clock_t", WORD, SIGNED, LENS_PLAIN},
    {"dev_t", 8, UNSIGNED, LENS_PLAIN},         {"ino_t", WORD, UNSIGNED, LENS_PLAIN},
    {"id_t", 4, UNSIGNED, LENS_PLAIN},          {"key_t", 4, SIGNED, LENS_PLAIN},
    {"nfds_t", WORD, UNSIGNED, LENS_PLAIN},     {"pthread_t", WORD, UNSIGNED, LENS_HEX},
    {"pthread_key_t", 4, UNSIGNED, LENS_PLAIN}, {"wait_status", 4, SIGNED, LENS_WAIT_STATUS},
};

static const struct type *find_integer(const struct type_maker *maker, const struct token *word,
                                       const struct integer_word *table, size_t count)
{
    for (const struct integer_word *entry = table; entry < table + count; entry++)
        if (token_is(word, entry->name))
            return type_integer(maker, entry->size == WORD ? maker->model->word_size : entry->size,
                                entry->is_signed, entry->lens);
    return NULL;
}

/* int8 to uint128_t */
static const struct type *fixed_width(const struct type_maker *maker, struct token word)
{
    if (word.length > 2 && !memcmp(word.text + word.length - 2, "_t", 2))
        word.length -= 2;
    uint64_t bits;
    bool is_signed = token_is_numbered(&word, "int", &bits);
    if (!is_signed && !token_is_numbered(&word, "uint", &bits))
        return NULL;
    if (bits < 8 || bits > 128 || (bits & (bits - 1)))
        return NULL;
    return type_integer(maker, bits / 8, is_signed, LENS_PLAIN);
}

const struct type *word_bounded_string(const struct type_maker *maker, struct length length)
{
    length.value = MIN(length.value, TYPE_MAX_SIZE);
    return type_pointer(maker, type_array(maker, type_char(maker), length, LENS_STRING));
}

const struct type *word_path(const struct type_maker *maker, struct length length)
{
    const struct type *pointer = word_bounded_string(maker, length);
    ((struct type *)pointer->target)->is_path = true;
    return pointer;
}

const struct type *word_bytes_as(const struct type_maker *maker, struct length length,
                                 enum lens lens)
{
    const struct type *byte = type_integer(maker, 1, UNSIGNED, LENS_PLAIN);
    length.value = MIN(length.value, TYPE_MAX_SIZE);
    return type_pointer(maker, type_array(maker, byte, length, lens));
}

static const struct type *nameable(const struct type_maker *maker, const struct type *plain)
{
    struct type *type = type_copy(maker, plain);
    type->is_stream = type->kind == TYPE_POINTER;
    type->is_descriptor = type->kind == TYPE_INTEGER;
    return type;
}

const struct type *word_classic_type(const struct type_maker *maker, const struct token *word)
{
    uint64_t number;
    if (token_is(word, "void"))
        return type_void(maker);
    if (token_is(word, "addr"))
        return type_address(maker);
    if (token_is(word, "file"))
        return nameable(maker, type_address(maker));
    if (token_is(word, "string"))
        return type_string(maker, type_char(maker));
    if (token_is(word, "float"))
        return type_real(maker, REAL_BINARY32);
    if (token_is(word, "double"))
        return type_real(maker, REAL_BINARY64);
    if (token_is_numbered(word, "string", &number))
        return word_bounded_string(
            maker, number ? (struct length){LENGTH_PARAMETER, true, .value = number - 1}
                          : (struct length){LENGTH_RESULT, .until_zero = true});
    return find_integer(maker, word, classic_integers, COUNT_OF(classic_integers));
}

static const struct type *added_aggregate(const struct type_maker *maker, const struct token *word)
{
    uint32_t word_size = maker->model->word_size;
    if (token_is(word, "timespec"))
        return type_pair(maker, type_integer(maker, word_size, SIGNED, LENS_PLAIN), LENS_TIMESPEC);
    if (token_is(word, "timespec64"))
        return type_pair(maker, type_integer(maker, 8, SIGNED, LENS_PLAIN), LENS_TIMESPEC);
    if (token_is(word, "timeval"))
        return type_pair(maker, type_integer(maker, word_size, SIGNED, LENS_PLAIN), LENS_TIMEVAL);
    if (token_is(word, "sockaddr") || token_is(word, "CONST_SOCKADDR_ARG"))
        return word_bytes_as(maker, (struct length){LENGTH_CONSTANT, .value = SOCKET_ADDRESS_SIZE},
                             LENS_SOCKADDR);
    if (token_is(word, "path"))
        return word_path(maker, (struct length){.until_zero = true});
    if (!token_is(word, "sigset"))
        return NULL;
    struct type *set =
        type_array(maker, type_integer(maker, 1, UNSIGNED, LENS_PLAIN),
                   (struct length){LENGTH_CONSTANT, .value = SIGNAL_SET_SIZE}, LENS_SIGSET);
    set->alignment = word_size;
    return set;
}

const struct type *word_added_type(const struct type_maker *maker, const struct token *word)
{
    if (token_is(word, "descriptor"))
        return nameable(maker, type_integer(maker, sizeof(int32_t), SIGNED, LENS_PLAIN));
    if (token_is(word, "ldouble"))
        return type_long_double(maker);
    if (token_is(word, "float128") || token_is(word, "_Float128"))
        return type_real(maker, REAL_BINARY128);
    if (token_is(word, "va_list") || token_is(word, "gnuc_va_list") ||
        token_is(word, "builtin_va_list") || token_is(word, "locale_t") ||
        token_is(word, "SOCKADDR_ARG") || token_is(word, "compar_fn_t") ||
        token_is(word, "sighandler_t"))
        return type_address(maker);
    const struct type *type = find_integer(maker, word, added_integers, COUNT_OF(added_integers));
    if (!type)
        type = fixed_width(maker, *word);
    return type ? type : added_aggregate(maker, word);
}
