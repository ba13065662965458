/* A few fixed calls, for tests that compare whole traces. With an argument, it also drifts. */
long depth(long x);
long hoist(long x);
int sound(long x, long *result);
void drift(unsigned microseconds);

__attribute__((noinline, used)) static long steer(long x)
{
    return x - 1;
}

static inline __attribute__((always_inline)) long survey(void)
{
    return depth(1) + 1;
}

int main(int argc, char **argv __attribute__((unused)))
{
    long fathoms = 0, sum = hoist(2);
    sum += sound(4, &fathoms);
    sum += survey();
    sum += steer(9);
    if (argc > 1)
        drift(100000);
    return sum + fathoms != 31;
}
