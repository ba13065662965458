#include "base/alloc.h"
#include "sysdeps/inferior.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { STATE_ROOM = 32 * 1024 };

struct saved_state {
    long kind;
    struct iovec extent;
    uint8_t bytes[STATE_ROOM];
};

struct saved_state *inferior_save_state(pid_t tid)
{
    const long kinds[] = {inferior_widest_register_set, NT_PRFPREG};
    struct saved_state *state = NEW(struct saved_state);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        state->kind = kinds[i];
        state->extent = (struct iovec){state->bytes, sizeof state->bytes};
        if (ptrace(PTRACE_GETREGSET, tid, state->kind, &state->extent) == 0)
            return state;
    }
    free(state);
    return NULL;
}

void inferior_restore_state(pid_t tid, struct saved_state *state)
{
    ptrace(PTRACE_SETREGSET, tid, state->kind, &state->extent);
}
