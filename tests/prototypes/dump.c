/* prototype_dump ABI < NAMES: prints what the parser makes of each name, as a line of JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/library.h"
#include "sysdeps/abi.h"

static const char *const kinds[] = {
    [TYPE_VOID] = "void",       [TYPE_INTEGER] = "integer", [TYPE_REAL] = "real",
    [TYPE_POINTER] = "pointer", [TYPE_ARRAY] = "array",     [TYPE_STRUCT] = "struct",
    [TYPE_VARIANT] = "variant",
};

static const char *lens_name(enum lens lens)
{
    switch (lens) {
    case LENS_HIDE:
        return "hide";
    case LENS_CHAR:
        return "char";
    case LENS_STRING:
        return "string";
    case LENS_BITVEC:
    case LENS_SIGSET:
    case LENS_FD_SET:
    case LENS_SOCKADDR:
        return "raw";
    default:
        return "plain";
    }
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static const char *separator(size_t index)
{
    return index ? "," : "";
}

/* The built-in types have no cycles. */
static void print_type(const struct type *type)
{
    printf("{\"kind\":\"%s\",\"size\":%" PRIu32 ",\"lens\":\"%s\"", kinds[type->kind], type->size,
           lens_name(type->lens));
    if (type->target) {
        printf(",\"until_zero\":%s,\"target\":", truth(type->length.until_zero));
        print_type(type->target);
    }
    printf(",\"fields\":[");
    for (size_t i = 0; i < type->field_count; i++) {
        printf("%s[%" PRIu32 ",", separator(i), type->fields[i].offset);
        print_type(type->fields[i].type);
        printf("]");
    }
    printf("],\"constants\":[");
    for (size_t i = 0; i < type->constant_count; i++)
        printf("%s[\"%s\",%" PRIu64 "]", separator(i), type->constants[i].name,
               type->constants[i].value);
    printf("]}");
}

static void print_match(const char *name, struct proto_match match)
{
    const struct prototype *prototype = match.prototype;

    printf("{\"name\":\"%s\",\"built_in\":%s,\"result\":", name,
           truth(strcmp(match.source, "built-in") == 0));
    print_type(prototype->result);
    printf(",\"parameters\":[");
    for (size_t i = 0; i < prototype->parameter_count && !prototype->parameters[i].output_of; i++) {
        const struct parameter *parameter = &prototype->parameters[i];

        printf("%s{\"at_return\":%s,\"format\":%s,\"type\":", separator(i),
               truth(parameter->at_return), truth(parameter->is_format));
        print_type(parameter->type);
        printf("}");
    }
    printf("]}\n");
}

static void say(struct reporter *self, const char *message)
{
    (void)self;
    fprintf(stderr, "%s\n", message);
}

static void dump(const struct abi_model *model)
{
    struct reporter reporter = {say};
    string_list paths = {0};
    struct proto_library *library = proto_library_new(model, &paths, &reporter);
    char name[512];

    while (scanf("%511s", name) == 1) {
        struct proto_query query = {.name = name};

        if (strncmp(name, "SYS_", strlen("SYS_")) == 0)
            print_match(name, proto_library_syscall(library, name + strlen("SYS_")));
        else
            print_match(name, proto_library_function(library, &query));
    }
    proto_library_free(library);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && abi_all[i]; i++) {
        if (strcmp(argv[1], abi_all[i]->model->name) == 0) {
            dump(abi_all[i]->model);
            return 0;
        }
    }
    fprintf(stderr, "usage: prototype_dump ABI < NAMES\n");
    return 1;
}
