#include "header/declarations.h"

#include <ctype.h>

struct word {
    const char *text;
    size_t length; /* 0 at the end */
};

bool line_marker_read(const char *text, struct line_marker *marker)
{
    if (text[0] != '#' || text[1] != ' ' || !isdigit((unsigned char)text[2]))
        return false;
    char *rest;
    unsigned long line = strtoul(text + 2, &rest, 10);
    if (rest[0] != ' ' || rest[1] != '"')
        return false;
    *marker = (struct line_marker){line, rest + 2, strcspn(rest + 2, "\"\n")};
    return true;
}

/* `#pragma pack()` and `pack(pop)` end what any other form has begun. */
static void read_directive(struct declarations *declarations)
{
    static const char pack[] = "#pragma pack";
    const char *at = declarations->at;
    size_t length = strcspn(at, "\n");
    if (line_marker_read(at, &declarations->place))
        declarations->place.line--;
    else if (!strncmp(at, pack, strlen(pack)))
        declarations->is_packing = !memmem(at, length, "pop", 3) && !memmem(at, length, "()", 2);
    declarations->at += length;
}

static bool is_in_name(char c)
{
    return c & 0x80 || c == '_' || c == '$' || isalnum((unsigned char)c);
}

static struct word next_word(struct declarations *declarations)
{
    while (isspace((unsigned char)*declarations->at) || *declarations->at == '#') {
        if (*declarations->at == '#')
            read_directive(declarations);
        else
            declarations->place.line += *declarations->at++ == '\n';
    }
    const char *start = declarations->at, *at = start;
    if (*start == '"' || *start == '\'') {
        for (at++; *at && *at != '\n' && *at != *start; at++)
            at += at[0] == '\\' && at[1];
        at += *at == *start;
    } else if (is_in_name(*start)) {
        while (is_in_name(*at))
            at++;
    } else if (*start) {
        at += strncmp(start, "...", 3) ? 1 : 3;
    }
    declarations->at = at;
    return (struct word){start, at - start};
}

static bool is(struct word word, const char *text)
{
    return word.length == strlen(text) && !memcmp(word.text, text, word.length);
}

/* GNU C lets these words have two underscores before them, or on both sides. */
static bool is_gnu(struct word word, const char *text)
{
    if (word.length > 2 && !memcmp(word.text, "__", 2))
        word = (struct word){word.text + 2, word.length - 2};
    if (word.length > 2 && !memcmp(word.text + word.length - 2, "__", 2))
        word.length -= 2;
    return is(word, text);
}

static int nesting(struct word word)
{
    return word.length ? !!strchr("({[", *word.text) - !!strchr(")}]", *word.text) : 0;
}

static bool is_unusual(struct word attribute)
{
    static const char names[][18] = {
        "packed",     "aligned", "mode",       "vector_size",  "ext_vector_type",   "ms_abi",
        "regparm",    "stdcall", "fastcall",   "thiscall",     "transparent_union", "ms_struct",
        "vectorcall", "regcall", "sseregparm", "overloadable", "neon_vector_type"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_gnu(attribute, names[i]))
            return true;
    return false;
}

/* format(printf, 2, 3); the last number is 0 for a va_list. */
static void read_format(struct declarations ahead, struct declaration *declaration)
{
    struct word words[6];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = next_word(&ahead);
    if ((is_gnu(words[1], "printf") || is_gnu(words[1], "gnu_printf")) && !is(words[5], "0"))
        declaration->format = strtoul(words[3].text, NULL, 10);
}

/* Takes the parentheses of an attribute or an asm label. */
static void read_decoration(struct declarations *declarations, bool is_label)
{
    struct declaration *declaration = &declarations->current;
    int depth = 0;
    for (struct word word; (word = next_word(declarations)).length;) {
        if (is_label && *word.text == '"' && word.length >= 2)
            buffer_add(&declaration->symbol, word.text + 1, word.length - 2);
        if (!is_label && depth == 2 && is_gnu(word, "format"))
            read_format(*declarations, declaration);
        declaration->is_unusual |= !is_label && depth == 2 && is_unusual(word);
        depth += nesting(word);
        if (depth <= 0)
            return;
    }
}

static void skip_body(struct declarations *declarations)
{
    struct word word;
    for (int depth = 1; depth > 0 && (word = next_word(declarations)).length;)
        depth += nesting(word);
}

/* Stands after the '(' of an expression: (gint) 1, (unsigned int) (1 << 31) */
static bool skip_cast(struct declarations *declarations)
{
    struct declarations ahead = *declarations;
    struct word word = next_word(&ahead);
    while (is_in_name(*word.text) && !isdigit((unsigned char)*word.text))
        word = next_word(&ahead);
    struct declarations after = ahead;
    struct word operand = next_word(&ahead);
    if (!is(word, ")") || !(is_in_name(*operand.text) || is(operand, "(") || is(operand, "~")))
        return false;
    *declarations = after;
    return true;
}

static void add_word(struct declarations *declarations, struct word word)
{
    struct buffer *text = &declarations->current.text;
    if (name_map_get(&declarations->constant_types, word.text, word.length))
        buffer_add_text(text, "const ");
    if (*word.text == '\'' && word.length == 3)
        buffer_add_unsigned(text, (unsigned char)word.text[1]);
    else if (*word.text == '\'' || *word.text == '"')
        buffer_add_char(text, '?');
    else
        buffer_add(text, word.text, word.length);
    buffer_add_char(text, ' ');
}

/* typedef const char text; */
static void note_constant_type(struct declarations *declarations, struct word name)
{
    const char *text = buffer_text(&declarations->current.text);
    if (declarations->current.is_typedef && strstr(text, " const ") && !strpbrk(text, "*({[,"))
        name_map_put(&declarations->constant_types, name.text, name.length, declarations);
}

static bool is_expression(const struct declaration *declaration, struct word before)
{
    return declaration->body_start && before.length && strchr("=(|~+-<", *before.text);
}

struct declaration *declarations_next(struct declarations *declarations)
{
    struct declaration *declaration = &declarations->current;
    struct buffer *text = &declaration->text;
    *declaration = (struct declaration){*text, .symbol = declaration->symbol};
    text->size = declaration->symbol.size = 0;
    struct word word, before = {"", 0};
    for (int depth = 0; (word = next_word(declarations)).length;) {
        if (!text->size)
            declaration->place = declarations->place;
        if (is(word, "__attribute__") || is(word, "__attribute") ||
            (is_gnu(word, "asm") && !depth)) {
            read_decoration(declarations, is_gnu(word, "asm"));
            continue;
        }
        if (is(word, "__extension__") ||
            (is(word, "(") && is_expression(declaration, before) && skip_cast(declarations)))
            continue;
        bool is_definition = !depth && is(word, "{") && is(before, ")");
        if (is_definition)
            skip_body(declarations);
        if (is_definition || (!depth && is(word, ";"))) {
            note_constant_type(declarations, before);
            buffer_add_char(text, ';');
            return declaration;
        }
        declaration->is_typedef |= !depth && is(word, "typedef");
        declaration->is_static |= !depth && is(word, "static");
        declaration->is_unusual |= is(word, "{") && declarations->is_packing;
        if (!depth && is(word, "{") && !declaration->body_start)
            declaration->body_start = text->size;
        depth = MAX(depth + nesting(word), 0);
        add_word(declarations, word);
        if (!depth && is(word, "}") && !declaration->body_end)
            declaration->body_end = text->size;
        before = word;
    }
    return NULL;
}

void declarations_free(struct declarations *declarations)
{
    buffer_free(&declarations->current.text);
    buffer_free(&declarations->current.symbol);
    name_map_free(&declarations->constant_types);
}
