/* changed_code ROUNDS: rewrites an instruction through /proc/self/mem, as a tracer does, while
 * another thread runs it. Fails if the old one is still run after the write has returned. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOV_W0 = 0x52800000, IMMEDIATE_SHIFT = 5, IMMEDIATES = 1 << 16 };

/* The filling makes an emulator take its time between reading the first word and being done. */
unsigned number(void);
__asm__(".text; .balign 1024; .type number, %function\n"
        "number: mov w0, 0; .rept 200; add x9, x9, x10; .endr; ret");

static void *spin(void *unused)
{
    for (;;)
        number();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    int memory = open("/proc/self/mem", O_RDWR);
    if (argc != 2 || memory < 0 || pthread_create(&thread, NULL, spin, NULL))
        return 2;
    unsigned long rounds = strtoul(argv[1], NULL, 10), stale = 0;
    for (unsigned long round = 0; round < rounds; round++) {
        uint32_t wanted = round % IMMEDIATES, word = MOV_W0 | wanted << IMMEDIATE_SHIFT;
        if (pwrite(memory, &word, sizeof word, (off_t)(uintptr_t)number) != sizeof word)
            return 2;
        __asm__ volatile("isb" : : : "memory");
        stale += round % 2 && number() != wanted;
    }
    printf("%lu stale\n", stale);
    return stale > 0;
}
