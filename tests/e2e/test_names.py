"""-y: descriptors, streams and addresses have the names that they had at the call."""

import json
import re

import pytest

from support import build


def descriptors(**options):
    return build.program("descriptors.c", flags="-fno-builtin", **options)


def check_names(text, folder, ports):
    client, server = ports.split()
    text = re.sub(r"0x[0-9a-f]{4,}", "ADDRESS", text.replace(str(folder), "."))
    for expected in (
        "= 3<./first>\n",
        'write(3<./first>, "x"',
        'write(3<./odd>\\n\\033name>, "x"',
        "fsync(3)",
        'fputs("line", ADDRESS<./log>)',
        f"listen(3<TCP:[127.0.0.1:{server}]>, 1)",
        "connect(4<TCP:[]>, ",
        f"{{ 4<TCP:[127.0.0.1:{client}->127.0.0.1:{server}]>, POLLOUT }}",
        'send(6<UNIX:[->socket]>, "y"',
        "qsort(ADDRESS<cache>, 1, ",
        ", ADDRESS<order>)",
        "fflush(ADDRESS<stdout>)",
    ):
        assert expected in text
    assert re.search(r"pthread_mutex_lock\(ADDRESS<cache\+0x[48]>\)", text)


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler", ["gcc", "gcc32"])
def test_names(ltrace, compiler):
    run = ltrace.run("-y", descriptors(compiler=compiler), log=True)
    check_names(run.text, ltrace.folder, run.stdout)


@pytest.mark.sanitized
def test_saved_names(ltrace):
    ports = ltrace.run("-y", "--save", "saved", descriptors()).stdout
    check_names(ltrace.run("--load", "saved").stdout, ltrace.folder, ports)
    lines = ltrace.run("--load", "saved", "--format=json", "-e", "write").stdout.splitlines()
    assert json.loads(lines[0])["args"][0] == {"value": 3, "name": f"{ltrace.folder}/first"}


def test_system_calls_and_keys(plain_ltrace):
    options = "-y", "-L", "--syscalls=openat,write", "--by=arg1,result"
    table = plain_ltrace.run(*options, descriptors()).stderr.replace(str(plain_ltrace.folder), ".")
    assert " 1 openat AT_FDCWD 3<./first>\n" in table and " 1 write 3<./first> 1\n" in table


def test_numbers_are_not_addresses(plain_ltrace):
    text = "long labs(long); int table[4]; int main(void) { return !labs((long)table); }"
    program = build.program(build.source("number.c", text), flags="-fno-builtin -no-pie")
    assert re.match(r"labs\(\d+\) ", plain_ltrace.run("-y", program).stderr)


def test_nothing_is_named_without_the_option(plain_ltrace):
    assert 'write(3, "x"' in plain_ltrace.run(descriptors()).stderr
