// Exceptions and thread cancellation unwind through traced calls, and run every destructor.
#include "marks.h"

#include <stdexcept>

namespace
{
long destroyed;

class Guard
{
    long x;

  public:
    explicit Guard(long x) : x(x)
    {
    }
    ~Guard()
    {
        call_marks(x, 1);
        destroyed++;
    }
};

void throw_at_depth(long x)
{
    Guard guard{x};
    if (x % 10 == 3)
        throw std::runtime_error("deep");
    call_around(x + 1, throw_at_depth);
}

void catch_inside(long x)
{
    try {
        call_around(x + 1, throw_at_depth);
        CHECK(!"thrown");
    } catch (const std::runtime_error &error) {
        CHECK(strcmp(error.what(), "deep") == 0);
    }
}

void wait_for_cancel(long x)
{
    Guard guard{x};
    pthread_cancel(pthread_self());
    pause();
}

void leave_thread(long x)
{
    Guard guard{x};
    pthread_exit(nullptr);
}

void *be_unwound(void *x)
{
    call_around((long)x, (long)x % 2 ? wait_for_cancel : leave_thread);
    return x;
}
} // namespace

// With an argument, it only throws.
int main(int argc, char **)
{
    for (long x = 0; x < 50; x += 10) {
        call_around(x, catch_inside);
        declare("returned", "mark_around", x, x + 1);
        declare("abandoned", "mark_around", x + 1, x + 4);
    }
    if (argc > 1)
        return SAY("done\n") < 0 || destroyed != 15;
    for (long x = 100; x < 104; x++)
        CHECK(join_thread(start_thread(be_unwound, x)) == (x % 2 ? PTHREAD_CANCELED : nullptr));
    declare("abandoned", "mark_around", 100, 104);
    CHECK(destroyed == 19);
    SAY("done\n");
}
