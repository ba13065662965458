"""What the system's headers and debug information say about functions and constants."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from builtin import EMULATOR

HERE = Path(__file__).resolve().parent
ABI_FLAGS = {"x86_64": "-m64", "i386": "-m32", "aarch64": "-mabi=lp64"}
GDB = "gdb-multiarch" if EMULATOR else "gdb"
OPTIONS = ("-xc", "-O1", "-w", "-D_GNU_SOURCE", "-D_FORTIFY_SOURCE=2", f"-I{HERE}/headers")


def run(command, text=None, **environment):
    return subprocess.run(
        command,
        input=text,
        env={**os.environ, "LC_ALL": "C", **environment},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def compile_c(abi, source, *options):
    result = run(["gcc", ABI_FLAGS[abi], *OPTIONS, *options, "-"], source)
    assert result.returncode == 0, result.stderr
    return result.stdout


def identifiers(abi, header, *options):
    """Every word of a header after preprocessing, outside strings."""
    text = compile_c(abi, f'#include "{header}"', "-E", "-P", *options)
    return set(re.findall(r"\w+", re.sub(r'"[^"\n]*"', "", text)))


def ask_gdb(binary, names, addresses):
    with tempfile.TemporaryDirectory() as folder:
        request, answer = Path(folder, "request"), Path(folder, "answer")
        request.write_text(json.dumps({"names": names, "addresses": addresses}))
        command = [GDB, "-batch", "-nx", "-iex", "set auto-load off"]
        command += ["-iex", "set debuginfod enabled off", "-x", HERE / "describe.py", binary]
        result = run(command, REQUEST=str(request), ANSWER=str(answer))
        assert answer.exists(), result.stderr
        return json.loads(answer.read_text())


def declared(abi, header, names):
    """The types of those of `names` that a header declares, or that gcc has built in."""
    words = identifiers(abi, header)
    source = [f'#include "{header}"']
    for name in names:
        if name in words:
            source += [f"#undef {name}", f"__typeof__({name}) *probe_{name};"]
        elif name.endswith("_chk"):
            source += [f"#if __has_builtin(__builtin_{name})"]
            source += [f"__typeof__(__builtin_{name}) *probe_{name};", "#endif"]
    with tempfile.TemporaryDirectory() as folder:
        compile_c(abi, "\n".join(source), "-g", "-shared", "-nostdlib", "-o", f"{folder}/probes")
        return ask_gdb(f"{folder}/probes", names, {})


def defined(library, names):
    """The types of those of `names` that the debug information of a library describes."""
    path = run(["gcc", f"-print-file-name={library}"]).stdout.strip()
    assert Path(path).is_absolute(), f"{library} is not installed"
    listing = run(["nm", "--dynamic", "--defined-only", path]).stdout
    symbols = re.findall(r"^(\w+) [TW] (\w+)", listing, re.MULTILINE)
    addresses = {name: int(address, 16) for address, name in symbols}
    return ask_gdb(path, [name for name in names if name in addresses], addresses)


def constants(abi, header, names):
    """The values of those of `names` that a header defines, as 64 bits."""
    known = sorted(identifiers(abi, header, "-dD") & set(names))
    lines = [f'printf("%llu\\n", (unsigned long long)({name}));' for name in known]
    source = "\n".join([f'#include "{header}"', "#include <stdio.h>", "int main() {", *lines, "}"])
    with tempfile.TemporaryDirectory() as folder:
        compile_c(abi, source, "-o", f"{folder}/values")
        values = run([*EMULATOR, f"{folder}/values"]).stdout.split()
        return dict(zip(known, map(int, values), strict=True))
