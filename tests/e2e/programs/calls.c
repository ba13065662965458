/* calls [COMMAND...]: makes some calls, then becomes the command. */
#include "marks.h"

int main(int argc, char **argv)
{
    call_marks(100L * argc, 10);
    call_around(argc, call_mark);
    declare("returned", "mark", argc, argc + 1);
    declare("returned", "mark_around", argc, argc + 1);
    if (argc > 1) {
        execv(argv[1], argv + 1);
        CHECK(!"exec");
    }
    SAY("done\n");
    return 0;
}
