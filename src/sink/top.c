#include "sink/top.h"

#include "base/clock.h"
#include "sink/summary.h"
#include "sink/table.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ENTER_SCREEN "\033[?1049h\033[?25l"
#define LEAVE_SCREEN "\033[?25h\033[?1049l"
#define GO_HOME "\033[H"
#define CLEAR_BELOW "\033[J"

enum { REDRAW_MS = 250, LINES_BESIDE_ROWS = 7 };

/* By column. */
static const char sort_keys[COLUMN_COUNT + 1] = "tacnsfi59m";

struct top_sink {
    struct summary_sink summary;
    void (*finish_summary)(struct sink *self, uint64_t end_ns);
    void (*free_summary)(struct sink *self);
    int keyboard;
    struct termios former_mode;
    bool is_on_screen, has_mode;
    uint64_t drawn_ns;
    struct buffer page;
};

static struct top_sink *top_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct top_sink, summary.sink);
}

static void take_terminal(struct top_sink *top)
{
    top->is_on_screen = true;
    buffer_add_text(&top->summary.display->output->buffer, ENTER_SCREEN);
    top->has_mode = !tcgetattr(top->keyboard, &top->former_mode);
    struct termios mode = top->former_mode;
    mode.c_lflag &= ~(ICANON | ECHO);
    mode.c_cc[VMIN] = mode.c_cc[VTIME] = 0;
    mode.c_cc[VSUSP] = _POSIX_VDISABLE; /* a stopped tracer would hold its tracees */
    if (top->has_mode)
        tcsetattr(top->keyboard, TCSANOW, &mode);
}

/* Returns whether there were any. */
static bool read_keys(struct top_sink *top)
{
    struct summary_options *options = top->summary.options;
    char keys[64];
    ssize_t count = read(top->keyboard, keys, sizeof keys);
    for (ssize_t i = 0; i < count; i++) {
        const char *key = memchr(sort_keys, keys[i], options->stats ? COLUMN_COUNT : COLUMN_SELF);
        if (key)
            options->sort = (enum column)(key - sort_keys);
        else if (keys[i] == 'q' || keys[i] == 'Q')
            *top->summary.display->satisfied = true;
    }
    return count > 0;
}

static void compose_page(struct top_sink *top, size_t height)
{
    const struct summary_options *options = top->summary.options;
    struct tally *tally = &top->summary.tally;
    struct buffer *page = &top->page;
    size_t room = MAX(height, LINES_BESIDE_ROWS + 1) - LINES_BESIDE_ROWS;
    page->size = 0;
    buffer_add_format(page, "Sorted by %s; %zu of %zu rows\nq quit", column_name(options->sort),
                      MIN(room, tally->rows.count), tally->rows.count);
    for (enum column column = 0; column < (options->stats ? COLUMN_COUNT : COLUMN_SELF); column++)
        buffer_add_format(page, "  %c %s", sort_keys[column], column_name(column));
    buffer_add_char(page, '\n');
    tally_sort(tally, options->sort);
    table_write(tally, options->stats, room, page);
}

static void draw(struct top_sink *top)
{
    struct output *output = top->summary.display->output;
    struct winsize size = {0};
    if (ioctl(output->fd, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
        size = (struct winsize){.ws_row = 24, .ws_col = 80};
    compose_page(top, size.ws_row);

    buffer_add_text(&output->buffer, GO_HOME CLEAR_BELOW);
    const char *line = buffer_text(&top->page);
    for (size_t row = 0; *line && row < size.ws_row; row++) {
        size_t length = strcspn(line, "\n"), shown = MIN(length, size.ws_col);
        while (shown && (line[shown] & 0xc0) == 0x80) /* not within a UTF-8 character */
            shown--;
        buffer_add_text(&output->buffer, row ? "\r\n" : "");
        buffer_add(&output->buffer, line, shown);
        line += length + 1;
    }
    display_flush(top->summary.display);
}

static void flush(struct sink *sink, bool end_line)
{
    (void)end_line;
    struct top_sink *top = top_of(sink);
    if (!top->is_on_screen)
        take_terminal(top);
    uint64_t now_ns = clock_now_ns();
    if (read_keys(top) || now_ns - top->drawn_ns >= REDRAW_MS * NS_PER_MS) {
        top->drawn_ns = now_ns;
        draw(top);
    }
}

static void give_back_terminal(struct top_sink *top)
{
    if (!top->is_on_screen)
        return;
    top->is_on_screen = false;
    buffer_add_text(&top->summary.display->output->buffer, LEAVE_SCREEN);
    display_flush(top->summary.display);
    if (!top->has_mode)
        return;
    /* By now the terminal may have another foreground group. */
    sigset_t stop, former;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_BLOCK, &stop, &former);
    tcsetattr(top->keyboard, TCSANOW, &top->former_mode);
    sigprocmask(SIG_SETMASK, &former, NULL);
}

static void finish(struct sink *sink, uint64_t end_ns)
{
    give_back_terminal(top_of(sink));
    top_of(sink)->finish_summary(sink, end_ns);
}

static void release(struct sink *sink)
{
    struct top_sink *top = top_of(sink);
    give_back_terminal(top);
    close(top->keyboard);
    buffer_free(&top->page);
    top->free_summary(sink);
}

struct sink *top_sink_new(const struct display *display, struct summary_options *options,
                          int keyboard)
{
    struct top_sink *top = NEW(struct top_sink);
    struct sink *sink = &top->summary.sink;
    summary_sink_init(&top->summary, display, options);
    top->keyboard = keyboard;
    top->finish_summary = sink->finish;
    top->free_summary = sink->free;
    sink->flush = flush;
    sink->finish = finish;
    sink->free = release;
    return sink;
}
