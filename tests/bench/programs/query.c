/* A library function with the signature of a database driver's, and next to no work. */
int query(void *connection, const char *text, unsigned long length);

int query(void *connection, const char *text, unsigned long length)
{
    return !connection && text[length];
}
