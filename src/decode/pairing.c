/* Open calls form a tree: each points to the call that it began inside. Nothing says when a thread
 * jumps out of calls or changes stacks, so a call is inside the nearest one with a higher frame,
 * and those that it passes over stay open until they return, lose their frame or grow too old. */
#include "decode/pairing.h"

enum {
    MAX_OPEN_CALLS = 1 << 18,
    MAX_KEPT_BYTES = 64 << 20,
    MAX_SPARE_BYTES = 256,
    MAX_TAIL_SEARCH = 4096,
};

static struct open_call *follow(struct call_link link)
{
    return (struct open_call *)call_link_follow(link);
}

static struct call_link link_to(struct open_call *open)
{
    return call_link_to((struct call *)open);
}

static bool is_full(const struct pairing *pairing)
{
    return pairing->open_count >= MAX_OPEN_CALLS || pairing->kept_bytes >= MAX_KEPT_BYTES;
}

static struct open_call *take_call(struct pairing *pairing)
{
    struct open_call *open = pairing->spare;
    if (LIKELY(open))
        pairing->spare = open->older;
    else
        open = NEW(struct open_call);
    pairing->open_count++;
    return open;
}

static inline void end_call(struct pairing *pairing, struct decoded_process *process,
                            struct open_call *open, enum call_outcome outcome)
{
    struct call *call = &open->call;
    call->outcome = outcome;
    call->self_ns = MIN(call->self_ns, call_duration(call));
    open_calls_remove(&process->calls, open);
    pairing->sink->leave(pairing->sink, call);

    pairing->kept_bytes -= call->kept.size;
    call->kept.size = 0;
    if (UNLIKELY(call->kept.capacity > MAX_SPARE_BYTES))
        buffer_free(&call->kept);
    call->serial = 0;
    open->older = pairing->spare;
    pairing->spare = open;
    pairing->open_count--;
}

/* Takes the thread that began `open` out of it, when the call ends elsewhere. */
static void step_out(struct pairing *pairing, const struct open_call *open)
{
    struct decoded_thread *thread = map_get(&pairing->threads, open->call.thread);
    if (thread && follow(thread->innermost) == open)
        thread->innermost = open->call.parent;
}

static void abandon(struct pairing *pairing, struct decoded_process *process,
                    struct open_call *open)
{
    step_out(pairing, open);
    end_call(pairing, process, open, CALL_UNFINISHED);
}

/* The time since the thread's last record was spent in `open` itself. */
static void charge(struct decoded_thread *thread, struct open_call *open, uint64_t time_ns)
{
    if (open && time_ns > thread->last_ns) {
        open->call.self_ns +=
            time_ns - thread->last_ns - delays_within(&thread->delays, thread->last_ns, time_ns);
        open->call.end_ns = time_ns;
    }
    thread->last_ns = time_ns;
}

/* The innermost call that the thread is in whose frame is at least `frame`. */
static inline struct open_call *enclosing(const struct decoded_thread *thread, uint64_t frame)
{
    struct open_call *open = follow(thread->innermost);
    if (open && open->outermost_frame < frame)
        return NULL;
    while (open && open->frame < frame)
        open = follow(open->call.parent);
    return open;
}

static struct variables take_variables(struct decoded_thread *thread)
{
    struct variables run = {(const uint8_t *)thread->variables.bytes, thread->variables.size};
    thread->variables.size = 0;
    return run;
}

static inline void introduce(struct pairing *pairing, const struct decoded_thread *thread,
                             struct call *call, const struct decoded_probe *probe,
                             struct open_call *parent, const struct record *record)
{
    call->probe = probe;
    call->serial = ++pairing->last_serial;
    call->process = thread->process->id;
    call->thread = call->end_thread = thread->id;
    call->parent = link_to(parent);
    call->depth = parent ? parent->call.depth + 1 : 0;
    call->return_address = record->address;
    call->start_ns = record->time_ns;
    call->delay_ns = 0;
    call->note.pointer = NULL;
    call->caller =
        pairing->sink->needs_callers ? map_get(&thread->process->locations, record->address) : NULL;
}

static void describe_entry(struct decoded_thread *thread, struct call *call,
                           const struct record *record)
{
    call->inherited = call->was_left = false;
    call->outcome = CALL_OPEN;
    call->end_ns = record->time_ns;
    call->self_ns = 0;
    call->is_injected = record->flags & RECORD_INJECTED;
    pairing_take_stack(thread, call);
    call->entry_variables = take_variables(thread);
    call->entry =
        (struct captured){call->probe->prototype, record->payload, record_payload_size(record)};
}

static void announce(struct pairing *pairing, struct call *call)
{
    sink_enter(pairing->sink, call);
    const struct prototype *prototype = call->entry.prototype;
    bool shows_rest_later = pairing->sink->enter && prototype && prototype_postpones(prototype);
    if (!pairing->sink->needs_arguments && !shows_rest_later)
        call->entry.size = 0;
    if (call->entry.size | call->stack_size | call->app_size | call->entry_variables.size) {
        call_keep(call);
        pairing->kept_bytes += call->kept.size;
    }
}

static void make_room(struct pairing *pairing, struct decoded_thread *thread, bool is_syscall)
{
    struct decoded_process *process = thread->process;
    if (is_syscall && follow(thread->syscall))
        abandon(pairing, process, follow(thread->syscall));
    while (UNLIKELY(is_full(pairing)) && process->calls.oldest)
        abandon(pairing, process, process->calls.oldest);
}

void pairing_call(struct pairing *pairing, struct decoded_thread *thread,
                  const struct decoded_probe *probe, const struct record *record)
{
    struct decoded_process *process = thread->process;
    bool is_syscall = probe->definition.kind == PROBE_SYSCALL;
    bool is_instant = probe->definition.kind == PROBE_USDT;
    bool returns = !is_instant && !(record->flags & RECORD_NO_RETURN);
    bool has_frame = returns && !is_syscall;
    bool takes_frame = has_frame && !(record->flags & RECORD_TAIL_CALL);

    make_room(pairing, thread, is_syscall);
    struct open_call *parent = enclosing(thread, record->frame + takes_frame);
    thread->innermost = link_to(parent);
    charge(thread, parent, record->time_ns);

    struct open_call **place = has_frame ? open_calls_place(&process->calls, record->frame) : NULL;
    while (takes_frame && UNLIKELY(*place)) {
        abandon(pairing, process, *place);
        place = open_calls_place(&process->calls, record->frame);
        parent = follow(thread->innermost);
    }

    struct open_call *open = take_call(pairing);
    open->probe_id = record->probe;
    open->frame = record->frame;
    open->outermost_frame = parent ? parent->outermost_frame : record->frame;
    introduce(pairing, thread, &open->call, probe, parent, record);
    describe_entry(thread, &open->call, record);
    open_calls_add(&process->calls, open, place);
    announce(pairing, &open->call);

    if (LIKELY(returns))
        *(is_syscall ? &thread->syscall : &thread->innermost) = link_to(open);
    else
        end_call(pairing, process, open, is_instant ? CALL_INSTANT : CALL_NO_RETURN);
}

/* Inside a traced call it has begun after the attach, whatever it looks like. */
void pairing_found(struct pairing *pairing, struct decoded_thread *thread,
                   const struct decoded_probe *probe, const struct record *record)
{
    struct call call = {.was_found = true};
    introduce(pairing, thread, &call, probe, NULL, record);
    describe_entry(thread, &call, record);
    if (follow(thread->innermost) || follow(thread->syscall))
        return;
    call.start_ns -= MIN(record->frame, call.start_ns);
    sink_enter(pairing->sink, &call);
    call.outcome = CALL_UNFINISHED;
    pairing->sink->leave(pairing->sink, &call);
}

static struct open_call *find_returning(struct decoded_thread *thread, const struct record *record)
{
    struct open_call *open = follow(thread->syscall);
    if (open && open->probe_id == record->probe)
        return open;
    open = follow(thread->innermost);
    if (LIKELY(open && open->frame == record->frame && open->probe_id == record->probe))
        return open;
    open = *open_calls_place(&thread->process->calls, record->frame);
    for (int left = MAX_TAIL_SEARCH; open && left; open = open->same_frame, left--)
        if (open->probe_id == record->probe)
            return open;
    return NULL;
}

static inline void describe_return(const struct decoded_thread *thread, struct call *call,
                                   const struct record *record)
{
    call->end_thread = record->thread;
    call->end_ns = record->time_ns;
    call->delay_ns = delays_within(&thread->delays, call->start_ns, call->end_ns);
    call->failed = record->flags & RECORD_FAILED;
    call->error_number = record->code;
    call->returned =
        (struct captured){call->probe->prototype, record->payload, record_payload_size(record)};
}

void pairing_return(struct pairing *pairing, struct decoded_thread *thread,
                    const struct record *record)
{
    struct variables variables = take_variables(thread);
    struct open_call *open = find_returning(thread, record);
    if (UNLIKELY(!open))
        return;
    struct call *call = &open->call;
    charge(thread, open, record->time_ns);
    thread->returned_ns = record->time_ns;
    if (LIKELY(call->thread == thread->id))
        thread->innermost = link_to(follow(call->parent));
    else
        step_out(pairing, open);

    describe_return(thread, call, record);
    call->return_variables = variables;
    end_call(pairing, thread->process, open, CALL_RETURNED);
}

/* A delay is told at its end, after the records of that stop. A call that has returned keeps its
 * part, and so must its callers, or they would seem shorter than it. What came before a call is
 * taken back from its caller's own time. */
void pairing_delay(struct decoded_thread *thread, uint64_t start_ns, uint64_t end_ns)
{
    start_ns = MAX(start_ns, MAX(thread->returned_ns, thread->delays.end_ns));
    delays_add(&thread->delays, start_ns, end_ns);
    struct open_call *open = follow(thread->innermost), *parent;
    for (; open && open->call.start_ns > start_ns && (parent = follow(open->call.parent));
         open = parent) {
        uint64_t early_ns = delays_within(&thread->delays, MAX(start_ns, parent->call.start_ns),
                                          open->call.start_ns);
        parent->call.self_ns -= MIN(parent->call.self_ns, early_ns);
    }
}

static void jump_out(struct pairing *pairing, struct decoded_thread *thread,
                     const struct record *record)
{
    charge(thread, follow(thread->innermost), record->time_ns);
    for (struct open_call *open;
         (open = follow(thread->innermost)) && open->frame <= record->frame;) {
        thread->innermost = open->call.parent;
        open->call.end_ns = MAX(open->call.end_ns, record->time_ns);
        open->call.was_left = true;
        if (open->frame >= record->address)
            end_call(pairing, thread->process, open, CALL_UNFINISHED);
    }
}

void pairing_left(struct pairing *pairing, struct decoded_thread *thread,
                  const struct record *record)
{
    if (!record->probe) {
        jump_out(pairing, thread, record);
        return;
    }
    struct open_call *open = find_returning(thread, record);
    if (!open)
        return;
    open->call.end_ns = MAX(open->call.end_ns, record->time_ns);
    if (record->code == LEFT_FOR_GOOD)
        abandon(pairing, thread->process, open);
    else
        step_out(pairing, open);
}

bool pairing_leaf(struct pairing *pairing, struct decoded_thread *thread,
                  const struct decoded_probe *probe, const struct record *entry,
                  const struct record *end)
{
    struct decoded_process *process = thread->process;
    struct open_call *parent = NULL;
    if (process->calls.count) {
        if (UNLIKELY(*open_calls_place(&process->calls, entry->frame)))
            return false;
        parent = enclosing(thread, entry->frame + 1);
        thread->innermost = link_to(parent);
        charge(thread, parent, entry->time_ns);
    }
    thread->last_ns = end->time_ns;

    struct call *call = &pairing->leaf;
    introduce(pairing, thread, call, probe, parent, entry);
    call->entry = (struct captured){probe->prototype, entry->payload, record_payload_size(entry)};
    call->outcome = CALL_OPEN;
    sink_enter(pairing->sink, call);
    describe_return(thread, call, end);
    call->outcome = CALL_RETURNED;
    call->self_ns = call_duration(call);
    pairing->sink->leave(pairing->sink, call);
    return true;
}

static struct call_link link_to_copy(struct call_link link)
{
    struct open_call *original = follow(link);
    return link_to(original ? original->copy : NULL);
}

void pairing_inherit(struct pairing *pairing, struct decoded_thread *child,
                     struct decoded_thread *parent)
{
    struct open_calls *calls = &child->process->calls;
    for (struct open_call *open = parent->process->calls.oldest; open; open = open->newer) {
        open->copy = NULL;
        if (open->call.thread != parent->id || !open->link || is_full(pairing))
            continue;
        struct open_call *copy = open->copy = take_call(pairing);
        struct call *call = &copy->call;
        call_copy(call, &open->call);
        pairing->kept_bytes += call->kept.size;
        call->serial = ++pairing->last_serial;
        call->process = child->process->id;
        call->thread = call->end_thread = child->id;
        call->inherited = true;
        call->self_ns = 0;
        call->parent = link_to_copy(open->call.parent);
        copy->probe_id = open->probe_id;
        copy->frame = open->frame;
        copy->outermost_frame = open->outermost_frame;
        open_calls_add(calls, copy, open_calls_place(calls, copy->frame));
    }
    child->innermost = link_to_copy(parent->innermost);
}

void pairing_stop_thread(struct pairing *pairing, struct decoded_thread *thread,
                         enum call_outcome outcome, uint64_t time_ns)
{
    struct open_call *syscall = follow(thread->syscall), *open = follow(thread->innermost);
    charge(thread, syscall ? syscall : open, time_ns);
    for (; open; open = follow(open->call.parent)) {
        open->call.end_ns = time_ns;
        open->call.delay_ns = delays_within(&thread->delays, open->call.start_ns, time_ns);
    }
    thread->innermost = link_to(NULL);
    if (syscall)
        end_call(pairing, thread->process, syscall, outcome);
}

void pairing_stop_process(struct pairing *pairing, struct decoded_process *process,
                          const struct call *spared, enum call_outcome outcome, uint64_t time_ns)
{
    VECTOR_EACH (thread, &process->threads)
        pairing_stop_thread(pairing, *thread, outcome, time_ns);
    for (struct open_call *open = process->calls.newest, *older; open; open = older) {
        older = open->older;
        if (&open->call != spared)
            end_call(pairing, process, open, outcome);
    }
}

void pairing_free(struct pairing *pairing)
{
    for (struct open_call *open = pairing->spare, *next; open; open = next) {
        next = open->older;
        buffer_free(&open->call.kept);
        free(open);
    }
    map_free(&pairing->threads);
}
