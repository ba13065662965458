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

static void add_failure_test(struct program *program)
{
    /* Each test is a range of results, which may wrap around. */
    static const struct {
        int64_t first, last;
    } ranges[] = {
        [FAILS_MINUS_ONE] = {-1, -1},          [FAILS_ZERO] = {0, 0},
        [FAILS_NEGATIVE] = {INT64_MIN, -1},    [FAILS_NONZERO] = {1, -1},
        [FAILS_NOT_POSITIVE] = {INT64_MIN, 0}, [FAILS_KERNEL] = {-PAYLOAD_KERNEL_ERRORS, -1},
    };
    struct sources *sources = program->graph.sources;
    const struct prototype *prototype = sources->prototype;
    if (prototype->failure == FAILS_NEVER)
        return;

    struct capture_step step = {
        .kind = STEP_FAILURE,
        .cause = prototype->cause == CAUSE_ERRNO    ? STEP_CAUSE_ERRNO
                 : prototype->cause == CAUSE_RESULT ? STEP_CAUSE_RESULT
                                                    : STEP_CAUSE_NONE,
        .source = sources_result(sources),
        .integer = graph_integer(prototype->result, false),
        .operand = (uint64_t)ranges[prototype->failure].first,
    };
    step.span = (uint64_t)ranges[prototype->failure].last - step.operand;
    if (prototype->failure == FAILS_KERNEL) {
        /* The kernel returns a whole word, whatever the prototype makes of it. */
        step.integer.size = prototype->model->word_size;
        step.integer.bits = 8 * step.integer.size;
        step.replaces_next = is_shown(prototype->result);
    }
    step.integer.is_signed = true;
    VECTOR_PUSH(&program->steps, step);
}

static bool is_simple_string(const struct capture_node *node)
{
    return node->kind == NODE_BYTES &&
           (node->length.kind == SOURCE_ENDLESS || node->length.kind == SOURCE_CONSTANT);
}

static void add_value(struct program *program, uint32_t node_index, struct capture_source source,
                      bool is_output)
{
    const struct capture_node *node = &program->graph.nodes.items[node_index];
    struct capture_step step = {.kind = STEP_VALUE, .source = source, .operand = node_index};
    bool in_register = source.kind == SOURCE_REGISTERS && !source.holds_address;
    if (in_register && node->kind == NODE_INTEGER && node->integer.size) {
        step.kind = STEP_WORD;
        step.integer = node->integer;
        step.operand = PAYLOAD_NUMBER;
    } else if (in_register && node->kind == NODE_ADDRESS) {
        step.kind = STEP_WORD;
        step.integer.bits = 8 * program->header.word_size;
        step.operand = PAYLOAD_ADDRESS;
    } else if (is_output && node->kind == NODE_POINTER) {
        step.kind = STEP_OUTPUT;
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
    bool is_extended = type->kind == TYPE_REAL && sources->result.piece_count &&
                       sources->result.pieces[0].bank == BANK_EXTENDED;
    uint32_t node = is_extended ? graph_add_blob(&program->graph, PAYLOAD_X87_SIZE)
                                : graph_add_type(&program->graph, type);
    add_value(program, node, sources_result(sources), false);
}

static void add_parameter(struct program *program, size_t index)
{
    struct graph *graph = &program->graph;
    const struct prototype *prototype = graph->sources->prototype;
    const struct parameter *parameter = &prototype->parameters[index];
    if (parameter->when_mask && parameter->when_parameter < prototype->parameter_count) {
        struct capture_step step = {
            .kind = STEP_WHEN,
            .source = sources_parameter(graph->sources, parameter->when_parameter, graph->phase),
            .integer = graph_integer(prototype->parameters[parameter->when_parameter].type, true),
            .operand = parameter->when_mask,
        };
        VECTOR_PUSH(&program->steps, step);
    }

    struct capture_source source = sources_parameter(graph->sources, index, graph->phase);
    if (parameter->is_format)
        VECTOR_PUSH(&program->steps,
                    (struct capture_step){STEP_FORMAT, .source = source,
                                          .operand = parameter->type->target->target->size});
    else
        add_value(program, graph_add_type(graph, parameter->type), source, parameter->at_return);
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
        add_failure_test(program);
        add_result(program);
    } else {
        VECTOR_EACH (step, &sources->keeps)
            VECTOR_PUSH(&program->steps, *step);
    }

    bool has_format = false;
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        if (parameter->at_return != (phase == CAPTURE_RETURN) || parameter->type->lens == LENS_HIDE)
            continue;
        add_parameter(program, i);
        has_format |= parameter->is_format;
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
        if (step->kind == STEP_STRING || step->kind == STEP_VALUE || step->kind == STEP_OUTPUT)
            total += bounds[step->operand];
        else if (step->kind == STEP_FORMAT)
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

struct error *plan_compile(const struct prototype *prototype, const struct convention *convention,
                           const struct plan_limits *limits, struct capture_plan **plan)
{
    *plan = NULL;
    if (prototype->parameter_count > PROTOTYPE_MAX_PARAMETERS)
        return error_new("the prototype has %zu parameters, and at most %d can be shown",
                         prototype->parameter_count, PROTOTYPE_MAX_PARAMETERS);

    struct sources sources;
    sources_init(&sources, prototype, convention);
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
