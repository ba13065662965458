/* Takes its input both as a prototype file and as an encoded prototype. Whatever is accepted must
 * come back unchanged from the codec, and damaged encodings of it must do no harm. */
#include "proto/codec.h"
#include "proto/items.h"
#include "proto/text.h"

static const struct abi_model models[] = {{"x86_64", 8, 8, 16, 16, true},
                                          {"i386", 4, 4, 12, 4, true}};

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_round_trip(const struct prototype *prototype, struct arena *arena)
{
    struct buffer first = {0}, second = {0};
    prototype_encode(prototype, &first);
    require(!prototype_decode((uint8_t *)first.bytes, first.size, arena, &prototype));
    prototype_encode(prototype, &second);
    require(first.size == second.size && !memcmp(first.bytes, second.bytes, first.size));
    buffer_free(&first);
    buffer_free(&second);
}

static void try_encoding(const void *bytes, size_t size, struct arena *arena)
{
    const struct prototype *prototype;
    struct error *error = prototype_decode(bytes, size, arena, &prototype);
    if (!error)
        check_round_trip(prototype, arena);
    error_free(error);
}

static void try_damaged(const struct prototype *prototype, uint64_t random, struct arena *arena)
{
    struct buffer bytes = {0};
    prototype_encode(prototype, &bytes);
    for (int round = 0; round < 3; round++) {
        random = hash_mix(random, round);
        bytes.bytes[(random >> 8) % bytes.size] = (char)(random % 18);
        try_encoding(bytes.bytes, bytes.size, arena);
    }
    buffer_free(&bytes);
}

static void require_plain_line(struct reporter *self __attribute__((unused)), const char *message)
{
    for (; *message; message++)
        require(*message >= ' ' && *message <= '~');
}

static void try_file(struct buffer *text, struct arena *arena)
{
    struct reporter reporter = {require_plain_line};
    struct scope builtin = {.maker = {&models[text->size % 2], arena}, .is_builtin = true};
    struct scope scope = {.maker = builtin.maker, .outer = &builtin};
    struct item_source source = {
        .name = "input", .text = text->bytes, .size = text->size, .reporter = &reporter};
    const struct prototype *prototype = items_parse(&scope, &source);
    if (prototype) {
        check_round_trip(prototype, arena);
        try_damaged(prototype, hash_bytes(text->bytes, text->size), arena);
    }
    const struct type *type;
    error_free(items_parse_type(&scope, buffer_text(text), &type));
    scope_clear(&scope);
    scope_clear(&builtin);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct arena arena = {0};
    struct buffer text = {0};
    try_encoding(bytes, size, &arena);
    buffer_add(&text, bytes, size);
    struct error *error = text_normalize(&text);
    if (!error)
        try_file(&text, &arena);
    error_free(error);
    buffer_free(&text);
    arena_free(&arena);
    return 0;
}
