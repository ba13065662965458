#include "base/buffer.h"
#include "base/demangle.h"
#include "unit.h"

static void check(const char *name, bool with_parameters, const char *expected)
{
    char *text = demangle(name, with_parameters);
    assert_string_equal(text ? text : "NULL", expected);
    free(text);
}

TEST(each_mangling_is_read)
{
    check("_ZN3geo4areaEi", true, "geo::area(int)");
    check("_ZN3geo4areaEi", false, "geo::area");
    check("_Z1fIJilEEvDpT_", true, "void f<int, long>(int, long)");
    check("_ZN3app5parse17h0123456789abcdefE", true, "app::parse");
    check("_RNvCs1234_3app5parse", true, "app::parse");
    check("i", true, "NULL");
    check("", true, "NULL");
    check("_Z", true, "NULL");
}

/* Each level is a template of the level before it, twice. */
static void check_doubling(const char *start)
{
    struct buffer name = {0};
    buffer_add_text(&name, start);
    for (int level = 0; level < 60; level++)
        buffer_add_text(&name, "1AI");
    buffer_add_text(&name, "1BE");
    for (int level = 60; level < 119; level++) {
        const char *digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
        buffer_add_format(&name, "S%c%c_E", digits[level / 36], digits[level % 36]);
    }
    check(buffer_text(&name), true, "NULL");
    buffer_free(&name);
}

TEST(huge_names_are_refused)
{
    check_doubling("_Z1f");
    check_doubling("_Z1fDp");

    struct buffer name = {0};
    buffer_add_text(&name, "_Z1f");
    buffer_add_repeated(&name, 'P', 1000000);
    buffer_add_char(&name, 'i');
    check(buffer_text(&name), true, "NULL");
    buffer_free(&name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mangling_is_read),
        cmocka_unit_test(huge_names_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
