"""Programs that look at their own frames, jump into their own code, or trace themselves."""

import os
import shutil
import time

import pytest

from support import ROOT, build
from support.fast import DEBUG, check_no_fallback, fallbacks, on_trampolines
from support.process import code_of, read_text

SOAK = ROOT / "tests/soak/programs"
x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only for x86-64")


def same_as_untraced(ltrace, options, *command, **more):
    untraced = ltrace.spawn(*command, **more)
    status = untraced.finish()
    run = ltrace.run(DEBUG, *options, *command, status=status, log=True, **more)
    assert run.stdout == untraced.stdout and run.stdout, run
    return run


def needs(command):
    return pytest.mark.skipif(not shutil.which(command), reason=f"needs {command}")


@needs("node")
def test_v8_finds_its_frames(fast_ltrace):
    options = "-c", "-L", "-x", "*Runtime_*+*Builtin_ErrorConstructor*"
    script = "console.log(new Error().stack.length)"
    run = same_as_untraced(fast_ltrace, options, "node", "-e", script)
    assert "Runtime_" in run.text and fallbacks(run)


@needs("ocamlopt")
def test_ocaml_collects_garbage(fast_ltrace):
    shutil.copy(SOAK / "work.ml", fast_ltrace.folder)
    assert fast_ltrace.spawn("ocamlopt", "-g", "work.ml", "-o", "work").finish() == 0
    options = "-c", "-L", "-x", "caml_call_gc+caml_gc_compaction+caml_md5*+camlWork__depth*"
    run = same_as_untraced(fast_ltrace, options, "./work")
    assert "caml_call_gc" in run.text and fallbacks(run)


LOOKS_UP = """
#include <stdio.h>
__attribute__((noipa)) long asks(long x) { return (long)__builtin_return_address(0) + x; }
__attribute__((noipa)) long frame(void) { return asks(0) - (long)frame; }
int main(void) { for (int i = 0; i < 3; i++) printf("%ld\\n", frame()); }
"""


@pytest.mark.parametrize(
    "sign, flags",
    [
        ("", "-fno-asynchronous-unwind-tables -fno-unwind-tables"),
        ("int mono_aot_file_info;", ""),
        ('__attribute__((section(".llvm_stackmaps"))) int maps = 3;', ""),
    ],
    ids=["no-table", "symbol", "section"],
)
def test_return_address_is_kept_for_a_caller_that_may_care(fast_ltrace, sign, flags):
    program = build.program(build.source("looks_up.c", sign + LOOKS_UP), flags=flags)
    run = same_as_untraced(fast_ltrace, ("-L", "-x", "asks"), program)
    assert [bool(call.result) for call in run.trace.named("asks")] == [True] * 3


# Each loops back to its second, third or fourth instruction, by a jump that no search can find.
FIRST_INSTRUCTIONS = {
    "1": ("nop", ""),
    "2": ("xor %ecx,%ecx", ""),
    "3": ("xor %rcx,%rcx", ""),
    "4": ("endbr64", ""),
    "1-of-4": ("cld", "cld; cld; cld"),
    "3-of-4": ("cld; cld; cld", "cld"),
}
JUMPS_BACK = """
#include <stdio.h>
__asm__(".text; .p2align 4; .type total,@function; total: .cfi_startproc;"
        "%s; 1: %s; add %%rdi,%%rsi; dec %%rdi; jz 2f; jmp *again(%%rip); 2: mov %%rsi,%%rax; ret;"
        ".cfi_endproc; .size total,.-total; .data; again: .quad 1b; .text");
long total(long count, long sum);
int main(void) {
    setbuf(stdout, NULL);
    for (long count; scanf("%%ld", &count) == 1;)
        printf("%%ld\\n", total(count, 0));
}
"""


def jumps_back(place, flags=""):
    source = build.source("jumps_back.c", JUMPS_BACK % FIRST_INSTRUCTIONS[place])
    return build.program(source, flags=flags)


@x86_only
@pytest.mark.parametrize("flags", ["", "-no-pie"])
@pytest.mark.parametrize("place", FIRST_INSTRUCTIONS)
def test_computed_jump_into_a_patch(fast_ltrace, place, flags):
    run = fast_ltrace.start(DEBUG, "-L", "-x", "total", jumps_back(place, flags), log=True)
    run.send("1 10 10 1\n")
    assert run.finish() == 0 and run.stdout.split() == ["1", "55", "55", "1"]
    assert [call.result for call in run.trace.named("total")] == run.stdout.split()
    assert "jump into" in fallbacks(run)[0] and "SIGILL" not in run.text


@x86_only
@pytest.mark.parametrize("flags", ["", "-no-pie"])
@pytest.mark.parametrize("place", FIRST_INSTRUCTIONS)
def test_punned_patch_is_a_patch(fast_ltrace, place, flags):
    run = fast_ltrace.start(DEBUG, "-L", "-x", "total", jumps_back(place, flags), log=True)
    run.send("1 1 1\n")
    assert run.finish() == 0 and len(run.trace.named("total")) == 3
    check_no_fallback(run)


@x86_only
def test_attaching_again_maps_no_more(fast_ltrace):
    process = fast_ltrace.spawn(jumps_back("3-of-4"))
    process.send("1\n")
    process.wait_for_output("1")
    code, areas = code_of(process.pid), set()
    for cycle in range(1, 4):
        run = fast_ltrace.attach(process.pid, DEBUG, "-L", "-x", "total")
        process.send("1 1\n")
        process.wait_for(lambda n=cycle: process.stdout.count("1") == 1 + 2 * n, "its answers")
        assert len(run.detach().named("total")) == 2 and on_trampolines(run)
        with open(f"/proc/{process.pid}/maps") as maps:
            areas.add(tuple(line for line in maps if " r-xp 00000000 00:00 0" in line))
    assert len(areas) == 1 and code_of(process.pid) == code


PAGER = """
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
static int fd;
static char text[1 << 16] __attribute__((aligned(1 << 16))) = "filled";
static void *fill(void *page) {
    struct uffdio_copy copy = {.dst = (long)page, .src = (long)text, .len = sizeof text};
    for (struct uffd_msg message; read(fd, &message, sizeof message) > 0;)
        ioctl(fd, UFFDIO_COPY, &copy);
    return NULL;
}
int main(void) {
    char *page = mmap(0, sizeof text, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_register range = {{(long)page, sizeof text}, UFFDIO_REGISTER_MODE_MISSING, 0};
    pthread_t thread;
    fd = syscall(SYS_userfaultfd, 0);
    if (ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) ||
        ioctl(fd, UFFDIO_REGISTER, &range))
        return 77;
    pthread_create(&thread, NULL, fill, page);
    for (int i = 0; i < 3; i++) {
        puts(page);
        puts(page);
        madvise(page, sizeof text, MADV_DONTNEED);
    }
}
"""


def test_argument_in_a_page_that_another_thread_fills(ltrace):
    program = build.program(build.source("pager.c", PAGER))
    if ltrace.spawn(program).finish() == 77:
        pytest.skip("userfaultfd is not allowed")
    calls = same_as_untraced(ltrace, (), program).trace.named("puts")
    assert [call.arguments for call in calls[1::2]] == ['"filled"'] * 3
    assert all(call.arguments == '"filled"' or call.arguments[:2] == "0x" for call in calls)


# Inside the section, rseq_cs is 0 only if the kernel has seen the thread elsewhere meanwhile.
RESTARTABLE = """
#include <stdio.h>
#include <unistd.h>
#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
int main(void) {
    char *area = (char *)__builtin_thread_pointer() + __rseq_offset;
    if (!__rseq_size)
        return 77;
    dprintf(1, "ready\\n");
    __asm__ volatile(".pushsection .data; .balign 32; 3: .long 0,0; .quad 1f,2f-1f,4f; .popsection;"
                     "jmp 4f; .long 0x53053053; 4: lea 3b(%%rip),%%rax; mov %%rax,8(%0);"
                     "1: cmpq $0,8(%0); jne 1b; 2:" :: "r"(area) : "rax", "memory", "cc");
    return getppid() > 0;
}
#else
int main(void) { return 77; }
#endif
"""


@x86_only
def test_borrowed_thread_leaves_its_rseq_section(fast_ltrace):
    process = fast_ltrace.spawn(build.program(build.source("restartable.c", RESTARTABLE)))
    process.wait_for(lambda: process.stdout or process.status == 77, "its start")
    if process.status:
        pytest.skip("the C library has not registered rseq")
    run = fast_ltrace.attach(process.pid, "-e", "getppid")
    run.wait_for(lambda: "ltrace" in read_text(f"/proc/{process.pid}/maps"), "the agent")
    run.detach()
    time.sleep(0.05)
    assert process.status is None


CHECKED = """
#include <sanitizer/lsan_interface.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) {
    setbuf(stdout, NULL);
    puts("ready");
    getchar();
    printf("%d leaks\\n", getenv("CHECK_NOW") && __lsan_do_recoverable_leak_check());
    return 3;
}
"""


def checked(flags):
    return build.program(build.source("checked.c", CHECKED), flags=f"-fsanitize={flags}")


@pytest.mark.parametrize("flags", ["address", "leak", "address -static-libasan"])
def test_leak_check_is_skipped(ltrace, flags):
    run = ltrace.run("-egetenv@MAIN", checked(flags), log=True, status=3, env={"CHECK_NOW": "1"})
    assert run.stdout == "ready\n0 leaks\n" and run.trace.named("getenv")
    assert run.stderr.count("LeakSanitizer") == 1 and "check is skipped" in run.stderr


@pytest.mark.parametrize("detaches", [False, True])
def test_leak_check_of_an_attached_process(plain_ltrace, detaches):
    process = plain_ltrace.spawn(checked("address"))
    process.wait_for_output("ready")
    run = plain_ltrace.attach(process.pid, "-egetenv@MAIN")
    if detaches:
        run.detach()
    assert process.finish() == 3 and not process.stderr
    run.wait()
    assert ("check is skipped" in run.stderr) != detaches
