/* Runs classic BPF, as far as seccomp allows it, on values that may be unknown. A jump on an
 * unknown value is followed both ways. */
#include "sysdeps/seccomp_filters.h"

#include "sysdeps/syscalls.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>

enum { MAX_STEPS = 1 << 18 };

bool seccomp_filters_read(pid_t tid, seccomp_filters *filters)
{
    for (uintptr_t index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, (void *)index, NULL);
        if (length <= 0)
            return errno == ENOENT;
        seccomp_program program = {.count = (size_t)length, .capacity = (size_t)length};
        program.items = alloc_zeroed(BPF_MAXINSNS, sizeof *program.items);
        VECTOR_PUSH(filters, program);
        if (ptrace(PTRACE_SECCOMP_GET_FILTER, tid, (void *)index, program.items) != length)
            return false;
    }
}

void seccomp_filters_free(seccomp_filters *filters)
{
    VECTOR_EACH (program, filters)
        VECTOR_FREE(program);
    VECTOR_FREE(filters);
}

struct word {
    uint32_t value;
    bool is_known;
};

struct machine {
    size_t next;
    struct word a, x, memory[BPF_MEMWORDS];
};

enum { DATA_WORDS = sizeof(struct seccomp_data) / sizeof(uint32_t) };

static struct word load(const struct sock_filter *op, const struct machine *machine,
                        const struct word *data)
{
    switch (BPF_MODE(op->code)) {
    case BPF_ABS:
        return data[op->k / sizeof(uint32_t) % DATA_WORDS];
    case BPF_MEM:
        return machine->memory[op->k % BPF_MEMWORDS];
    case BPF_LEN:
        return (struct word){sizeof(struct seccomp_data), true};
    default:
        return (struct word){op->k, true};
    }
}

static struct word compute(unsigned operation, struct word left, struct word right)
{
    uint32_t a = left.value, b = right.value;
    bool is_known = left.is_known && right.is_known;
    switch (operation) {
    case BPF_ADD:
        return (struct word){a + b, is_known};
    case BPF_SUB:
        return (struct word){a - b, is_known};
    case BPF_MUL:
        return (struct word){a * b, is_known};
    case BPF_DIV:
        return (struct word){b ? a / b : 0, is_known && b};
    case BPF_AND: /* libseccomp masks the high half of an argument with 0 */
        return (struct word){a & b, is_known || (right.is_known && !b)};
    case BPF_OR:
        return (struct word){a | b, is_known};
    case BPF_XOR:
        return (struct word){a ^ b, is_known};
    case BPF_LSH:
        return (struct word){a << b % 32, is_known};
    case BPF_RSH:
        return (struct word){a >> b % 32, is_known};
    case BPF_NEG:
        return (struct word){-a, left.is_known};
    default:
        return (struct word){0};
    }
}

static bool holds(unsigned test, uint32_t a, uint32_t b)
{
    return test == BPF_JEQ ? a == b : test == BPF_JGT ? a > b : test == BPF_JGE ? a >= b : a & b;
}

static bool lets_run(struct word verdict, bool may_trace)
{
    uint32_t action = verdict.value & SECCOMP_RET_ACTION_FULL;
    return verdict.is_known && (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
                                (may_trace && action == SECCOMP_RET_TRACE));
}

typedef VECTOR(struct machine) path_list;

/* Runs an instruction other than a return on the last path, which it may split in two. */
static void step(const struct sock_filter *op, path_list *paths, const struct word *data)
{
    struct machine *machine = &paths->items[paths->count - 1];
    struct word operand = BPF_SRC(op->code) == BPF_X ? machine->x : (struct word){op->k, true};
    unsigned kind = BPF_CLASS(op->code), operation = BPF_OP(op->code);
    if (kind == BPF_LD || kind == BPF_LDX) {
        *(kind == BPF_LD ? &machine->a : &machine->x) = load(op, machine, data);
    } else if (kind == BPF_ST || kind == BPF_STX) {
        machine->memory[op->k % BPF_MEMWORDS] = kind == BPF_ST ? machine->a : machine->x;
    } else if (kind == BPF_ALU) {
        machine->a = compute(operation, machine->a, operand);
    } else if (kind == BPF_MISC && BPF_MISCOP(op->code) == BPF_TAX) {
        machine->x = machine->a;
    } else if (kind == BPF_MISC) {
        machine->a = machine->x;
    } else if (operation == BPF_JA) {
        machine->next += op->k;
    } else if (machine->a.is_known && operand.is_known) {
        machine->next += holds(operation, machine->a.value, operand.value) ? op->jt : op->jf;
    } else {
        struct machine other = *machine;
        machine->next += op->jt;
        other.next += op->jf;
        VECTOR_PUSH(paths, other);
    }
}

static bool allows(const seccomp_program *program, const struct word *data, bool may_trace)
{
    path_list paths = {0};
    VECTOR_PUSH(&paths, (struct machine){.a.is_known = true, .x.is_known = true});
    for (size_t steps = 0; paths.count && steps < MAX_STEPS; steps++) {
        struct machine *machine = &paths.items[paths.count - 1];
        if (machine->next >= program->count)
            break;
        const struct sock_filter *op = &program->items[machine->next++];
        if (BPF_CLASS(op->code) != BPF_RET)
            step(op, &paths, data);
        else if (lets_run(BPF_RVAL(op->code) == BPF_A ? machine->a : (struct word){op->k, true},
                          may_trace))
            paths.count--;
        else
            break;
    }
    bool all_allow = !paths.count;
    VECTOR_FREE(&paths);
    return all_allow;
}

bool seccomp_filters_allow(const seccomp_filters *filters, const struct abi *abi,
                           const struct seccomp_question *question, bool may_trace)
{
    struct word data[DATA_WORDS] = {{(uint32_t)syscall_number(abi, question->name), true},
                                    {abi->audit_arch, true}};
    struct word *arguments = data + offsetof(struct seccomp_data, args) / sizeof(uint32_t);
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++) { /* every ABI of ours is little-endian */
        bool is_known = question->known >> i & 1;
        arguments[2 * i] = (struct word){(uint32_t)question->arguments[i], is_known};
        arguments[2 * i + 1] = (struct word){(uint32_t)(question->arguments[i] >> 32), is_known};
    }
    VECTOR_EACH (program, filters)
        if (!allows(program, data, may_trace))
            return false;
    return true;
}
