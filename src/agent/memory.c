/* Reads the program's memory through pointers that may be bad.
 *
 * The tracer would see a fault first and step over it, but if the thread has SIGSEGV blocked, the
 * kernel has by then reset the program's handler. So a page is first tried with a system call, and
 * only one that has been unmapped since can fault. */
#include "agent/agent.h"

#include <errno.h>
#include <sys/syscall.h>

enum { PAGE = 4096, KNOWN_PAGES = 1 << 15, BAD_HOW = -1, SIGSET_SIZE = 8 };

static address_t readable[KNOWN_PAGES];

/* The kernel reads the set before it looks at `how`. */
static __attribute__((noinline)) bool try_page(address_t page, address_t *known)
{
    if (!page)
        return false;
    if (!AGENT_LOAD(agent_state.confined) &&
        machine_syscall(SYS_rt_sigprocmask, (uint64_t)BAD_HOW, page, 0, SIGSET_SIZE) == -EFAULT)
        return false;
    *known = page + 1;
    return true;
}

static __attribute__((noinline)) size_t read_pages(address_t from, void *to, size_t size)
{
    size_t done = 0;
    while (done < size) {
        address_t page = align_down(from + done, PAGE),
                  *known = &readable[page / PAGE % KNOWN_PAGES];
        size_t count = MIN(size - done, page + PAGE - (from + done));
        if (UNLIKELY(*known != page + 1) && !try_page(page, known))
            break;
        if (UNLIKELY(!machine_copy((uint8_t *)to + done, from + done, count))) {
            *known = 0;
            break;
        }
        done += count;
    }
    return done;
}

size_t agent_read(struct memory_reader *memory, address_t from, void *to, size_t size)
{
    (void)memory;
    address_t page = align_down(from, PAGE), *known = &readable[page / PAGE % KNOWN_PAGES];
    if (UNLIKELY(*known != page + 1 || size > page + PAGE - from))
        return read_pages(from, to, size);
    if (LIKELY(machine_copy(to, from, size)))
        return size;
    *known = 0;
    return 0;
}
