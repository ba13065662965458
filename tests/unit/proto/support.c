#include "support.h"

#include <inttypes.h>

const struct abi_model model_64 = {"x86_64", 8, 8, 16, 16, true};
const struct abi_model model_32 = {"i386", 4, 4, 12, 4, true};

struct trail {
    const struct type *type;
    const struct trail *outer;
};

static void describe_type(const struct type *type, const struct trail *trail, struct buffer *out);

static void describe_array(const struct type *type, const struct trail *trail, struct buffer *out)
{
    static const char *const sources[] = {"", "", "arg", "elt", "retval"};
    struct length length = type->length;
    buffer_add_text(out, type->is_vector ? "vector[" : "[");
    describe_type(type->target, trail, out);
    buffer_add_format(out, ",%s", sources[length.source]);
    if (length.source != LENGTH_NONE && length.source != LENGTH_RESULT)
        buffer_add_unsigned(out, length.value + (length.source != LENGTH_CONSTANT));
    buffer_add_text(out, length.until_zero ? "z]" : "]");
}

static void describe_struct(const struct type *type, const struct trail *trail, struct buffer *out)
{
    for (const struct trail *outer = trail; outer; outer = outer->outer)
        if (outer->type == type) {
            buffer_add_char(out, '^');
            return;
        }
    buffer_add_text(out, type->is_complex ? "complex{" : type->by_reference ? "ref{" : "{");
    for (size_t at = 0; at < type->field_count; at++) {
        const struct field *field = &type->fields[at];
        buffer_add_format(out, "%s%u", at ? "," : "", field->offset);
        if (field->bit_size)
            buffer_add_format(out, ".%u+%u", field->bit_offset, field->bit_size);
        buffer_add_char(out, ' ');
        describe_type(field->type, &(struct trail){type, trail}, out);
    }
    buffer_add_format(out, "}%u", type->size);
}

static void describe_type(const struct type *type, const struct trail *trail, struct buffer *out)
{
    static const char *const lenses[] = {
        "",        "hide:",     "hex:",         "oct:",    "bin:",      "bool:",
        "bitvec:", "char:",     "guess:",       "enum:",   "flags:",    "signal:",
        "time:",   "text:",     "sockaddr:",    "sigset:", "timespec:", "timeval:",
        "inner:",  "labelled:", "wait_status:", "fd_set:"};
    _Static_assert(COUNT_OF(lenses) == LENS_LAST + 1, "every lens has a name");
    static const char *const reals[] = {"f32", "f64", "f80", "f128"};
    if (type->kind == TYPE_POINTER && !type->lens && type->target->lens == LENS_STRING &&
        type->target->length.source == LENGTH_NONE && type->target->target->size == 1) {
        buffer_add_text(out, "string");
        return;
    }
    buffer_add_text(out, lenses[type->lens]);
    if (type->kind == TYPE_VOID)
        buffer_add_text(out, "void");
    else if (type->kind == TYPE_INTEGER)
        buffer_add_format(out, "%c%u", type->is_signed ? 'i' : 'u', 8 * type->size);
    else if (type->kind == TYPE_REAL)
        buffer_add_text(out, reals[type->format]);
    else if (type->kind == TYPE_ARRAY)
        describe_array(type, trail, out);
    else if (type->kind == TYPE_STRUCT)
        describe_struct(type, trail, out);
    if (type->kind == TYPE_POINTER) {
        buffer_add_char(out, '*');
        describe_type(type->target, trail, out);
    }
    for (size_t at = 0; at < type->constant_count; at++) {
        const struct constant *constant = &type->constants[at];
        buffer_add_format(out, " %s=%" PRIu64, constant->name, constant->value);
        if (constant->mask != constant->value)
            buffer_add_format(out, "/%" PRIu64, constant->mask);
    }
}

const char *describe(const struct prototype *prototype, struct buffer *out)
{
    static const char *const tests[] = {"",      "[-1]",  "[0]",      "[<0]",
                                        "[!=0]", "[<=0]", "[kernel]", "[clauses]"};
    _Static_assert(COUNT_OF(tests) == FAILS_ANY + 1, "every test has a name");
    static const char *const causes[] = {"", " errno", " errcode"};
    out->size = 0;
    describe_type(prototype->result, NULL, out);
    buffer_add_char(out, '(');
    for (size_t at = 0; at < prototype->parameter_count; at++) {
        const struct parameter *parameter = &prototype->parameters[at];
        buffer_add_format(out, "%s%s", at ? ", " : "", parameter->at_return ? "+" : "");
        if (parameter->when_mask)
            buffer_add_format(out, "arg%u&%" PRIu64 "?", parameter->when_parameter + 1,
                              parameter->when_mask);
        describe_type(parameter->type, NULL, out);
        if (parameter->is_format)
            buffer_add_text(out, "...");
    }
    buffer_add_format(out, ")%s%s", causes[prototype->cause], tests[prototype->failure]);
    return buffer_text(out);
}

static void keep(struct reporter *self, const char *message)
{
    buffer_add_format(&CONTAINER_OF(self, struct messages, reporter)->text, "%s\n", message);
}

struct messages messages_new(void)
{
    return (struct messages){.reporter.say = keep};
}
