/* usage: test_calls ABI CALLER */
#include "../call.h"
#include "stop.h"
#include "sysdeps/abi.h"
#include "unit.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The prototype language has no vectors and no packed structs; debug information does. */
static void use_vectors(struct call *call)
{
    static const struct type byte = {TYPE_INTEGER, .size = 1, .alignment = 1};
    static const struct type integer = {TYPE_INTEGER, .size = 4, .alignment = 4};
    static const struct type vector = {TYPE_ARRAY,         .size = 16,
                                       .alignment = 16,    .is_vector = true,
                                       .target = &integer, .length = {LENGTH_CONSTANT, .value = 4}};
    static const struct field fields[] = {{.type = &byte}, {.type = &integer, .offset = 1}};
    static const struct type packed = {TYPE_STRUCT, .size = 5, .alignment = 1, .fields = fields,
                                       .field_count = 2};
    static const struct parameter parameters[] = {
        {.type = &integer}, {.type = &vector}, {.type = &packed}, {.type = &integer}};
    struct prototype prototype = {&vector, parameters, COUNT_OF(parameters), .model = call->model};
    call_use(call, arena_copy(&call->arena, &prototype, sizeof prototype));
}

TEST(compiled_calls_show_their_values)
{
    char **arguments = *state;
    const struct abi *const *abi = abi_all;
    while (abi[1] && strcmp(arguments[1], (*abi)->model->name) != 0)
        abi++;
    struct call call;
    call_init(&call);
    call.model = (*abi)->model;
    call.convention = (*abi)->convention;

    int sockets[2], status, stops = 0;
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets), 0);
    call.memory.pid = fork();
    if (!call.memory.pid) {
        dup2(sockets[1], STDIN_FILENO);
        execv(arguments[2], arguments + 2);
        _exit(127);
    }
    close(sockets[1]);

    for (struct stop stop; read(sockets[0], &stop, sizeof stop) == sizeof stop; stops++) {
        enum capture_phase phase = stops % 2 ? CAPTURE_RETURN : CAPTURE_ENTRY;
        if (phase == CAPTURE_ENTRY && !strcmp(stop.prototype, "@vectors"))
            use_vectors(&call);
        else if (phase == CAPTURE_ENTRY)
            call_compile(&call, stop.prototype);
        call.registers = stop.registers;
        assert_string_equal(call_capture(&call, phase), stop.expected);
        assert_int_equal(write(sockets[0], "", 1), 1);
    }
    assert_int_equal(waitpid(call.memory.pid, &status, 0), call.memory.pid);
    assert_int_equal(status, 0);
    assert_true(stops > 0);
    call_free(&call);
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(compiled_calls_show_their_values, arguments),
    };
    return count == 3 ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
