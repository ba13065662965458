#include "sink/crash.h"

#include "sink/backtrace.h"
#include "sink/json_value.h"

#include <signal.h>

enum { ANY_SIGNAL = 0 };

/* Numbers, as older C libraries lack some names. They are the same on all our architectures. */
static const struct cause {
    int signal, code;
    const char *name, *meaning;
} causes[] = {
    {SIGSEGV, 1, "SEGV_MAPERR", "address not mapped"},
    {SIGSEGV, 2, "SEGV_ACCERR", "access not permitted"},
    {SIGSEGV, 4, "SEGV_PKUERR", "denied by a protection key"},
    {SIGSEGV, 8, "SEGV_MTEAERR", "wrong memory tag, earlier"},
    {SIGSEGV, 9, "SEGV_MTESERR", "wrong memory tag"},
    {SIGSEGV, 10, "SEGV_CPERR", "control protection fault"},
    {SIGSEGV, SI_KERNEL, "SI_KERNEL",
     "general protection fault, as from a wild or misaligned pointer"},
    {SIGBUS, 1, "BUS_ADRALN", "misaligned address"},
    {SIGBUS, 2, "BUS_ADRERR", "nothing behind the mapping, as past the end of a file"},
    {SIGBUS, 3, "BUS_OBJERR", "hardware error"},
    {SIGBUS, 4, "BUS_MCEERR_AR", "memory error"},
    {SIGBUS, 5, "BUS_MCEERR_AO", "memory error"},
    {SIGFPE, 1, "FPE_INTDIV", "integer division by zero, or its overflow"},
    {SIGFPE, 2, "FPE_INTOVF", "integer overflow"},
    {SIGFPE, 3, "FPE_FLTDIV", "floating-point division by zero"},
    {SIGFPE, 4, "FPE_FLTOVF", "floating-point overflow"},
    {SIGFPE, 5, "FPE_FLTUND", "floating-point underflow"},
    {SIGFPE, 6, "FPE_FLTRES", "inexact result"},
    {SIGFPE, 7, "FPE_FLTINV", "invalid operation"},
    {SIGILL, 1, "ILL_ILLOPC", "illegal opcode"},
    {SIGILL, 2, "ILL_ILLOPN", "illegal operand"},
    {SIGILL, 4, "ILL_ILLTRP", "illegal trap"},
    {SIGILL, 5, "ILL_PRVOPC", "privileged opcode"},
    {SIGTRAP, 1, "TRAP_BRKPT", "breakpoint"},
    {SIGTRAP, 2, "TRAP_TRACE", "single step"},
    {SIGSYS, 1, "SYS_SECCOMP", "refused by a seccomp filter"},
    {ANY_SIGNAL, SI_USER, "SI_USER", "sent"},
    {ANY_SIGNAL, SI_TKILL, "SI_TKILL", "sent to this thread"},
    {ANY_SIGNAL, SI_QUEUE, "SI_QUEUE", "queued"},
    {ANY_SIGNAL, SI_TIMER, "SI_TIMER", "a timer has expired"},
    {ANY_SIGNAL, SI_KERNEL, "SI_KERNEL", "sent by the kernel"},
};

static void add_code(struct buffer *out, int signal, int code, bool with_meaning)
{
    for (const struct cause *cause = causes; cause < causes + COUNT_OF(causes); cause++) {
        if (cause->code == code && (cause->signal == signal || cause->signal == ANY_SIGNAL)) {
            buffer_add_text(out, cause->name);
            if (with_meaning)
                buffer_add_format(out, " (%s)", cause->meaning);
            return;
        }
    }
    buffer_add_format(out, "code %d", code);
}

static bool has_address(const struct record_fault *fault)
{
    return fault->signal && fault->code != SI_KERNEL;
}

static bool is_earlier(const struct event *event)
{
    const struct record_crash *crash = event->crash;
    return crash->fault.signal && crash->fault.code != crash->code;
}

static bool dumps_core(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

void crash_write(struct buffer *out, const struct event *event, const struct display *display)
{
    const struct record_crash *crash = event->crash;
    bool has_stack = crash && display_has_stack(display, event->origin);
    if (!crash || display->limits.classic || !(has_stack || dumps_core(event->code)))
        return;
    buffer_add_text(out, " ! ");
    add_code(out, event->code, crash->code, true);
    if (crash->sender)
        buffer_add_format(out, " by process %u", crash->sender);
    if (is_earlier(event)) {
        buffer_add_text(out, ", after ");
        add_code(out, (int)crash->fault.signal, crash->fault.code, true);
    }
    if (has_address(&crash->fault)) {
        buffer_add_text(out, " at address 0x");
        buffer_add_hex(out, crash->fault.address);
    }
    buffer_add_char(out, '\n');
    if (has_stack)
        backtrace_write(out, event->origin, display);
}

void crash_write_json(struct buffer *out, const struct event *event)
{
    const struct record_crash *crash = event->crash;
    if (!crash)
        return;
    buffer_add_text(out, ",\"fatal\":true,\"code\":\"");
    add_code(out, event->code, crash->code, false);
    if (is_earlier(event)) {
        buffer_add_text(out, "\",\"after\":\"");
        add_code(out, (int)crash->fault.signal, crash->fault.code, false);
    }
    buffer_add_char(out, '"');
    if (crash->sender)
        json_add_number(out, "sender", crash->sender);
    if (has_address(&crash->fault)) {
        buffer_add_text(out, ",\"fault_address\":\"0x");
        buffer_add_hex(out, crash->fault.address);
        buffer_add_char(out, '"');
    }
}
