"""The built-in system calls against the kernel's headers, the manual and glibc's wrappers."""

import functools
import gzip
import re
from pathlib import Path

import builtin
import compare
import pytest
import reference

from support import ROOT

MANUAL = Path("/usr/share/man/man2")

# The synopsis in the manual is often that of glibc's wrapper. These calls take the arguments of
# that function and so many more, as the page says under "C library/kernel differences".
UNLIKE_WRAPPER = {
    "epoll_pwait": ("epoll_pwait", 1),
    "epoll_pwait2": ("epoll_pwait2", 1),
    "eventfd": ("eventfd", -1),
    "eventfd2": ("eventfd", 0),
    "exit": ("_exit", 0),
    "faccessat": ("faccessat", -1),
    "fadvise64": ("posix_fadvise", 0),
    "fchmodat": ("fchmodat", -1),
    "getcpu": ("getcpu", 1),
    "getpgrp": ("getpgid", -1),
    "io_pgetevents": ("io_getevents", 1),
    "newfstatat": ("fstatat", 0),
    "ppoll": ("ppoll", 1),
    "pread64": ("pread", 0),
    "preadv": ("preadv", 1),
    "preadv2": ("preadv2", 1),
    "prlimit64": ("prlimit", 0),
    "pselect6": ("pselect", 0),
    "pwrite64": ("pwrite", 0),
    "pwritev": ("pwritev", 1),
    "pwritev2": ("pwritev2", 1),
    "rt_sigaction": ("sigaction", 1),
    "rt_sigpending": ("sigpending", 1),
    "rt_sigsuspend": ("sigsuspend", 1),
    "rt_sigtimedwait": ("sigtimedwait", 1),
    "signalfd4": ("signalfd", 1),
    "waitid": ("waitid", 1),
}

# Calls that neither the manual nor a header describes.
NEVER_IMPLEMENTED = {
    *("afs_syscall", "epoll_ctl_old", "epoll_wait_old", "getpmsg", "putpmsg"),
    *("security", "tuxcall", "vserver"),
}
WITHOUT_SYNOPSIS = {
    *("futex_waitv", "io_uring_enter", "io_uring_register", "io_uring_setup", "quotactl_fd"),
    *("rseq", "rt_sigreturn", "set_mempolicy_home_node"),
    *("cachestat", "fchmodat2", "map_shadow_stack", "futex_wake", "futex_wait", "futex_requeue"),
    *("statmount", "listmount", "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules"),
    *("mseal", "uretprobe"),
}


def kernel_names(abi):
    words = reference.identifiers(abi, "asm/unistd.h", "-dD")
    words -= {"__NR_syscalls", "__NR_arch_specific_syscall"}  # a count, and the start of a range
    return sorted(word.removeprefix("__NR_") for word in words if word.startswith("__NR_"))


def manual_arity(name):
    """The most arguments in the synopsis of a call, or None. The raw form goes before a wrapper."""
    page = MANUAL / f"{name}.2.gz"
    if not page.exists():
        return None
    synopsis = gzip.decompress(page.read_bytes()).decode().split(".SH SYNOPSIS")[1].split(".SH")[0]
    text = re.sub(r'/\*.*?\*/|^\.[A-Z]+|\\f.|["\\]|\[[^]]*\]', "", synopsis, flags=re.S | re.M)
    for start, own in ((rf"syscall\(SYS_{name}\b", 0), (rf"\b{name}\(", 1)):
        lists = re.findall(start + r"([^;]*)\)\s*;", text)
        if lists:
            return max(0 if found.strip() == "void" else found.count(",") + own for found in lists)
    return None


@functools.cache
def wrappers():
    no_functions = "seccomp", "rseq", "statmount"  # though the headers have these words
    names = [name for name in kernel_names("x86_64") if name not in no_functions]
    return reference.declared("x86_64", "glibc.h", names)


def expected_arity(name):
    if name == "prctl":  # newer manuals end its synopsis with three dots
        return 5
    wrapper, more = UNLIKE_WRAPPER.get(name, (name, 0))
    documented = manual_arity(wrapper)
    return len(wrappers()[wrapper]["parameters"]) if documented is None else documented + more


@pytest.mark.parametrize("abi", builtin.ABIS)
def test_every_call_has_a_prototype(abi):
    names = kernel_names(abi)
    assert len(names) > 300
    assert [name for name in names if f"SYS_{name}" not in builtin.names(abi)] == []


def test_calls_that_are_newer_than_the_headers_have_one_too():
    table = (ROOT / "sysdeps/linux/syscalls.c").read_text().split("recent[] = {")[1].split("}")[0]
    names = {f"SYS_{name}" for name in re.findall(r'"(\w+)"', table)}
    assert "SYS_mseal" in names and names <= set(builtin.names("x86_64"))


@pytest.mark.skipif(not (MANUAL / "read.2.gz").exists(), reason="manual pages are not installed")
def test_arity():
    parsed = builtin.parsed("x86_64")
    wrong = []
    for name in set(kernel_names("x86_64")) - NEVER_IMPLEMENTED - WITHOUT_SYNOPSIS:
        count = len(parsed[f"SYS_{name}"]["parameters"])
        expected = expected_arity(name)
        if count != expected:
            wrong.append(f"{name}: {count}, not {expected}")
    assert not wrong, "\n".join(sorted(wrong))


def test_wider_variants_of_i386_keep_their_arity():
    narrow, wide = builtin.parsed("x86_64"), builtin.parsed("i386")
    plain = {name: re.sub(r"(_time64|_64|32|64)$", "", name) for name in wide if name not in narrow}
    plain |= {"SYS_mmap2": "SYS_mmap", "SYS_fstatat64": "SYS_newfstatat"}
    wrong = {
        name
        for name, other in plain.items()
        if other in narrow and len(wide[name]["parameters"]) != len(narrow[other]["parameters"])
    }
    takes_size_too = {"SYS_statfs64", "SYS_fstatfs64"}
    takes_halves = {"SYS_truncate64", "SYS_ftruncate64", "SYS_fadvise64_64"}
    assert wrong == takes_size_too | takes_halves


@pytest.mark.parametrize("abi", builtin.ABIS)
def test_arguments_fit_the_registers(abi):
    word = 4 if abi == "i386" else 8
    for name in kernel_names(abi):
        sizes = [
            entry["type"]["size"] for entry in builtin.parsed(abi)[f"SYS_{name}"]["parameters"]
        ]
        assert len(sizes) <= 6 and all(size <= word for size in sizes), name


def test_pointers_are_those_of_the_wrappers():
    """The widths of integers differ between a call and its wrapper; what they point to does not."""
    parsed = builtin.parsed("x86_64")
    # The wrapper of clone takes a function, and glibc's timers are pointers, not the kernel's ids.
    alike = {n: real for n, real in wrappers().items() if not n.startswith(("clone", "timer_"))}
    wrong = [
        f"{name}: {compare.brief(ours['type'])}, not {compare.brief(real)}"
        for name, wrapper in alike.items()
        for ours, real in zip(
            parsed[f"SYS_{name}"]["parameters"], wrapper["parameters"], strict=False
        )
        if "pointer" in (ours["type"]["kind"], real["kind"])
        and not compare.by_value(ours["type"], real)
    ]
    assert len(alike) > 200
    assert not wrong, "\n".join(wrong)
