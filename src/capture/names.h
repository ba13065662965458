/* What -y puts before a descriptor or a stream: the bytes of a PAYLOAD_NAME. Freestanding. */
#pragma once

#include "record/name.h"

/* The extended attribute of a socket that has "TCP", "UDPv6", "UNIX-STREAM" and the like. */
#define NAME_PROTOCOL_ATTRIBUTE "system.sockprotoname"

/* The system calls that tell what a descriptor is. Each returns a negative number if it fails. */
struct descriptor_calls {
    long (*read_link)(struct descriptor_calls *self, int fd, char *to, size_t room);

    /* These take what `reach_socket` gives, and the first two return a size. */
    long (*reach_socket)(struct descriptor_calls *self, int fd);
    long (*get_address)(long socket, bool is_peer, uint8_t to[NAME_MAX_ADDRESS]);
    long (*get_protocol)(long socket, uint8_t to[NAME_MAX_PROTOCOL]);
    void (*release_socket)(long socket); /* may be NULL */
};

/* Fills up to NAME_MAX_SIZE bytes, and returns how many. */
size_t name_descriptor(struct descriptor_calls *calls, int fd, uint8_t *name);
