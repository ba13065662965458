/* A table by stack pointer. A call that never returns keeps its place until another has the same
 * frame, or the next attachment. Neighbouring frames have neighbouring places, so that few pages
 * are touched. */
#include "agent/agent.h"

enum { OPEN_CALLS = 1 << 16, PLACES_TRIED = 8, SESSION_SHIFT = 56 };

static struct open_call calls[OPEN_CALLS];

/* Tail calls share a frame, whose low bits are free to tell them apart. */
static inline uint64_t key_of(address_t stack, const struct agent_stub *stub)
{
    return (stack | stub->depth) ^ (uint64_t)agent_state.attachments << SESSION_SHIFT;
}

static inline struct open_call *place(address_t stack, size_t attempt)
{
    return &calls[(stack / 32 + agent_home(stack >> 20, OPEN_CALLS) + attempt) % OPEN_CALLS];
}

struct open_call *open_call_find(address_t stack, const struct agent_stub *stub)
{
    uint64_t key = key_of(stack, stub);
    for (size_t attempt = 0; attempt < PLACES_TRIED; attempt++) {
        struct open_call *call = place(stack, attempt);
        if (LIKELY(AGENT_LOAD(call->key) == key && call->stub == stub))
            return call;
    }
    return NULL;
}

/* A call takes the first place that it can have, so it is found before any abandoned twin. */
struct open_call *open_call_claim(address_t stack, const struct agent_stub *stub)
{
    uint64_t key = key_of(stack, stub);
    for (size_t attempt = 0; attempt < PLACES_TRIED; attempt++) {
        struct open_call *call = place(stack, attempt);
        uint64_t found = AGENT_LOAD(call->key);
        bool is_free = !found || (found ^ key) >> SESSION_SHIFT;
        if (found == key ||
            (is_free && __atomic_compare_exchange_n(&call->key, &found, key, false,
                                                    __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))) {
            call->stub = stub;
            return call;
        }
    }
    return NULL;
}
