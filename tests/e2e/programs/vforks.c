/* Children of vfork that make calls with the stack pointer that their parent will return with. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    for (int round = 0; round < 200; round++) {
        pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        if (!child) {
            getppid(); // NOLINT(clang-analyzer-unix.Vfork)
            if (round % 50 == 1)
                execl("/bin/true", "true", NULL);
            _exit(0);
        }
        waitpid(child, NULL, 0);
        printf("%d\n", child);
    }
}
