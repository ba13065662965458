#include "proto/describe.h"

enum { MAX_FIELDS = 6, MAX_CONSTANTS = 2 };

struct writer {
    struct buffer *out;
    const struct abi_model *model;
    bool in_struct;
};

static void add_type(struct writer *writer, const struct type *type, enum lens lens);

static void add_integer(struct writer *writer, const struct type *type)
{
    const char *name = type->size == sizeof(int16_t)            ? "short"
                       : type->size == sizeof(int32_t)          ? "int"
                       : type->size == writer->model->word_size ? "long"
                                                                : NULL;
    buffer_add_text(writer->out, type->is_signed ? "" : "u");
    if (name)
        buffer_add_text(writer->out, name);
    else
        buffer_add_format(writer->out, "int%u", 8 * type->size);
}

static void add_constants(struct writer *writer, const struct type *type, bool are_flags)
{
    struct buffer *out = writer->out;
    buffer_add_text(out, are_flags ? "flags" : "enum");
    if (type->size != sizeof(int32_t)) {
        buffer_add_char(out, '[');
        add_integer(writer, type);
        buffer_add_char(out, ']');
    }
    buffer_add_char(out, '(');
    unsigned unused = type->size < sizeof(uint64_t) ? 64 - 8 * type->size : 0;
    for (size_t i = 0; i < MIN(type->constant_count, MAX_CONSTANTS); i++) {
        const struct constant *constant = &type->constants[i];
        buffer_add_format(out, "%s%s=", i ? ", " : "", constant->name);
        if (are_flags)
            buffer_add_format(out, "%#llx", (unsigned long long)constant->value);
        else if (type->is_signed)
            buffer_add_signed(out, (int64_t)(constant->value << unused) >> unused);
        else
            buffer_add_unsigned(out, constant->value);
        if (are_flags && constant->mask != constant->value)
            buffer_add_format(out, "/%#llx", (unsigned long long)constant->mask);
    }
    buffer_add_text(out, type->constant_count > MAX_CONSTANTS ? ", ...)" : ")");
}

static void add_bound(struct buffer *out, const struct length *length)
{
    buffer_add_text(out, length->at_most || length->shares_result ? "min(" : "");
    if (length->source == LENGTH_RESULT) {
        buffer_add_text(out, "retval");
    } else if (length->source == LENGTH_CONSTANT) {
        buffer_add_unsigned(out, length->value);
    } else {
        buffer_add_text(out, length->source == LENGTH_FIELD ? "elt" : "arg");
        buffer_add_unsigned(out, length->value + 1);
    }
    if (length->times) {
        buffer_add_text(out, "*arg");
        buffer_add_unsigned(out, length->times);
    }
    if (length->at_most)
        buffer_add_format(out, ", arg%u)", (unsigned)length->at_most);
    else if (length->shares_result)
        buffer_add_text(out, ", rest)");
}

static void add_array(struct writer *writer, const struct type *type)
{
    struct buffer *out = writer->out;
    const struct length *length = &type->length;
    buffer_add_text(out, "array(");
    add_type(writer, type->target, type->target->lens);
    buffer_add_text(out, length->until_zero ? ", zero" : ", ");
    if (length->source != LENGTH_NONE) {
        buffer_add_text(out, length->until_zero ? "(" : "");
        add_bound(out, length);
        buffer_add_text(out, length->until_zero ? ")" : "");
    }
    buffer_add_char(out, ')');
}

static void add_pointer(struct writer *writer, const struct type *target)
{
    struct buffer *out = writer->out;
    bool is_text =
        target->lens == LENS_STRING && target->kind == TYPE_ARRAY && target->target->size == 1;
    if (target->kind == TYPE_VOID) {
        buffer_add_text(out, "addr");
    } else if (is_text || target->lens == LENS_SOCKADDR || target->lens == LENS_FD_SET) {
        buffer_add_text(out, target->lens == LENS_FD_SET ? "fdset"
                             : !is_text                  ? "sockaddr"
                             : target->is_path           ? "path"
                             : target->length.until_zero ? "string"
                                                         : "bytes");
        if (target->length.source != LENGTH_NONE) {
            buffer_add_char(out, '[');
            add_bound(out, &target->length);
            buffer_add_char(out, ']');
        }
    } else {
        add_type(writer, target, target->lens);
        buffer_add_char(out, '*');
    }
}

static void add_struct(struct writer *writer, const struct type *type)
{
    struct writer inner = {writer->out, writer->model, true};
    size_t shown = writer->in_struct ? 0 : MIN(type->field_count, MAX_FIELDS);
    buffer_add_text(writer->out, "struct(");
    for (size_t i = 0; i < shown; i++) {
        add_type(&inner, type->fields[i].type, type->fields[i].type->lens);
        buffer_add_text(writer->out, i + 1 < type->field_count ? ", " : "");
    }
    buffer_add_text(writer->out, shown < type->field_count ? "...)" : ")");
}

static void add_variant(struct writer *writer, const struct discriminant *selector)
{
    if (selector->source == SELECTOR_PARAMETER || selector->source == SELECTOR_FIELD)
        buffer_add_format(writer->out, "switch(%s%u, ...)",
                          selector->source == SELECTOR_FIELD ? "elt" : "arg", selector->index + 1);
    else
        buffer_add_text(writer->out,
                        selector->source == SELECTOR_TAG ? "switch(...)" : "switch(retval, ...)");
}

static void add_plain(struct writer *writer, const struct type *type)
{
    static const char *const reals[] = {[REAL_BINARY32] = "float",
                                        [REAL_BINARY64] = "double",
                                        [REAL_X87] = "ldouble",
                                        [REAL_BINARY128] = "float128"};
    switch (type->kind) {
    case TYPE_VOID:
        buffer_add_text(writer->out, "void");
        break;
    case TYPE_INTEGER:
        add_integer(writer, type);
        break;
    case TYPE_REAL:
        buffer_add_text(writer->out, reals[type->format]);
        break;
    case TYPE_POINTER:
        add_pointer(writer, type->target);
        break;
    case TYPE_ARRAY:
        add_array(writer, type);
        break;
    case TYPE_STRUCT:
        if (type->is_complex)
            buffer_add_format(writer->out, "complex(%s)", reals[type->fields->type->format]);
        else
            add_struct(writer, type);
        break;
    case TYPE_VARIANT:
        add_variant(writer, &type->selector);
        break;
    }
}

static void add_type(struct writer *writer, const struct type *type, enum lens lens)
{
    static const struct {
        const char *word;
        bool wraps;
    } lenses[] = {
        [LENS_HIDE] = {"hide", true},        [LENS_HEX] = {"hex", true},
        [LENS_OCT] = {"oct", true},          [LENS_BIN] = {"bin", true},
        [LENS_BOOL] = {"bool", true},        [LENS_BITVEC] = {"bitvec", true},
        [LENS_CHAR] = {"string", true},      [LENS_STRING] = {"string", true},
        [LENS_SIGNAL] = {"signal", false},   [LENS_TIME] = {"time", false},
        [LENS_SIGSET] = {"sigset", false},   [LENS_TIMESPEC] = {"timespec", false},
        [LENS_TIMEVAL] = {"timeval", false}, [LENS_WAIT_STATUS] = {"wait_status", false},
    };
    const char *word = lens < COUNT_OF(lenses) ? lenses[lens].word : NULL;
    if (lens == LENS_ENUM || lens == LENS_FLAGS) {
        add_constants(writer, type, lens == LENS_FLAGS);
    } else if ((lens == LENS_CHAR || lens == LENS_BOOL) && type->kind == TYPE_INTEGER &&
               type->size == 1) {
        buffer_add_text(writer->out, lens == LENS_CHAR ? "char" : "bool");
    } else if (!word) {
        add_plain(writer, type);
    } else if (lenses[lens].wraps) {
        buffer_add_format(writer->out, "%s(", word);
        add_plain(writer, type);
        buffer_add_char(writer->out, ')');
    } else {
        buffer_add_text(writer->out, word);
    }
}

static const char *const tests[] = {
    [FAILS_MINUS_ONE] = "-1", [FAILS_ZERO] = "0",           [FAILS_NEGATIVE] = "<0",
    [FAILS_NONZERO] = "!=0",  [FAILS_NOT_POSITIVE] = "<=0", [FAILS_ANY] = ""};

static void add_test(struct buffer *out, const struct prototype *prototype)
{
    buffer_add_format(out, "[%s", tests[prototype->failure]);
    for (size_t i = 0; i < prototype->clause_count; i++) {
        const struct failure_clause *clause = &prototype->clauses[i];
        buffer_add_text(out, i || prototype->failure != FAILS_ANY ? " && " : "");
        if (clause->kind == CLAUSE_NEW_ERRNO) {
            buffer_add_text(out, "changed");
            continue;
        }
        if (clause->kind == CLAUSE_DIFFERS) {
            buffer_add_format(out, "!=%lld", (long long)clause->operand);
            continue;
        }
        buffer_add_format(out, "%sarg%u",
                          clause->kind == CLAUSE_BELOW      ? "<"
                          : clause->kind == CLAUSE_HAS_BITS ? ""
                                                            : "*",
                          clause->parameter + 1);
        if (clause->kind != CLAUSE_BELOW && clause->operand != UINT64_MAX)
            buffer_add_format(out, " & %#llx", (unsigned long long)clause->operand);
    }
    buffer_add_char(out, ']');
}

static void add_result(struct writer *writer, const struct prototype *prototype)
{
    static const char *const marks[] = {
        [CAUSE_NONE] = "fails", [CAUSE_ERRNO] = "errno", [CAUSE_RESULT] = "errcode"};
    enum failure_test test = prototype->failure, usual = FAILS_NEVER;
    if (prototype->cause == CAUSE_RESULT)
        usual = FAILS_NONZERO;
    else if (prototype->cause == CAUSE_ERRNO)
        usual = prototype->result->kind == TYPE_POINTER ? FAILS_ZERO : FAILS_MINUS_ONE;
    bool marked = test != FAILS_NEVER && test != FAILS_KERNEL;
    if (prototype->other_failure)
        buffer_add_format(writer->out, "fails[%s](", tests[prototype->other_failure]);
    if (marked) {
        buffer_add_text(writer->out, marks[prototype->cause]);
        if (test != usual || prototype->clause_count)
            add_test(writer->out, prototype);
        buffer_add_char(writer->out, '(');
    }
    add_type(writer, prototype->result, prototype->result->lens);
    buffer_add_repeated(writer->out, ')', marked + (prototype->other_failure != FAILS_NEVER));
}

static void add_format(struct writer *writer, const struct type *string, bool is_scan)
{
    buffer_add_text(writer->out, is_scan ? "scan_format" : "format");
    if (string->target->target->size > 1) {
        buffer_add_char(writer->out, '(');
        add_type(writer, string, string->lens);
        buffer_add_char(writer->out, ')');
    }
}

void prototype_describe(const struct prototype *prototype, const char *name, struct buffer *out)
{
    struct writer writer = {out, prototype->model, false};
    add_result(&writer, prototype);
    buffer_add_format(out, " %s(", name);
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        buffer_add_text(out, i ? ", " : "");
        if (parameter->output_of)
            buffer_add_format(out, "after(arg%u, ", parameter->output_of);
        else if (parameter->at_return && !(i && parameter[-1].at_return))
            buffer_add_char(out, '+');
        if (parameter->when_mask)
            buffer_add_format(out, "when(arg%u & %#llx, ", parameter->when_parameter + 1,
                              (unsigned long long)parameter->when_mask);
        if (parameter->is_format)
            add_format(&writer, parameter->type, parameter->is_scan);
        else
            add_type(&writer, parameter->type, parameter->type->lens);
        buffer_add_text(out, parameter->when_mask || parameter->output_of ? ")" : "");
    }
    buffer_add_char(out, ')');
}
