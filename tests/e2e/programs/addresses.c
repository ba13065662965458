/* Prints addresses that a user might carry from a trace to a debugger. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    static void *small, *large;
    small = malloc(40);
    large = malloc(1 << 20);
    printf("%p %p %p\n", small, large, (void *)stdout);
    printf("%p\n", dlsym(dlopen("libm.so.6", RTLD_NOW), "signgam"));
    printf("%p\n", dlsym(dlopen("libresolv.so.2", RTLD_NOW), "inet_net_pton"));
}
