#include "base/buffer.h"
#include "filter/filter.h"
#include "unit.h"

#include <unistd.h>

static const struct filter_module boat = {"boat", "/no-such/boat", true};
static const struct filter_module sail = {"libsail.so.1", "/no-such/x86-gnu/libsail.so.1.4", false};

static bool selects(struct filter *filter, const struct filter_module *module, const char *symbol)
{
    struct filter_view *view = filter_view_new(filter, module);
    bool selected = view && filter_view_selects(view, symbol);
    filter_view_free(view);
    return selected;
}

static struct filter *parse(const char *text)
{
    struct filter *filter = filter_new();
    filter_match_demangled(filter);
    struct error *error = filter_add(filter, text);
    assert_string_equal(error ? error_message(error) : "", "");
    return filter;
}

TEST(symbols_are_told_apart)
{
    static const struct {
        const char *text, *selected, *left;
    } cases[] = {
        {"hoist", "hoist", "hoists"},
        {"+hoist", "hoist", "reef"},
        {"-hoist", "reef", "hoist"},
        {"!a,b", "c", "b"},
        {"a, b", "b", "c"},
        {"a*-ab*+abc", "abc", "abd"},
        {"[a-c]?", "bx", "dx"},
        {"[!a][^b][[:digit:]]", "ba1", "ab1"},
        {"a\\-b", "a-b", "a"},
        {"/sail_\\(up\\|down\\)/", "sail_down", "sail_upper"},
        {"/^a[b-d]\\{1,2\\}$/-ab", "acd", "ab"},
        {"/.*17h[0-9a-f]\\{16\\}E/", "_ZN1a17h0123456789abcdefE", "_ZN1a17h0E"},
        {"/a+b/", "a+b", "aab"},
        {"/a\\|ab/", "ab", "b"},
        {"/h.*@libs.*/", "hoist", "reef"},
        {"/h.*/@/libs.*/", "hoist", "reef"},
        {"a@MAIN+b", "b", "a"},
        {"a@libsail.so.1-b+c@libsail.so", "a", "c"},
        {"a@/no-such/x86-gnu/*+b@/no-such/b*", "a", "b"},
        {"@libsail*-/r.*/", "hoist", "reef"},
        {"ruby:gc__*", "ruby:gc__mark", "python:gc__start"},
        {"main.(*T).Run", "main.(*T).Run", "main.Run"},
        {"app::parse*", "_ZN3app10parse_lineEPKc", "_ZN3app3runEv"},
        {"app::f(int, long)+x", "_ZN3app1fEil", "_ZN3app1fEi"},
        {"app::*-app::f", "_ZN3app1gEv", "_ZN3app1fEi"},
        {"A::operator+", "_ZN1AplEi", "_ZN1AmiEi"},
        {"A::operator->-x", "_ZN1AptEv", "_ZN1AmiEi"},
        {"A::operator[]", "_ZN1AixEi", "_ZN1AclEi"},
        {"A::operator()(int)", "_ZN1AclEi", "_ZN1AclEv"},
        {"operator new", "_Znwm", "_Znam"},
        {"f<int, -1>()", "_Z1fIiLin1EEvv", "_Z1fIiLi1EEvv"},
        {"app::name", "_ZN3app4nameB5cxx11Ev", "_ZN3app5namesEv"},
        {"app::name[abi:cxx11]()", "_ZN3app4nameB5cxx11Ev", "_ZN3app4nameEv"},
        {"std::terminate", "_ZSt9terminatev", "terminate"},
        {"app::parse", "_ZN3app5parse17h0123456789abcdefE", "parse"},
        {"app::parse", "_RNvCs1234_3app5parse", "_RNvCs1234_3app3run"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct filter *filter = parse(cases[i].text);
        if (!selects(filter, &sail, cases[i].selected) || selects(filter, &sail, cases[i].left))
            fail_msg("%s", cases[i].text);
        filter_free(filter);
    }
}

TEST(signs_inside_library_names_stay)
{
    static const char *const cases[][2] = {
        {"a@libstdc++*-b", "libstdc++.so.6"}, {"a@libstdc++.so.6+c", "libstdc++.so.6"},
        {"a@libglib-2*", "libglib-2.0.so.0"}, {"@ld-linux-x86-64.so.2-b", "ld-linux-x86-64.so.2"},
        {"@libx*-b@libx.so", "libx.so"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct filter *filter = parse(cases[i][0]);
        struct filter_module module = {cases[i][1], "/no-such", false};
        if (!selects(filter, &module, "a") || selects(filter, &module, "b"))
            fail_msg("%s", cases[i][0]);
        filter_free(filter);
    }
}

TEST(errors_name_the_column)
{
    static const char *const cases[][2] = {
        {"a+/bc", "column 3: the regular expression needs a closing"},
        {"/a/b", "column 4: expected"},
        {"a@b@c", "column 4: a rule has only one"},
        {"ab[c", "column 3: '[' is not closed"},
        {"a\\", "column 2: nothing follows"},
        {"a,", "column 3: a comma"},
        {"/\\(a/", "column 2: bad regular expression"},
        {"/\\(a\\)\\1/", "column 7: back-references"},
        {"/\\(a\\{99\\}\\)\\{99\\}/", "too complex"},
        {"/.*a.\\{30\\}/", "too complex"},
        {"/\\(a*\\)*/", "at least one character"},
    };
    struct filter *filter = filter_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error *error = filter_add(filter, cases[i][0]);
        if (!error || !strstr(error_message(error), cases[i][1]))
            fail_msg("%s: %s", cases[i][0], error ? error_message(error) : "accepted");
        error_free(error);
    }
    assert_true(filter_is_empty(filter));
    filter_free(filter);
}

TEST(sizes_are_limited)
{
    const char *pieces[] = {"a", "a+"}, *messages[] = {"at most 4096", "more than 16384 rules"};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        struct buffer text = {0};
        while (text.size < 100000)
            buffer_add_text(&text, pieces[i]);
        struct filter *filter = filter_new();
        struct error *error = filter_add(filter, buffer_text(&text));
        assert_non_null(strstr(error_message(error), messages[i]));
        error_free(error);
        filter_free(filter);
        buffer_free(&text);
    }
}

static bool library_matches(const char *text, const struct filter_module *module)
{
    struct filter *filter = filter_new();
    assert_null(filter_add_library(filter, text));
    bool selected = selects(filter, module, "hoist");
    filter_free(filter);
    return selected;
}

TEST(a_library_is_named_or_found_by_path)
{
    assert_true(library_matches("libsail.so*", &sail));
    assert_true(library_matches("/lib[st]ail.*/", &sail));
    assert_true(library_matches(sail.path, &sail));
    assert_true(library_matches("MAIN", &boat));
    assert_false(library_matches("libsail.so", &sail));

    char directory[] = "/tmp/filter-XXXXXX";
    assert_int_equal(chdir(mkdtemp(directory)), 0);
    char *self = realpath("/proc/self/exe", NULL);
    struct filter_module module = {"other", self, false};
    assert_int_equal(symlink(self, "lib-a+b.so"), 0);
    assert_int_equal(symlink("/", "top"), 0);
    assert_true(library_matches("./lib-a+b.so", &module));
    assert_true(library_matches("lib-a+b.so", &module));
    assert_false(library_matches("./lib-a+b.so", &sail));
    char *glob = alloc_format("top%s*", self);
    assert_true(library_matches(glob, &module));
    assert_int_equal(unlink("lib-a+b.so") | unlink("top") | chdir("/") | rmdir(directory), 0);
    free(glob);
    free(self);
}

TEST(rules_that_selected_nothing_are_named)
{
    struct filter *filter = parse("h*+hoist+reef@MAIN+tack-tack");
    assert_null(filter_add(filter, "hoist@libsail*"));
    assert_true(selects(filter, &sail, "hoist"));
    assert_false(selects(filter, &sail, "tack"));
    size_t at = 0;
    assert_string_equal(filter_next_unmatched(filter, &at), "reef@MAIN");
    assert_string_equal(filter_next_unmatched(filter, &at), "tack");
    assert_null(filter_next_unmatched(filter, &at));
    filter_free(filter);

    filter = parse("-@libsail*");
    assert_null(filter_view_new(filter, &sail));
    filter_free(filter);
}

/* Adds a random option, and returns what it selects: a bit for each of a, ab and b in the
 * executable, then in the library. */
static unsigned add_random_option(struct filter *filter, unsigned *seed)
{
    static const struct part {
        const char *text;
        unsigned bits;
    } symbols[] = {{"a", 011}, {"ab", 022},    {"a*", 033},
                   {"*", 077}, {"[a-b]", 055}, {"/a*b/", 066}},
      libraries[] = {{"", 077}, {"@MAIN", 007}, {"@libsail.so*", 070}, {"@/b.*/", 007}, {"@z", 0}};
    struct buffer text = {0};
    bool adds = rand_r(seed) % 3;
    unsigned selected = adds ? 0 : 077;
    buffer_add_text(&text, adds ? "" : "!");
    for (int left = rand_r(seed) % 5; left >= 0; left--) {
        const struct part *symbol = &symbols[rand_r(seed) % COUNT_OF(symbols)];
        const struct part *library = &libraries[rand_r(seed) % COUNT_OF(libraries)];
        unsigned bits = symbol->bits & library->bits;
        selected = adds ? selected | bits : selected & ~bits;
        char sign = "+-,"[rand_r(seed) % 3];
        buffer_add_format(&text, "%s%s%.*s", symbol->text, library->text, left > 0, &sign);
        adds = sign == ',' ? adds : sign == '+';
    }
    assert_null(filter_add(filter, buffer_text(&text)));
    buffer_free(&text);
    return selected;
}

TEST(random_filters_agree_with_set_arithmetic)
{
    const char *names[] = {"a", "ab", "b"};
    for (unsigned round = 0; round < 5000; round++) {
        unsigned seed = round, expected = 0, found = 0;
        struct filter *filter = filter_new();
        for (unsigned i = 0; i <= round % 3; i++)
            expected |= add_random_option(filter, &seed);
        for (unsigned bit = 0; bit < 6; bit++)
            found |= selects(filter, bit < 3 ? &boat : &sail, names[bit % 3]) << bit;
        assert_int_equal(found, expected);
        filter_free(filter);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_are_told_apart),
        cmocka_unit_test(signs_inside_library_names_stay),
        cmocka_unit_test(errors_name_the_column),
        cmocka_unit_test(sizes_are_limited),
        cmocka_unit_test(a_library_is_named_or_found_by_path),
        cmocka_unit_test(rules_that_selected_nothing_are_named),
        cmocka_unit_test(random_filters_agree_with_set_arithmetic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
