#include "unit.h"

#include "proto/builtin.h"
#include "proto/codec.h"
#include "proto/group.h"
#include "proto/scope.h"
#include "support.h"

#include <stdio.h>

static const char *record_at(size_t index)
{
    return builtin_records + builtin_offsets[index];
}

static size_t name_length(const char *record)
{
    return strcspn(record + 1, " ");
}

static bool serves(const char *record, const struct abi_model *model)
{
    const char *abi = record + name_length(record) + 2;
    return *abi == '~' || !strncmp(abi, model->name, strlen(model->name));
}

static bool survives_encoding(const struct prototype *prototype, struct arena *arena)
{
    struct buffer bytes = {0};
    prototype_encode(prototype, &bytes);
    struct error *error = prototype_decode((uint8_t *)bytes.bytes, bytes.size, arena, &prototype);
    bool survives = !error;
    error_free(error);
    buffer_free(&bytes);
    return survives;
}

/* Each item gets a fresh scope, because none may depend on what was asked for before it. */
static void check_item(const char *record, const struct abi_model *model, struct messages *messages)
{
    struct arena arena = {0};
    struct scope scope = {
        .maker = {model, &arena}, .is_builtin = true, .reporter = &messages->reporter};
    size_t length = name_length(record), said = messages->text.size;
    bool is_good;
    if (*record == BUILTIN_TYPEDEF) {
        is_good = scope_typedef(&scope, record + 1, length);
    } else if (*record == BUILTIN_GROUP) {
        string_list members = {0};
        struct error *error =
            group_expand(NULL, 0, &scope, arena_substring(&arena, record + 1, length), &members);
        is_good = !error && members.count;
        error_free(error);
        VECTOR_FREE(&members);
    } else {
        const struct function *function = scope_function(&scope, record + 1, length);
        is_good = function && survives_encoding(function->prototype, &arena);
    }
    if (!is_good || messages->text.size > said)
        report(&messages->reporter, "    for %s in: %.200s", model->name, record + length + 2);
    scope_clear(&scope);
    arena_free(&arena);
}

TEST(every_item_parses_for_each_abi)
{
    const struct abi_model *models[] = {&model_64, &model_32};
    struct messages messages = messages_new();
    assert_true(builtin_count > 0);
    for (size_t model = 0; model < COUNT_OF(models); model++)
        for (size_t at = 0; at < builtin_count; at++)
            if (serves(record_at(at), models[model]))
                check_item(record_at(at), models[model], &messages);
    bool is_clean = !messages.text.size;
    (void)fputs(buffer_text(&messages.text), stderr);
    buffer_free(&messages.text);
    assert_true(is_clean);
}

TEST(no_name_is_defined_twice)
{
    size_t repeated = 0;
    for (size_t at = 1; at < builtin_count; at++) {
        const char *record = record_at(at), *abi = record + name_length(record) + 2;
        int length = (int)(strchr(abi, ' ') + 1 - record);
        if (!strncmp(record, record_at(at - 1), length)) {
            print_error("defined twice: %.*s\n", length - 1, record + 1);
            repeated++;
        }
    }
    assert_int_equal(repeated, 0);
}

TEST(a_name_is_found_only_whole)
{
    assert_non_null(builtin_find(BUILTIN_FUNCTION, "strlen!", 6, "x86_64"));
    assert_null(builtin_find(BUILTIN_FUNCTION, "strle", 5, "x86_64"));
    assert_null(builtin_find(BUILTIN_FUNCTION, "strlen ~", 8, "x86_64"));
    assert_null(builtin_find(BUILTIN_FUNCTION, "", 0, "x86_64"));
    assert_null(builtin_find(BUILTIN_TYPEDEF, "strlen", 6, "x86_64"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_item_parses_for_each_abi),
        cmocka_unit_test(no_name_is_defined_twice),
        cmocka_unit_test(a_name_is_found_only_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
