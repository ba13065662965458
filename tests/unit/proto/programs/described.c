/* Functions whose prototypes test_debug.c reads from debug information. */
enum tide { EBB = -1, FLOOD };

struct node {
    const char *name;
    struct node *next;
};

struct bits {
    unsigned low : 3;
    int high : 7;
    char label[4];
};

struct __attribute__((packed)) tight {
    char tag;
    long value;
};

struct crowd {
    int a, b, c, d, e, f, g, h, i, j, k, l, m;
};

union either {
    double real;
    const char *text;
};

typedef float quad __attribute__((vector_size(16)));
struct opaque;

int scalars(enum tide tide, unsigned char byte, _Bool flag, long double real, __int128 wide)
{
    return tide + byte + flag + (int)real + (int)wide;
}

char *pointers(const char *text, char *buffer, struct node *node, struct crowd *crowd,
               struct opaque *opaque, void (*done)(int))
{
    return text && node && crowd && opaque && done ? buffer : 0;
}

struct bits values(struct bits bits, struct tight tight, union either either)
{
    bits.low = tight.tag + (int)either.real;
    return bits;
}

quad wide_values(quad vector, _Complex float number)
{
    return vector * __real__ number;
}

int say(int level, const char *format, ...)
{
    return level + *format;
}

__attribute__((noinline)) static int hidden(int value)
{
    return value * value;
}

int inlined(int value)
{
    return hidden(value) + 1;
}

int inliner(int value)
{
    return inlined(value) * 3;
}

__attribute__((used)) static int (*choose(void))(int)
{
    return inliner;
}

int indirect(int value) __attribute__((ifunc("choose")));

void nothing(void)
{
}
