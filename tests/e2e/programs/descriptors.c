/* Uses descriptors, streams and addresses that -y can name. Prints its TCP ports. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

static struct {
    long hits;
    pthread_mutex_t lock;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void check(int holds)
{
    if (!holds)
        abort();
}

static int order(const void *a, const void *b)
{
    return a != b;
}

static void use_files(void)
{
    static const char *const names[] = {"first", "odd>\n\033name"};
    for (int i = 0; i < 2; i++) {
        int fd = open(names[i], O_WRONLY | O_CREAT, 0600);
        check(write(fd, "x", 1) == 1);
        close(fd);
    }
    check(fsync(3) == -1);
    FILE *log = fopen("log", "w");
    fputs("line", log);
    fclose(log);
}

static int port_of(int fd)
{
    struct sockaddr_in address = {0};
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    return ntohs(address.sin_port);
}

static void use_sockets(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    check(!bind(server, (struct sockaddr *)&address, sizeof address) && !listen(server, 1));
    address.sin_port = htons(port_of(server));
    check(!connect(client, (struct sockaddr *)&address, sizeof address));
    poll(&(struct pollfd){client, POLLOUT, 0}, 1, -1);
    printf("%d %d", port_of(client), port_of(server));

    struct sockaddr_un path = {AF_UNIX, "socket"};
    int local = socket(AF_UNIX, SOCK_DGRAM, 0), peer = socket(AF_UNIX, SOCK_DGRAM, 0);
    check(!bind(local, (struct sockaddr *)&path, sizeof path));
    check(!connect(peer, (struct sockaddr *)&path, sizeof path));
    send(peer, "y", 1, 0);
}

int main(void)
{
    use_files();
    use_sockets();
    pthread_mutex_lock(&cache.lock);
    qsort(&cache.hits, 1, sizeof cache.hits, order);
    fflush(stdout);
}
