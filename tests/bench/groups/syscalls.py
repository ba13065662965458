"""System calls, beside strace"""

from bench import Bench, Entrant

COPY = "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "status=none"


def measure(bench: Bench) -> None:
    ours, peer = (bench.ltrace.path, "-o", "out", "-L"), ("strace", "-o", "out")

    count = bench.scaled(30000)
    copy = *COPY, f"count={count}"
    entrants = {
        "ltrace-ng -S": Entrant((*ours, "-S", *copy), r"write@SYS\(1,", count),
        "strace": Entrant((*peer, *copy), r"write\(1,", count),
    }
    bench.race("A system call that is shown (dd)", entrants, per=2 * count)

    count = bench.scaled(1000000)
    copy, shown = (*COPY, f"count={count}"), "exit_group"
    entrants = {
        "ltrace-ng -f --syscalls": Entrant((*ours, "-f", f"--syscalls={shown}", *copy), shown, 1),
        "strace -f --seccomp-bpf": Entrant((*peer, "-f", "--seccomp-bpf", "-e", shown, *copy)),
        "untraced": Entrant(copy),
    }
    bench.race("A system call that is filtered out (dd)", entrants, per=2 * count)
