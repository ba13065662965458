/* A patch's jump replaces one instruction, so nothing can lead into it. */
#include "sysdeps/pun.h"

struct pun pun_for(const struct code *replaced)
{
    return (struct pun){.patch = replaced->address};
}

address_t pun_next_destination(const struct pun *pun, address_t lowest)
{
    (void)pun;
    return lowest;
}
