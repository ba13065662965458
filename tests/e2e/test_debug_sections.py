"""Debug information in compressed sections."""

import pytest

from support import build

SOURCE = 'int greet(const char *name) { return *name; }\nint main(void) { greet("hi"); }'


def compressed(method, compiler="gcc"):
    source = build.source("greet.c", SOURCE)
    then = f"objcopy --compress-debug-sections={method} $OUT"
    return build.program(source, compiler=compiler, flags="-g3 -O0", then=then)


@pytest.mark.parametrize("method, compiler", [("zlib", "gcc"), ("zstd", "gcc"), ("zstd", "gcc32")])
def test_compressed_sections_are_read(plain_ltrace, method, compiler):
    run = plain_ltrace.run("-g", "-x", "greet", compressed(method, compiler))
    assert run.trace.one("greet").arguments == '"hi"'


@pytest.mark.sanitized
def test_a_damaged_section_is_named(plain_ltrace):
    content = compressed("zstd").read_bytes()
    program = plain_ltrace.write("damaged", content.replace(b"\x28\xb5\x2f\xfd", b"junk"))
    program.chmod(0o755)
    trace = plain_ltrace.run("-g", "-x", "greet", program).trace
    assert trace.one("greet").result == "104"
    assert "its zstd section .debug_" in trace.messages[0]
