/* Ruby. A thread-local variable points to the execution context of the fiber that is running. */
#include "runtime/walk.h"

/* What all versions agree on. */
enum { CONTEXT_STACK = 0, CONTEXT_STACK_WORDS = 8, CONTEXT_FRAME = 16, CONTEXT_SIZE = 24 };
enum { FRAME_PC = 0, FRAME_ISEQ = 16 };
enum { ISEQ_BODY = 16, ISEQ_SIZE = 24 };
enum { BODY_WORDS = 4, BODY_INSTRUCTIONS = 8, BODY_PATH = 64, BODY_LABEL = 80 };
enum { INFO_EXTENT = -16, INFO_ENTRIES = 0, INFO_COUNT = 16, INFO_INDEX = 24, INFO_SIZE = 32 };
enum { BODY_FIRST_LINE = 88, ENTRY_SIZE = 12 };
enum { BODY_IS_METHOD = 1, BODY_IS_BLOCK = 2, BODY_IS_EVAL = 6 };
enum { TYPE_MASK = 0x1f, TYPE_STRING = 5, TYPE_ARRAY = 7, TYPE_INTERNAL = 0x1a };
enum { STRING_NOT_EMBEDDED = 1 << 13, STRING_LENGTH = 16, STRING_BYTES = 24 };
enum { ARRAY_EMBEDDED = 1 << 13, ARRAY_ITEMS = 16, ARRAY_POINTER = 32 };

enum { MAX_STACK_WORDS = 1 << 28 };

struct FACTS layout {
    uint8_t major, minor;
    uint8_t frame_size;
    uint8_t body_info;     /* insns_info */
    uint8_t body_parent;   /* 0 while evaluated code has the label of the code around it */
    bool has_short_length; /* an embedded string has its length in its flags */
};

static const struct layout layouts[] = {
    {3, 1, 64, 120, 0, true},    {3, 2, 64, 112, 0, false},   {3, 3, 56, 112, 0, false},
    {3, 4, 56, 112, 160, false}, {4, 0, 56, 112, 168, false},
};

static const struct layout *layout_of(const struct walk *walk)
{
    return (const struct layout *)walk->interpreter->facts;
}

static bool recognize(const struct runtime_module *module, struct interpreter *interpreter)
{
    address_t version = module->symbol(module, "ruby_api_version");
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i].major == memory_read_word(module->memory, version, 4) &&
            layouts[i].minor == memory_read_word(module->memory, version + 4, 4)) {
            *(struct layout *)interpreter->facts = layouts[i];
            return interpreter->tls.size;
        }
    }
    return false;
}

/* The variable is not exported from 3.3. Only a context points to a frame in its own stack. */
static bool is_context(struct walk *walk, address_t slot, address_t context)
{
    (void)slot;
    if (!walk_has(walk, context, CONTEXT_SIZE))
        return false;
    address_t stack = walk_peek(walk, context + CONTEXT_STACK);
    uint64_t words = walk_peek(walk, context + CONTEXT_STACK_WORDS);
    uint64_t unused = walk_peek(walk, context + CONTEXT_FRAME) - stack;
    return stack && words < MAX_STACK_WORDS && unused < 8 * words &&
           (8 * words - unused) % layout_of(walk)->frame_size == 0;
}

static inline __attribute__((always_inline)) struct walk_bytes string_bytes(struct walk *walk,
                                                                            address_t string)
{
    enum { SHORT_LENGTH_SHIFT = 14, SHORT_LENGTH_MASK = 31 };
    if (!walk_has(walk, string, STRING_BYTES + 8))
        return (struct walk_bytes){0};
    uint64_t flags = walk_peek(walk, string), length = walk_peek(walk, string + STRING_LENGTH);
    if ((flags & TYPE_MASK) != TYPE_STRING)
        return (struct walk_bytes){0};
    if (flags & STRING_NOT_EMBEDDED)
        return (struct walk_bytes){walk_peek(walk, string + STRING_BYTES), length};
    if (layout_of(walk)->has_short_length)
        return (struct walk_bytes){string + STRING_LENGTH,
                                   flags >> SHORT_LENGTH_SHIFT & SHORT_LENGTH_MASK};
    return (struct walk_bytes){string + STRING_BYTES, length};
}

static address_t outside_evals(struct walk *walk, address_t body)
{
    enum { MAX_NESTED_EVALS = 16 };
    size_t parent_at = layout_of(walk)->body_parent;
    for (int i = 0; parent_at && i < MAX_NESTED_EVALS && walk_u32(walk, body) == BODY_IS_EVAL;
         i++) {
        address_t parent = walk_word(walk, body + parent_at);
        body = parent ? walk_word(walk, parent + ISEQ_BODY) : body;
    }
    return body;
}

/* `body` has passed walk_has(). */
static inline address_t label_of(struct walk *walk, address_t body)
{
    return UNLIKELY((uint32_t)walk_peek(walk, body) == BODY_IS_EVAL)
               ? walk_word(walk, outside_evals(walk, body) + BODY_LABEL)
               : walk_peek(walk, body + BODY_LABEL);
}

/* It is a string, or an array of the path as given and the real one. */
static inline address_t path_of(struct walk *walk, address_t body)
{
    address_t path = walk_peek(walk, body + BODY_PATH);
    uint64_t flags = walk_has(walk, path, ARRAY_POINTER + 8) ? walk_peek(walk, path) : 0;
    if ((flags & TYPE_MASK) != TYPE_ARRAY)
        return path;
    return flags & ARRAY_EMBEDDED ? walk_peek(walk, path + ARRAY_ITEMS)
                                  : walk_word(walk, walk_peek(walk, path + ARRAY_POINTER));
}

static __attribute__((noinline)) uint64_t hash_path(struct walk *walk, address_t path)
{
    return walk_hash(walk, WALK_SEED, string_bytes(walk, path));
}

/* How many entries begin at or before a position. The index is a succinct bit vector: ready counts
 * for the first positions, then blocks of a count, seven partial counts and 512 bits. */
static uint64_t rank(struct walk *walk, address_t index, uint64_t position)
{
    enum { READY = 54, READY_SIZE = 48, BLOCK_BITS = 512, BLOCK_SIZE = 80 };
    if (position < READY)
        return walk_word(walk, index + position / 9 * 8) >> position % 9 * 7 & 0x7f;
    address_t block = index + READY_SIZE + (position - READY) / BLOCK_BITS * BLOCK_SIZE;
    uint64_t bit = (position - READY) % BLOCK_BITS, word = bit / 64;
    uint64_t count = walk_u32(walk, block);
    if (word)
        count += walk_word(walk, block + 8) >> (word - 1) * 9 & 0x1ff;
    for (uint64_t bits = walk_word(walk, block + 16 + 8 * word) << (63 - bit % 64); bits; count++)
        bits &= bits - 1;
    return count;
}

static __attribute__((noinline)) void define(struct walk *walk, uint64_t hash, address_t body,
                                             uint64_t position)
{
    walk_write_bytes(walk, string_bytes(walk, label_of(walk, body)));
    walk_begin_file(walk);
    walk_write_bytes(walk, string_bytes(walk, path_of(walk, body)));

    /* The program counter has passed the instruction. */
    address_t info = body + layout_of(walk)->body_info;
    uint64_t count = walk_u32(walk, info + INFO_COUNT), entry = 0;
    if (count > 1)
        entry = rank(walk, walk_peek(walk, info + INFO_INDEX), position - (position > 0)) - 1;
    address_t entries = walk_peek(walk, info + INFO_ENTRIES);
    walk_end_definition(walk, hash,
                        entry < count ? (int32_t)walk_u32(walk, entries + entry * ENTRY_SIZE) : 0);
}

/* The extent is the first and last line and column of the code. Only a method or a block knows its
 * own first line; other code has that of its first instruction. */
static inline uint64_t hash_body(struct walk *walk, address_t body, uint64_t path_hash)
{
    address_t info = body + layout_of(walk)->body_info;
    uint32_t type = (uint32_t)walk_peek(walk, body);
    uint64_t first_line = LIKELY(type == BODY_IS_METHOD || type == BODY_IS_BLOCK)
                              ? walk_peek(walk, body + BODY_FIRST_LINE)
                              : walk_u32(walk, walk_peek(walk, info + INFO_ENTRIES));
    uint64_t hash = walk_mix(path_hash, body, first_line);
    hash = walk_mix(hash, walk_peek(walk, info + INFO_EXTENT),
                    walk_peek(walk, info + INFO_EXTENT + 8));
    return walk_hash(walk, hash, string_bytes(walk, label_of(walk, body)));
}

static void walk_frames(struct walk *walk)
{
    const struct layout layout = *layout_of(walk);
    address_t context = walk_find_pointer(walk, walk_tls(walk), is_context);
    if (!context)
        return;

    /* The outermost frame is a dummy. */
    address_t end = walk_peek(walk, context + CONTEXT_STACK) +
                    8 * walk_peek(walk, context + CONTEXT_STACK_WORDS) - layout.frame_size;
    address_t frame = walk_peek(walk, context + CONTEXT_FRAME), last_iseq = 0, last_path = 0;
    address_t body = 0;
    uint64_t body_hash = 0, path_hash = WALK_SEED;
    for (size_t steps = 0;
         frame < end && walk_goes_on(walk, steps) && walk_has(walk, frame, layout.frame_size);
         steps++, frame += layout.frame_size) {
        address_t pc = walk_peek(walk, frame + FRAME_PC),
                  iseq = walk_peek(walk, frame + FRAME_ISEQ);
        if (!pc || !iseq) /* a method or a block that is written in C */
            continue;
        if (iseq != last_iseq) {
            if (!walk_has(walk, iseq, ISEQ_SIZE) ||
                (walk_peek(walk, iseq) & TYPE_MASK) != TYPE_INTERNAL)
                return;
            body = walk_peek(walk, iseq + ISEQ_BODY);
            if (!walk_has(walk, body, layout.body_info + INFO_SIZE))
                return;
            address_t path = path_of(walk, body);
            if (path != last_path)
                path_hash = hash_path(walk, path);
            body_hash = hash_body(walk, body, path_hash);
            last_iseq = iseq;
            last_path = path;
        }
        uint64_t position = (pc - walk_peek(walk, body + BODY_INSTRUCTIONS)) / 8;
        uint64_t hash = walk_mix(body_hash, position, 0);
        if (position <= walk_peek_u32(walk, body + BODY_WORDS) && walk_add(walk, hash, frame))
            define(walk, hash, body, position);
    }
}

const struct runtime runtime_ruby = {
    .language = "ruby",
    .versions = "Ruby 3.1 to 3.4 and 4.0",
    .mark = "ruby_api_version",
    .library_paths = (const char *const[]){"/gems/", "/lib/ruby/", "/lib64/ruby/", "/share/ruby",
                                           "-linux-gnu/ruby/", "<internal:", NULL},
    .recognize = recognize,
    .walk = walk_frames,
};
