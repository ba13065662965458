/* Threads call hop() until the input ends. Its first instruction is a jump, to a function with trap
 * instructions before it, as some linkers pad code. */
#include <pthread.h>
#include <stdio.h>

long hop(long x);

#ifdef __aarch64__
__asm__(".text\n.globl hop\n.type hop, %function\nhop: b 1f\n.size hop, 4\n"
        "brk 0\n1: add x0, x0, 1\nret");
#else
__asm__(".text\n.globl hop\n.type hop, @function\nhop: jmp 1f\n.size hop, 2\n"
        "int3\n1: lea 1(%rdi), %rax\nret");
#endif

static void *work(void *unused)
{
    for (long x = 0;; x++)
        if (hop(x) != x + 1)
            __builtin_trap();
    return unused;
}

int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 8; i++)
        pthread_create(&thread, NULL, work, NULL);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
