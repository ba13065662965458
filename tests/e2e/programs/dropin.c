/* Calls whose lines scripts written for ltrace rely on. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

struct owner {
    const char *name;
    int *age;
};

struct node {
    int number;
    struct owner *owner;
    struct node *next;
};

int walk(struct node *list)
{
    return list->number;
}

int main(void)
{
    struct node last = {2, NULL, NULL}, first = {1, &(struct owner){"Ann", &(int){7}}, &last};
    walk(&first);
    last.next = &first;
    walk(&last);

    open("/no/such/file", O_WRONLY | O_CREAT, 0600);
    nanosleep(&(struct timespec){0, 1500}, NULL);
    ctime(&(time_t){86400});
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    free(strdup("abc"));
    free(strndup("abcdef", 2));
    free(wcsdup(L"abc"));
    wchar_t text[16];
    swprintf(text, 16, L"%d %s", 42, "hi");
    return !strncmp("A", "open-sesame", 1) + !strncasecmp("B", "open", 1) + !wcsncmp(L"C", text, 1);
}
