"""What compilers do to functions: clones, cold parts, namesakes, tables and stripping."""

import re
import subprocess

import pytest

from support import build


def compiled(text, flags="-g", name="compiled.c", **options):
    return build.program(build.source(name, text), flags=f"-w {flags}", **options)


def symbols(path):
    listing = subprocess.check_output(["nm", "--defined-only", path], text=True, timeout=60)
    return {name: int(address, 16) for address, _, name in map(str.split, listing.splitlines())}


def shown(ltrace, *arguments):
    return [f"{call.name}({call.arguments})" for call in ltrace.run(*arguments).trace.calls]


CLONED = """
#include <stdio.h>
#include <stdlib.h>
__attribute__((cold, noipa)) void complain(void) {}
__attribute__((noinline)) int scale(int count, int is_loud)
{
    int total = 0;
    for (int i = 0; i < count; i++)
        total += is_loud ? printf("%d", i) : i * i;
    return total;
}
__attribute__((noipa)) int check(int total)
{
    if (total > 0)
        complain(), puts("");
    return total;
}
int main(int argc, char **argv)
{
    int total = 0;
    for (int i = 0; i < 3; i++)
        total += scale(argc + i, 0);
    check(total + scale(argc, argc));
}
"""


@pytest.mark.parametrize("name", ["cloned.c", "cloned.cc"])
def test_a_name_selects_its_clones(plain_ltrace, name):
    program = compiled(CLONED, "-g -O3", name)
    assert any(".constprop" in symbol for symbol in symbols(program))
    calls = plain_ltrace.run("-gC", "-x", "scale", program).trace.lines[:-1]
    assert [re.search(r"\((\d, \d)\) ", call)[1] for call in calls] == [
        "1, 0",
        "2, 0",
        "3, 0",
        "1, 1",
    ]
    assert not re.search("scale", plain_ltrace.run("-gC", "-x", "*@MAIN-scale", program).text)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_new_value_is_not_taken_for_the_argument(plain_ltrace, compiler):
    text = """volatile int v;
        static __attribute__((noinline)) void twice(int n, int m) { n *= 2; v = n; v = m; }
        static __attribute__((noinline)) void set(int n, int m) { n = 5; v = n; v = m; }
        int main(int count, char **words) { twice(3, count); set(count + 7, count); }"""
    program = compiled(text, "-g -O2", compiler=compiler)
    twice, set_ = shown(plain_ltrace, "-g", "-x", "twice@MAIN+set@MAIN", program)
    assert re.search(r"\([3?], 1\)", twice) and re.search(r"\([8?], 1\)", set_)


def test_a_cold_part_is_no_call(plain_ltrace):
    program = compiled(CLONED, "-g -O3 -freorder-blocks-and-partition", "cloned.c")
    assert "check.cold" in symbols(program)
    assert plain_ltrace.run("-g", "-x", "check*@MAIN", program).trace.names() == {"check"}
    assert plain_ltrace.run("-g", "-x", "check.cold", program).trace.names() == {"check.cold"}


def test_a_namesake_of_a_libc_function(plain_ltrace):
    text = """static int connect(const char *host, int port) { return 0; }
        int main(void) { connect("db", 1); }"""
    program = compiled(text, "-g -O0")
    assert shown(plain_ltrace, "-g", "-x", "connect@MAIN", program) == ['connect("db", 1)']


def test_verbose_names_fields_and_keeps_text(plain_ltrace):
    text = """struct size { int width, height; };
        int area(struct size *box, const char *unit) { return 6; }
        int main(void) { area(&(struct size){2, 3}, "m²"); }"""
    assert shown(plain_ltrace, "-vg", "-x", "area", compiled(text, "-g -O0")) == [
        'area(box={ width=2, height=3 }, unit="m²")'
    ]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_smart_pointers_show_what_they_hold(plain_ltrace, compiler):
    text = """#include <memory>
        extern "C" int sum(std::unique_ptr<int> one, const std::shared_ptr<long> &other)
        { return *one + *other; }
        int main() { sum(std::make_unique<int>(4), std::make_shared<long>(5)); }"""
    program = compiled(text, "-g -O0", "smart.cc", compiler=compiler)
    assert shown(plain_ltrace, "-g", "-x", "sum", program) == ["sum(4, 5)"]


def test_a_callee_that_takes_its_arguments_off_the_stack_returns(plain_ltrace):
    text = """__attribute__((stdcall)) int sum(int n, int t) { return n ? sum(n - 1, t) + n : t; }
        int main(void) { sum(2, 10); }"""
    run = plain_ltrace.run("-g", "-x", "sum", compiled(text, "-g -O0", compiler="gcc32"))
    assert [call.result for call in run.trace.calls] == ["13", "11", "10"]


TABLE = """
#include <stdlib.h>
#include <string.h>
void *table[] = {getenv, strlen, atoi};
int CALLER(void)
{
    ((char *(*)(const char *))table[0])("first");
    table[2] = 0;
    getenv("second");
    return ((size_t (*)(const char *))table[1])("third") - 5;
}
"""
THROUGH_TABLE = ['getenv("first")', 'getenv("second")', 'strlen("third")']


@pytest.mark.parametrize(
    "flags", ["", "-fno-plt", "-mcmodel=large -fno-plt"], ids=["plt", "got", "large-model"]
)
def test_calls_through_a_table(ltrace, flags):
    assert shown(ltrace, compiled(TABLE, f"-O0 -DCALLER=main {flags}")) == THROUGH_TABLE


def test_calls_through_the_table_of_a_library_that_is_loaded_later(ltrace):
    library = build.library(build.source("table.c", TABLE), flags="-w -O0")
    text = """#include <dlfcn.h>
        int main(int n, char **v) { return ((int (*)(void))dlsym(dlopen(v[1], 1), "CALLER"))(); }"""
    program = compiled(text, "-ldl")
    assert shown(ltrace, "-e", "@libtable.so-__*", program, library) == THROUGH_TABLE


SECRET = """
__attribute__((noipa)) int secret(int number) { return number * 37; }
int main(void) { return secret(21) - 777; }
"""


def stripped(flags="", make=build.program):
    """The file, and the address of its function."""
    source = build.source("secret.c", SECRET)
    path = make(source, flags=f"-fcf-protection=none {flags}", then="cp $OUT whole; strip $OUT")
    return path, symbols(path.with_name("whole"))["secret"]


@pytest.mark.parametrize("flags", ["", "-no-pie", "-fno-asynchronous-unwind-tables"])
def test_a_function_by_its_address(ltrace, flags):
    program, address = stripped(flags)
    call = ltrace.run("-L", "-x", f"0x{address:016X}", program).trace.one(hex(address))
    assert (call.arguments.split(",")[0], call.result) == ("21", "777")


def test_an_address_in_a_library(plain_ltrace):
    library, address = stripped("-Dmain=start", build.library)
    program = compiled("int start(void); int main(void) { return start(); }", libraries=[library])
    trace = plain_ltrace.run("-L", "-x", f"{address:#x}@libsecret.so", program).trace
    assert [(call.name, call.result) for call in trace.calls] == [("secret", "777")]


def test_any_other_address_does_no_harm(ltrace):
    program, address = stripped("-O0")
    rules = [hex(address + offset) for offset in (*range(1, 13), 1 << 30)]
    listing = subprocess.check_output(["objdump", "-d", program], text=True, timeout=60)
    starts = [rule for rule in rules if f" {rule[2:]}:\t" in listing]
    trace = ltrace.run("-L", "-x", "+".join(rules), program).trace
    assert [(call.name, call.result) for call in trace.calls] == [(rule, None) for rule in starts]
    refused = re.findall(r"-x (\w+) is refused", trace.text)
    assert starts and refused == [rule for rule in rules if rule not in starts]
