#include "code/journal.h"

#include "base/vector.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TRAP_ROOM = sizeof((struct abi *)0)->trap };

struct journal_trap {
    address_t address;
    uint32_t space; /* 0 while the entry is free, and `address` then the next free one */
    uint8_t original[TRAP_ROOM];
};

struct shared_journal {
    uint32_t used; /* entries, of which the first is none */
    struct journal_trap traps[JOURNAL_MAX_TRAPS];
};

/* What goes with a descriptor. The two processes have their ABIs at the same addresses. */
struct journal_space {
    const struct abi *abi;
    uint32_t number;
    int fd;
};

static struct {
    struct shared_journal *shared;
    int sockets[2], own;

    uint32_t first_free, spaces_made; /* the tracer's */
    VECTOR(uint32_t) free_spaces;

    VECTOR(struct journal_space) spaces; /* the supervisor's, by number */
} journal = {.own = -1};

void journal_open(void)
{
    void *shared = mmap(NULL, sizeof *journal.shared, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shared == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, journal.sockets) != 0)
        return;
    journal.shared = shared;
    journal.shared->used = 1;
}

void journal_take_side(bool is_tracer)
{
    if (!journal.shared)
        return;
    journal.own = journal.sockets[is_tracer];
    close(journal.sockets[!is_tracer]);
}

struct envelope {
    struct msghdr header;
    struct iovec part;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void address_envelope(struct envelope *envelope, struct journal_space *space)
{
    *envelope = (struct envelope){.header = {.msg_iov = &envelope->part,
                                             .msg_iovlen = 1,
                                             .msg_control = envelope->control,
                                             .msg_controllen = sizeof envelope->control},
                                  .part = {space, sizeof *space}};
}

/* The supervisor closes a space's descriptor when its number is used again. */
uint32_t journal_add_space(int memory_fd, const struct abi *abi)
{
    if (!journal.shared)
        return 0;
    if (!journal.free_spaces.count)
        VECTOR_PUSH(&journal.free_spaces, ++journal.spaces_made);
    struct journal_space space = {abi, journal.free_spaces.items[journal.free_spaces.count - 1], 0};
    struct envelope envelope;
    address_envelope(&envelope, &space);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &memory_fd, sizeof memory_fd);
    if (sendmsg(journal.own, &envelope.header, MSG_NOSIGNAL) < 0)
        return 0;
    journal.free_spaces.count--;
    return space.number;
}

void journal_remove_space(uint32_t space)
{
    if (space)
        VECTOR_PUSH(&journal.free_spaces, space);
}

void journal_note_trap(uint32_t *trap, uint32_t space, address_t address, const uint8_t *original)
{
    if (!space)
        return;
    struct shared_journal *shared = journal.shared;
    if (!*trap && journal.first_free) {
        *trap = journal.first_free;
        journal.first_free = (uint32_t)shared->traps[*trap].address;
    } else if (!*trap && shared->used < JOURNAL_MAX_TRAPS) {
        *trap = shared->used++;
    }
    struct journal_trap *entry = &shared->traps[*trap];
    entry->address = address;
    memcpy(entry->original, original, sizeof entry->original);
    __atomic_store_n(&entry->space, space, __ATOMIC_RELEASE);
}

void journal_remove_trap(uint32_t trap)
{
    if (!trap)
        return;
    struct journal_trap *entry = &journal.shared->traps[trap];
    __atomic_store_n(&entry->space, 0, __ATOMIC_SEQ_CST);
    entry->address = journal.first_free;
    journal.first_free = trap;
}

void journal_close(void)
{
    if (journal.shared)
        journal.shared->used = 0;
}

int journal_socket(void)
{
    return journal.own;
}

static void keep_space(const struct journal_space *space)
{
    while (journal.spaces.count <= space->number)
        VECTOR_PUSH(&journal.spaces, (struct journal_space){.fd = -1});
    struct journal_space *place = &journal.spaces.items[space->number];
    if (place->fd >= 0)
        close(place->fd);
    *place = *space;
}

void journal_receive(void)
{
    while (journal.own >= 0) {
        struct journal_space space;
        struct envelope envelope;
        address_envelope(&envelope, &space);
        ssize_t size = recvmsg(journal.own, &envelope.header, MSG_CMSG_CLOEXEC);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size != sizeof space) {
            close(journal.own);
            journal.own = -1;
            return;
        }
        const struct cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header);
        space.fd = -1;
        if (rights)
            memcpy(&space.fd, CMSG_DATA(rights), sizeof space.fd);
        keep_space(&space);
    }
}

/* Most entries of traps that have been lifted are still there, so the memory decides. */
struct repair journal_repair(void)
{
    struct repair repair = {0};
    journal_receive();
    for (uint32_t i = 1; journal.shared && i < journal.shared->used; i++) {
        const struct journal_trap *trap = &journal.shared->traps[i];
        if (!trap->space || trap->space >= journal.spaces.count)
            continue;
        const struct journal_space *space = &journal.spaces.items[trap->space];
        uint8_t found[TRAP_ROOM];
        ssize_t size = space->abi ? space->abi->trap_size : 0;
        if (pread(space->fd, found, (size_t)size, (off_t)trap->address) != size || !size ||
            memcmp(found, space->abi->trap, (size_t)size) != 0)
            continue;
        if (pwrite(space->fd, trap->original, (size_t)size, (off_t)trap->address) == size)
            repair.restored++;
        else
            repair.failed++;
    }
    return repair;
}
