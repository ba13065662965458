/* Calls that do not return in the usual order, or to the usual kind of place. */
#include "marks.h"

#include <execinfo.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

static jmp_buf landing;

static void jump_if_odd(long x)
{
    if (x % 2)
        longjmp(landing, 1);
}

/* Abandoned and finished calls alternate at one call site and one stack depth. */
static void jumps(NO_ARGUMENTS)
{
    for (volatile long x = 0; x < 40; x++) {
        if (!setjmp(landing))
            call_around(x, jump_if_odd);
        declare(x % 2 ? "abandoned" : "returned", "mark_around", x, x + 1);
    }
}

static void sink_then_jump(long x)
{
    if (x == 10)
        longjmp(landing, 1);
    call_around(x + 1, sink_then_jump);
}

static void catch_jump(long x)
{
    if (!setjmp(landing))
        sink_then_jump(x);
}

static void jump_over_many(NO_ARGUMENTS)
{
    call_around(0, catch_jump);
    declare("returned", "mark_around", 0, 1);
    declare("abandoned", "mark_around", 1, 11);
}

enum { FIBERS = 8, FIBER_STACK = 64 * 1024 };
static ucontext_t fibers[FIBERS], scheduler;

static void yield(long x)
{
    CHECK(swapcontext(&fibers[x], &scheduler) == 0);
}

static void fiber_main(int x)
{
    call_around(x, yield);
}

static void *run_fibers(void *step)
{
    for (long i = 0; i < FIBERS; i++)
        CHECK(swapcontext(&scheduler, &fibers[i * (long)step % FIBERS]) == 0);
    return NULL;
}

static void suspend_fibers(void)
{
    static char stacks[FIBERS][FIBER_STACK];
    for (volatile int x = 0; x < FIBERS; x++) {
        CHECK(getcontext(&fibers[x]) == 0);
        fibers[x].uc_stack = (stack_t){.ss_sp = stacks[x], .ss_size = FIBER_STACK};
        fibers[x].uc_link = &scheduler;
        makecontext(&fibers[x], (void (*)(void))fiber_main, 1, x);
    }
    run_fibers((void *)1);
    declare("returned", "mark_around", 0, FIBERS);
}

static void fibers_in_turn(NO_ARGUMENTS)
{
    suspend_fibers();
    run_fibers((void *)3);
}

static void fibers_change_thread(NO_ARGUMENTS)
{
    suspend_fibers();
    join_thread(start_thread(run_fibers, 5));
}

/* Two fibers take turns on one stack, so their open calls have the same address. */
static void fibers_share_stack(NO_ARGUMENTS)
{
    static char stack[FIBER_STACK], saved[2][FIBER_STACK];
    for (volatile int x = 0; x < 2; x++) {
        CHECK(getcontext(&fibers[x]) == 0);
        fibers[x].uc_stack = (stack_t){.ss_sp = stack, .ss_size = FIBER_STACK};
        fibers[x].uc_link = &scheduler;
        makecontext(&fibers[x], (void (*)(void))fiber_main, 1, x);
        CHECK(swapcontext(&scheduler, &fibers[x]) == 0);
        memcpy(saved[x], stack, FIBER_STACK);
    }
    for (volatile int x = 0; x < 2; x++) {
        memcpy(stack, saved[x], FIBER_STACK);
        CHECK(swapcontext(&scheduler, &fibers[x]) == 0);
    }
    declare("entered", "mark_around", 0, 1);
    declare("returned", "mark_around", 1, 2);
}

enum { DEPTH = 5000 };

static void descend(long x)
{
    if (x + 1 < DEPTH)
        call_around(x + 1, descend);
}

static void recursion(NO_ARGUMENTS)
{
    descend(-1);
    declare("returned", "mark_around", 0, DEPTH);
}

static void tail_calls(NO_ARGUMENTS)
{
    for (long x = 0; x < 10; x++)
        CHECK(mark_tail(x) == MARK_RESULT(x));
    declare("returned", "mark_tail", 0, 10);
    declare("returned", "mark", 0, 10);
}

static void *outer_return;

static void look_back(long x __attribute__((unused)))
{
    void *frames[16];
    int count = backtrace(frames, COUNT_OF(frames)), found = 0;
    for (int i = 0; i < count; i++)
        found += frames[i] == outer_return;
    CHECK(found == 1);
}

__attribute__((noinline)) static void own_backtrace(NO_ARGUMENTS)
{
    outer_return = __builtin_return_address(0);
    call_around(0, look_back);
    declare("returned", "mark_around", 0, 1);
}

/* Code that a compiler made at run time, stood for by a copy of this function, which refers to
 * nothing outside itself. */
__attribute__((section("generated"), noinline, used)) static long model(long (*callee)(long),
                                                                        long x)
{
    return callee(x) + 1;
}

extern const char __start_generated[], __stop_generated[];

static void run_generated(char *place, long x)
{
    size_t size = (size_t)(__stop_generated - __start_generated);
    for (size_t i = 0; i < size; i++) /* QEMU 7 misses code that memcpy changes with SVE */
        ((volatile char *)place)[i] = __start_generated[i];
    __builtin___clear_cache(place, place + size);
    CHECK(((long (*)(long (*)(long), long))place)(mark, x) == MARK_RESULT(x) + 1);
}

static char *map_code(void *address, int flags)
{
    int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
    char *code = mmap(address, 4096, protection, MAP_ANONYMOUS | flags, -1, 0);
    CHECK(code != MAP_FAILED);
    return code;
}

/* The code is written again over itself, shifted, and into new memory at the old address. */
static void generated_code(char **arguments)
{
    int sharing = arguments[0] ? MAP_SHARED : MAP_PRIVATE;
    char *code = map_code(NULL, sharing);
    for (long x = 0; x < 24; x++) {
        if (x % 8 == 7)
            code = map_code(code, sharing | MAP_FIXED);
        run_generated(code + x / 2 * _Alignof(int), x);
    }
    declare("entered", "mark", 0, 24);
}

static long (*nesting_code)(long (*)(long), long);

/* Its callers all return to one place in generated code. */
__attribute__((noinline, used)) static long nested(long x)
{
    volatile long inner = x ? nesting_code(nested, x - 1) : 0;
    CHECK(!x || inner == MARK_RESULT(x - 1) + 1);
    return MARK_RESULT(x);
}

static void generated_code_nests(NO_ARGUMENTS)
{
    char *code = map_code(NULL, MAP_PRIVATE);
    run_generated(code, 100);
    nesting_code = (long (*)(long (*)(long), long))code;
    CHECK(nesting_code(nested, 4) == MARK_RESULT(4) + 1);
}

/* A collector moves generated code by copying it, and would copy a breakpoint too. */
static void generated_code_moves(NO_ARGUMENTS)
{
    char *from = map_code(NULL, MAP_PRIVATE), *to = map_code(NULL, MAP_PRIVATE);
    run_generated(from, 0);
    memcpy(to, from, 4096);
    __builtin___clear_cache(to, to + 4096);
    CHECK(munmap(from, 4096) == 0);
    CHECK(((long (*)(long (*)(long), long))to)(mark, 1) == MARK_RESULT(1) + 1);
    declare("entered", "mark", 0, 2);
}

static void many_calls(char **arguments)
{
    call_marks(0, atol(arguments[0]));
}

static void abandon_deeper(long x)
{
    volatile char *padding = __builtin_alloca((size_t)(x % 4096) * 16 + 1);
    padding[0] = 0;
    call_around(x | 1, jump_if_odd);
}

/* For each number on its input, makes that many calls, a tenth of which never return. */
static void on_request(NO_ARGUMENTS)
{
    char line[32];
    while (fgets(line, sizeof line, stdin)) {
        for (volatile long x = atol(line); x > 0; x--) {
            if (x % 10)
                call_mark(x);
            else if (!setjmp(landing))
                abandon_deeper(x / 10);
        }
        SAY("made %s", line);
    }
}

int main(int argc __attribute__((unused)), char **argv)
{
    static const struct scene scenes[] = {
        {"longjmp", jumps},
        {"longjmp-over-many", jump_over_many},
        {"fibers", fibers_in_turn},
        {"fibers-change-thread", fibers_change_thread},
        {"fibers-share-stack", fibers_share_stack},
        {"recursion", recursion},
        {"tail-calls", tail_calls},
        {"backtrace", own_backtrace},
        {"generated", generated_code},
        {"generated-moves", generated_code_moves},
        {"generated-nests", generated_code_nests},
        {"many", many_calls},
        {"on-request", on_request},
    };
    return play_scene(argv, scenes, COUNT_OF(scenes));
}
