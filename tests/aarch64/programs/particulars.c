/* Scenes that only arm64 has, or that it plays differently. */
#include "../../e2e/programs/marks.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static void constants(NO_ARGUMENTS)
{
    struct stat status;
    struct epoll_event event = {EPOLLOUT, {.u64 = 0x200000001}};
    CHECK(open("/no/a", O_RDONLY | O_DIRECTORY | O_NOFOLLOW) == -1);
    CHECK(open("/no/b", O_WRONLY | O_DIRECT) == -1);
    int file = memfd_create("", 0);
    CHECK(ftruncate(file, 1234) == 0 && fchmod(file, 0640) == 0 && fstat(file, &status) == 0);
    CHECK(epoll_ctl(-1, EPOLL_CTL_ADD, 1, &event) == -1);
    CHECK(syscall(SYS_getppid) > 0);
    SAY("%Lg %g\n", 1.5L, 2.5);
}

static volatile int settings[4] = {1, 2, -3, 4};

static void probes(char **arguments)
{
    volatile long local = 1L << 40;
    DTRACE_PROBE4(arm, probe, strlen(arguments[0]), local, settings[2], -7);
}

/* The loop comes back to the function's first instruction whenever another thread has won. */
long add_one(long *counter);
__asm__(".globl add_one; .type add_one, %function\n"
        "add_one: ldaxr x1, [x0]; add x1, x1, 1; stlxr w2, x1, [x0]; cbnz w2, add_one\n"
        "mov x0, x1; ret; .size add_one, . - add_one");

/* Here a label that looks like a function is inside the sequence. */
void add_two(long *counter);
__asm__(".globl add_two; .type add_two, %function; .type inside, %function\n"
        "add_two: ldaxr x1, [x0]\n"
        "inside: add x1, x1, 2; stlxr w2, x1, [x0]; cbnz w2, add_two; ret");

static void *add_many(void *counter)
{
    for (int i = 0; i < 100; i++)
        add_one(counter);
    return NULL;
}

static void exclusives(NO_ARGUMENTS)
{
    long counter = 0;
    pthread_t other = start_thread(add_many, (long)&counter);
    add_many(&counter);
    join_thread(other);
    add_two(&counter);
    CHECK(counter == 202);
}

/* Leaves no free memory within the reach of a branch, and returns to more places than the end of
 * a page has room for. */
static void crowded(NO_ARGUMENTS)
{
    enum { STEP = 64 * 1024, REACH = 128 << 20 };
    uintptr_t middle = (uintptr_t)crowded / STEP * STEP;
    for (uintptr_t at = middle - REACH; at < middle + REACH; at += STEP)
        (void)mmap((void *)at, STEP, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
                   -1, 0);
    long count = sysconf(_SC_PAGESIZE) / 8 + 50;
    __asm__ volatile("mov x19, 0\n"
                     ".rept 2100; mov x0, x19; bl mark; add x19, x19, 1\n"
                     "cmp x19, %0; b.eq 1f; .endr; 1:"
                     :
                     : "r"(count)
                     : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11",
                       "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x30", "cc",
                       "memory");
    declare("returned", "mark", 0, count < 2100 ? count : 2100);
}

/* Calls past the landing pad of a library's function, which is fatal where they are enforced. */
static void stray(NO_ARGUMENTS)
{
    long (*volatile past_pad)(long) = (long (*)(long))((char *)mark + 4);
    call_marks(0, 1);
    past_pad(1);
}

static void on_signal(int number)
{
    (void)number;
    SAY("handled\n");
    (void)raise(SIGWINCH); /* blocked until the handler returns, and then ignored */
}

static void interrupted(NO_ARGUMENTS)
{
    struct epoll_event event;
    struct sigaction action = {.sa_handler = on_signal};
    sigaddset(&action.sa_mask, SIGWINCH);
    sigaction(SIGUSR1, &action, NULL);
    int poller = epoll_create1(0);
    SAY("%d waits\n", getpid());
    CHECK(epoll_wait(poller, &event, 1, -1) == -1 && errno == EINTR);
}

/* Register xN holds N + 1, and each vector the bytes N + 1, through a call of a function that
 * changes none. A compiler that sees the function may rely on that. Returns 0 if they do. */
long count_changed_registers(void);
#define EACH_WORD ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18\n"
#define EACH_VECTOR                                                                                \
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,"  \
    "31\n"
__asm__(".type odd_leaf, %function; odd_leaf: .cfi_startproc; nop; ret; .cfi_endproc\n"
        ".size odd_leaf, . - odd_leaf\n"
        ".globl count_changed_registers; count_changed_registers: .cfi_startproc\n"
        "str x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16\n" EACH_WORD
        "mov x\\n, \\n + 1; .endr\n" EACH_VECTOR "movi v\\n\\().16b, \\n + 1; .endr\n"
        "bl odd_leaf; mov x16, 0\n" EACH_WORD
        "cmp x\\n, \\n + 1; cinc x16, x16, ne; .endr\n" EACH_VECTOR
        "umov w0, v\\n\\().b[0]; umov w1, v\\n\\().b[15]; add w0, w0, w1\n"
        "cmp w0, 2 * (\\n + 1); cinc x16, x16, ne; .endr\n"
        "mov x0, x16; ldr x30, [sp], #16; ret; .cfi_endproc");

static void registers(NO_ARGUMENTS)
{
    for (int i = 0; i < 4; i++)
        CHECK(count_changed_registers() == 0);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"constants", constants}, {"probes", probes}, {"exclusives", exclusives},
        {"crowded", crowded},     {"stray", stray},   {"interrupted", interrupted},
        {"registers", registers},
    };
    (void)argc;
    return play_scene(argv, scenes, COUNT_OF(scenes));
}
