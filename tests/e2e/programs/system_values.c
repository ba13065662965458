/* Calls whose arguments depend on one another, and calls that fail in ways of their own. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SENDER = 20, RECEIVER };

static void exchange(void)
{
    int ends[2], count;
    char first[3], second[16];
    struct iovec out[] = {{"one", 3}, {"two", 3}}, in[] = {{first, 3}, {second, 16}};
    struct {
        char taken[4], after[8];
    } small = {"", "SECRET"};
    fd_set readable;

    socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
    dup2(ends[0], SENDER);
    dup2(ends[1], RECEIVER);
    sendmsg(SENDER, &(struct msghdr){.msg_iov = out, .msg_iovlen = 2}, MSG_NOSIGNAL);
    poll(&(struct pollfd){RECEIVER, POLLIN | POLLPRI, 0}, 1, 0);
    FD_ZERO(&readable);
    FD_SET(SENDER, &readable);
    FD_SET(RECEIVER, &readable);
    select(RECEIVER + 1, &readable, NULL, NULL, NULL);
    ioctl(RECEIVER, FIONREAD, &count);
    (void)recvmsg(RECEIVER, &(struct msghdr){.msg_iov = in, .msg_iovlen = 2}, 0);
    write(SENDER, "hello", 5);
    readv(RECEIVER, in, 2);
    write(SENDER, "0123456789", 10);
    recv(RECEIVER, small.taken, sizeof small.taken, MSG_TRUNC);
    fcntl(SENDER, F_SETFL, O_NONBLOCK);
    dup2(socket(AF_INET, SOCK_STREAM, 0), SENDER);
    setsockopt(SENDER, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    getsockopt(SENDER, SOL_SOCKET, SO_TYPE, &count, &(socklen_t){sizeof count});
}

static void convert(void)
{
    int number, untouched = 99, status;
    char word[8];
    double real;
    sscanf("12 boats 2.5", "%d %7s %lf %d", &number, word, &real, &untouched);
    strtod("1e-9", NULL);
    open("/no/such/folder/with/a/name/that/is/longer/than/thirty-two/bytes", O_RDONLY);
    if (!fork())
        _exit(3);
    waitpid(-1, &status, 0);
    struct clone_args arguments = {.flags = CLONE_SIGHAND, .exit_signal = SIGCHLD}; /* refused */
    syscall(SYS_clone3, &arguments, sizeof arguments);
}

static void fail(void)
{
    char bytes[16];
    FILE *full = fopen("/dev/full", "w"), *empty = fopen("/dev/null", "r");
    setvbuf(full, NULL, _IONBF, 0);
    fwrite("data", 1, 4, full);
    fwrite("", 1, 0, full);
    fread(bytes, 1, 4, empty);
    fread(bytes, 1, 5, full);
    void *block = malloc(1);
    block = realloc(block, (size_t)-4096) ?: block;
    free(realloc(block, 0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
    inet_pton(AF_INET, "nonsense", bytes);
    inet_pton(-1, "::1", bytes);
    (void)inet_addr("nonsense");
    errno = 0;
    strtol("0", NULL, 10);
    strtod("0", NULL);
    strtod("1e999", NULL);
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "fail")) {
        fail();
    } else if (argc > 1) {
        char line[8];
        snprintf(line, sizeof line, "user=%s id=%d", (char *)0x1234, 7);
    } else {
        exchange();
        convert();
    }
}
