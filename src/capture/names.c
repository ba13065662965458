#include "capture/names.h"

#include "capture/machine.h"

/* The start of glibc's FILE. */
enum { STREAM_MAGIC = 0xfbad0000, STREAM_MAGIC_MASK = 0xffff0000, STREAM_HAS_FILE = 0x2000 };
enum { WORDS_BEFORE_DESCRIPTOR = 14 };

static bool is_socket(const uint8_t *link, size_t size)
{
    static const char start[] = "socket:[";
    for (size_t i = 0; i < sizeof start - 1; i++)
        if (i == size || link[i] != (uint8_t)start[i])
            return false;
    return true;
}

static size_t add_address(struct descriptor_calls *calls, long socket, bool is_peer, uint8_t *to)
{
    long size = calls->get_address(socket, is_peer, to);
    return size < 0 ? 0 : MIN((size_t)size, NAME_MAX_ADDRESS);
}

/* 0, with `name` untouched, if the socket cannot be asked. */
static size_t name_socket(struct descriptor_calls *calls, int fd, struct socket_name *name)
{
    long socket = calls->reach_socket(calls, fd);
    if (socket < 0)
        return 0;
    long protocol_size = calls->get_protocol(socket, name->parts);
    name->zero = 0;
    name->protocol_size = protocol_size > 0 ? (uint8_t)(protocol_size - 1) : 0;
    uint8_t *local = name->parts + name->protocol_size;
    name->local_size = (uint8_t)add_address(calls, socket, false, local);
    size_t size = sizeof *name + name->protocol_size + name->local_size +
                  add_address(calls, socket, true, local + name->local_size);
    if (calls->release_socket)
        calls->release_socket(socket);
    return size;
}

size_t name_descriptor(struct descriptor_calls *calls, int fd, uint8_t *name)
{
    long size = calls->read_link(calls, fd, (char *)name, NAME_MAX_SIZE);
    if (size <= 0)
        return 0;
    if (size == NAME_MAX_SIZE)
        name[size - 1] = name[size - 2] = name[size - 3] = '.';
    size_t longer = is_socket(name, size) ? name_socket(calls, fd, (struct socket_name *)name) : 0;
    return longer ? longer : (size_t)size;
}

void machine_put_descriptor_name(struct machine *machine, uint64_t fd)
{
    enum { HEAD_SIZE = 3 };
    struct descriptor_calls *calls = machine->run->descriptors;
    if (!calls || fd > INT32_MAX || machine_room(machine) < CAPTURE_NAME_ROOM + PAYLOAD_HEAD_MAX)
        return;
    size_t size = name_descriptor(calls, (int)fd, machine->at + HEAD_SIZE);
    if (!size)
        return;
    machine->at[0] = HEAD_SIZE - 1;
    head_amend(machine->at, PAYLOAD_NAME, size);
    machine->at += HEAD_SIZE + size;
}

void machine_put_stream_name(struct machine *machine, address_t stream)
{
    address_t place = stream + WORDS_BEFORE_DESCRIPTOR * (address_t)machine->program->word_size;
    uint64_t flags, fd;
    if (stream && machine_load(machine, spot_remote(stream), sizeof(int32_t), &flags) &&
        (flags & (STREAM_MAGIC_MASK | STREAM_HAS_FILE)) == (STREAM_MAGIC | STREAM_HAS_FILE) &&
        machine_load(machine, spot_remote(place), sizeof(int32_t), &fd))
        machine_put_descriptor_name(machine, fd);
}
