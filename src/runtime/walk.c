#include "runtime/walk.h"

#include "record/record.h"

enum { MAX_SCANNED = 4096 };

static void put(struct walk *walk, uint32_t byte)
{
    *walk->at++ = (uint8_t)byte;
}

void walk_write_char(struct walk *walk, uint32_t code_point)
{
    unsigned more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    if (!code_point || walk->at + more >= walk->limit)
        return;
    put(walk, more ? 0xff80U >> more | code_point >> 6 * more : code_point);
    while (more--)
        put(walk, 0x80 | (code_point >> 6 * more & 0x3f));
}

void walk_write_text(struct walk *walk, const char *text)
{
    while (*text)
        walk_write_char(walk, (uint8_t)*text++);
}

void walk_write_bytes(struct walk *walk, struct walk_bytes bytes)
{
    for (size_t i = 0; i < bytes.size && walk->at < walk->limit; i++) {
        uint8_t byte = walk_byte(walk, bytes.start + i);
        if (!byte)
            return;
        put(walk, byte);
    }
}

uint64_t walk_hash_ends(struct walk *walk, uint64_t hash, struct walk_bytes bytes)
{
    enum { HALF = WALK_MAX_HASHED / 2 };
    address_t tail = bytes.start + bytes.size - HALF;
    hash += bytes.size * WALK_SEED;
    if (!walk_has(walk, bytes.start, HALF) || !walk_has(walk, tail, HALF))
        return hash;
    for (size_t at = 0; at < HALF; at += 8)
        hash = walk_mix(hash, walk_peek(walk, bytes.start + at), walk_peek(walk, tail + at));
    return hash;
}

/* The payload is laid out as location_definition_write() does it. */
static bool begin_definition(struct walk *walk, uint64_t id)
{
    walk->text = walk->at = walk->begin(walk, id);
    if (!walk->text)
        return false;
    walk->limit = walk->at + APP_MAX_FUNCTION;
    walk_write_text(walk, runtimes[walk->interpreter->runtime]->language);
    put(walk, '\0');
    put(walk, 0); /* the offset */
    put(walk, 1); /* how many positions */
    walk->function = walk->at;
    walk->limit = walk->at + APP_MAX_FUNCTION;
    return true;
}

bool walk_add_selectively(struct walk *walk, uint64_t id, address_t place)
{
    if (!walk->count) {
        walk->mark = walk_id(id + place);
        if (walk->innermost && walk->innermost != walk->mark)
            return false;
    }
    walk->ids[walk->count++] = id;
    walk->is_selective = walk->begin;
    return walk->begin && begin_definition(walk, id);
}

void walk_begin_file(struct walk *walk)
{
    put(walk, '\0');
    walk->file = walk->at;
    walk->limit = walk->at + APP_MAX_FILE;
}

/* A path begins as if after a slash. */
static bool has_part(const uint8_t *path, const char *part)
{
    for (const uint8_t *start = path; *start; start++) {
        const uint8_t *wanted = (const uint8_t *)part, *at = start;
        wanted += start == path && *wanted == '/' && *path != '/';
        while (*wanted && *wanted == *at)
            wanted++, at++;
        if (!*wanted)
            return true;
    }
    return false;
}

/* A package's command, such as bin/gunicorn, only calls into the package. Python and Ruby name the
 * code outside functions in angle brackets. */
static bool is_launcher(const struct walk *walk)
{
    const uint8_t *name = walk->file;
    for (const uint8_t *at = walk->file; *at; at++)
        name = *at == '/' ? at + 1 : name;
    const uint8_t *folder = name - MIN((size_t)(name - walk->file), sizeof "/bin/" - 1);
    return *walk->function == '<' && has_part(folder, "/bin/") && !has_part(name, ".");
}

void walk_end_definition(struct walk *walk, uint64_t hash, int64_t line)
{
    put(walk, '\0');
    uint32_t flags = LOCATION_APPLICATION | (is_launcher(walk) ? LOCATION_LIBRARY : 0);
    for (const char *const *part = runtimes[walk->interpreter->runtime]->library_paths; *part;
         part++)
        flags |= has_part(walk->file, *part) ? LOCATION_LIBRARY : 0;
    uint32_t left = *walk->file && line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
    for (; left >= 0x80; left >>= 7)
        put(walk, left | 0x80);
    put(walk, left);
    put(walk, 0); /* the column */
    put(walk, flags);
    walk->end(walk, walk_id(hash), (size_t)(walk->at - walk->text));
}

static address_t test_slot(struct walk *walk, address_t slot, walk_test *test)
{
    address_t value = walk_word(walk, slot);
    bool is_pointer = value >= WALK_PAGE && value % 8 == 0 && !(value >> 56);
    return is_pointer && test(walk, slot, value) ? value : 0;
}

address_t walk_find_pointer(struct walk *walk, struct walk_bytes range, walk_test *test)
{
    address_t end = range.start + MIN(range.size, MAX_SCANNED), hint = *walk->hint;
    address_t found = hint >= range.start && hint < end ? test_slot(walk, hint, test) : 0;
    for (address_t slot = align_up(range.start, 8); !found && slot + 8 <= end; slot += 8) {
        if (!walk_has(walk, slot, 8))
            slot = align_up(slot + 1, WALK_PAGE) - 8;
        else if ((found = test_slot(walk, slot, test)))
            *walk->hint = slot;
    }
    return found;
}

struct walk_bytes walk_tls(struct walk *walk)
{
    const struct tls_block *tls = &walk->interpreter->tls;
    address_t vector = walk_word(walk, walk->thread_pointer + (uint64_t)(int64_t)tls->vector_at);
    address_t block = vector && tls->size ? walk_word(walk, vector + tls->entry_at) : 0;

    /* glibc marks a block that the thread has not used yet with -1. */
    return (struct walk_bytes){block, block && !(block >> 56) ? tls->size : 0};
}
