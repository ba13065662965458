/* Stands for a database driver. Returns the number of rows. */
#include <string.h>
#include <unistd.h>

int database_query(const char *text);

int database_query(const char *text)
{
    int scans = strstr(text, "orders") != NULL;
    usleep(scans ? 400000 : 2000);
    return scans ? 1200 : 1;
}
