/* Chooses the steps of both programs, and packs them into a plan. */
#include "plan/plan.h"

#include "base/buffer.h"
#include "plan/graph.h"

enum { REAL_MAX_SIZE = 16 };

_Static_assert((int)PAYLOAD_MAX_SIZE < RECORD_MAX_SIZE / 2, "the promise of payload_max");

struct program {
    struct graph graph;
    step_list steps;
    struct capture_program header;
};

static bool is_shown(const struct type *type)
{
    return type->kind != TYPE_VOID && type->lens != LENS_HIDE;
}

static void add_clause(struct program *program, const struct failure_clause *clause)
{
    struct sources *sources = program->graph.sources;
    struct capture_step step = {.kind = STEP_DIFFERS, .operand = clause->operand};
    if (clause->kind == CLAUSE_NEW_ERRNO) {
        step.kind = STEP_NEW_ERRNO;
        step.source = sources_entry_errno(sources);
        step.integer = (struct capture_integer){sizeof(uint64_t), .bits = 64};
    } else if (clause->kind != CLAUSE_DIFFERS) {
        step.kind = clause->kind == CLAUSE_BELOW ? STEP_BELOW : STEP_HAS_BITS;
        step.source = sources_parameter(sources, clause->parameter, CAPTURE_RETURN);
        step.integer = graph_integer(sources->prototype->parameters[clause->parameter].type, false);
    }
    if (clause->kind == CLAUSE_POINTS_TO_BITS)
        step.integer =
            (struct capture_integer){sizeof(int32_t), .bits = 32, .behind_pointer = true};
    VECTOR_PUSH(&program->steps, step);
}

static void add_failure_test(struct program *program, enum failure_test test,
                             enum failure_cause cause, size_t clause_count)
{
    /* Each test is a range of results, which may wrap around. */
    static const struct {
        int64_t first, last;
    } ranges[] = {
        [FAILS_MINUS_ONE] = {-1, -1},
        [FAILS_ZERO] = {0, 0},
        [FAILS_NEGATIVE] = {INT64_MIN, -1},
        [FAILS_NONZERO] = {1, -1},
        [FAILS_NOT_POSITIVE] = {INT64_MIN, 0},
        [FAILS_KERNEL] = {-PAYLOAD_KERNEL_ERRORS, -1},
        [FAILS_ANY] = {0, -1},
    };
    struct sources *sources = program->graph.sources;
    const struct prototype *prototype = sources->prototype;
    if (test == FAILS_NEVER)
        return;

    struct capture_step step = {
        .kind = STEP_FAILURE,
        .clause_count = clause_count,
        .cause = cause == CAUSE_ERRNO    ? STEP_CAUSE_ERRNO
                 : cause == CAUSE_RESULT ? STEP_CAUSE_RESULT
                                         : STEP_CAUSE_NONE,
        .source = sources_result(sources),
        .integer = graph_integer(prototype->result, false),
        .operand = (uint64_t)ranges[test].first,
    };
    if (prototype->result->kind == TYPE_REAL) { /* only the clauses count */
        step.source = (struct capture_source){.kind = SOURCE_IMMEDIATE};
        step.integer = (struct capture_integer){sizeof(uint64_t), .bits = 64};
    }
    step.span = (uint64_t)ranges[test].last - step.operand;
    if (test == FAILS_KERNEL) {
        /* The kernel returns a whole word, whatever the prototype makes of it. */
        step.integer.size = prototype->model->word_size;
        step.integer.bits = 8 * step.integer.size;
        step.replaces_next = is_shown(prototype->result);
    }
    step.integer.is_signed = true;
    VECTOR_PUSH(&program->steps, step);
    for (size_t i = 0; i < clause_count; i++)
        add_clause(program, &prototype->clauses[i]);
}

static bool is_simple_string(const struct capture_node *node)
{
    return node->kind == NODE_BYTES &&
           (node->length.kind == SOURCE_ENDLESS || node->length.kind == SOURCE_CONSTANT);
}

static void add_value(struct program *program, uint32_t node_index, struct capture_source source,
                      enum step_kind kind)
{
    const struct capture_node *node = &program->graph.nodes.items[node_index];
    struct capture_step step = {.kind = STEP_VALUE, .source = source, .operand = node_index};
    bool in_register = source.kind == SOURCE_REGISTERS && !source.holds_address && !node->has_name;
    if (in_register && node->kind == NODE_INTEGER && node->integer.size) {
        step.kind = STEP_WORD;
        step.integer = node->integer;
        step.operand = PAYLOAD_NUMBER;
    } else if (in_register && (node->kind == NODE_ADDRESS ||
                               (node->kind == NODE_POINTER && kind == STEP_SHALLOW))) {
        step.kind = STEP_WORD;
        step.integer.bits = 8 * program->header.word_size;
        step.operand = PAYLOAD_ADDRESS;
    } else if (kind != STEP_VALUE && (node->kind == NODE_POINTER || node->kind == NODE_VARIANT)) {
        step.kind = kind;
    } else if (in_register && node->kind == NODE_POINTER &&
               is_simple_string(&program->graph.nodes.items[node->target])) {
        step.kind = STEP_STRING;
        step.integer.bits = 8 * program->header.word_size;
        step.operand = node->target;
    }
    VECTOR_PUSH(&program->steps, step);
}

static void add_result(struct program *program)
{
    struct sources *sources = program->graph.sources;
    const struct type *type = sources->prototype->result;
    if (!is_shown(type))
        return;
    const struct placed_value *result = &sources->placement.result;
    bool is_extended = type->kind == TYPE_REAL && result->place.piece_count &&
                       result->place.pieces[0].bank == BANK_EXTENDED;
    type = shape_without(type, result->missing, &sources->arena);
    uint32_t node = is_extended ? graph_add_blob(&program->graph, PAYLOAD_X87_SIZE)
                                : graph_add_type(&program->graph, type, NULL);
    add_value(program, node, sources_result(sources), STEP_VALUE);
}

/* At the entry a postponed parameter has a preview, in case the call never returns: what is surely
 * an input is read, and any other pointer is an address. */
static enum step_kind step_for(const struct parameter *parameter, enum capture_phase phase)
{
    if (phase == CAPTURE_RETURN)
        return STEP_OUTPUT;
    const struct type *target =
        parameter->type->kind == TYPE_POINTER ? parameter->type->target : NULL;
    bool is_input =
        parameter->is_scan || (parameter->is_input && target && target->lens == LENS_STRING &&
                               target->length.source != LENGTH_RESULT);
    return !parameter->at_return || is_input ? STEP_VALUE : STEP_SHALLOW;
}

/* Returns whether it has unnamed arguments. */
static bool add_parameter(struct program *program, size_t index)
{
    struct graph *graph = &program->graph;
    struct sources *sources = graph->sources;
    const struct prototype *prototype = sources->prototype;
    const struct parameter *parameter = &prototype->parameters[index];
    if (sources->convention->marks_unread_words && graph->phase == CAPTURE_ENTRY)
        VECTOR_PUSH(&program->steps,
                    (struct capture_step){STEP_IF_READ, .operand = UINT64_C(1) << index});
    if (parameter->when_mask && parameter->when_parameter < prototype->parameter_count) {
        struct capture_step step = {
            .kind = STEP_WHEN,
            .source = sources_parameter(sources, parameter->when_parameter, graph->phase),
            .integer = graph_integer(prototype->parameters[parameter->when_parameter].type, true),
            .operand = parameter->when_mask,
        };
        VECTOR_PUSH(&program->steps, step);
    }

    struct capture_source source = sources_parameter(sources, index, graph->phase);
    if (parameter->is_format && (!parameter->is_scan || graph->phase == CAPTURE_RETURN)) {
        VECTOR_PUSH(&program->steps,
                    (struct capture_step){parameter->is_scan ? STEP_SCAN : STEP_FORMAT,
                                          .source = source,
                                          .operand = parameter->type->target->target->size});
        return true;
    }
    const struct type *type = shape_without(
        parameter->type, sources->placement.parameters[index].missing, &sources->arena);
    add_value(program, graph_add_type(graph, type, parameter->name), source,
              step_for(parameter, graph->phase));
    return false;
}

static void compile_program(struct program *program, struct sources *sources,
                            const struct plan_limits *limits, enum capture_phase phase)
{
    const struct prototype *prototype = sources->prototype;
    program->graph = (struct graph){.sources = sources, .limits = *limits, .phase = phase};
    program->header.string_limit = limits->string;
    program->header.word_size = prototype->model->word_size;
    program->header.recursion_limit = MIN(MAX(limits->array, 1), PAYLOAD_MAX_DEPTH) - 1;

    if (phase == CAPTURE_RETURN) {
        add_failure_test(program, prototype->failure, prototype->cause, prototype->clause_count);
        add_failure_test(program, prototype->other_failure, CAUSE_NONE, 0);
        add_result(program);
    } else {
        VECTOR_EACH (step, &sources->keeps)
            VECTOR_PUSH(&program->steps, *step);
    }

    bool has_format = false;
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        bool is_due = phase == CAPTURE_ENTRY
                          ? !parameter->output_of
                          : parameter->at_return && !parameter_is_read_early(prototype, parameter);
        if (is_due && parameter->type->lens != LENS_HIDE)
            has_format |= add_parameter(program, i);
    }
    if (has_format)
        program->header.variadic = sources_variadic(sources, phase);
    program->header.step_count = program->steps.count;
    graph_mark_recursion(&program->graph);
}

static uint64_t format_bound(uint64_t string_limit, uint64_t character_size)
{
    uint64_t argument = MAX((string_limit + 1) * CAPTURE_WIDE_SIZE, REAL_MAX_SIZE);
    return CAPTURE_FORMAT_SIZE + 2 * PAYLOAD_HEAD_MAX + (string_limit + 1) * character_size +
           PAYLOAD_MAX_CONVERSIONS * (2 + PAYLOAD_HEAD_MAX + argument);
}

static uint32_t payload_bound(struct program *program)
{
    uint32_t *bounds = graph_bounds(&program->graph, program->header.recursion_limit);
    uint64_t total = 0;
    VECTOR_EACH (step, &program->steps) {
        if (step->kind == STEP_STRING || step->kind == STEP_VALUE || step->kind == STEP_OUTPUT ||
            step->kind == STEP_SHALLOW)
            total += bounds[step->operand];
        else if (step->kind == STEP_FORMAT || step->kind == STEP_SCAN)
            total += format_bound(program->header.string_limit, step->operand);
        else if (step->kind == STEP_WORD || step->kind == STEP_WHEN)
            total += PAYLOAD_HEAD_MAX;
    }
    free(bounds);
    return MIN(total, PAYLOAD_MAX_SIZE);
}

static void pack_program(const struct program *program, struct buffer *block)
{
    const node_list *nodes = &program->graph.nodes;
    buffer_add(block, &program->header, offsetof(struct capture_program, steps));
    buffer_add(block, program->steps.items, program->steps.count * sizeof *program->steps.items);
    buffer_add(block, nodes->items, nodes->count * sizeof *nodes->items);
    buffer_add_repeated(block, 0, align_up(block->size, sizeof(uint64_t)) - block->size);
}

static struct error *compile(const struct prototype *prototype, const struct convention *convention,
                             const struct plan_function *function, const struct plan_limits *limits,
                             struct capture_plan **plan)
{
    *plan = NULL;
    if (prototype->parameter_count > PROTOTYPE_MAX_PARAMETERS)
        return error_new("the prototype has %zu parameters, and at most %d can be shown",
                         prototype->parameter_count, PROTOTYPE_MAX_PARAMETERS);

    struct sources sources;
    sources_init(&sources, prototype, convention, function);
    struct capture_plan header = {0};
    struct buffer block = {0};
    buffer_add_repeated(&block, 0, sizeof header);

    /* The return program goes first, because it decides what the entry program keeps. */
    for (int phase = CAPTURE_RETURN; phase >= CAPTURE_ENTRY; phase--) {
        struct program program = {0};
        compile_program(&program, &sources, limits, phase);
        header.start[phase] = (block.size - sizeof header) / sizeof *header.code;
        header.payload_max[phase] = payload_bound(&program);
        pack_program(&program, &block);
        graph_free(&program.graph);
        VECTOR_FREE(&program.steps);
    }

    header.size = block.size;
    header.kept_count = sources.kept_count;
    memcpy(header.needs, sources.needs, sizeof header.needs);
    memcpy(block.bytes, &header, sizeof header);
    *plan = alloc_copy(block.bytes, block.size);
    buffer_free(&block);
    sources_free(&sources);
    return NULL;
}

struct error *plan_compile(const struct prototype *prototype, const struct convention *convention,
                           const struct plan_limits *limits, struct capture_plan **plan)
{
    return compile(prototype, convention, NULL, limits, plan);
}

struct error *plan_compile_function(const struct prototype *prototype,
                                    const struct plan_function *function,
                                    const struct plan_limits *limits, struct capture_plan **plan)
{
    return compile(prototype, function->abi->convention, function, limits, plan);
}
