/* Perl. The interpreter knows the statement that is running (a COP), and each context of a
 * subroutine knows the statement that called it. A build with threads has an interpreter for each
 * thread; one without has its variables as globals. */
#include "runtime/walk.h"

/* What all versions agree on. */
enum { INTERPRETER_OP = 8, AFTER_COP_STACK = 8, AFTER_COP_STACK_INFO = 16 };
enum { INFO_STACK = 0, INFO_CONTEXTS = 8, INFO_PREVIOUS = 16, INFO_TOP = 32, INFO_SIZE = 40 };
enum { CONTEXT_COP = 16, CONTEXT_RETURN = 48, CONTEXT_CV = 72, CONTEXT_SIZE = 104 };
enum { KIND_MASK = 0xf, KIND_SUB = 9, KIND_FORMAT = 10, KIND_EVAL = 11 };
enum { SUB_IS_FAKE = 0x80, EVAL_IS_BLOCK = 0xc0 };
enum { OP_NEXT = 0, OP_SIBLING = 8, OP_TARGET = 24, OP_BITS = 32, OP_FIRST = 40 };
enum { OP_TYPE_MASK = 0x1ff, OP_HAS_SIBLING = 1 << 14, OP_HAS_CHILDREN = 4 << 16 };
enum { SCOPE_AFTER_NEXTSTATE = 5 }; /* among the types of ops */
enum { COP_LINE = 36, COP_FILE = 48, COP_SEQUENCE = 60, COP_SIZE = 64 };
enum { SV_FLAGS = 12, SV_POINTER = 16, SV_HAS_AUX = 0x2000000 };
enum { CV_STASH = 32, CV_GLOB = 56, CV_FLAGS = 92, CV_HAS_OWN_NAME = 0x8000 };
enum { GLOB_NAME = 32, GLOB_STASH = 40 };
enum { HASH_LAST = 24, HASH_AUX = 32, AUX_NAME_COUNT = 28, KEY_LENGTH = 4, KEY_BYTES = 8 };

enum { FIRST_VERSION = 32, LAST_VERSION = 44, AUX_IN_BODY_VERSION = 36 };
enum { MAX_OPS = 1 << 14, MAX_OP_DEPTH = 64, DESCRIPTOR_REACH = 2048 };

/* Where an interpreter has PL_curcop: from 5.36, and in 5.32. is_interpreter() tells which. */
static const uint8_t cop_offsets[] = {208, 224};

struct FACTS facts {
    address_t op, cop, stack_info; /* the globals; 0 in a build with threads */
    uint8_t version;
};

static const struct facts *facts_of(const struct walk *walk)
{
    return (const struct facts *)walk->interpreter->facts;
}

static bool recognize(const struct runtime_module *module, struct interpreter *interpreter)
{
    struct facts *facts = (struct facts *)interpreter->facts;
    address_t version = module->symbol(module, "PL_version");
    *facts = (struct facts){.op = module->symbol(module, "PL_op"),
                            .cop = module->symbol(module, "PL_curcop"),
                            .stack_info = module->symbol(module, "PL_curstackinfo"),
                            .version = (uint8_t)memory_read_word(module->memory, version, 1)};
    return facts->version >= FIRST_VERSION && facts->version <= LAST_VERSION &&
           facts->version % 2 == 0 && (facts->cop || module->symbol(module, "PL_thr_key"));
}

/* The address of PL_curcop, or 0. The two variables after it agree on the current stack. */
static address_t find_cop(struct walk *walk, address_t interpreter)
{
    for (size_t i = 0; i < COUNT_OF(cop_offsets); i++) {
        address_t at = interpreter + cop_offsets[i];
        address_t stack = walk_word(walk, at + AFTER_COP_STACK);
        if (stack &&
            walk_word(walk, walk_word(walk, at + AFTER_COP_STACK_INFO) + INFO_STACK) == stack)
            return at;
    }
    return 0;
}

static bool is_interpreter(struct walk *walk, address_t slot, address_t interpreter)
{
    (void)slot;
    return find_cop(walk, interpreter);
}

/* glibc keeps the value of a pthread key in the thread's descriptor, after an odd serial number. */
static bool is_keyed_interpreter(struct walk *walk, address_t slot, address_t interpreter)
{
    uint64_t serial = walk_word(walk, slot - 8);
    return serial % 2 && serial < WALK_PAGE && find_cop(walk, interpreter);
}

/* The addresses of the thread's variables; all 0 if it has no interpreter. */
static struct facts find_variables(struct walk *walk)
{
    if (facts_of(walk)->cop)
        return *facts_of(walk);
    struct walk_bytes descriptor = {walk->thread_pointer - DESCRIPTOR_REACH,
                                    2 * (size_t)DESCRIPTOR_REACH};
    address_t interpreter = walk_find_pointer(walk, walk_tls(walk), is_interpreter);
    if (!interpreter) /* there is no thread-local variable before 5.36 */
        interpreter = walk_find_pointer(walk, descriptor, is_keyed_interpreter);
    address_t cop = interpreter ? find_cop(walk, interpreter) : 0;
    if (!cop)
        return (struct facts){0};
    return (struct facts){
        .op = interpreter + INTERPRETER_OP, .cop = cop, .stack_info = cop + AFTER_COP_STACK_INFO};
}

static struct walk_bytes key_bytes(struct walk *walk, address_t key)
{
    return (struct walk_bytes){key + KEY_BYTES, key ? walk_u32(walk, key + KEY_LENGTH) : 0};
}

static struct walk_bytes glob_name(struct walk *walk, address_t glob)
{
    return key_bytes(walk, walk_word(walk, walk_word(walk, glob) + GLOB_NAME));
}

static struct walk_bytes stash_name(struct walk *walk, address_t stash)
{
    if (!(walk_u32(walk, stash + SV_FLAGS) & SV_HAS_AUX))
        return (struct walk_bytes){0};
    address_t body = walk_word(walk, stash), aux = body + HASH_AUX;
    if (facts_of(walk)->version < AUX_IN_BODY_VERSION) /* it follows the buckets */
        aux = walk_word(walk, stash + SV_POINTER) + 8 * (walk_word(walk, body + HASH_LAST) + 1);
    address_t name = walk_word(walk, aux);
    return key_bytes(walk, walk_u32(walk, aux + AUX_NAME_COUNT) ? walk_word(walk, name) : name);
}

static void write_sub(struct walk *walk, address_t cv)
{
    address_t body = walk_word(walk, cv), glob = walk_word(walk, body + CV_GLOB);
    bool has_own_name = walk_u32(walk, body + CV_FLAGS) & CV_HAS_OWN_NAME;
    address_t stash = has_own_name ? body + CV_STASH : walk_word(walk, glob) + GLOB_STASH;
    struct walk_bytes package = stash_name(walk, walk_word(walk, stash));
    walk_write_bytes(walk, package);
    walk_write_text(walk, package.size ? "::" : "");
    walk_write_bytes(walk, has_own_name ? key_bytes(walk, glob) : glob_name(walk, glob));
}

/* Where a frame is: in the statement `cop`, at `op` or just before it. */
struct place {
    address_t cop, op;
    bool is_before;
};

struct search {
    const struct place *place;
    uint32_t nextstate; /* the type of a COP */
    size_t ops_left;
};

static address_t sibling(struct walk *walk, address_t op)
{
    return walk_u32(walk, op + OP_BITS) & OP_HAS_SIBLING ? walk_word(walk, op + OP_SIBLING) : 0;
}

/* The only statement of a block does not set PL_curcop, but its COP stays in the tree of ops, as a
 * null op. Returns the last COP on the way from `op` down to the place, or 0 if it is not there. */
static address_t nearest_cop(struct walk *walk, struct search *search, address_t op, address_t cop,
                             unsigned depth)
{
    const struct place *place = search->place;
    uint32_t bits = walk_u32(walk, op + OP_BITS);
    if (place->is_before ? walk_word(walk, op + OP_NEXT) == place->op &&
                               (bits & OP_TYPE_MASK) != search->nextstate + SCOPE_AFTER_NEXTSTATE
                         : op == place->op)
        return cop;
    if (!(bits & OP_HAS_CHILDREN) || depth == MAX_OP_DEPTH)
        return 0;
    for (op = walk_word(walk, op + OP_FIRST); op && search->ops_left; op = sibling(walk, op)) {
        search->ops_left--;
        if (!(walk_u32(walk, op + OP_BITS) & OP_TYPE_MASK) &&
            walk_word(walk, op + OP_TARGET) == search->nextstate)
            cop = op;
        address_t found = nearest_cop(walk, search, op, cop, depth + 1);
        if (found)
            return found;
    }
    return 0;
}

/* `outside` names code that is in no subroutine. */
static __attribute__((noinline)) void define(struct walk *walk, uint64_t hash,
                                             const struct place *place, address_t cv,
                                             const char *outside)
{
    if (cv)
        write_sub(walk, cv);
    else
        walk_write_text(walk, outside);

    walk_begin_file(walk);
    address_t file = walk_peek(walk, place->cop + COP_FILE);
    struct walk_bytes name = {file, APP_MAX_FILE};
    if (facts_of(walk)->cop) { /* a glob that is named "_<FILE" */
        name = glob_name(walk, file);
        name = (struct walk_bytes){name.start + 2, name.size - MIN(name.size, 2)};
    }
    walk_write_bytes(walk, name);

    struct search search = {place, walk_u32(walk, place->cop + OP_BITS) & OP_TYPE_MASK, MAX_OPS};
    address_t tree = search.nextstate && place->op ? sibling(walk, place->cop) : 0;
    address_t cop = tree ? nearest_cop(walk, &search, tree, place->cop, 0) : 0;
    walk_end_definition(walk, hash, walk_u32(walk, (cop ? cop : place->cop) + COP_LINE));
}

/* Each statement that is compiled gets a higher sequence number. */
static inline __attribute__((always_inline)) void add_frame(struct walk *walk, address_t level,
                                                            const struct place *place, address_t cv,
                                                            const char *outside)
{
    if (!walk_has(walk, place->cop, COP_SIZE))
        return;
    uint64_t line = walk_peek_u32(walk, place->cop + COP_LINE);
    uint64_t sub = cv ? walk_word(walk, walk_word(walk, cv) + CV_GLOB) : (uint8_t)*outside;
    uint64_t hash = walk_mix(WALK_SEED, place->cop,
                             line << 32 | walk_peek_u32(walk, place->cop + COP_SEQUENCE));
    hash = walk_mix(walk_mix(hash, place->op, walk_peek(walk, place->cop + COP_FILE)), sub, 0);
    if (line && walk_add(walk, hash, level))
        define(walk, hash, place, cv, outside);
}

/* Sorting, signal handlers, tied variables and destructors run on further stacks of contexts. */
static void walk_frames(struct walk *walk)
{
    struct facts variables = find_variables(walk);
    if (!variables.cop)
        return;
    struct place place = {walk_word(walk, variables.cop), walk_word(walk, variables.op), false};
    size_t steps = 0;
    for (address_t info = walk_word(walk, variables.stack_info); info;
         info = walk_peek(walk, info + INFO_PREVIOUS)) {
        if (!walk_goes_on(walk, steps++) || !walk_has(walk, info, INFO_SIZE))
            return;
        address_t contexts = walk_peek(walk, info + INFO_CONTEXTS);
        for (int32_t i = (int32_t)walk_peek_u32(walk, info + INFO_TOP); i >= 0; i--) {
            address_t context = contexts + (uint64_t)i * CONTEXT_SIZE;
            if (!walk_goes_on(walk, steps++) || !walk_has(walk, context, CONTEXT_SIZE))
                return;
            uint64_t type = walk_peek(walk, context), kind = type & KIND_MASK;
            bool is_sub = (kind == KIND_SUB && !(type & SUB_IS_FAKE)) || kind == KIND_FORMAT;
            if (!is_sub && (kind != KIND_EVAL || type & EVAL_IS_BLOCK))
                continue;
            add_frame(walk, info + (uint64_t)i, &place,
                      is_sub ? walk_peek(walk, context + CONTEXT_CV) : 0, "(eval)");
            place = (struct place){walk_peek(walk, context + CONTEXT_COP),
                                   walk_peek(walk, context + CONTEXT_RETURN), true};
        }
    }
    if (walk_goes_on(walk, steps))
        add_frame(walk, 0, &place, 0, "main");
}

const struct runtime runtime_perl = {
    .language = "perl",
    .versions = "Perl 5.32 to 5.44",
    .mark = "Perl_sv_setsv_flags",
    .library_paths = (const char *const[]){"/share/perl", "/lib/perl", "/lib64/perl",
                                           "-linux-gnu/perl", "/site_perl/", "/vendor_perl/", NULL},
    .recognize = recognize,
    .walk = walk_frames,
};
