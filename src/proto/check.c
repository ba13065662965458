#include "proto/check.h"

enum { MAX_ALIGNMENT = 4096 };

struct walk {
    const struct prototype *prototype;
    size_t visited;
};

/* A struct on the way from a parameter to the type at hand. */
struct enclosing {
    const struct type *type;
    const struct enclosing *outer;
    unsigned pointers; /* followed on the way to it */
};

static bool is_power_of_two(uint32_t number)
{
    return number && !(number & (number - 1));
}

static bool is_number(const struct type *type)
{
    return type->kind == TYPE_INTEGER && type->size <= 8;
}

static bool is_pair_of(const struct type *type, enum type_kind kind)
{
    return type->kind == TYPE_STRUCT && type->field_count == 2 &&
           type->fields[0].type->kind == kind && type->fields[1].type->kind == kind;
}

static bool lens_fits(const struct type *type)
{
    switch (type->lens) {
    case LENS_PLAIN:
    case LENS_HIDE:
    case LENS_HEX:
    case LENS_OCT:
    case LENS_BIN:
    case LENS_BOOL:
    case LENS_BITVEC:
        return true;
    case LENS_CHAR:
    case LENS_GUESS:
    case LENS_ENUM:
    case LENS_FLAGS:
    case LENS_SIGNAL:
    case LENS_TIME:
    case LENS_WAIT_STATUS:
        return is_number(type);
    case LENS_STRING:
        return type->kind == TYPE_ARRAY && is_number(type->target);
    case LENS_SOCKADDR:
    case LENS_SIGSET:
    case LENS_FD_SET:
        return type->kind == TYPE_ARRAY && is_number(type->target) && type->target->size == 1;
    case LENS_INNER:
        return type->kind == TYPE_STRUCT;
    case LENS_LABELLED:
        return type->kind == TYPE_STRUCT && type->label;
    case LENS_TIMESPEC:
    case LENS_TIMEVAL:
        return is_pair_of(type, TYPE_INTEGER) && is_number(type->fields[0].type) &&
               is_number(type->fields[1].type);
    }
    return false;
}

static bool real_size_fits(const struct type *type)
{
    switch (type->format) {
    case REAL_BINARY32:
        return type->size == 4;
    case REAL_BINARY64:
        return type->size == 8;
    case REAL_X87:
        return type->size == 12 || type->size == 16;
    case REAL_BINARY128:
        return type->size == 16;
    }
    return false;
}

static bool array_size_fits(const struct type *type)
{
    if (!type->target->size)
        return false;
    if (type->length.source != LENGTH_CONSTANT)
        return !type->size && !type->is_vector;
    return type->length.value <= TYPE_MAX_SIZE &&
           type->size == type->length.value * type->target->size;
}

static bool field_fits(const struct type *owner, const struct field *field)
{
    const struct type *type = field->type;
    if ((type->kind == TYPE_VOID && owner->kind != TYPE_VARIANT) ||
        (uint64_t)field->offset + type->size > owner->size)
        return false;
    if (!field->bit_size)
        return !field->bit_offset;
    return is_number(type) && (uint32_t)field->bit_offset + field->bit_size <= 8 * type->size;
}

static bool size_fits(const struct type *type, const struct abi_model *model)
{
    if (type->size > TYPE_MAX_SIZE || !is_power_of_two(type->alignment) ||
        type->alignment > MAX_ALIGNMENT)
        return false;
    switch (type->kind) {
    case TYPE_VOID:
        return !type->size;
    case TYPE_INTEGER:
        return is_power_of_two(type->size) && type->size <= 16;
    case TYPE_REAL:
        return real_size_fits(type);
    case TYPE_POINTER:
        return type->size == model->word_size;
    case TYPE_ARRAY:
        return array_size_fits(type);
    case TYPE_STRUCT:
        return !type->is_complex || is_pair_of(type, TYPE_REAL);
    case TYPE_VARIANT:
        return !type->is_complex &&
               (type->selector.source != SELECTOR_TAG ||
                (uint64_t)type->selector.index + type->selector.size <= type->size);
    }
    return false;
}

static const char *length_fault(const struct prototype *prototype, const struct length *length,
                                const struct enclosing *enclosing)
{
    const struct type *type;
    switch (length->source) {
    case LENGTH_NONE:
        return length->until_zero ? NULL : "an array has no length";
    case LENGTH_CONSTANT:
        return NULL;
    case LENGTH_PARAMETER:
        if (length->value >= prototype->parameter_count)
            return "a length names an argument that does not exist; argN counts from 1";
        type = type_without_names(prototype->parameters[length->value].type);
        return is_number(type->kind == TYPE_POINTER ? type->target : type)
                   ? NULL
                   : "a length names an argument that is neither an integer nor a pointer to one";
    case LENGTH_FIELD:
        if (!enclosing || length->value >= enclosing->type->field_count)
            return "a length names a field that does not exist; eltN counts from 1, in a struct";
        type = enclosing->type->fields[length->value].type;
        return is_number(type) || type->kind == TYPE_POINTER
                   ? NULL
                   : "a length names a field that is not an integer";
    case LENGTH_RESULT:
        return is_number(prototype->result) ? NULL
                                            : "a length is retval, but the result is no integer";
    }
    return "an array has an unknown kind of length";
}

static const char *visit(struct walk *walk, const struct type *type,
                         const struct enclosing *enclosing, unsigned depth, unsigned pointers);

static const char *visit_fields(struct walk *walk, const struct type *owner,
                                const struct enclosing *enclosing, unsigned depth,
                                unsigned pointers)
{
    const char *fault = NULL;
    for (size_t at = 0; !fault && at < owner->field_count; at++) {
        const struct field *field = &owner->fields[at];
        fault = field_fits(owner, field) ? visit(walk, field->type, enclosing, depth + 1, pointers)
                                         : "a field does not fit its struct";
    }
    return fault;
}

static const char *selector_fault(const struct prototype *prototype, struct discriminant selector,
                                  const struct enclosing *enclosing)
{
    struct length length = {selector.source == SELECTOR_PARAMETER ? LENGTH_PARAMETER
                            : selector.source == SELECTOR_FIELD   ? LENGTH_FIELD
                                                                  : LENGTH_RESULT,
                            .value = selector.index};
    return selector.source != SELECTOR_TAG && length_fault(prototype, &length, enclosing)
               ? "switch() must name an integer: argN, eltN in a struct, or retval"
               : NULL;
}

static const char *array_fault(const struct prototype *prototype, const struct length *length,
                               const struct enclosing *enclosing)
{
    const char *fault = length_fault(prototype, length, enclosing);
    const uint64_t others[] = {length->times, length->at_most};
    for (size_t at = 0; !fault && at < COUNT_OF(others); at++)
        if (others[at])
            fault = length_fault(
                prototype, &(struct length){LENGTH_PARAMETER, .value = others[at] - 1}, enclosing);
    if (!fault && length->shares_result)
        fault = length_fault(prototype, &(struct length){.source = LENGTH_RESULT}, enclosing);
    return fault;
}

static const char *visit(struct walk *walk, const struct type *type,
                         const struct enclosing *enclosing, unsigned depth, unsigned pointers)
{
    if (++walk->visited > PROTOTYPE_MAX_TYPES)
        return "this unfolds to more than 10000 types; write addr for what need not be shown";
    if (type->kind == TYPE_STRUCT)
        for (const struct enclosing *outer = enclosing; outer; outer = outer->outer)
            if (outer->type == type)
                return pointers > outer->pointers ? NULL : "a struct contains itself";
    if (depth > TYPE_MAX_DEPTH)
        return "types are nested more than 64 deep; write addr for what need not be shown";
    if (!size_fits(type, walk->prototype->model))
        return "a type has an impossible size or alignment";
    if (!lens_fits(type))
        return "a type cannot be shown in the way that it asks for";

    if (type->kind == TYPE_POINTER)
        return visit(walk, type->target, enclosing, depth + 1, pointers + 1);
    if (type->kind == TYPE_STRUCT)
        return visit_fields(walk, type, &(struct enclosing){type, enclosing, pointers}, depth,
                            pointers);
    if (type->kind == TYPE_VARIANT) {
        const char *fault = selector_fault(walk->prototype, type->selector, enclosing);
        return fault ? fault : visit_fields(walk, type, enclosing, depth, pointers);
    }
    if (type->kind != TYPE_ARRAY)
        return NULL;
    const char *fault = array_fault(walk->prototype, &type->length, enclosing);
    return fault ? fault : visit(walk, type->target, enclosing, depth + 1, pointers);
}

static bool is_bare_array(const struct type *type)
{
    return type->kind == TYPE_ARRAY && !type->is_vector;
}

static const char *parameter_fault(const struct prototype *prototype, size_t index)
{
    const struct parameter *parameter = &prototype->parameters[index];
    const struct type *type = parameter->type;
    if (type->kind == TYPE_VOID || is_bare_array(type))
        return "a parameter is void or an array in place";
    if (index && parameter[-1].at_return && !parameter->at_return)
        return "a parameter is shown before an earlier one";
    if (parameter->output_of ? parameter->output_of > index || !parameter->at_return ||
                                   prototype->parameters[parameter->output_of - 1].output_of
                             : index && parameter[-1].output_of)
        return "after() must come last, and name an argument; argN counts from 1";
    if (parameter->is_format && (type->kind != TYPE_POINTER || type->target->lens != LENS_STRING))
        return "a format is not a string";
    if (parameter->when_mask && (parameter->when_parameter >= prototype->parameter_count ||
                                 !is_number(prototype->parameters[parameter->when_parameter].type)))
        return "when() must name an integer argument; argN counts from 1";
    return NULL;
}

static const char *result_fault(const struct prototype *prototype)
{
    const struct type *result = prototype->result;
    if (is_bare_array(result))
        return "the result is an array in place";
    if (prototype->failure > FAILS_ANY || prototype->cause > CAUSE_RESULT)
        return "the failure mark is unknown";
    for (size_t at = 0; at < prototype->clause_count; at++) {
        const struct failure_clause *clause = &prototype->clauses[at];
        if (clause->kind == CLAUSE_DIFFERS || clause->kind == CLAUSE_NEW_ERRNO)
            continue;
        if (clause->parameter >= prototype->parameter_count)
            return "a failure test names an argument that does not exist; argN counts from 1";
        const struct type *type = prototype->parameters[clause->parameter].type;
        if (type->kind != TYPE_POINTER &&
            (clause->kind == CLAUSE_POINTS_TO_BITS || !is_number(type)))
            return "a failure test needs an integer argument, or after '*' a pointer";
    }
    if (prototype->failure == FAILS_NEVER || prototype->failure == FAILS_KERNEL ||
        is_number(result) || result->kind == TYPE_POINTER)
        return NULL;
    if (result->kind == TYPE_REAL && prototype->failure == FAILS_ANY &&
        prototype->cause == CAUSE_ERRNO &&
        (!prototype->clause_count || prototype->clauses[0].kind == CLAUSE_NEW_ERRNO))
        return NULL;
    return "only an integer or a pointer can be marked with errno, errcode or fails";
}

const char *prototype_fault(const struct prototype *prototype)
{
    if (prototype->parameter_count > PROTOTYPE_MAX_PARAMETERS)
        return "there are more than 64 parameters";
    struct walk walk = {.prototype = prototype};
    const char *fault = result_fault(prototype);
    if (!fault)
        fault = visit(&walk, prototype->result, NULL, 1, 0);
    for (size_t at = 0; !fault && at < prototype->parameter_count; at++) {
        fault = parameter_fault(prototype, at);
        if (!fault)
            fault = visit(&walk, prototype->parameters[at].type, NULL, 1, 0);
    }
    return fault;
}

const char *type_fault(const struct type *type, const struct abi_model *model)
{
    struct type nothing = {.kind = TYPE_VOID};
    struct prototype empty = {.result = &nothing, .model = model};
    return visit(&(struct walk){.prototype = &empty}, type, NULL, 1, 0);
}

bool constant_name_is_valid(const char *name)
{
    const unsigned char *at = (const unsigned char *)name;
    while (*at > ' ' && *at <= '~')
        at++;
    return *name && !*at;
}
