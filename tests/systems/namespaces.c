/* namespaces DRIVER: makes a query in each of two dlmopen namespaces, and one in a reused one. */
#include <dlfcn.h>
#include <stdlib.h>

static void *query_in_new_namespace(const char *path, const char *text)
{
    void *driver = dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
    int (*query)(const char *) = driver ? dlsym(driver, "database_query") : NULL;
    if (!query)
        exit(EXIT_FAILURE);
    query(text);
    return driver;
}

int main(int argc, char **argv)
{
    void *first = query_in_new_namespace(argv[argc - 1], "SELECT 1");
    query_in_new_namespace(argv[argc - 1], "SELECT 2");
    dlclose(first);
    return dlclose(query_in_new_namespace(argv[argc - 1], "SELECT 3"));
}
