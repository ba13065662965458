/* probes SCENE: fires USDT probes. The exit status is 0 if they have changed nothing. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/time.h>

/* The compiler can assume nothing of such a function. */
#define APART __attribute__((weak))

/* clang-format off */
#define BUSY_PROBE STAP_PROBE_ASM(app, busy, 8@%1)
/* clang-format on */

enum { ROUNDS = 5, THREADS = 4, MANY = 20000 };

short table[] = {-1, -2, -3, -4, -5};
static volatile long sink;

APART void operands(const char *text, const short *row, long index, signed char small)
{
    DTRACE_PROBE6(app, operands, text, index, row[index], table[2], small, -7);
    sink = index;
}

/* Its probe is its first instruction, and it has no frame. */
APART void leaf(void)
{
    DTRACE_PROBE(app, leaf);
    sink = 1;
}

APART void unreadable(long round, const long *pointer)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only the tracer reads it */
    DTRACE_PROBE2(app, unreadable, round, *pointer);
    sink = 1;
}

static int show_values(void)
{
    for (long i = 0; i < ROUNDS; i++) {
        operands("text", table, i, (signed char)(126 + i));
        leaf();
    }
    return 0;
}

static int lose_values(void)
{
    for (long i = 0; i < ROUNDS; i++)
        unreadable(i, i % 2 ? NULL : &i);
    return 0;
}

/* The flags, registers and red zone are in use across the probe. */
APART int keeps_state(long round)
{
    volatile long local[14];
    for (int i = 0; i < 14; i++)
        local[i] = round + i;
    long a = local[0], b = local[1], c = local[2], d = local[3], e = local[4], f = local[5];
    long g = local[6], h = local[7], carry = 0;
    __asm__ volatile(
#ifdef __x86_64__
        "bt $0, %1\n" BUSY_PROBE "nopl 1(%%rax)\nadc $0, %0"
#else
        "tst %1, #1\n" BUSY_PROBE "cset %0, ne"
#endif
        : "+r"(carry), "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h)
        :
        : "cc");
    long sum = a + b + c + d + e + f + g + h;
    for (int i = 0; i < 14; i++)
        sum -= local[i] - i;
    return carry == round % 2 && sum == 28 - 6 * round;
}

static void *repeat(void *unused)
{
    for (long i = 0; i < MANY; i++)
        if (!keeps_state(i))
            return &table;
    return unused;
}

/* The program gets on between two signals, however long each takes to be delivered. */
static void set_timer(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler): on Linux it is a bare system call */
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 2000}}, NULL);
}

static int run_threads(void)
{
    signal(SIGALRM, set_timer);
    set_timer(0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, repeat, NULL);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    int status = 0;
    for (int i = 0; i < THREADS; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        status |= failed != NULL;
    }
    return status;
}

/* A loop starts right after the probe. */
APART int loop_after(void)
{
#ifdef __x86_64__
    int count = ROUNDS;
    __asm__ volatile(STAP_PROBE_ASM(app, loop, ) "1: sub $1, %0\njnz 1b" : "+r"(count)::"cc");
    return count;
#else
    return 1;
#endif
}

int main(int count, char **arguments)
{
    const char *scene = arguments[count - 1];
    if (!strcmp(scene, "values"))
        return show_values();
    if (!strcmp(scene, "unreadable"))
        return lose_values();
    return !strcmp(scene, "threads") ? run_threads() : loop_after();
}
