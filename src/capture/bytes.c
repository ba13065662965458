/* Copies strings and other runs of bytes. */
#include "capture/machine.h"

enum { FIRST_CHUNK = 64 };

/* The same on every Linux. */
enum { FAMILY_UNIX = 1, FAMILY_INET = 2, FAMILY_INET6 = 10 };
enum { FAMILY_SIZE = 2, GENERIC_SIZE = 16, INET6_SIZE = 28, UNIX_SIZE = 110 };

/* The offset of the first element that is zero, or that is not whole before `end`. */
static size_t find_zero(const uint8_t *bytes, size_t at, size_t end, size_t element_size)
{
    if (element_size == 1)
        return find_zero_byte(bytes, at, end);
    for (; at + element_size <= end; at += element_size) {
        uint8_t any = 0;
        for (size_t i = 0; i < element_size; i++)
            any |= bytes[at + i];
        if (!any)
            break;
    }
    return at;
}

/* Touches the next page only if the string goes on there. Returns the size before the zero. */
static size_t read_until_zero(struct machine *machine, struct spot from, uint8_t *to, size_t most,
                              size_t element_size, bool *ended)
{
    size_t have = 0, size = 0;
    while (have < most) {
        size_t chunk = MIN(most - have, MAX(have, FIRST_CHUNK));
        chunk = MIN(chunk, bytes_left_in_page(from.address + have));
        size_t got = machine_read(machine, spot_after(from, have), to + have, chunk);
        have += got;
        size = find_zero(to, size, have, element_size);
        *ended = size + element_size <= have;
        if (*ended || got < chunk)
            break;
    }
    return size;
}

bool machine_put_bytes(struct machine *machine, struct spot spot, const struct byte_run *run)
{
    size_t element_size = run->element_size;
    uint64_t wanted = MIN(run->count, run->limit);

    /* One element past the limit tells whether a string ends just there. */
    uint64_t spare = run->until_zero ? element_size : 0;
    size_t room = machine_room(machine) - PAYLOAD_HEAD_MAX;
    if (UNLIKELY(wanted * element_size + spare > room)) {
        spare = spare <= room ? spare : 0;
        wanted = (room - spare) / element_size;
    }
    size_t most = wanted * element_size;
    bool complete = wanted == run->count;

    uint8_t *head = machine->at;
    machine_put(machine, PAYLOAD_BYTES, most);
    size_t size = 0, asked = complete ? most : most + spare;
    bool ended = false;
    if (run->until_zero) {
        size = read_until_zero(machine, spot, machine->at, asked, element_size, &ended);
    } else if (asked) {
        size = machine_read(machine, spot, machine->at, asked);
        if (size < asked)
            size -= size % element_size;
    }
    if (asked && !size && !ended) {
        machine->at = head;
        return false;
    }

    complete = ended || (complete && size == most);
    size = MIN(size, most);
    head_amend(head, complete ? PAYLOAD_BYTES : PAYLOAD_BYTES_CUT, size);
    machine->at += size;
    return true;
}

void machine_put_string(struct machine *machine, address_t address, const struct byte_run *run)
{
    if (!address)
        machine_put(machine, PAYLOAD_ADDRESS, 0);
    else if (!machine_put_bytes(machine, spot_remote(address), run))
        machine_put(machine, PAYLOAD_UNREADABLE, address);
}

/* A path ends at its NUL. An abstract name may hold any byte, so only a stated size ends it. */
static void trim_unix_address(struct machine *machine, uint8_t *head, bool size_is_stated)
{
    uint8_t *bytes = head + 1 + (head[0] & 15);
    size_t size = (size_t)(machine->at - bytes);
    if (size <= FAMILY_SIZE || (size_is_stated && !bytes[FAMILY_SIZE]))
        return;
    size_t end = find_zero_byte(bytes, FAMILY_SIZE + 1, size);
    if (end < size) {
        head_amend(head, PAYLOAD_BYTES, end);
        machine->at = bytes + end;
    }
}

bool machine_put_sockaddr(struct machine *machine, struct spot spot, uint64_t size)
{
    uint64_t family = 0;
    if (size >= FAMILY_SIZE && !machine_load(machine, spot, FAMILY_SIZE, &family))
        return false;

    bool size_is_stated = size < CAPTURE_SOCKADDR_MAX;
    if (family == FAMILY_UNIX)
        size = MIN(size, UNIX_SIZE);
    else if (family == FAMILY_INET6)
        size = MIN(size, INET6_SIZE);
    else if (family == FAMILY_INET || !size_is_stated)
        size = MIN(size, GENERIC_SIZE);

    uint8_t *head = machine->at;
    struct byte_run run = {.count = size, .limit = CAPTURE_SOCKADDR_MAX, .element_size = 1};
    if (!machine_put_bytes(machine, spot, &run))
        return false;
    if (family == FAMILY_UNIX)
        trim_unix_address(machine, head, size_is_stated);
    return true;
}
