/* Takes the address of an imported function, which must stay the one that others see. */
#include "marks.h"

#include <dlfcn.h>

int main(void)
{
    long (*volatile taken)(long) = mark;
    CHECK((void *)taken == dlsym(RTLD_DEFAULT, "mark"));
    call_marks(0, 10);
    CHECK(taken(10) == MARK_RESULT(10));
    declare("either", "mark", 10, 11);
    SAY("done\n");
    return 0;
}
