#include "base/buffer.h"
#include "base/vector.h"
#include "elf/debug.h"
#include "sysdeps/abi.h"
#include "sysdeps/unwind.h"
#include "unit.h"
#include "unwind/unwind.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

struct loaded {
    struct elf_image *image;
    address_t bias;
};

struct child {
    pid_t pid;
    struct memory_reader memory;
    struct unwind_source source;
    VECTOR(struct loaded) modules;
};

static size_t read_child(struct memory_reader *self, address_t from, void *to, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};
    ssize_t count =
        process_vm_readv(CONTAINER_OF(self, struct child, memory)->pid, &local, 1, &remote, 1, 0);
    return MAX(count, 0);
}

static struct elf_image *image_at(struct unwind_source *self, address_t address, address_t *bias)
{
    VECTOR_EACH (module, &CONTAINER_OF(self, struct child, source)->modules) {
        *bias = module->bias;
        if (elf_image_covers(module->image, address - *bias))
            return module->image;
    }
    return NULL;
}

static void load_module(struct child *child, char *line)
{
    char *at;
    line[strcspn(line, "\n")] = '\0';
    address_t start = strtoull(line, &at, 16), size = strtoull(at + 1, &at, 16) - start;
    const char *path = strchr(line, '/');
    struct elf_image *image = NULL;
    if (strstr(line, "[vdso]")) {
        void *bytes = alloc_zeroed(1, size);
        assert_true(memory_read_all(&child->memory, start, bytes, size));
        assert_null(elf_image_from_memory(bytes, size, start, "vdso", "", NULL, &image));
    } else if (path && strtoull(at + strlen(" r--p "), NULL, 16) == 0) {
        assert_null(elf_image_open(open(path, O_RDONLY), path, "", NULL, &image));
    }
    if (image)
        VECTOR_PUSH(&child->modules, (struct loaded){image, start - elf_image_info(image)->start});
}

static void load_modules(struct child *child)
{
    char *path = alloc_format("/proc/%d/maps", child->pid), line[4096];
    FILE *maps = fopen(path, "r");
    while (fgets(line, sizeof line, maps))
        load_module(child, line);
    assert_int_equal(fclose(maps), 0);
    free(path);
}

static int next_stop(pid_t pid)
{
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSTOPPED(status));
    return WSTOPSIG(status);
}

static pid_t start_stopped(const char *program, const char *way)
{
    pid_t pid = fork();
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execl(program, program, way, NULL);
        _exit(127);
    }
    next_stop(pid);
    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL);
    for (long number = 0; number != SIGSTOP; number = next_stop(pid))
        ptrace(PTRACE_CONT, pid, 0, number);
    return pid;
}

static struct unwind_registers registers_of(pid_t pid, uint16_t machine)
{
    const struct abi *abi = abi_of_elf(machine, unwind_machine_find(machine)->word_size);
    struct registers registers;
    assert_true(registers_get(pid, &registers));
    struct unwind_registers start = {.pc = registers_pc(&registers)};
    abi->dwarf_registers(&registers, start.dwarf);
    return start;
}

static void assert_names(struct child *child, const address_t *addresses, size_t count,
                         const char *glob)
{
    struct buffer names = {0};
    for (size_t i = 0; i < count; i++) {
        address_t bias, start;
        struct elf_image *image = image_at(&child->source, addresses[i], &bias);
        struct elf_position position = {.function = addresses[i] ? "jit" : "FAILED"};
        if (image)
            elf_describe(image, addresses[i] - bias - (i > 0), &position, 1, &start);
        buffer_add_format(&names, " %s", position.function);
    }
    if (fnmatch(glob, buffer_text(&names), 0) != 0)
        assert_string_equal(buffer_text(&names), glob);
    buffer_free(&names);
}

static void assert_walk(struct child *child, const char *way, const char *glob)
{
    uint16_t machine = EM_NONE;
    VECTOR_EACH (module, &child->modules)
        machine = elf_image_info(module->image)->machine;
    struct unwind_registers registers = registers_of(child->pid, machine);
    struct unwinder *unwinder = unwinder_new(machine, &child->source);
    if (strcmp(way, "lost") == 0)
        memset(registers.dwarf, 0, sizeof registers.dwarf);
    address_t addresses[32], again[32];
    size_t count = unwinder_walk(unwinder, &registers, addresses, COUNT_OF(addresses));
    assert_names(child, addresses, count, glob);

    /* From the cache, then after it is gone, and with less room. */
    for (size_t room = count; room; room--) {
        assert_int_equal(unwinder_walk(unwinder, &registers, again, room), room);
        assert_memory_equal(addresses, again, room * sizeof *again);
        unwinder_forget(unwinder);
    }
    unwinder_free(unwinder);
}

static void check(const char *program, const char *way, const char *glob)
{
    struct child child = {.pid = start_stopped(program, way), .memory.read = read_child};
    child.source = (struct unwind_source){&child.memory, image_at};
    if (strcmp(way, "getcontext") == 0) {
        ptrace(PTRACE_SYSCALL, child.pid, 0, 0);
        next_stop(child.pid);
    }
    load_modules(&child);
    assert_walk(&child, way, glob);
    VECTOR_EACH (module, &child.modules)
        elf_image_free(module->image);
    VECTOR_FREE(&child.modules);
    kill(child.pid, SIGKILL);
    while (waitpid(child.pid, NULL, 0) > 0)
        ;
}

static void check_all(const char *way, const char *glob)
{
    check(INPUTS "walker", way, glob);
    check(INPUTS "walker-static", way, glob);
    if (abi_of_elf(EM_386, 4)) {
        check(INPUTS "walker-32", way, glob);
        check(INPUTS "walker-32-static", way, glob);
    }
    check(INPUTS "walker-debug-frame", way, glob);
    check(INPUTS "walker-pointers", way, glob);
}

TEST(plain_calls_unwind_to_the_start)
{
    check_all("plain", "* raise inner middle main * _start");
}

TEST(signal_frames_are_crossed)
{
    check_all("signal", "* raise inner handler * raise middle main * _start");
    check_all("siginfo", "* raise inner handler * raise middle main * _start");
}

TEST(the_system_call_of_getcontext_has_a_caller)
{
    check_all("getcontext", "* getcontext inner middle main * _start");
}

TEST(frame_pointers_serve_code_without_tables)
{
    check(INPUTS "walker", "jit", "* inner jit middle main * _start");
    check(INPUTS "go-stripped", "", " *Syscall6 *main.inner main.middle * runtime.goexit");
}

TEST(a_failed_walk_says_so)
{
    check_all("lost", "* FAILED");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_calls_unwind_to_the_start),
        cmocka_unit_test(signal_frames_are_crossed),
        cmocka_unit_test(the_system_call_of_getcontext_has_a_caller),
        cmocka_unit_test(frame_pointers_serve_code_without_tables),
        cmocka_unit_test(a_failed_walk_says_so),
    };
    unsetenv("DEBUGINFOD_URLS");
    alarm(100);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
