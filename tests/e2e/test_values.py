"""How each type of the prototype language is captured and shown, in 64 and in 32 bits.

Each case becomes a function of a generated library, and a call in a generated program.
"""

import shlex
from functools import cache
from typing import NamedTuple

import pytest

from support import build

pytestmark = pytest.mark.sanitized

HEADER = """
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>
struct pair { int number; char letter; };
struct mixed { double real; int number; };
struct floats { float x, y, z; };
struct big { long long a, b, c; };
struct padded { char first; long long second; short third[2]; char name[4]; };
struct counted { int count; int *items; };
struct node { int value; struct node *next; };
static struct node loop = {7, &loop}, ring[2] = {{8, ring + 1}, {9, ring}};
static struct node chain[] = {{1, chain + 1}, {2, chain + 2}, {3, chain + 3}, {4, chain + 4}, {5}};
static int primes[] = {2, 3, 5, 7, 11, 0}, *to_primes = primes;
static char *at_page_end(const char *text, size_t size)
{
    size_t page = getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + page, page);
    return memcpy(pages + page - size, text, size);
}
"""
TYPEDEFS = "typedef node = struct;\ntypedef node = struct(int, node*);\n"


class Case(NamedTuple):
    prototype: str  # of the function f
    definition: str  # in C; without a body, it gets an empty one
    arguments: str
    shown: str
    options: str = ""


def takes(types: str, c_types: str, arguments: str, shown: str, options: str = "") -> Case:
    return Case(f"void f({types})", f"void f({c_types})", arguments, f"({shown}) = <void>", options)


def prints(arguments: str, shown: str, options: str = "") -> Case:
    return takes("format", "const char *, ...", arguments, shown, options)


def text(types: str, arguments: str, shown: str, options: str = "") -> Case:
    return takes(types, "const void *, ...", arguments, shown, options)


TEN = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10"
CASES = {
    "integers": takes(
        "short, ushort, int, uint, long, llong, ullong",
        "short, short, int, int, long, long long, long long",
        "-2, -2, -70000, -1, -5, -6000000000, -1",
        "-2, 65534, -70000, 4294967295, -5, -6000000000, 18446744073709551615",
    ),
    "fixed-width": takes(
        "int8, uint8, int16_t, uint32, int64_t",
        "int, int, int, int, long long",
        "-1, -1, -2, -1, -3",
        "-1, 255, -2, 4294967295, -3",
    ),
    "characters": takes(
        "char, char, char, char", "char, char, char, char", "'k', 10, 0, 0xe9",
        r"'k', '\n', '\0', '\351'",
    ),
    "reals": takes(
        "float, int, double, double, float", "float, int, double, double, float",
        "2.5, 1, -0.125, INFINITY, NAN", "2.500000, 1, -0.125000, inf, nan",
    ),
    "integers-on-the-stack": takes(", ".join(["int"] * 10), ", ".join(["int"] * 10), TEN, TEN),
    "reals-on-the-stack": takes(
        ", ".join(["double"] * 10), ", ".join(["double"] * 10), TEN,
        ", ".join(f"{n}.000000" for n in range(1, 11)),
    ),
    "real-result": Case("double f()", "double f() { return 1.5; }", "", "() = 1.500000"),
    "float-result": Case("float f(void)", "float f() { return -2; }", "", "() = -2.000000"),
    "wide-result": Case("llong f()", "long long f() { return 1LL << 40; }", "", f"() = {1 << 40}"),
    "string-result": Case("string f()", 'char *f() { return "out"; }', "", '() = "out"'),
    "pointers": takes(
        "addr, void*, file, int**, char*, string", "long, long, long, void *, char *, char *",
        '0, 0xbeef, 16, &to_primes, "mast", 0', "nil, 0xbeef, 0x10, 2, 'm', nil",
    ),
    "unreadable": takes("string, int*, int", "long, long, int", "16, 32, 1", "0x10, 0x20, 1"),
    "arrays": text(
        "array(int, 2)*, int, array(int, arg2)*, array(int, zero), array(int, zero(3))*",
        "primes, 1, primes, primes + 3, primes",
        "[ 2, 3 ], 1, [ 2 ], [ 7, 11 ], [ 2, 3, 5 ]",
    ),
    "array-limit": text("array(int, 5)*", "primes", "[ 2, 3, 5, 7... ]"),
    "array-limit-set": text("array(int, 5)*", "primes", "[ 2, 3... ]", "-A 2"),
    "struct-alignment": text(
        "struct(char, llong, array(short, 2), string(array(char, zero(4))))*",
        "&(struct padded){'a', -9, {1, 2}, \"oar\"}", "{ 'a', -9, [ 1, 2 ], \"oar\" }",
    ),
    "length-in-a-field": text(
        "struct(int, array(int, elt1)*)*", "&(struct counted){3, primes}", "{ 3, [ 2, 3, 5 ] }"
    ),
    "structs-by-value": takes(
        "struct(int, char), struct(double, int), struct(float, float, float), "
        "struct(llong, llong, llong), int",
        "struct pair, struct mixed, struct floats, struct big, int",
        "(struct pair){6, 'A'}, (struct mixed){0.5, 2}, (struct floats){1, 2, 3}, "
        "(struct big){4, 5, 6}, 7",
        "{ 6, 'A' }, { 0.500000, 2 }, { 1.000000, 2.000000, 3.000000 }, { 4, 5, 6 }, 7",
    ),
    "small-struct-result": Case(
        "struct(double, int) f(int)", "struct mixed f(int x) { return (struct mixed){1.5, x}; }",
        "3", "(3) = { 1.500000, 3 }",
    ),
    "big-struct-result": Case(
        "struct(llong, llong, llong) f(int)", "struct big f(int x) { return (struct big){x, 8}; }",
        "3", "(3) = { 3, 8, 0 }",
    ),
    "enums": takes(
        "enum(A, B), enum (A=-2, B, C=0x10, D=16), enum(A=010), enum[char](A=1), enum(A=1)",
        "int, int, int, int, int", "1, 16, 8, 'x', -4", "B, C, A, 'x', -4",
    ),
    "radixes": takes(
        "hex(int), hex(int), oct(int), octal, bin(int), bin(int), hex(double)",
        "int, int, int, int, int, int, double", "0, -2, 0, 0755, 0, 10, 0.75",
        "0, 0xfffffffe, 00, 0755, 0, 0b1010, 0x1.8p-1",
    ),
    "radix-reaches-inside": text(
        "hex(array(int, 2)*), hex(int)*", "primes, primes + 4", "[ 0x2, 0x3 ], 0xb"
    ),
    "truth-and-bits": takes(
        "bool(int), bool(int), bitvec(int), bitvec(int), bitvec(int)", "int, int, int, int, int",
        "0, 7, 0, 0x4e, ~8", "false, true, <>, <1-3,6>, ~<3>",
    ),
    "hidden": text("struct(hide(int), int)*, hide(int), itn", "primes, 1, 2", "{ 3 }, 2"),
    "escapes": text(
        "string", r'"\a\b\t\n\v\f\r\\\"\033\303\245"', r'"\a\b\t\n\v\f\r\\\"\033\303\245"'
    ),
    "string-limit": text("string, string", '"abc", "abcd"', '"abc", "abc"...', "-s 3"),
    "default-string-limit": text("string", f'"{"x" * 33}"', f'"{"x" * 32}"...'),
    "long-string": text("string", f'"{"y" * 9000}"', f'"{"y" * 9000}"', "-s 10000"),
    "string-at-the-end-of-memory": text("string", 'at_page_end("edge", 5)', '"edge"'),
    "bounded-strings": text(
        "string[2], string[9], string4, int, string(array(char, 3)*)",
        r'"harbour", "bay", "harbour", 4, "a\0b"', r'"ha", "bay", "harb", 4, "a\0b"',
    ),
    "wide-strings": text(
        "string(array(uint, zero)*), string(uint*), string(uint)",
        "L\"æbler\", L\"ø\", L'å'", "\"æbler\", \"ø\", 'å'",
    ),
    "recursion": text(
        "node*, node*, node*", "chain, &loop, ring",
        "{ 1, { 2, { 3, { 4, ... } } } }, { 7, recurse }, { 8, { 9, recurse^ } }",
    ),
    "output": Case(
        "int f(int, +string0, int*)",
        'int f(int x, char *to, int *n) { strcpy(to, "pelican"); *n = 9; return 4; }',
        '1, (char[8]){"old"}, &(int){0}', '(1, "peli", 9) = 4',
    ),
    "product-as-length": takes(
        "bytes[arg2*arg3], int, long", "char *, int, long", '"albatross", 2, 3', '"albatr", 2, 3'
    ),
    "negative-factor": takes(
        "bytes[arg2*arg3], int, int", "char *, int, int", '"albatross", 2, -3', '"", 2, -3'
    ),
    "result-times-argument": Case(
        "int f(+bytes[retval*arg2], int)",
        'int f(char *to, int n) { strcpy(to, "pelican"); return 2; }',
        '(char[8]){"old"}, 3', '("pelica", 3) = 2',
    ),
    "result-as-length-too-early": Case(
        "int f(string[retval])", "int f(char *) { return 1; }", '"x"', "(?) = 1"
    ),
    "length-through-a-pointer": Case(
        "fails[0](int) f(+string(array(char, arg2)*), size_t*)",
        'int f(char *to, size_t *n) { strcpy(to, "secret"); *n = 3; return 1; }',
        "(char[8]){0}, &(size_t){0}", '("sec", 3) = 1',
    ),
    "flags": takes(
        "flags(A=1, B=2), flags(A=1), signal", "int, int, int", "3, 0x11, SIGTERM",
        "A|B, A|0x10, SIGTERM",
    ),
    "declaration-from-a-header": Case(
        "extern unsigned f(const char *text, int ms); // comment",
        "int f(char *, int) { return -1; }", '"medium", 30', '("medium", 30) = 4294967295',
    ),
    "format-integers": prints(
        '"%+5d %u %#x %o %hd %lld %zu", -3, -1, 171, 64, -2, -6000000000LL, (size_t)9',
        '"%+5d %u %#x %o %hd %lld %zu", -3, 4294967295, 0xab, 0100, -2, -6000000000, 9',
    ),
    "format-others": prints(
        '"%c %% %m %p %g %.2s %ls", 113, 0xabcL, 0.5, "keel", L"ø"',
        '"%c %% %m %p %g %.2s %ls", \'q\', 0xabc, 0.500000, "ke", "ø"',
    ),
    "wide-format": takes(
        "format(string(array(uint, zero)*))", "const void *, ...",
        'L"ĥ twelve letters %d ĥd %s %ls", 42, "hi", L"ø"',
        '"ĥ twelve letters %d ĥd %s %ls", 42, "hi", "ø"',
    ),
    "format-stars": prints('"%*d %.*s", 6, 1, 3, "rudder"', '"%*d %.*s", 6, 1, 3, "rud"'),
    "format-long-double": prints('"%Lf %d", 1.25L, 2', '"%Lf %d", 1.250000, 2'),
    "format-positions": prints('"%2$s %1$d", 5, "b"', '"%2$s %1$d", 5, "b"'),
    "format-past-the-limit": prints('"long %d", 5', '"lo"..., 5', "-s 2"),
    "unknown-prototype": Case(
        "", "long f(long, long, long, long) { return -10000; }", "10000, 10001, -1, 0",
        "(10000, 0x2711, -1, 0) = -10000",
    ),
}  # fmt: skip


def function(name: str) -> str:
    return "f_" + name.replace("-", "_")


@cache
def program(compiler: str):
    definitions, declarations, calls = [], [], []
    for name, case in CASES.items():
        head, _, body = case.definition.replace("f(", f"{function(name)}(", 1).partition("{")
        definitions.append(f"{head} {{{body or '}'}")
        declarations.append(f"{head};")
        calls.append(f"{function(name)}({case.arguments});")
    library = build.source("values.c", "\n".join([HEADER, *definitions]))
    main = build.source("main.c", "\n".join([HEADER, *declarations, "int main() {", *calls, "}"]))
    options = {"compiler": compiler, "flags": "-w"}
    return build.program(main, libraries=[build.library(library, **options)], **options)


@pytest.mark.parametrize("compiler", ["gcc", "gcc32"])
@pytest.mark.parametrize("name", CASES)
def test_value(ltrace, name, compiler):
    case, called = CASES[name], function(name)
    conf = ltrace.write("f.conf", TYPEDEFS + case.prototype.replace(" f(", f" {called}(", 1))
    options = "-F", conf, "-a0", *shlex.split(case.options), "-e", called
    run = ltrace.run(*options, program(compiler))
    lines = run.lines_after_fallback(ltrace.is_fast and compiler == "gcc32")
    assert lines[:-1] == [f"main->{called}{case.shown}"]
