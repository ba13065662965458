/* For damage.py. */
#include <stdint.h>
#include <unistd.h>

void call_damaged(volatile uint64_t *word, uint64_t value)
{
    uint64_t right = *word;
    *word = value;
    getppid();
    *word = right;
}
