// Uses each form of new and delete: allocs_new COUNT [throw].
#include <cstdint>
#include <cstdlib>
#include <new>

static void *volatile last;
static volatile std::size_t too_much = SIZE_MAX / 2;

static void *kept(void *block)
{
    return last = block;
}

// Its calls are further down the stack than a new that has thrown.
__attribute__((noinline)) static void allocate_deeply()
{
    volatile char padding[4096];
    padding[0] = 0;
    std::free(kept(std::calloc(1, 55 + padding[0])));
    padding[0] = 1;
}

static void each_form()
{
#if defined __cpp_aligned_new && defined __cpp_sized_deallocation // not by clang 14's defaults
    const std::align_val_t alignment{256};
    operator delete(kept(operator new(10)));
    operator delete(kept(operator new(20)), 20);
    operator delete(kept(operator new(30, std::nothrow)), std::nothrow);
    operator delete[](kept(operator new[](40)));
    operator delete(kept(operator new(512, alignment)), alignment);
    operator delete[](kept(operator new[](1024, alignment)), 1024, alignment);
#endif
}

static void fail()
{
    try {
        kept(operator new[](too_much));
    } catch (const std::bad_alloc &) {
        allocate_deeply();
    }
    allocate_deeply();
}

int main(int argc, char **argv)
{
    for (long i = std::strtol(argv[1], nullptr, 10); i > 0; i--)
        argc > 2 ? fail() : each_form();
    std::free(kept(std::malloc(1)));
}
