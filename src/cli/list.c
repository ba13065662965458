#include "cli/list.h"

#include "cli/destination.h"
#include "probe/listing.h"
#include "sink/json_value.h"
#include "sink/words.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

/* A longer cell pushes only its own row aside. */
enum { WIDEST_COLUMN = 40 };

static void write_json(const struct listing *listing, struct output *output)
{
    static const char *const keys[LISTED_CELLS] = {"kind",   "name",      "module",
                                                   "source", "prototype", "caller"};
    VECTOR_EACH (row, &listing->rows) {
        buffer_add_text(&output->buffer, "{\"type\":\"selected\"");
        for (enum listed_cell cell = 0; cell < LISTED_CELLS; cell++) {
            if (!*row->cells[cell])
                continue;
            json_add_key(&output->buffer, keys[cell], false);
            json_add_name(&output->buffer, row->cells[cell]);
        }
        buffer_add_text(&output->buffer, "}\n");
        output_commit(output);
    }
}

/* Returns the width. */
static size_t add_cell(bool with_callers, const struct listed *row, enum listed_cell cell,
                       struct buffer *out)
{
    size_t start = out->size;
    if (cell == LISTED_NAME && *row->cells[LISTED_CALLER] && with_callers) {
        words_add_name(out, row->cells[LISTED_CALLER]);
        buffer_add_text(out, "->");
    }
    words_add_name(out, *row->cells[cell] ? row->cells[cell] : "?");
    return out->size - start;
}

static void write_table(const struct listing *listing, bool with_callers, struct output *output)
{
    static const struct listed head = {{"KIND", "NAME", "MODULE", "SOURCE", "PROTOTYPE", ""}};
    struct buffer *out = &output->buffer;
    size_t widths[LISTED_CELLS] = {0};
    for (size_t i = 0; i <= listing->rows.count; i++)
        for (enum listed_cell cell = 0; cell < LISTED_PROTOTYPE; cell++, out->size = 0) {
            size_t width =
                add_cell(with_callers, i ? &listing->rows.items[i - 1] : &head, cell, out);
            widths[cell] = MAX(widths[cell], MIN(width, WIDEST_COLUMN));
        }
    for (size_t i = 0; i <= listing->rows.count; i++) {
        const struct listed *row = i ? &listing->rows.items[i - 1] : &head;
        for (enum listed_cell cell = 0; cell < LISTED_PROTOTYPE; cell++) {
            size_t width = add_cell(with_callers, row, cell, out);
            buffer_add_repeated(out, ' ', widths[cell] - MIN(width, widths[cell]) + 2);
        }
        add_cell(with_callers, row, LISTED_PROTOTYPE, out);
        buffer_add_char(out, '\n');
        output_commit(output);
    }
}

static struct error *write_rows(const struct listing *listing, const struct options *options)
{
    struct output output = {0};
    struct error *error = destination_open(options, &output.fd);
    if (error)
        return error;
    if (options->format == FORMAT_JSON)
        write_json(listing, &output);
    else if (listing->rows.count)
        write_table(listing, !options->config.default_imports, &output);
    output_flush(&output);
    buffer_free(&output.buffer);
    if (output.fd > STDERR_FILENO)
        close(output.fd);
    if (!output.failure || output.failure == EPIPE)
        return NULL;
    return error_from_errno(output.failure, "cannot write to %s", destination_name(options));
}

struct error *list_run(struct options *options, int *status)
{
    struct listing listing;
    struct error *error =
        listing_make(&listing, &options->config, options->demangle, options->reporter);
    if (!error)
        error = write_rows(&listing, options);
    if (!error && !listing.rows.count) {
        report(options->reporter, "nothing is selected; -x '*' lists every function%s",
               options->config.command ? ", and -p adds the libraries that come by dlopen" : "");
        *status = W_EXITCODE(1, 0);
    }
    listing_free(&listing);
    return error;
}
