/* Calls getppid from generated code, which it names as a JIT compiler would; then puts other code
 * at the same address. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 128 };

static int model(int (*function)(void))
{
    return function() + 1;
}

int main(void)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    char *code =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FILE *map = fopen(path, "wx");
    if (code == MAP_FAILED || !map)
        return 1;
    memcpy(code, (const void *)model, SIZE);
    __builtin___clear_cache(code, code + SIZE);

    for (int round = 1; round <= 2; round++) {
        fprintf(map, "damaged\n0 0 empty\n%lx %x JS:*round %d\r\n", (long)code, SIZE, round);
        fflush(map);
        usleep(30000);
        ((__typeof__(model) *)code)(getppid);
    }
    return unlink(path);
}
