#include "declared.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#ifdef LIBRARY
static boat ours;
static unsigned char name[] = "Swallow";

boat_handle boat_open(const boatChar *text, label *flag)
{
    return &ours;
}

boatChar *boat_name(const boat *self)
{
    return name;
}

position boat_move(boat *self, position to, weather sky, sails set, computed size)
{
    return to;
}

unsigned char *boat_digest(char *out, int *count)
{
    return name;
}

#define RETURNS_ONE(declarator)                                                                    \
    int declarator                                                                                 \
    {                                                                                              \
        return 1;                                                                                  \
    }
RETURNS_ONE(boat_load(const uint8_t *data, size_t size))
RETURNS_ONE(boat_hold(const char *text, size_t size))
RETURNS_ONE(boat_log(const char *format, ...))
RETURNS_ONE(boat_list(const char *first, ...))
RETURNS_ONE(boat_old(int number))
RETURNS_ONE(boat_pack(tight value))
#else
int main(void)
{
    char out[4];
    int count;
    boat *self = boat_open((const boatChar *)"Swallow", "red");
    boat_name(self);
    boat_move(self, (position){3, 0.5}, STORM, MAIN | JIB, SIZED);
    boat_load((const uint8_t *)"a\0bcdef", 3);
    boat_hold("cargo", 2);
    boat_digest(out, &count);
    boat_log("%s %d", "leak", 2);
    boat_list("100%d", 7);
    boat_old(5);
    boat_pack((tight){1, 2});
}
#endif
