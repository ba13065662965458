/* Stops itself in inner(), which it reaches in the way that its argument names. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define KEPT __attribute__((noinline, used))

KEPT static void inner(void)
{
    ucontext_t context;
    (void)raise(SIGSTOP);
    getcontext(&context);
}

KEPT static void handler(int number)
{
    (void)number;
    inner();
}

KEPT static void *middle(void *argument)
{
    const char *way = argument;
    if (strncmp(way, "sig", 3) == 0) {
        int flags = strcmp(way, "siginfo") == 0 ? SA_SIGINFO : 0;
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
        (void)raise(SIGUSR1);
    } else if (strcmp(way, "jit") == 0) {
#ifdef __aarch64__
        /* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
        static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
        /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
        static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#endif
        void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        __builtin___clear_cache(page, (char *)memcpy(page, code, sizeof code) + sizeof code);
        ((void (*)(void (*)(void)))page)(inner);
    } else {
        inner();
    }
    return NULL;
}

int main(int count, char **arguments)
{
    return count != 2 || middle(arguments[1]);
}
