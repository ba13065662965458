/* A program with variables to show and calls to hook. It prints what each call gave. */
#include "marks.h"

#ifndef ALLOCATES
#define ALLOCATES 0
#endif

int round_number;
const char *weather = "calm";
char harbour[16] = "Brest";
static volatile short tide = -3;

int main(void)
{
    if (ALLOCATES) {
        for (int i = 0; i < 9; i++) {
            void *volatile block = malloc(24);
            SAY("%s ", block ? "ok" : strerror(errno));
            free(block);
        }
        return 0;
    }
    for (; round_number < 4; round_number++, tide++) {
        weather = round_number == 3 ? "storm" : "calm";
        errno = EDOM;
        long result = mark(round_number);
        SAY("%ld%s ", result, errno == EDOM ? "" : "!");
    }
    SAY("%g\n", strtod("1.5", NULL));
    return 0;
}
