/* client DRIVER: loads the driver and makes three queries. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *driver = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    int (*query)(const char *) = driver ? dlsym(driver, "database_query") : NULL;
    if (!query) {
        fprintf(stderr, "client: %s\n", argc == 2 ? dlerror() : "name a driver");
        return 1;
    }
    query("SELECT name FROM users LIMIT 1");
    query("SELECT * FROM orders");
    query("SELECT now()");
    return dlclose(driver);
}
