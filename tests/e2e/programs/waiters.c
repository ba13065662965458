/* Each thread waits for another kind of thing, and prints a line if its wait ends. */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

enum { HOUR_MS = 3600 * 1000 };

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t latest;
static int quiet[2], client;

static long lock_cache(void)
{
    return pthread_mutex_lock(&cache_lock) + 1;
}

static long read_pipe(void)
{
    char byte;
    return read(quiet[0], &byte, 1) + 1;
}

static long read_socket(void)
{
    char byte;
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 3600},
               sizeof(struct timeval));
    return recv(client, &byte, 1, 0) + 1;
}

static long poll_both(void)
{
    struct pollfd both[] = {{quiet[0], POLLIN, 0}, {client, POLLIN, 0}};
    return poll(both, 2, HOUR_MS) + 1;
}

static long await_event(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, quiet[0], &event);
    return epoll_wait(epoll, &event, 1, HOUR_MS) + 1;
}

static long await_signal(void)
{
    sigset_t none;
    sigemptyset(&none);
    return sigtimedwait(&none, NULL, &(struct timespec){.tv_sec = 3600}) + 1;
}

static long lock_file(void)
{
    flock(open("locked", O_CREAT | O_RDWR, 0600), LOCK_EX);
    return flock(open("locked", O_RDWR), LOCK_EX) + 1;
}

static long join_thread(void)
{
    return pthread_join(latest, NULL) + 1;
}

static long spin(void)
{
    for (volatile long turns = 1; turns; turns++)
        continue;
    return 0;
}

static const struct waiter {
    const char *name;
    long (*wait)(void);
} waiters[] = {{"lock_cache", lock_cache},   {"read_pipe", read_pipe},
               {"read_socket", read_socket}, {"poll_both", poll_both},
               {"await_event", await_event}, {"await_signal", await_signal},
               {"lock_file", lock_file}},
  joiner = {"join_thread", join_thread}, spinner = {"spin", spin};

static void *run(void *argument)
{
    const struct waiter *waiter = argument;
    pthread_setname_np(pthread_self(), waiter->name);
    dprintf(STDOUT_FILENO, "%s ended with %ld\n", waiter->name, waiter->wait());
    return NULL;
}

static int connect_to_self(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int server = socket(AF_INET, SOCK_STREAM, 0);
    client = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(server, (struct sockaddr *)&address, size) || listen(server, 1) ||
        getsockname(server, (struct sockaddr *)&address, &size) ||
        connect(client, (struct sockaddr *)&address, size))
        return -1;
    return ntohs(address.sin_port);
}

/* With an argument, one more thread never waits. */
int main(int argc, char **argv)
{
    (void)argv;
    pthread_t other;
    int port = connect_to_self();
    if (port < 0 || pipe(quiet) || pthread_mutex_lock(&cache_lock))
        return 1;
    for (size_t i = 0; i < sizeof waiters / sizeof *waiters; i++)
        pthread_create(&latest, NULL, run, (void *)&waiters[i]);
    pthread_create(&other, NULL, run, (void *)&joiner);
    if (argc > 1)
        pthread_create(&other, NULL, run, (void *)&spinner);
    dprintf(STDOUT_FILENO, "port %d\n", port);
    return getchar() != EOF;
}
