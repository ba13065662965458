/* Reads the program's memory through pointers that may be bad.
 *
 * The tracer would see a fault first and step over it, but if the thread has SIGSEGV blocked, the
 * kernel has by then reset the program's handler. So a page is first tried with a system call, and
 * only one that has been unmapped since can fault. */
#include "agent/walk_memory.h"

#include <errno.h>
#include <sys/syscall.h>

enum { BAD_HOW = -1, SIGSET_SIZE = 8 };

uint32_t agent_known_pages[AGENT_KNOWN_PAGES];
address_t agent_walked_pages[AGENT_WALKED_PAGES];

/* The kernel reads the set before it looks at `how`. */
static NEVER_INLINE bool try_page(address_t page)
{
    if (!page)
        return false;
    if (!AGENT_LOAD(agent_state.confined) &&
        machine_syscall(SYS_rt_sigprocmask, (uint64_t)BAD_HOW, page, 0, SIGSET_SIZE) == -EFAULT)
        return false;
    *agent_page_place(page) = agent_page_tag(page);
    return true;
}

NEVER_INLINE bool agent_has_pages(address_t from, size_t size)
{
    for (address_t page = align_down(from, AGENT_PAGE); page < from + size; page += AGENT_PAGE) {
        if (!agent_page_is_known(page) && !try_page(page))
            return false;
        *walked_page_place(page) = page + AGENT_PAGE - 1;
    }
    return from + size > from;
}

size_t agent_read(struct memory_reader *memory, address_t from, void *to, size_t size)
{
    (void)memory;
    size_t done = 0;
    while (done < size) {
        address_t page = align_down(from + done, AGENT_PAGE);
        size_t count = MIN(size - done, page + AGENT_PAGE - (from + done));
        if (UNLIKELY(!agent_page_is_known(page)) && !try_page(page))
            break;
        if (UNLIKELY(!machine_copy((uint8_t *)to + done, from + done, count))) {
            *agent_page_place(page) = 0;
            break;
        }
        done += count;
    }
    return done;
}
