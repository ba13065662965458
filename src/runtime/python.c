/* CPython. The "current" thread state is that of the lock's holder, so a thread's own is looked up
 * in the interpreter's list. */
#include "runtime/walk.h"

enum { MAX_STATES = 1 << 14, MAX_LINE_TABLE = 1 << 22 };
enum { OWNED_BY_GENERATOR = 1, OWNED_BY_INTERPRETER = 3 };

/* In _Py_DebugOffsets, which _PyRuntime begins with from 3.13. */
enum { DEBUG_FREE_THREADED = 16 };

struct thread_layout {
    uint16_t interpreters;            /* in _PyRuntime */
    uint16_t next_interpreter, first; /* in an interpreter state */
    uint16_t previous, next, id, frame;
};

struct layout {
    uint8_t minor;
    bool free_threaded;

    /* From 3.13 these move between patch releases, and the table says where _Py_DebugOffsets has
     * them. */
    struct thread_layout threads;
    uint16_t debug_instructions;

    uint8_t cframe_frame;
    uint8_t frame_code, frame_position, frame_caller, frame_owner, frame_copy;
    uint8_t code_file, code_name, code_first_line, code_lines, code_version;
    uint8_t code_instructions, code_first_traceable, code_copies;
    uint8_t object_size, ascii_size, compact_size, kind_shift;
};

/* tests/runtimes/layouts/python.c.in prints a row. */
/* clang-format off */
static const struct layout layouts[] = {
    {.minor = 9, .threads.interpreters = 32, .threads.first = 8, .threads.next = 8,
     .threads.id = 176, .threads.frame = 24, .frame_code = 32, .frame_position = 104,
     .frame_caller = 24, .code_file = 104, .code_name = 112, .code_first_line = 40,
     .code_lines = 120, .object_size = 16, .ascii_size = 48, .compact_size = 72, .kind_shift = 2},
    {.minor = 10, .threads.interpreters = 32, .threads.first = 8, .threads.next = 8,
     .threads.id = 176, .threads.frame = 24, .frame_code = 32, .frame_position = 96,
     .frame_caller = 24, .code_file = 104, .code_name = 112, .code_first_line = 40,
     .code_lines = 120, .object_size = 16, .ascii_size = 48, .compact_size = 72, .kind_shift = 2},
    {.minor = 11, .threads.interpreters = 40, .threads.first = 16, .threads.next = 8,
     .threads.id = 152, .threads.frame = 56, .cframe_frame = 8, .frame_code = 32,
     .frame_position = 56, .frame_caller = 48, .frame_owner = 69, .code_instructions = 184,
     .code_first_traceable = 168, .code_file = 112, .code_name = 120, .code_first_line = 72,
     .code_lines = 136, .object_size = 16, .ascii_size = 48, .compact_size = 72, .kind_shift = 2},
    {.minor = 12, .threads.interpreters = 40, .threads.first = 72, .threads.next = 8,
     .threads.id = 136, .threads.frame = 56, .frame_position = 56, .frame_caller = 8,
     .frame_owner = 70, .code_instructions = 192, .code_first_traceable = 176, .code_file = 112,
     .code_name = 120, .code_first_line = 68, .code_lines = 136, .code_version = 92,
     .object_size = 16, .ascii_size = 40, .compact_size = 56, .kind_shift = 2},
    {.minor = 13, .threads.interpreters = 40, .threads.next_interpreter = 64, .threads.first = 72,
     .threads.previous = 160, .threads.next = 168, .threads.id = 192, .threads.frame = 184,
     .debug_instructions = 344, .frame_position = 56, .frame_caller = 8, .frame_owner = 70,
     .code_instructions = 200, .code_first_traceable = 184, .code_file = 112, .code_name = 120,
     .code_first_line = 68, .code_lines = 136, .code_version = 92, .object_size = 16,
     .ascii_size = 40, .compact_size = 56, .kind_shift = 2},
    {.minor = 13, .free_threaded = 1, .threads.interpreters = 40, .threads.next_interpreter = 64,
     .threads.first = 72, .threads.previous = 160, .threads.next = 168, .threads.id = 192,
     .threads.frame = 184, .debug_instructions = 344, .frame_position = 56, .frame_caller = 8,
     .frame_owner = 70, .code_instructions = 216, .code_first_traceable = 200, .code_file = 128,
     .code_name = 136, .code_first_line = 84, .code_lines = 152, .code_version = 108,
     .object_size = 32, .ascii_size = 56, .compact_size = 72, .kind_shift = 2},
    {.minor = 14, .threads.interpreters = 40, .threads.next_interpreter = 64, .threads.first = 72,
     .threads.previous = 184, .threads.next = 192, .threads.id = 216, .threads.frame = 208,
     .debug_instructions = 384, .frame_position = 56, .frame_caller = 8, .frame_owner = 74,
     .code_instructions = 208, .code_first_traceable = 192, .code_file = 112, .code_name = 120,
     .code_first_line = 68, .code_lines = 136, .code_version = 92, .object_size = 16,
     .ascii_size = 40, .compact_size = 56, .kind_shift = 2},
    {.minor = 14, .free_threaded = 1, .threads.interpreters = 40, .threads.next_interpreter = 64,
     .threads.first = 72, .threads.previous = 184, .threads.next = 192, .threads.id = 216,
     .threads.frame = 208, .debug_instructions = 384, .frame_position = 56, .frame_caller = 8,
     .frame_owner = 78, .code_instructions = 232, .code_first_traceable = 208, .frame_copy = 72,
     .code_copies = 224, .code_file = 128, .code_name = 136, .code_first_line = 84,
     .code_lines = 152, .code_version = 108, .object_size = 32, .ascii_size = 56,
     .compact_size = 72, .kind_shift = 8},
};
/* clang-format on */

struct FACTS facts {
    address_t runtime, code_type;
    struct layout layout;
};

_Static_assert(sizeof(struct facts) <= sizeof((struct interpreter){0}.facts), "they fit");

static const struct facts *facts_of(const struct walk *walk)
{
    return (const struct facts *)walk->interpreter->facts;
}

/* 0 for another major version, and for an alpha or a beta, whose layout may differ. */
static unsigned minor_version(const struct runtime_module *module)
{
    enum { RELEASE_CANDIDATE = 0xc };
    address_t at = module->symbol(module, "Py_Version");
    if (!at) /* before 3.11, each is known by a function that it added */
        return module->symbol(module, "Py_NewRef")       ? 10
               : module->symbol(module, "PyCMethod_New") ? 9
                                                         : 0;
    uint64_t version = memory_read_word(module->memory, at, 8);
    return version >> 24 == 3 && (version >> 4 & 0xf) >= RELEASE_CANDIDATE ? version >> 16 & 0xff
                                                                           : 0;
}

static uint16_t debug_offset(const struct runtime_module *module, const struct facts *facts,
                             uint16_t at)
{
    return (uint16_t)memory_read_word(module->memory, facts->runtime + at, 8);
}

static bool read_debug_offsets(const struct runtime_module *module, struct facts *facts)
{
    struct thread_layout *threads = &facts->layout.threads;
    uint16_t *members[] = {&threads->interpreters, &threads->next_interpreter,
                           &threads->first,        &threads->previous,
                           &threads->next,         &threads->id,
                           &threads->frame};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        *members[i] = debug_offset(module, facts, *members[i]);
    return debug_offset(module, facts, facts->layout.debug_instructions) ==
           facts->layout.code_instructions;
}

static bool recognize(const struct runtime_module *module, struct interpreter *interpreter)
{
    struct facts *facts = (struct facts *)interpreter->facts;
    unsigned minor = minor_version(module);
    facts->runtime = module->symbol(module, "_PyRuntime");
    facts->code_type = module->symbol(module, "PyCode_Type");

    /* Before 3.13, Py_TRACE_REFS makes every object's header longer. */
    if (!facts->runtime || (minor < 13 && module->symbol(module, "_Py_ForgetReference")))
        return false;
    bool free_threaded = minor >= 13 && debug_offset(module, facts, DEBUG_FREE_THREADED);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded) {
            facts->layout = layouts[i];
            return minor < 13 || read_debug_offsets(module, facts);
        }
    }
    return false;
}

/* 0 unless the state is this thread's, and is running code. */
static address_t frame_of_state(struct walk *walk, address_t state)
{
    const struct layout *layout = &facts_of(walk)->layout;
    if (!walk_is_own_thread(walk, walk_word(walk, state + layout->threads.id)))
        return 0;
    address_t frame = walk_word(walk, state + layout->threads.frame);
    bool has_cframe = layout->minor == 11 || layout->minor == 12;
    return frame && has_cframe ? walk_word(walk, frame + layout->cframe_frame) : frame;
}

static bool is_only_listed(struct walk *walk, address_t interpreter, address_t state)
{
    const struct thread_layout *threads = &facts_of(walk)->layout.threads;
    address_t previous = walk_word(walk, state + threads->previous);
    return !walk_word(walk, interpreter + threads->next_interpreter) &&
           walk_word(walk, previous ? previous + threads->next : interpreter + threads->first) ==
               state;
}

/* Subinterpreters come before the main one, which a thread enters them from. */
static address_t find_innermost(struct walk *walk)
{
    const struct facts *facts = facts_of(walk);
    const struct thread_layout *threads = &facts->layout.threads;
    address_t interpreter = walk_word(walk, facts->runtime + threads->interpreters);
    address_t state = *walk->hint, frame;
    if (interpreter && state && is_only_listed(walk, interpreter, state) &&
        (frame = frame_of_state(walk, state)))
        return frame;
    *walk->hint = 0;
    for (size_t steps = 0; interpreter && steps < MAX_STATES; steps++) {
        state = walk_word(walk, interpreter + threads->first);
        for (; state && steps < MAX_STATES; steps++) {
            if ((frame = frame_of_state(walk, state))) {
                *walk->hint = state;
                return frame;
            }
            state = walk_word(walk, state + threads->next);
        }
        interpreter = walk_word(walk, interpreter + threads->next_interpreter);
    }
    return 0;
}

/* The characters of a str, each of `*width` bytes. */
static inline struct walk_bytes characters(struct walk *walk, const struct layout *layout,
                                           address_t text, size_t *width)
{
    enum { KIND = 7, COMPACT = 8, ASCII = 16 };
    *width = 1;
    if (!walk_has(walk, text, layout->ascii_size))
        return (struct walk_bytes){0};
    size_t length = walk_peek(walk, text + layout->object_size);
    uint64_t state = walk_peek(walk, text + layout->object_size + 16) >> layout->kind_shift;
    if (LIKELY((state & (COMPACT | ASCII)) == (COMPACT | ASCII)))
        return (struct walk_bytes){text + layout->ascii_size, length};
    *width = state & KIND;
    address_t after = text + layout->compact_size;
    return (struct walk_bytes){state & COMPACT ? after : walk_word(walk, after), length * *width};
}

static void write_str(struct walk *walk, address_t text)
{
    enum { ESCAPED_BYTES = 0xdc80 }; /* how a file's name holds what is not UTF-8 */
    size_t width;
    struct walk_bytes bytes = characters(walk, &facts_of(walk)->layout, text, &width);
    if (width != 1 && width != 2 && width != 4)
        return;
    for (size_t at = 0; at < MIN(bytes.size, APP_MAX_FILE * width); at += width) {
        uint32_t character = walk_u32(walk, bytes.start + at) & UINT32_MAX >> (32 - 8 * width);
        if (character - ESCAPED_BYTES < 0x80)
            walk_write_bytes(walk, (struct walk_bytes){bytes.start + at, 1});
        else
            walk_write_char(walk, MIN(character, 0x10ffff));
    }
}

static inline struct walk_bytes line_table(struct walk *walk, const struct layout *layout,
                                           address_t code)
{
    address_t header = walk_peek(walk, code + layout->code_lines) + layout->object_size;
    return (struct walk_bytes){header + 16, walk_word(walk, header)};
}

/* These three take the first line and an offset in bytes, and give 0 if that has no line. In 3.9
 * and 3.10 the table is pairs of steps, of the offset and of the line. */
static int64_t line_in_3_9(struct walk *walk, struct walk_bytes table, int64_t line, int64_t offset)
{
    for (size_t at = 0; at + 1 < table.size; at += 2) {
        offset -= walk_byte(walk, table.start + at);
        if (offset < 0)
            break;
        line += (int8_t)walk_byte(walk, table.start + at + 1);
    }
    return line;
}

static int64_t line_in_3_10(struct walk *walk, struct walk_bytes table, int64_t line,
                            int64_t offset)
{
    for (size_t at = 0; at + 1 < table.size; at += 2) {
        int8_t step = (int8_t)walk_byte(walk, table.start + at + 1);
        line += step == INT8_MIN ? 0 : step;
        offset -= walk_byte(walk, table.start + at);
        if (offset < 0)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, and the sign last. */
static int64_t signed_varint(struct walk *walk, address_t at)
{
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 64; byte & 64 && shift < 36; shift += 6) {
        byte = walk_byte(walk, at++);
        value |= (uint64_t)(byte & 63) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only an entry's first byte has the top bit. It holds a form, and how many code units follow. */
static int64_t line_in_3_11(struct walk *walk, struct walk_bytes table, int64_t line,
                            int64_t offset)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LINE = 15 };
    for (size_t at = 0; at < table.size; at++) {
        unsigned byte = walk_byte(walk, table.start + at), form = byte >> 3 & 15;
        if (!(byte & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_varint(walk, table.start + at + 1);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        offset -= 2 * (int64_t)((byte & 7) + 1);
        if (offset < 0)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

static __attribute__((noinline)) void define(struct walk *walk, uint64_t hash, address_t code,
                                             int64_t offset)
{
    const struct layout *layout = &facts_of(walk)->layout;
    write_str(walk, walk_peek(walk, code + layout->code_name));
    walk_begin_file(walk);
    write_str(walk, walk_peek(walk, code + layout->code_file));

    struct walk_bytes table = line_table(walk, layout, code);
    int64_t line = (int32_t)walk_peek_u32(walk, code + layout->code_first_line);
    if (table.size > MAX_LINE_TABLE || (table.size && !walk_has(walk, table.start, table.size)))
        line = 0;
    else if (offset >= 0)
        line = layout->minor == 9    ? line_in_3_9(walk, table, line, offset)
               : layout->minor == 10 ? line_in_3_10(walk, table, line, offset)
                                     : line_in_3_11(walk, table, line, offset);
    walk_end_definition(walk, hash, line);
}

/* What the last frame has in common with the next, as a rule. */
struct recent {
    address_t code, file;
    uint64_t code_hash, file_hash;
};

static __attribute__((noinline)) uint64_t hash_str(struct walk *walk, address_t text)
{
    size_t width;
    return walk_hash(walk, WALK_SEED, characters(walk, &facts_of(walk)->layout, text, &width));
}

/* From 3.12, code objects are numbered. Before, only their content tells them apart. */
static inline uint64_t hash_code(struct walk *walk, const struct layout *layout, address_t code,
                                 struct recent *recent)
{
    address_t file = walk_peek(walk, code + layout->code_file);
    uint32_t version = layout->code_version ? walk_peek_u32(walk, code + layout->code_version) : 0;
    if (version)
        return walk_mix(walk_mix(WALK_SEED, code, version), file, 0);
    if (file != recent->file)
        recent->file_hash = hash_str(walk, file);
    recent->file = file;
    address_t name = walk_peek(walk, code + layout->code_name);
    uint64_t hash =
        walk_mix(recent->file_hash, code, walk_peek_u32(walk, code + layout->code_first_line));
    uint64_t name_hash = walk_word(walk, name + layout->object_size + 8);
    if (UNLIKELY(name_hash == UINT64_MAX)) /* not interned, so Python has not hashed it */
        name_hash = hash_str(walk, name);
    return walk_hash(walk, hash ^ name_hash, line_table(walk, layout, code));
}

/* The offset of the frame's instruction, in bytes. False for a frame that is still being set up. */
static inline bool find_offset(struct walk *walk, const struct layout *layout, address_t frame,
                               address_t code, int64_t *offset)
{
    if (layout->minor <= 10) {
        int64_t last = (int32_t)walk_peek_u32(walk, frame + layout->frame_position);
        *offset = layout->minor == 10 ? 2 * last : last;
        return true;
    }
    address_t first = code + layout->code_instructions;
    if (layout->code_copies) { /* each thread runs its own */
        address_t copies = walk_peek(walk, code + layout->code_copies);
        first =
            walk_word(walk, copies + 8 + 8 * (uint64_t)walk_u32(walk, frame + layout->frame_copy));
    }
    *offset = (int64_t)(walk_peek(walk, frame + layout->frame_position) - first);
    return *offset >= 2 * (int64_t)walk_peek_u32(walk, code + layout->code_first_traceable) ||
           walk_peek_byte(walk, frame + layout->frame_owner) == OWNED_BY_GENERATOR;
}

static void walk_frames(struct walk *walk)
{
    enum { REFERENCE_TAGS = 3 };
    const struct facts facts = *facts_of(walk);
    const struct layout *layout = &facts.layout;
    size_t frame_size = align_up(MAX(layout->frame_position, layout->frame_owner) + 1, 8);
    size_t code_size = MAX(layout->code_lines + 8, layout->code_instructions);
    struct recent recent = {.file_hash = WALK_SEED};
    address_t frame = find_innermost(walk);
    for (size_t steps = 0; walk_goes_on(walk, steps) && walk_has(walk, frame, frame_size);
         steps++, frame = walk_peek(walk, frame + layout->frame_caller)) {
        if (layout->frame_owner &&
            walk_peek_byte(walk, frame + layout->frame_owner) >= OWNED_BY_INTERPRETER)
            continue;
        address_t code = walk_peek(walk, frame + layout->frame_code) & ~(address_t)REFERENCE_TAGS;
        if (code != recent.code || !code) {
            if (!walk_has(walk, code, code_size) ||
                walk_peek(walk, code + layout->object_size - 8) != facts.code_type)
                return;
            recent.code = code;
            recent.code_hash = hash_code(walk, layout, code, &recent);
        }
        int64_t offset;
        if (!find_offset(walk, layout, frame, code, &offset))
            continue;
        uint64_t hash = walk_mix(recent.code_hash, (uint64_t)offset, 0);
        if (walk_add(walk, hash, frame))
            define(walk, hash, code, offset);
    }
}

const struct runtime runtime_python = {
    .language = "python",
    .versions = "CPython 3.9 to 3.14",
    .mark = "Py_GetVersion",
    .library_paths = (const char *const[]){"/site-packages/", "/dist-packages/", "/lib/python3",
                                           "/lib64/python3", "<frozen ", NULL},
    .recognize = recognize,
    .walk = walk_frames,
};
