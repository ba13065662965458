/* A conversation of any bytes gives calls that begin once, end once and decode.
 *
 * The input is a row of transfers: a byte of flags, a byte for the size, and the data. */
#include "sql/wire.h"

enum { IS_REPLY = 1, HAS_GAP = 2, IS_PARTIAL = 4, FAILS = 8, GAP_SHIFT = 4 };

struct checker {
    struct sink sink;
    size_t open;
};

static void enter(struct sink *sink, struct call *call)
{
    CONTAINER_OF(sink, struct checker, sink)->open++;
    if (call->note.number++ || !call->statement)
        abort();
}

static void leave(struct sink *sink, struct call *call)
{
    struct arena arena = {0};
    struct value result;
    struct value_list values = call_values(call, &arena, &result);
    if (call->note.number != 1 || !values.count || values.items[0].kind != VALUE_BYTES ||
        (call->outcome == CALL_RETURNED && result.kind != VALUE_BYTES))
        abort();
    CONTAINER_OF(sink, struct checker, sink)->open--;
    arena_free(&arena);
}

/* Returns the session, if there still is one. */
static struct session *transfer(struct sql_output *output, struct session *session, unsigned flags,
                                struct wire_data data)
{
    if (!session && !(flags & IS_REPLY))
        session = wire_recognise(output, data, true);
    if (!session)
        return NULL;
    bool goes_on = (flags & IS_REPLY ? wire_receive : wire_send)(session, data);
    if (flags & IS_PARTIAL)
        wire_unsend(session, data.size / 2);
    if (flags & FAILS)
        wire_fail(session, "failed");
    if (goes_on && !(flags & FAILS))
        return session;
    wire_close(session, CALL_UNFINISHED);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct checker checker = {.sink = {.enter = enter, .leave = leave}};
    struct catalog *catalog = catalog_new(&(struct catalog_options){0});
    struct call origin = {0};
    struct sql_output output = {
        .next = &checker.sink, .last_serial = &(uint64_t){0}, .folds = true, .origin = &origin};
    sql_output_define(&output, catalog);

    struct session *session = NULL;
    for (struct cursor in = cursor_over(bytes, size); in.left >= 2;) {
        unsigned flags = (unsigned)cursor_integer(&in, 1);
        size_t length = cursor_integer(&in, 1);
        length = MIN(length, in.left);
        uint8_t *copy = alloc_copy(cursor_take(&in, length), length); /* for the sanitizer */
        uint64_t missing = flags & HAS_GAP ? UINT64_C(1) << 2 * (flags >> GAP_SHIFT) : 0;
        origin.start_ns = ++output.now_ns;
        session = transfer(&output, session, flags, (struct wire_data){copy, length, missing});
        free(copy);
    }
    if (session)
        wire_close(session, CALL_UNFINISHED);
    if (checker.open)
        abort();
    buffer_free(&output.scratch);
    catalog_free(catalog);
    return 0;
}
