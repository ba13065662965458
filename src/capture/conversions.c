#include "capture/conversions.h"

enum { INT_SIZE = 4, DOUBLE_SIZE = 8, LONG_DOUBLE_SIZE = 16, NO_POSITION = 0 };

struct scanner {
    struct machine *machine;
    struct conversions *conversions;
    address_t next;
    uint32_t left;
    uint32_t unnumbered; /* arguments taken without n$ */
    uint64_t named;      /* a bit for each argument */
    uint8_t character_size;
    uint8_t stored; /* conversions of scanf that count in its result */
    uint8_t at, size;
    uint8_t current; /* 0 at the end, for good */
    uint8_t chunk[48];
};

struct modifier {
    unsigned integer_size;
    bool is_long, is_long_double;
};

/* Leaves one byte for each wide character. Those past 255 mean nothing in a conversion. */
static void narrow_chunk(struct scanner *scanner)
{
    scanner->size /= scanner->character_size;
    for (unsigned i = 0; i < scanner->size; i++) {
        const uint8_t *character = scanner->chunk + i * scanner->character_size;
        uint8_t high = 0;
        for (unsigned byte = 1; byte < scanner->character_size; byte++)
            /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it has been read */
            high |= character[byte];
        scanner->chunk[i] = high ? '?' : character[0];
    }
}

static void refill(struct scanner *scanner)
{
    size_t width = scanner->character_size;
    size_t size = MIN(sizeof scanner->chunk, MAX(bytes_left_in_page(scanner->next), width));
    size = MIN(size, scanner->left) & -width;
    if (size)
        size = machine_read(scanner->machine, spot_remote(scanner->next), scanner->chunk, size);
    size &= -width;
    if (!size) {
        scanner->conversions->cut = scanner->left < FORMAT_MAX_SIZE;
        scanner->chunk[0] = 0;
    }
    scanner->next += size;
    scanner->left -= size;
    scanner->size = (uint8_t)size;
    scanner->at = 0;
    if (width > 1)
        narrow_chunk(scanner);
}

static inline void advance(struct scanner *scanner)
{
    if (!scanner->current)
        return;
    if (UNLIKELY(scanner->at == scanner->size))
        refill(scanner);
    scanner->current = scanner->chunk[scanner->at++];
}

static bool accept(struct scanner *scanner, char c)
{
    if (scanner->current != (uint8_t)c)
        return false;
    advance(scanner);
    return true;
}

static int32_t scan_number(struct scanner *scanner)
{
    int64_t number = 0;
    for (; scanner->current >= '0' && scanner->current <= '9'; advance(scanner))
        number = MIN(number * 10 + (scanner->current - '0'), INT32_MAX);
    return (int32_t)number;
}

/* Digits that no `$` follows are flags and a width, which do not matter. */
static int32_t scan_position(struct scanner *scanner)
{
    int32_t number = scan_number(scanner);
    return accept(scanner, '$') ? number : NO_POSITION;
}

/* The first conversion to name an argument decides how it is shown. Returns its index. */
static uint32_t name_argument(struct scanner *scanner, int32_t position, uint8_t code,
                              int32_t precision)
{
    struct conversions *conversions = scanner->conversions;
    uint32_t index = position == NO_POSITION ? scanner->unnumbered++ : (uint32_t)position - 1;
    if (index >= PAYLOAD_MAX_CONVERSIONS) {
        conversions->cut = true;
        return PAYLOAD_MAX_CONVERSIONS;
    }

    /* Like glibc, take an argument that is skipped for an int. */
    for (; conversions->count < index; conversions->count++) {
        conversions->codes[conversions->count] = conversion_code(STYLE_SIGNED, INT_SIZE);
        conversions->precisions[conversions->count] = PRECISION_NONE;
    }
    conversions->count = MAX(conversions->count, index + 1);

    if (!(scanner->named >> index & 1)) {
        scanner->named |= UINT64_C(1) << index;
        conversions->codes[index] = code;
        conversions->precisions[index] = precision;
    }
    return index;
}

/* A width or a precision. */
static int32_t scan_amount(struct scanner *scanner)
{
    if (!accept(scanner, '*'))
        return scan_number(scanner);
    uint32_t index = name_argument(scanner, scan_position(scanner),
                                   conversion_code(STYLE_SIGNED, INT_SIZE), PRECISION_NONE);
    return PRECISION_IN_FIRST_ARGUMENT - (int32_t)index;
}

static bool is_flag(uint8_t c)
{
    return c == '-' || c == '+' || c == ' ' || c == '#' || c == '0' || c == '\'' || c == 'I';
}

/* C23's wN and wfN. glibc's fast types are words, but for the narrowest and the widest. */
static unsigned scan_exact_size(struct scanner *scanner, unsigned word_size)
{
    bool is_fast = accept(scanner, 'f');
    int32_t bits = scan_number(scanner);
    if (bits == 8 || bits == 64)
        return (unsigned)bits / 8;
    return is_fast ? word_size : bits == 16 ? 2 : INT_SIZE;
}

static struct modifier scan_modifier(struct scanner *scanner)
{
    unsigned word_size = scanner->machine->program->word_size;
    if (accept(scanner, 'h'))
        return (struct modifier){.integer_size = accept(scanner, 'h') ? 1 : 2};
    if (accept(scanner, 'l')) {
        bool twice = accept(scanner, 'l');
        return (struct modifier){twice ? 8 : word_size, .is_long = true, .is_long_double = twice};
    }
    if (accept(scanner, 'L') || accept(scanner, 'q'))
        return (struct modifier){.integer_size = 8, .is_long_double = true};
    if (accept(scanner, 'j'))
        return (struct modifier){.integer_size = 8};
    if (accept(scanner, 'z') || accept(scanner, 'Z') || accept(scanner, 't'))
        return (struct modifier){.integer_size = word_size};
    if (accept(scanner, 'w'))
        return (struct modifier){.integer_size = scan_exact_size(scanner, word_size)};
    return (struct modifier){.integer_size = INT_SIZE};
}

/* Negative if the conversion takes no argument. */
static int code_of(uint8_t letter, struct modifier modifier, unsigned word_size)
{
    unsigned size = modifier.integer_size;
    bool is_wide = modifier.is_long || letter == 'C' || letter == 'S';
    switch (letter) {
    case 'd':
    case 'i':
        return conversion_code(size == 1 ? STYLE_CHAR : STYLE_SIGNED, size);
    case 'u':
        return conversion_code(STYLE_UNSIGNED, size);
    case 'x':
    case 'X':
        return conversion_code(STYLE_HEX, size);
    case 'o':
        return conversion_code(STYLE_OCT, size);
    case 'b':
    case 'B':
        return conversion_code(STYLE_BIN, size);
    case 'c':
    case 'C':
        return conversion_code(STYLE_CHAR, is_wide ? CAPTURE_WIDE_SIZE : 1);
    case 's':
    case 'S':
        return conversion_code(STYLE_STRING, is_wide ? CAPTURE_WIDE_SIZE : 1);
    case 'p':
    case 'n':
        return conversion_code(STYLE_ADDRESS, word_size);
    default:
        letter |= 'a' - 'A';
        if (letter != 'a' && (letter < 'e' || letter > 'g'))
            return -1;
        return conversion_code(STYLE_REAL,
                               modifier.is_long_double ? LONG_DOUBLE_SIZE : DOUBLE_SIZE);
    }
}

static void scan_conversion(struct scanner *scanner)
{
    int32_t position = scan_position(scanner);
    while (is_flag(scanner->current))
        advance(scanner);
    scan_amount(scanner);
    int32_t precision = accept(scanner, '.') ? scan_amount(scanner) : PRECISION_NONE;
    struct modifier modifier = scan_modifier(scanner);
    int code = code_of(scanner->current, modifier, scanner->machine->program->word_size);
    if (code >= 0)
        name_argument(scanner, position, (uint8_t)code, precision);
    advance(scanner);
}

static void skip_set(struct scanner *scanner)
{
    advance(scanner);
    accept(scanner, '^');
    accept(scanner, ']');
    while (scanner->current && scanner->current != ']')
        advance(scanner);
}

static void scan_input_conversion(struct scanner *scanner)
{
    int32_t width = scan_number(scanner), position = NO_POSITION;
    if (accept(scanner, '$')) {
        position = width;
        width = 0;
    }
    bool is_skipped = accept(scanner, '*');
    accept(scanner, '\'');
    int32_t later_width = scan_number(scanner);
    width = MIN(MAX(MAX(width, later_width), 1), SCAN_MAX_WIDTH);
    int32_t traits = accept(scanner, 'm') ? SCAN_ALLOCATES : 0;
    struct modifier modifier = scan_modifier(scanner);
    uint8_t letter = scanner->current;
    bool is_characters = (letter | ('a' - 'A')) == 'c' && (width > 1 || traits);
    if (letter == '[')
        skip_set(scanner);
    int code = code_of(letter == '[' || is_characters ? 's'
                       : letter == 'n'                ? 'd'
                                                      : letter,
                       modifier, scanner->machine->program->word_size);
    advance(scanner);
    if (code < 0 || is_skipped)
        return;
    enum payload_style style = conversion_style((uint8_t)code);
    if (style == STYLE_REAL && !modifier.is_long && !modifier.is_long_double)
        code = conversion_code(STYLE_REAL, sizeof(float));
    else if (style == STYLE_CHAR && (letter == 'd' || letter == 'i'))
        code = conversion_code(STYLE_SIGNED, 1);

    /* The result does not tell whether a %n was reached, unless a later value was stored. */
    int32_t rank = MIN(scanner->stored + 1, SCAN_RANK_MASK);
    if (letter != 'n')
        scanner->stored = (uint8_t)rank;
    traits |= rank | (is_characters ? width << SCAN_WIDTH_SHIFT : 0);
    name_argument(scanner, position, (uint8_t)code, traits);
}

void conversions_scan(struct machine *machine, address_t format, uint32_t character_size,
                      bool is_scanf, struct conversions *conversions)
{
    conversions->count = 0;
    conversions->cut = false;
    if (!format)
        return;

    /* Field by field, because clearing the chunk could become a call of memset. */
    struct scanner scanner;
    scanner.machine = machine;
    scanner.conversions = conversions;
    scanner.character_size = (uint8_t)character_size;
    scanner.next = format;
    scanner.left = FORMAT_MAX_SIZE;
    scanner.named = scanner.unnumbered = scanner.stored = 0;
    refill(&scanner);
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): refill() has filled it */
    scanner.current = scanner.chunk[scanner.at++];

    while (scanner.current) {
        bool is_percent = scanner.current == '%';
        advance(&scanner);
        if (is_percent && is_scanf)
            scan_input_conversion(&scanner);
        else if (is_percent)
            scan_conversion(&scanner);
    }
}
