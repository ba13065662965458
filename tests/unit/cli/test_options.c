#include "stream.h"

static void expect_refusal(const char *line, const char *part)
{
    char *copy = alloc_format("ltrace %s", line), *words[16] = {0};
    int count = 0;
    for (char *rest = copy, *word; (word = strtok_r(rest, " ", &rest));)
        words[count++] = word;
    struct options options;
    struct error *error = options_parse(&options, count, words, NULL);
    if (!error || !strstr(error_message(error), part))
        fail_msg("'%s' gave: %s", line, error ? error_message(error) : "no error");
    error_free(error);
    options_free(&options);
    free(copy);
}

TEST(bad_usage_names_its_cause)
{
    static const char *const cases[][2] = {
        {"", "nothing to trace"},
        {"-Z a", "no option -Z"},
        {"--nonsense a", "there is no option --nonsense;"},
        {"--slower_than=1s a", "did you mean --slower-than?"},
        {"-sql -p 5", "for --sql, write two dashes"},
        {"-tree -p 5", "for --tree, write two dashes"},
        {"-p gunicorn", "write -p $(pidof gunicorn)"},
        {"--hi=1 a", "--histogram: it takes no value"},
        {"--de=1 a", "--de is short for several options; write one of --de"},
        {"--stats=1 a", "--stats: it takes no value"},
        {"-e", "-e: its FILTER is missing"},
        {"-n 21 a", "-n: '21' is not a whole number from 0 to 20"},
        {"-w0 a", "from 1 to"},
        {"-s -1 a", "-s: '-1'"},
        {"-p 12;13", "write -p 812 or -p 812,813"},
        {"-D9 a", "octal"},
        {"-r -t a", "choose one"},
        {"-L -e x a", "-L and -g"},
        {"-u root -p 1", "-u needs a command"},
        {"--color=red a", "auto, always or never"},
        {"--duration=0 a", "above zero"},
        {"--slower-than=1e3 a", "such as"},
        {"--slower-than=99999999999h a", "such as"},
        {"--match=( a", "regular expression"},
        {"--span=x a", "two names"},
        {"--by=arg0 a", "from arg1"},
        {"--by=calller a", "'calller' is not known"},
        {"--sort=size a", "time, average"},
        {"-c --format=pprof a", "text or json"},
        {"--save f --failed a", "to --load"},
        {"--load f a", "cannot have a command"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(cases[i][0], cases[i][1]);
}

TEST(options_fill_the_configuration)
{
    struct stream *stream = stream_open("-gx a -F x::y --config=z --syscalls=read,write -p5 -p5 "
                                        "--duration=1.5m -D 77 --by=stack,caller");
    const struct trace_config *config = &stream->options.config;
    assert_string_equal(config->command[0], "boat");
    assert_true(config->bare_names && config->wants_values && config->wants_callers);
    assert_false(config->default_imports || config->in_step);
    assert_int_equal(config->prototype_paths.count, 3);
    assert_string_equal(config->syscalls.items[1], "write");
    assert_int_equal(config->pids.count, 1);
    assert_int_equal(config->duration_ns, 90000000000);
    assert_int_equal(config->debug, 077);
    assert_int_equal(config->backtrace_depth, 16);
    assert_int_equal(config->limits.string, 256);
    stream_free(stream);
}

TEST(the_help_fits_a_terminal)
{
    struct buffer help = {0};
    options_describe(ACTION_HELP, &help);
    size_t lines = 0;
    for (const char *at = buffer_text(&help); *at; at += strcspn(at, "\n") + 1, lines++)
        if (strcspn(at, "\n") > 80)
            fail_msg("too long: %.80s", at);
    assert_in_range(lines, 40, 96);
    buffer_free(&help);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_usage_names_its_cause),
        cmocka_unit_test(options_fill_the_configuration),
        cmocka_unit_test(the_help_fits_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
