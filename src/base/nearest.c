#include "base/nearest.h"

#include <ctype.h>

enum { MAX_EDITS = 3, LETTERS_PER_EDIT = 3, SHORTEST_PART = 4, MAX_NAME = 256 };

void nearest_init(struct nearest *nearest, const char *wanted, size_t length)
{
    *nearest = (struct nearest){0};
    for (; length && *wanted == '*'; wanted++, length--)
        nearest->open_start = true;
    for (; length && wanted[length - 1] == '*'; length--)
        nearest->open_end = true;
    nearest->length = length <= NEAREST_MAX_LENGTH ? length : 0;
    memcpy(nearest->wanted, wanted, nearest->length);
}

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped. */
static size_t count_edits(const struct nearest *nearest, const char *name)
{
    const char *wanted = nearest->wanted;
    size_t rows[3][NEAREST_MAX_LENGTH + 1] = {{0}}, last = nearest->length, edits = last;
    for (size_t j = 0; j <= last; j++)
        rows[0][j] = j;
    for (size_t i = 1; name[i - 1]; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *before = rows[(i + 1) % 3];
        row[0] = nearest->open_start ? 0 : i;
        for (size_t j = 1; j <= last; j++) {
            size_t changed = above[j - 1] + !same(name[i - 1], wanted[j - 1]);
            row[j] = MIN(changed, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same(name[i - 1], wanted[j - 2]) &&
                same(name[i - 2], wanted[j - 1]))
                row[j] = MIN(row[j], before[j - 2] + 1);
        }
        edits = nearest->open_end ? MIN(edits, row[last]) : row[last];
    }
    return edits;
}

/* Misspellings come first, then names that contain the wanted one; the shorter, the better.
 * SIZE_MAX for a name that is neither. */
static size_t cost_of(const struct nearest *nearest, const char *name)
{
    size_t length = strlen(name), allowed = MIN(nearest->length / LETTERS_PER_EDIT, MAX_EDITS);
    if (!nearest->length || length > MAX_NAME || length + allowed < nearest->length)
        return SIZE_MAX;
    if (nearest->open_start || nearest->open_end || length <= nearest->length + allowed) {
        size_t edits = count_edits(nearest, name);
        if (edits <= allowed)
            return edits * MAX_NAME + length;
    }
    bool contains = nearest->length >= SHORTEST_PART && strcasestr(name, nearest->wanted);
    return contains ? (allowed + 1) * MAX_NAME + length : SIZE_MAX;
}

void nearest_offer(struct nearest *nearest, const char *name, const char *place)
{
    size_t cost = cost_of(nearest, name), at = 0;
    if (cost == SIZE_MAX)
        return;
    char *text = place ? alloc_format("%s@%s", name, place) : alloc_string(name);
    int order = 1;
    for (; at < nearest->count; at++) {
        size_t other = nearest->best[at].cost;
        order = cost == other ? strcmp(text, nearest->best[at].text) : cost > other ? 1 : -1;
        if (order <= 0)
            break;
    }
    if (order == 0 || at == NEAREST_MAX_NAMES) {
        free(text);
        return;
    }
    if (nearest->count == NEAREST_MAX_NAMES)
        free(nearest->best[--nearest->count].text);
    memmove(nearest->best + at + 1, nearest->best + at,
            (nearest->count++ - at) * sizeof *nearest->best);
    nearest->best[at].text = text;
    nearest->best[at].cost = cost;
}

char *nearest_finish(struct nearest *nearest)
{
    struct buffer out = {0};
    for (size_t i = 0; i < nearest->count; i++) {
        bool is_last = i + 1 == nearest->count;
        buffer_add_format(&out, "%s%s%s",
                          i == 0    ? "; did you mean "
                          : is_last ? " or "
                                    : ", ",
                          nearest->best[i].text, is_last ? "?" : "");
        free(nearest->best[i].text);
    }
    nearest->count = 0;
    buffer_text(&out);
    return out.bytes;
}
