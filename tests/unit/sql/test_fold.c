#include "sql/fold.h"
#include "unit.h"

static void check(enum sql_dialect dialect, const char *text, const char *folded)
{
    struct buffer out = {0};
    sql_fold(dialect, text, strlen(text), &out);
    assert_string_equal(buffer_text(&out), folded);
    buffer_free(&out);
}

static void check_all(const char *text, const char *folded)
{
    for (enum sql_dialect dialect = 0; dialect < SQL_DIALECTS; dialect++)
        check(dialect, text, folded);
}

TEST(literals_are_folded_and_names_are_not)
{
    check_all("SELECT t1.c2, 'it''s', 1.5e-3, .5, 0x1F, x'00' FROM t1",
              "SELECT t1.c2, ?, ?, ?, ?, ? FROM t1");
    check_all("SELECT -1, a - 1, a-1, (a) -1 WHERE b = -2 AND c BETWEEN -3 AND +4",
              "SELECT ?, a - ?, a-?, (a) -? WHERE b = ? AND c BETWEEN ? AND ?");
    check_all("UPDATE t SET a = NULL, b = true WHERE c IS NULL AND d IS NOT NULL",
              "UPDATE t SET a = ?, b = ? WHERE c IS NULL AND d IS NOT NULL");
}

TEST(lists_of_any_length_are_one)
{
    check_all("SELECT a WHERE b IN (1)", "SELECT a WHERE b IN (?)");
    check_all("SELECT a WHERE b IN ( 1,2 , 'x' )", "SELECT a WHERE b IN (?)");
    check_all("INSERT INTO t (a, a) VALUES (1, 'a'),(2, NULL), (3, '')",
              "INSERT INTO t (a, a) VALUES (?)");
    check_all("INSERT INTO t VALUES (1, 2, now()), (3, 4, now())",
              "INSERT INTO t VALUES (?, ?, now())");
    check_all("SELECT a WHERE (b, c) IN ((1, 2), (3, 4))", "SELECT a WHERE (b, c) IN ((?))");
    check(SQL_POSTGRESQL, "SELECT ARRAY[1,2], b IN ('1'::date, '2'::date)",
          "SELECT ARRAY[?], b IN (?::date)");
}

TEST(comments_and_layout_do_not_count)
{
    check_all("\n  SELECT a -- 'why\n\tFROM /* id='7' */ t ;\n", "SELECT a FROM t");
    check_all("SELECT '-- /* text'", "SELECT ?");
    check(SQL_POSTGRESQL, "SELECT /* a /* b */ c */ 1 # 2", "SELECT ? # ?");
    check(SQL_MYSQL, "SELECT 1--2 # 3", "SELECT ?-?");
}

TEST(each_dialect_has_its_own_quotes)
{
    check(SQL_MYSQL, "SELECT 'a\\'b', \"c\", `d 1`, _binary'e', 1st, @v, ?",
          "SELECT ?, ?, `d 1`, ?, 1st, @v, ?");
    check(SQL_POSTGRESQL, "SELECT 'a\\', \"c 1\", E'\\'', $$'$$, $f$ $$ $f$, $12",
          "SELECT ?, \"c 1\", ?, ?, ?, ?");
    check(SQL_SQLITE, "SELECT [a 1], ?2, :b, @c, $d", "SELECT [a 1], ?, ?, ?, ?");
}

TEST(broken_text_is_folded_too)
{
    check_all("", "");
    check_all("SELECT 'no end", "SELECT ?");
    check_all(")) (1,) ((", ")) (?,) ((");
    struct buffer deep = {0}, out = {0};
    buffer_add_repeated(&deep, '(', 100000);
    buffer_add_repeated(&deep, ')', 100000);
    sql_fold(SQL_MYSQL, deep.bytes, deep.size, &out);
    assert_string_equal(buffer_text(&out), buffer_text(&deep));
    buffer_free(&deep);
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_are_folded_and_names_are_not),
        cmocka_unit_test(lists_of_any_length_are_one),
        cmocka_unit_test(comments_and_layout_do_not_count),
        cmocka_unit_test(each_dialect_has_its_own_quotes),
        cmocka_unit_test(broken_text_is_folded_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
