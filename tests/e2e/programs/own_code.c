/* Programs that look at their own code, or change it. */
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
extern unsigned char __start_box[], __stop_box[];

static jmp_buf back;
static volatile long sink;

static int leave(const void *a, const void *b)
{
    (void)a, (void)b;
    longjmp(back, 1);
}

__attribute__((section("box"), noinline)) static void call(int leaves)
{
    int numbers[2] = {0};
    sink = (long)getenv("BOX");
    if (leaves)
        qsort(numbers, 2, sizeof *numbers, leave);
    sink++;
}

__attribute__((noinline)) static unsigned checksum(void)
{
    unsigned sum = 0;
    for (const volatile unsigned char *at = __start_box; at < __stop_box; at++)
        sum = sum * 31 + *at;
    return sum;
}

static int check(void)
{
    volatile unsigned before = checksum();
    for (int i = 0; i < 200; i++) {
        call(0);
        if (checksum() != before)
            return 1;
    }
    if (!setjmp(back))
        call(1);
    return checksum() == before ? 0 : 2;
}

__attribute__((noinline, aligned(1 << 16))) int alone(int number)
{
    sink += number;
    sink += number;
    return number;
}

/* Nothing else may be on the page before this. */
__attribute__((noinline, aligned(1 << 16))) static void *page_of_alone(void)
{
    return (void *)(uintptr_t)alone;
}

/* Goes on calling until the file "stop" is there. */
static int drop(void)
{
    alone(1);
    madvise(page_of_alone(), (size_t)getpagesize(), MADV_DONTNEED);
    for (alone(2); access("stop", F_OK) != 0; usleep(10000))
        alone(3);
    return 0;
}

static int rewrite(void)
{
    size_t size = (size_t)getpagesize();
    alone(1);
    mprotect(page_of_alone(), size, PROT_READ | PROT_WRITE);
    memset(page_of_alone(), 0, size);
    return 0;
}

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];
    return !strcmp(mode, "check") ? check() : !strcmp(mode, "drop") ? drop() : rewrite();
}
