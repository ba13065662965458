#include "cli/groups.h"

#include "proto/library.h"
#include "sysdeps/syscalls.h"

static const char syscall_prefix[] = "SYS_";

struct resolver {
    struct filter_groups groups;
    struct options *options;
    struct proto_library *library; /* read at the first group */
};

static struct proto_library *open_library(const struct options *options, struct reporter *reporter)
{
    return proto_library_new(abi_all[0]->model, &options->config.prototype_paths, reporter);
}

/* The members that are system calls, without their prefix, or else the others. */
static struct error *expand(struct resolver *resolver, const char *name, bool wants_syscalls,
                            string_list *members)
{
    struct options *options = resolver->options;
    if (!resolver->library) /* the trace reads the files again, and reports their faults */
        resolver->library = open_library(options, NULL);
    string_list all = {0};
    struct error *error = proto_library_group(resolver->library, name, &all);
    size_t prefix = strlen(syscall_prefix);
    VECTOR_EACH (member, &all)
        if (!strncmp(*member, syscall_prefix, prefix) == wants_syscalls)
            VECTOR_PUSH(members, arena_string(&options->arena, *member + prefix * wants_syscalls));
    VECTOR_FREE(&all);
    if (error) { /* one of them may be the cause */
        struct proto_library *library = open_library(options, options->reporter);
        error_free(proto_library_group(library, name, &all));
        VECTOR_FREE(&all);
        proto_library_free(library);
    }
    return error;
}

static struct error *expand_functions(struct filter_groups *groups, const char *name,
                                      string_list *members)
{
    return expand(CONTAINER_OF(groups, struct resolver, groups), name, false, members);
}

static bool is_negated(const char *word)
{
    return *word == '!' || *word == '-';
}

/* The names of all ABIs' system calls, each once. */
static string_list all_syscalls(struct arena *arena)
{
    string_list names = {0};
    struct name_map seen = {0};
    for (const struct abi *const *abi = abi_all; *abi; abi++) {
        for (long number = 0; number < SYSCALL_NUMBERS; number++) {
            char *name = syscall_name(*abi, number);
            const char *kept = arena_string(arena, name);
            free(name);
            if (strncmp(kept, syscall_prefix, strlen(syscall_prefix)) != 0 &&
                !name_map_put(&seen, kept, strlen(kept), arena))
                VECTOR_PUSH(&names, kept);
        }
    }
    name_map_free(&seen);
    return names;
}

/* The globs that one word of --syscalls stands for. */
static struct error *read_word(struct resolver *resolver, const char *word, string_list *globs)
{
    if (*word != '%') {
        VECTOR_PUSH(globs, word);
        return syscall_check_patterns(globs);
    }
    struct error *error = expand(resolver, word + 1, true, globs);
    if (!error && !globs->count)
        error = error_new("%s has only functions; give it to -e", word);
    return error ? error_wrap(error, "--syscalls") : NULL;
}

/* As in a filter, a sign holds for the rest of the list, and one at its start follows all calls. */
static struct error *resolve_syscalls(struct resolver *resolver, string_list *words)
{
    string_list names = all_syscalls(&resolver->options->arena);
    bool *is_chosen = alloc_zeroed(names.count, sizeof *is_chosen), chooses = true;
    memset(is_chosen, is_negated(words->items[0]), names.count);
    struct error *error = NULL;
    for (size_t at = 0; at < words->count && !error; at++) {
        const char *word = words->items[at];
        bool has_sign = is_negated(word) || *word == '+';
        chooses = has_sign ? *word == '+' : chooses;
        string_list globs = {0};
        error = read_word(resolver, word + has_sign, &globs);
        for (size_t i = 0; i < names.count; i++)
            is_chosen[i] = syscall_matches(&globs, names.items[i]) ? chooses : is_chosen[i];
        VECTOR_FREE(&globs);
    }
    words->count = 0;
    for (size_t i = 0; i < names.count; i++)
        if (is_chosen[i])
            VECTOR_PUSH(words, names.items[i]);
    free(is_chosen);
    VECTOR_FREE(&names);
    return error || words->count ? error : error_new("--syscalls: the list leaves no system call");
}

/* Cuts "%file-close" before each sign. Returns whether the list is more than names and globs. */
static bool split_at_signs(struct arena *arena, string_list *words)
{
    string_list parts = {0};
    bool is_special = false;
    VECTOR_EACH (word, words) {
        for (const char *at = *word; *at;) {
            size_t size = strchr(at, '[') ? strlen(at) : 1 + strcspn(at + 1, "+-!");
            is_special |= strchr("%+-!", *at) != NULL;
            VECTOR_PUSH(&parts, arena_substring(arena, at, size));
            at += size;
        }
    }
    VECTOR_FREE(words);
    *words = parts;
    return is_special;
}

struct error *groups_resolve(struct options *options)
{
    struct trace_config *config = &options->config;
    struct filter *const filters[] = {config->imports, config->entries, config->usdt};
    struct resolver resolver = {{expand_functions}, options, NULL};
    struct error *error = NULL;
    for (size_t i = 0; i < COUNT_OF(filters) && !error; i++)
        error = filter_resolve_groups(filters[i], &resolver.groups);
    if (!error && split_at_signs(&options->arena, &config->syscalls))
        error = resolve_syscalls(&resolver, &config->syscalls);
    proto_library_free(resolver.library);
    return error;
}
