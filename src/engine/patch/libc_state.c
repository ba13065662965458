#include "engine/patch/libc_state.h"

#include "elf/tls.h"
#include "process/borrow.h"

#include <linux/futex.h>
#include <pthread.h>

/* The start of glibc's pthread_mutex_t, which its ABI fixes. */
struct glibc_mutex {
    int32_t lock;
    uint32_t count;
    int32_t owner;
    uint32_t users;
    int32_t kind;
};

enum { MAX_LOADER_STATE = 16 << 10, MUTEX_ALIGNMENT = 8 };

/* The loader's locks are recursive mutexes at places in _rtld_global that each release moves. */
static size_t find_held_locks(struct task *task, address_t locks[MAX_LOADER_LOCKS])
{
    struct elf_symbol global;
    size_t count = 0;
    VECTOR_EACH (module, &task_space(task)->base.modules) {
        if (!(*module)->by_kernel || !elf_find_export((*module)->image, "_rtld_global", &global))
            continue;
        address_t start = global.address + (*module)->bias;
        struct glibc_mutex mutex;
        for (size_t at = 0;
             at + sizeof mutex <= MIN(global.size, MAX_LOADER_STATE) && count < MAX_LOADER_LOCKS;
             at += MUTEX_ALIGNMENT)
            if (memory_read_all(&task_memory(task)->reader, start + at, &mutex, sizeof mutex) &&
                mutex.lock && mutex.count && mutex.owner == task->tid &&
                mutex.kind == PTHREAD_MUTEX_RECURSIVE)
                locks[count++] = start + at;
    }
    return count;
}

static void unlock(struct task *task, address_t address)
{
    space_must_write(task_space(task), address + offsetof(struct glibc_mutex, count),
                     (uint32_t[3]){0}, 3 * sizeof(uint32_t));
    space_must_write(task_space(task), address, &(int32_t){0}, sizeof(int32_t));
    borrow_syscall(task, "futex",
                   (uint64_t[SYSCALL_ARGUMENTS]){address, FUTEX_WAKE_PRIVATE, INT32_MAX});
}

static void release_new_locks(const struct libc_state *state, struct task *task)
{
    address_t locks[MAX_LOADER_LOCKS];
    for (size_t i = find_held_locks(task, locks); i > 0; i--) {
        bool is_new = true;
        for (size_t old = 0; old < state->held_count; old++)
            is_new &= state->held[old] != locks[i - 1];
        if (is_new)
            unlock(task, locks[i - 1]);
    }
}

void libc_state_save(struct libc_state *state, struct task *task, const struct module *library)
{
    struct address_space *base = &task_space(task)->base;
    struct memory_reader *memory = &base->memory.reader;
    *state = (struct libc_state){0};
    state->held_count = find_held_locks(task, state->held);
    int64_t offset = space_errno_offset(base, library->start);
    if (!offset)
        return;
    state->errno_address =
        base->abi->thread_pointer(task->tid, &task->registers) + (uint64_t)offset;
    state->errno_value = (int)memory_read_word(memory, state->errno_address, sizeof(int));

    /* dlopen would free the message that dlerror has for the thread. */
    uint64_t errno_at, dlerror_at;
    if (!elf_find_tls_export(library->image, "errno", &errno_at) ||
        !elf_find_tls_export(library->image, "__libc_dlerror_result", &dlerror_at))
        return;
    state->dlerror_address = state->errno_address - errno_at + dlerror_at;
    state->dlerror_value = memory_read_word(memory, state->dlerror_address, sizeof(address_t));
    space_must_write(task_space(task), state->dlerror_address, &(address_t){0}, sizeof(address_t));
}

void libc_state_restore(const struct libc_state *state, struct task *task, bool has_crashed)
{
    if (state->errno_address)
        space_must_write(task_space(task), state->errno_address, &state->errno_value,
                         sizeof state->errno_value);
    if (state->dlerror_address)
        space_must_write(task_space(task), state->dlerror_address, &state->dlerror_value,
                         sizeof state->dlerror_value);
    if (has_crashed)
        release_new_locks(state, task);
}
