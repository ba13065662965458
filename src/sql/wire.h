/* Finds statements in the bytes that a program writes to a socket, and their results in what it
 * reads. A trace may begin at any point of a conversation, so a protocol is known by a well-formed
 * request, and believed once that has a well-formed reply. */
#pragma once

#include "base/cursor.h"
#include "sql/session.h"

/* `size` bytes that were captured, followed by `missing` that were not. */
struct wire_data {
    const uint8_t *bytes;
    size_t size;
    uint64_t missing;
};

/* The protocol that `data` begins a request of, or NULL. */
const struct wire_protocol *wire_protocol_of(struct wire_data data);

/* A session for it, or NULL. `is_socket` is false if the descriptor might be a file's. */
struct session *wire_recognise(struct sql_output *output, struct wire_data data, bool is_socket);

/* These return false once the conversation has turned out to be something else. */
bool wire_send(struct session *session, struct wire_data data);
bool wire_receive(struct session *session, struct wire_data data);

/* So many of the bytes that were given to wire_send() have not been written, and will come again.
 */
void wire_unsend(struct session *session, uint64_t size);

/* The connection has failed, and its waiting statements with it. */
void wire_fail(struct session *session, const char *message);

/* Frees the session too. */
void wire_close(struct session *session, enum call_outcome outcome);

/* For the protocols. */

struct wire_message {
    const uint8_t *header;
    struct cursor body; /* as much as was kept */
    uint64_t size;      /* of the whole body */
};

/* One direction of a conversation, cut into messages. */
struct wire_stream {
    struct buffer kept; /* of the present message */
    uint64_t size, left;
    bool has_gap;
};

struct wire {
    const struct wire_protocol *protocol;
    struct wire_stream requests, replies;
    uint64_t unsent;
    bool is_socket;
    bool is_confirmed;
    bool has_lost_replies; /* their boundaries are not known until the next request */

    uint64_t columns_left;              /* MySQL */
    VECTOR(struct statement *) portals; /* PostgreSQL: bound or suspended */
    uint64_t described;                 /* PostgreSQL: the statement last asked about */
};

struct wire_protocol {
    enum sql_dialect dialect;
    size_t header_size;
    bool (*recognises)(struct wire_data data);

    /* These return false for what the protocol does not allow. */
    bool (*read_header)(const uint8_t *header, bool is_request, uint64_t *body_size);
    bool (*request)(struct session *session, struct wire_message *message);
    bool (*reply)(struct session *session, struct wire_message *message);

    /* Requests after the last one were not captured. May be NULL. */
    void (*miss_requests)(struct session *session);
};

extern const struct wire_protocol wire_mysql, wire_postgresql;

/* Announces the statement, unless the protocol is still in doubt. */
void wire_announce(struct session *session, struct statement *statement);

/* Could a statement begin with these bytes? */
bool wire_is_text(const uint8_t *bytes, size_t size);

/* The parameters in a COM_STMT_EXECUTE packet of MySQL, with its header. */
void wire_mysql_parameters(struct wire_data packet, struct prepared *prepared,
                           struct sql_values *values);

/* A parameter in PostgreSQL's binary format. `type` is an OID, or 0. */
void wire_postgresql_binary(uint32_t type, struct sql_text bytes, struct sql_values *values);

/* The OID of a parameter of a statement, which may be NULL; or 0. */
uint32_t wire_postgresql_type(const struct prepared *prepared, size_t index);
