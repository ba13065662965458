/* PHP. The executor's globals point to the innermost frame. A thread-safe build has them in each
 * thread's own storage. */
#include "runtime/walk.h"

/* What all versions agree on. */
enum { FRAME_OPLINE = 0, FRAME_FUNCTION = 24, FRAME_CALLER = 48, FRAME_HEAD_SIZE = 56 };
enum { FUNCTION_NAME = 8, FUNCTION_CLASS = 16, CLASS_NAME = 8, OPLINE_LINE = 24 };
enum { USER_FUNCTION = 2, EVAL_CODE = 4 };
enum { STRING_TYPE = 4, STRING_HASH = 8, STRING_LENGTH = 16, STRING_BYTES = 24 };
enum { TYPE_MASK = 0xf, TYPE_STRING = 6 };
enum { STORAGE_THREAD = 16 };

struct layout {
    uint32_t api;
    uint16_t current_frame, function_file;
};

/* tests/runtimes/layouts/php.c.in prints a row. */
static const struct layout layouts[] = {
    {.api = 20200930, .current_frame = 488, .function_file = 144},
    {.api = 20210902, .current_frame = 488, .function_file = 144},
    {.api = 20220829, .current_frame = 488, .function_file = 152},
    {.api = 20230831, .current_frame = 488, .function_file = 144},
    {.api = 20240924, .current_frame = 488, .function_file = 168},
    {.api = 20250925, .current_frame = 512, .function_file = 168},
};

struct FACTS facts {
    address_t globals;        /* or 0 in a thread-safe build */
    address_t globals_offset; /* the variable that says where in the storage they are */
    struct layout layout;
};

static const struct facts *facts_of(const struct walk *walk)
{
    return (const struct facts *)walk->interpreter->facts;
}

/* No symbol has the version, but extensions are checked against a text like "API20220829,NTS". */
static uint32_t api_number(const struct runtime_module *module)
{
    char text[sizeof "API20220829"];
    if (!memory_read_all(module->memory, module->search(module, "API20"), text, sizeof text))
        return 0;
    uint32_t number = 0;
    for (size_t i = sizeof "API" - 1; i < sizeof text - 1; i++)
        number = 10 * number + (uint32_t)(text[i] - '0');
    return number;
}

static bool recognize(const struct runtime_module *module, struct interpreter *interpreter)
{
    struct facts *facts = (struct facts *)interpreter->facts;
    facts->globals = module->symbol(module, "executor_globals");
    facts->globals_offset = module->symbol(module, "executor_globals_offset");
    uint32_t api = api_number(module);
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].api == api)
            facts->layout = layouts[i];
    return facts->layout.api &&
           (facts->globals || (facts->globals_offset && interpreter->tls.size));
}

static bool is_storage(struct walk *walk, address_t slot, address_t storage)
{
    (void)slot;
    return walk_is_own_thread(walk, walk_word(walk, storage + STORAGE_THREAD));
}

static address_t find_innermost(struct walk *walk)
{
    const struct facts *facts = facts_of(walk);
    address_t globals = facts->globals;
    if (!globals) {
        address_t storage = walk_find_pointer(walk, walk_tls(walk), is_storage);
        uint64_t offset = walk_word(walk, facts->globals_offset);
        if (!storage || !offset)
            return 0;
        globals = storage + offset;
    }
    return walk_word(walk, globals + facts->layout.current_frame);
}

static struct walk_bytes string_bytes(struct walk *walk, address_t string)
{
    if ((walk_u32(walk, string + STRING_TYPE) & TYPE_MASK) != TYPE_STRING)
        return (struct walk_bytes){0};
    return (struct walk_bytes){string + STRING_BYTES, walk_word(walk, string + STRING_LENGTH)};
}

static __attribute__((noinline)) uint64_t hash_content(struct walk *walk, address_t string)
{
    return walk_hash(walk, WALK_SEED, string_bytes(walk, string));
}

/* PHP has hashed the names that it has interned. */
static inline uint64_t hash_string(struct walk *walk, address_t string)
{
    uint64_t own = string ? walk_word(walk, string + STRING_HASH) : 0;
    return LIKELY(own || !string) ? own : hash_content(walk, string);
}

struct names {
    address_t class, function, file; /* the first two may be 0 */
};

static __attribute__((noinline)) void define(struct walk *walk, uint64_t hash, struct names names,
                                             uint32_t line)
{
    if (names.class) {
        walk_write_bytes(walk, string_bytes(walk, names.class));
        walk_write_text(walk, "::");
    }
    if (names.function)
        walk_write_bytes(walk, string_bytes(walk, names.function));
    else
        walk_write_text(walk, "{main}");
    walk_begin_file(walk);
    walk_write_bytes(walk, string_bytes(walk, names.file));
    walk_end_definition(walk, hash, line);
}

static void walk_frames(struct walk *walk)
{
    size_t function_file = facts_of(walk)->layout.function_file;
    address_t frame = find_innermost(walk), last_file = 0;
    uint64_t file_hash = 0;
    for (size_t steps = 0; walk_goes_on(walk, steps) && walk_has(walk, frame, FRAME_HEAD_SIZE);
         steps++, frame = walk_peek(walk, frame + FRAME_CALLER)) {
        address_t function = walk_peek(walk, frame + FRAME_FUNCTION);
        uint8_t type = function ? (uint8_t)walk_word(walk, function) : 0;
        if (type != USER_FUNCTION && type != EVAL_CODE)
            continue;
        if (!walk_has(walk, function, function_file + 8))
            return;
        struct names names = {.function = walk_peek(walk, function + FUNCTION_NAME),
                              .file = walk_peek(walk, function + function_file)};
        address_t class = names.function ? walk_peek(walk, function + FUNCTION_CLASS) : 0;
        names.class = class ? walk_word(walk, class + CLASS_NAME) : 0;
        uint32_t line =
            (uint32_t)walk_word(walk, walk_peek(walk, frame + FRAME_OPLINE) + OPLINE_LINE);

        /* No address counts, so a frame keeps its id from one request to the next. */
        if (names.file != last_file)
            file_hash = hash_string(walk, names.file);
        last_file = names.file;
        uint64_t hash = walk_mix(walk_mix(WALK_SEED, line, file_hash),
                                 hash_string(walk, names.function), hash_string(walk, names.class));
        if (line && walk_add(walk, hash, frame))
            define(walk, hash, names, line);
    }
}

const struct runtime runtime_php = {
    .language = "php",
    .versions = "PHP 8.0 to 8.5",
    .mark = "zend_execute",
    .library_paths =
        (const char *const[]){"/vendor/", "/share/php/", "/share/pear/", "/lib/php/", NULL},
    .recognize = recognize,
    .walk = walk_frames,
};
