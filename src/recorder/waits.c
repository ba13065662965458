#include "recorder/waits.h"

#include "recorder/descriptors.h"
#include "recorder/symbols.h"
#include "sysdeps/syscalls.h"

#include <linux/futex.h>
#include <poll.h>

enum { MAX_NAMED = 8, MAX_WATCHED = 1024 };

/* A note is captured from memory that has only its value, and a pointer to that. */
enum { POINTER_ADDRESS = 2048, NOTE_ADDRESS = 4096 };

/* Each is a variable of the call. */
enum note { NOTE_STATE, NOTE_FD, NOTE_LOCK, NOTE_HOLDER, NOTE_JOINS, NOTE_COUNT };

static const char text_type[] = "path"; /* which is shown whole */
static const char *const notes[NOTE_COUNT][2] = {
    [NOTE_STATE] = {"state", text_type}, [NOTE_FD] = {"fd", text_type},
    [NOTE_LOCK] = {"lock", text_type},   [NOTE_HOLDER] = {"holder", "int"},
    [NOTE_JOINS] = {"joins", "int"},
};

struct describer {
    struct memory_reader reader;
    struct recorder *recorder;
    const struct stopped_thread *thread;
    struct memory_reader *memory;
    const struct wait *wait;
    const uint64_t *arguments;
    struct buffer value;
};

static struct probe *note_probe(struct recorder *recorder, const struct stopped_thread *thread,
                                enum note note)
{
    return registry_variable(recorder->registry, thread->space->abi, notes[note][0],
                             notes[note][1]);
}

static size_t read_value(struct memory_reader *reader, address_t from, void *to, size_t size)
{
    const struct buffer *value = &CONTAINER_OF(reader, struct describer, reader)->value;
    size_t offset = MIN(from - NOTE_ADDRESS, value->size);
    memset(to, 0, size);
    if (from == POINTER_ADDRESS)
        memcpy(to, &(uint64_t){NOTE_ADDRESS}, MIN(size, sizeof(uint64_t)));
    else
        memcpy(to, value->bytes + offset, MIN(size, value->size - offset));
    return size;
}

static void add_note(struct describer *self, enum note note)
{
    struct probe *probe = note_probe(self->recorder, self->thread, note);
    struct capture_registers values = {
        .words = {notes[note][1] == text_type ? POINTER_ADDRESS : NOTE_ADDRESS}};
    struct capture_kept kept;
    struct stopped_thread thread = *self->thread;
    thread.memory = &self->reader;
    if (probe && self->value.size)
        recorder_capture(
            self->recorder, &thread,
            &(struct record){
                .kind = RECORD_VARIABLE, .thread = (uint32_t)self->thread->tid, .probe = probe->id},
            &(struct capture_request){.probe = probe, .registers = &values, .kept = &kept});
    self->value.size = 0;
}

static void add_id(struct describer *self, enum note note, pid_t id)
{
    buffer_add(&self->value, &id, id ? sizeof id : 0);
    add_note(self, note);
}

/* Descriptors. */

static void describe_first(struct describer *self)
{
    descriptor_describe(self->thread->tid, (int)self->arguments[0], self->wait->sockets,
                        &self->value);
    add_note(self, NOTE_FD);
}

static void describe_locked_file(struct describer *self)
{
    describe_first(self);
    add_id(self, NOTE_HOLDER, descriptor_lock_holder(self->thread->pid, (int)self->arguments[0]));
}

/* Takes `list`. */
static void describe_several(struct describer *self, descriptor_list list)
{
    for (size_t i = 0; i < MIN(list.count, MAX_NAMED); i++) {
        buffer_add_format(&self->value, "%s%d: ", i ? ", " : "", list.items[i]);
        descriptor_describe(self->thread->tid, list.items[i], self->wait->sockets, &self->value);
    }
    if (list.count > MAX_NAMED)
        buffer_add_text(&self->value, ", ...");
    add_note(self, NOTE_FD);
    VECTOR_FREE(&list);
}

static void describe_poll(struct describer *self)
{
    descriptor_list list = {0};
    struct pollfd entry;
    for (size_t i = 0; i < MIN(self->arguments[1], MAX_WATCHED); i++)
        if (memory_read_all(self->memory, self->arguments[0] + i * sizeof entry, &entry,
                            sizeof entry) &&
            entry.fd >= 0)
            VECTOR_PUSH(&list, entry.fd);
    describe_several(self, list);
}

static void describe_select(struct describer *self)
{
    descriptor_list list = {0};
    for (int fd = 0; fd < MIN((int)self->arguments[0], MAX_WATCHED); fd++) {
        uint64_t bits = 0;
        for (size_t set = 1; set <= 3; set++)
            if (self->arguments[set])
                bits |= memory_read_word(self->memory, self->arguments[set] + (size_t)fd / 8, 1);
        if (bits >> fd % 8 & 1)
            VECTOR_PUSH(&list, fd);
    }
    describe_several(self, list);
}

static void describe_epoll(struct describer *self)
{
    descriptor_list list = {0};
    descriptor_list_watched(self->thread->tid, (int)self->arguments[0], &list);
    describe_several(self, list);
}

/* Locks. */

static void name_lock(struct describer *self, address_t address)
{
    symbols_add_name(self->thread->space, address, &self->value);
    add_note(self, NOTE_LOCK);
}

/* A mutex of glibc is waited for while its first word is 2, and has its owner in the third. One
 * that is robust or inherits priority has its owner in the first, as the kernel requires; and so
 * has the word that pthread_join() waits for. */
static void describe_futex(struct describer *self)
{
    enum { CONTENDED = 2, OWNER_AT = 8 };
    address_t address = self->arguments[0];
    uint32_t operation = (uint32_t)self->arguments[1], expected = (uint32_t)self->arguments[2];
    uint32_t word = (uint32_t)memory_read_word(self->memory, address, sizeof word);
    name_lock(self, address);

    pid_t pid = self->thread->pid;
    if (word & FUTEX_WAITERS)
        add_id(self, NOTE_HOLDER, thread_find(pid, (pid_t)(word & FUTEX_TID_MASK)));
    else if (expected == CONTENDED)
        add_id(self, NOTE_HOLDER,
               thread_find(pid, (pid_t)memory_read_word(self->memory, address + OWNER_AT, 4)));
    else if (!(operation & FUTEX_PRIVATE_FLAG) && expected > CONTENDED)
        add_id(self, NOTE_JOINS, thread_find(pid, (pid_t)expected));
}

static const struct {
    const char *calls; /* each between spaces */
    void (*describe)(struct describer *self);
} describers[] = {
    {" read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 recvfrom recvmsg "
     "recvmmsg sendto sendmsg sendmmsg sendfile splice accept accept4 connect fsync fdatasync "
     "syncfs ioctl close fstat getdents64 fallocate ftruncate io_uring_enter mq_timedreceive "
     "mq_timedsend ",
     describe_first},
    {" flock fcntl fcntl64 ", describe_locked_file},
    {" poll ppoll ppoll_time64 ", describe_poll},
    {" select _newselect pselect6 pselect6_time64 ", describe_select},
    {" epoll_wait epoll_pwait epoll_pwait2 ", describe_epoll},
    {" futex futex_time64 ", describe_futex},
};

static struct probe *call_probe(struct recorder *recorder, const struct stopped_thread *thread,
                                const struct wait *wait)
{
    return registry_any_syscall(recorder->registry, thread->space->abi, wait->sleeper->call.number);
}

void waits_prepare(struct recorder *recorder, const struct stopped_thread *thread,
                   const struct wait *wait)
{
    for (enum note note = 0; note <= NOTE_COUNT; note++) {
        struct probe *probe = note == NOTE_COUNT ? call_probe(recorder, thread, wait)
                                                 : note_probe(recorder, thread, note);
        if (probe)
            recorder_define(recorder, probe, thread->space->abi, thread->space, NULL);
    }
}

void waits_record(struct recorder *recorder, const struct stopped_thread *thread,
                  const struct wait *wait)
{
    struct probe *probe = call_probe(recorder, thread, wait);
    if (!probe)
        return;
    struct describer self = {.reader = {read_value},
                             .recorder = recorder,
                             .thread = thread,
                             .memory = &thread->space->memory.reader,
                             .wait = wait,
                             .arguments = wait->sleeper->call.arguments};
    buffer_add_text(&self.value, wait->state ? wait->state : "");
    add_note(&self, NOTE_STATE);
    char *word = alloc_format(" %s ", probe->name);
    for (size_t i = 0; i < COUNT_OF(describers); i++)
        if (strstr(describers[i].calls, word))
            describers[i].describe(&self);
    free(word);
    buffer_free(&self.value);

    struct capture_registers values = {0};
    struct capture_kept kept;
    memcpy(values.words, self.arguments, sizeof wait->sleeper->call.arguments);
    recorder_capture(
        recorder, thread,
        &(struct record){.kind = RECORD_CALL,
                         .flags = RECORD_FOUND,
                         .thread = (uint32_t)thread->tid,
                         .probe = probe->id,
                         .frame = wait->duration_ns,
                         .address = wait->sleeper->pc},
        &(struct capture_request){.probe = probe, .registers = &values, .kept = &kept});
}
