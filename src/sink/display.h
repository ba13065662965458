/* Where sinks write, and how. It must outlive them. */
#pragma once

#include "base/output.h"
#include "decode/render.h"
#include "decode/sink.h"

enum time_style { TIME_NONE, TIME_SECONDS, TIME_MICROSECONDS, TIME_EPOCH, TIME_RELATIVE };

struct display {
    struct output *output;
    bool *satisfied; /* set when no more records are wanted */

    struct render_limits limits;
    uint32_t backtrace_depth; /* 0 shows all that was captured */
    bool hides_stacks;        /* they were captured only to find lines */
    bool hide_signals;        /* -b */
    bool thread_exits;        /* else only a process's end is shown */

    /* For lines of text. */
    uint32_t align, indent;
    enum time_style time_style;
    bool durations;      /* -T */
    bool open_times;     /* of calls that have not ended too */
    bool addresses;      /* -i */
    bool bare_names;     /* -g */
    bool thread_ids;     /* from the start, and not only once there is a second thread */
    bool bare_thread_id; /* 812, and not [pid 812] */
    bool colour;
};

static inline void display_flush(const struct display *display)
{
    output_flush(display->output);
    if (display->output->failure)
        *display->satisfied = true;
}

/* Call after each item that is added to the output's buffer. */
static inline void display_commit(const struct display *display)
{
    if (UNLIKELY(display->output->buffer.size >= OUTPUT_CHUNK))
        display_flush(display);
}

static inline size_t display_frame_count(const struct display *display, size_t captured)
{
    if (display->hides_stacks)
        return 0;
    return display->backtrace_depth ? MIN(captured, display->backtrace_depth) : captured;
}

static inline size_t display_stack_size(const struct display *display, const struct call *call)
{
    return display_frame_count(display, call->stack_size);
}

/* They start at `stack_size` in the call's stack. */
static inline size_t display_app_size(const struct display *display, const struct call *call)
{
    return display_frame_count(display, call->app_shown);
}

static inline bool display_has_stack(const struct display *display, const struct call *call)
{
    return (call->stack_size | call->app_shown) && !display->hides_stacks;
}

static inline bool display_shows_exit(const struct display *display, const struct event *exit)
{
    return display->thread_exits || exit->thread == exit->process;
}

static inline bool display_times_open_call(const struct display *display, const struct call *call)
{
    return display->open_times && call->outcome == CALL_UNFINISHED && !call->was_left &&
           !call->inherited;
}
