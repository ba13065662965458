/* Makes compiled calls through the spy, each with what a tracer should show of it. */
#include "stop.h"

#include <complex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Shared with the spy, which lays out the vector registers as x86's fxsave does. */
uint64_t words[CAPTURE_WORDS], stack;
_Alignas(16) uint8_t floating_state[512];
void *spied;
void spy(void);
void report_entry(void);
void report_return(void);

enum { FXSAVE_X87 = 32, FXSAVE_XMM = 160 };

static const char *prototype, *at_entry, *at_return;
static void *volatile hidden_spy = spy;

static void report(const char *expected)
{
    struct stop stop = {.registers.stack = stack};
    memcpy(stop.registers.words, words, sizeof words);
    memcpy(stop.registers.extended, floating_state + FXSAVE_X87, sizeof stop.registers.extended);
    memcpy(stop.registers.vectors, floating_state + FXSAVE_XMM, sizeof stop.registers.vectors);
    snprintf(stop.prototype, sizeof stop.prototype, "%s", prototype);
    snprintf(stop.expected, sizeof stop.expected, "%s", expected);
    if (write(0, &stop, sizeof stop) != sizeof stop || read(0, &stop, 1) != 1)
        exit(1);
}

void report_entry(void)
{
    report(at_entry);
}

void report_return(void)
{
    report(at_return);
}

static void *expect(void *function, const char *text, const char *entry, const char *result)
{
    spied = function;
    prototype = text;
    at_entry = entry;
    at_return = result;
    return hidden_spy;
}

#define SPY(function, ...) ((__typeof__(&(function)))expect(function, __VA_ARGS__))

struct pair {
    int x, y;
};
struct mixed {
    double real;
    char tag;
};
struct triple {
    long a, b, c;
};
struct floats {
    float a[3];
};
struct shared {
    float real;
    int integer;
    double rest;
};
struct longs {
    long long a, b;
};
struct extended {
    long double real;
};
union either {
    float real;
    int integer;
};
struct __attribute__((packed)) packed {
    char tag;
    int integer;
};
typedef int vector __attribute__((vector_size(16)));

/* Only the parameters' types matter. NOLINTBEGIN(misc-unused-parameters) */

static long long spill(int a, char b, short c, long long d, int e, int f, int g, double h, long i)
{
    return d * 2;
}

static float reals(float a, double b, double c, double d, double e, double f, double g, double h,
                   float i, int j, double k)
{
    return a + i;
}

static struct triple by_value(struct pair a, struct mixed b, struct triple c, int d)
{
    return (struct triple){a.x, b.tag, c.c};
}

static struct mixed mixed(struct floats a, struct shared b, union either c, int d)
{
    return (struct mixed){a.a[2], 'z'};
}

static struct floats floats(int a, int b, int c, int d, int e, struct longs f, int g)
{
    return (struct floats){{1, 2, 3}};
}

static long double extended(int a, long double b, struct extended c, double d)
{
    return b + c.real;
}

static struct extended wrapped(int a)
{
    return (struct extended){a};
}

static float complex narrow_complex(float complex a, double complex b, long double complex c)
{
    return conjf(a);
}

static double complex usual_complex(double a)
{
    return a + 2 * I;
}

static long double complex wide_complex(int a)
{
    return a + 2 * I;
}

static vector vectors(int a, vector b, struct packed c, int d)
{
    return b + b;
}

static double halve(char *out, int size, double real, struct pair pair)
{
    memcpy(out, "done", 5);
    return real / 2;
}

struct doubles {
    double a, b, c, d;
};

static struct doubles crowded(struct doubles a, double b, struct doubles c, float d, struct longs e)
{
    return c;
}

static void call_with_scalars(void)
{
    SPY(spill, "llong f(int, char, short, llong, int, int, int, double, long)",
        "1, 'b', -3, -6000000000, 5, 6, 7, 8.500000, -9", "= -12000000000")
    (1, 'b', -3, -6000000000, 5, 6, 7, 8.5, -9);
    SPY(reals,
        "float f(float, hide(double), hide(double), hide(double), hide(double), hide(double), "
        "hide(double), double, float, int, double)",
        "1.250000, 8.000000, 9.500000, 10, 11.000000", "= 10.750000")
    (1.25F, 2, 3, 4, 5, 6, 7, 8, 9.5F, 10, 11);
    SPY(extended, "ldouble f(int, ldouble, struct(ldouble), double)",
        "1, 18446744073709551614.000000, { 1.000000 }, 4.000000", "= 18446744073709551615.000000")
    (1, 18446744073709551614.0L, (struct extended){1}, 4);
    SPY(narrow_complex, "complex(float) f(complex(float), complex(double), complex(ldouble))",
        "{ 1.000000, 2.000000 }, { 3.000000, 4.000000 }, { 5.000000, 6.000000 }",
        "= { 1.000000, -2.000000 }")
    (1 + 2 * I, 3 + 4 * I, 5 + 6 * I);
    SPY(usual_complex, "complex(double) f(double)", "1.000000", "= { 1.000000, 2.000000 }")(1);
    SPY(wide_complex, "complex(ldouble) f(int)", "1", "= { 1.000000, 2.000000 }")(1);
}

static void call_with_structs(void)
{
    SPY(by_value,
        "struct(long,long,long) f(struct(int,int), struct(double,char), struct(long,long,long), "
        "int)",
        "{ 6, -7 }, { 0.500000, 'A' }, { 1, 2, 3 }, 4", "= { 6, 65, 3 }")
    ((struct pair){6, -7}, (struct mixed){0.5, 'A'}, (struct triple){1, 2, 3}, 4);
    SPY(mixed,
        "struct(double,char) f(struct(array(float,3)), struct(float,int,double), "
        "union { float a; int b; }, int)",
        "{ [ 1.000000, 2.000000, 3.000000 ] }, { 4.000000, 5, 6.000000 }, { 1e-44, 7 }, 8",
        "= { 3.000000, 'z' }")
    ((struct floats){{1, 2, 3}}, (struct shared){4, 5, 6}, (union either){.integer = 7}, 8);
    SPY(floats, "struct(float,float,float) f(int, int, int, int, int, struct(llong,llong), int)",
        "1, 2, 3, 4, 5, { 6, 7 }, 8", "= { 1.000000, 2.000000, 3.000000 }")
    (1, 2, 3, 4, 5, (struct longs){6, 7}, 8);
    SPY(crowded,
        "struct(array(double,4)) f(hide(struct(array(double,4))), double, struct(array(double,4)), "
        "float, struct(llong,llong))",
        "2.000000, { [ 3.000000, 4.000000, 5.000000, 6.000000 ] }, 7.000000, { 8, 9 }",
        "= { [ 3.000000, 4.000000, 5.000000, 6.000000 ] }")
    ((struct doubles){1, 1, 1, 1}, 2, (struct doubles){3, 4, 5, 6}, 7, (struct longs){8, 9});
    SPY(wrapped, "struct(ldouble) f(int)", "3", "= { 3.000000 }")(3);
    SPY(vectors, "@vectors", "1, [ 1, 2, 3, 4 ], { 5, 6 }, 7", "= [ 2, 4, 6, 8 ]")
    (1, (vector){1, 2, 3, 4}, (struct packed){5, 6}, 7);
}

static void call_with_formats(void)
{
    static const char format[] = "%d%Lf%lld%s%f%p%zd%hd%Lf%c";
#define SHOWN                                                                                      \
    "\"%d%Lf%lld%s%f%p%zd%hd%Lf%c\", 1, 2.500000, -6000000000, \"oar\", 0.125000, 0xabc, -7, -8, " \
    "9.000000, 'q'"
    const char *const cases[][3] = {
        {"int f(hide(addr), size_t, format)", "8, " SHOWN, "= 49"},
        {"int f(+string, size_t, format)", "", "\"12.5000\", 8, " SHOWN " = 49"},
    };
    char buffer[8];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        SPY(snprintf, cases[i][0], cases[i][1], cases[i][2])
    (buffer, sizeof buffer, format, 1, 2.5L, -6000000000LL, "oar", 0.125, (void *)0xabc,
     (ssize_t)-7, -8, 9.0L, 'q');

    SPY(halve, "double f(+string[arg2], int, double, struct(int,int))", "",
        "\"don\", 3, 5.000000, { 1, 2 } = 2.500000")
    (buffer, 3, 5, (struct pair){1, 2});
}

#ifdef __SIZEOF_INT128__
static __int128 long_integers(int a, __int128 b, int c, int d, unsigned __int128 e, int f)
{
    return b * 2;
}

static void call_with_long_integers(void)
{
    SPY(long_integers, "__int128 f(int, __int128, int, int, hex(unsigned __int128), int)",
        "1, -18446744073709551616, 3, 4, 0x50000000000000000, 6", "= -36893488147419103232")
    (1, -((__int128)1 << 64), 3, 4, (unsigned __int128)5 << 64, 6);
}
#else
static void call_with_long_integers(void)
{
}
#endif

/* NOLINTEND(misc-unused-parameters) */

int main(void)
{
    call_with_scalars();
    call_with_structs();
    call_with_formats();
    call_with_long_integers();
    return 0;
}
