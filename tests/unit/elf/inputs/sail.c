extern char **environ;
int puts(const char *text);

int knots = 7;

static inline __attribute__((always_inline)) int pull(const char *rope)
{
    return puts(rope) + 1; /* the tests know this line's number */
}

__attribute__((noinline, used)) static int hidden_knot(int turns)
{
    return pull(environ[turns]) + knots; /* and this one's */
}

int hoist(int turns)
{
    return hidden_knot(turns) * 2;
}

int __hoist(int turns) __attribute__((alias("hoist")));

int reef_old(void);
int reef_new(void);
__asm__(".symver reef_old, reef@SAIL_1\n.symver reef_new, reef@@SAIL_2");

int reef_old(void)
{
    return 1;
}

int reef_new(void)
{
    __asm__ volatile("1: nop\n"
                     ".pushsection .note.stapsdt, \"\", \"note\"\n"
                     ".balign 4\n"
                     ".long 8, 3f - 2f, 3\n"
                     ".asciz \"stapsdt\"\n"
                     "2: .dc.a 1b, 0, 0\n"
                     ".asciz \"sail\", \"reefed\", \"4@$2\"\n"
                     "3: .balign 4\n"
                     ".popsection");
    return 2;
}
