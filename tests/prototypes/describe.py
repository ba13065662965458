"""Runs inside gdb. Writes the types of the functions in $REQUEST to $ANSWER, much as dump.c does.

A function is described by a variable probe_NAME that points to its type, or else by its code.
"""

import json
import os
from pathlib import Path

import gdb

KINDS = {
    gdb.TYPE_CODE_INT: "integer",
    gdb.TYPE_CODE_BOOL: "integer",
    gdb.TYPE_CODE_CHAR: "integer",
    gdb.TYPE_CODE_ENUM: "integer",
    gdb.TYPE_CODE_FLT: "real",
    gdb.TYPE_CODE_PTR: "pointer",
    gdb.TYPE_CODE_REF: "pointer",
    gdb.TYPE_CODE_RVALUE_REF: "pointer",
    gdb.TYPE_CODE_ARRAY: "array",
    gdb.TYPE_CODE_STRUCT: "struct",
    gdb.TYPE_CODE_UNION: "struct",
    gdb.TYPE_CODE_COMPLEX: "struct",
}
POINTER_DEPTH = 3


def describe(declared, depth=POINTER_DEPTH):
    plain = declared.strip_typedefs()
    if plain.tag == "__va_list":  # arm64 passes this struct by its address
        plain = plain.pointer()
    kind = KINDS.get(plain.code, "void")
    if depth < 0 or kind == "void" or (kind == "struct" and not plain.sizeof):
        return {"kind": "void", "size": 0, "const": plain == plain.const()}
    result = {"kind": kind, "size": plain.sizeof, "const": plain == plain.const()}
    if kind in ("pointer", "array"):
        result["target"] = describe(plain.target(), depth - (kind == "pointer"))
    elif plain.code == gdb.TYPE_CODE_COMPLEX:
        part = describe(plain.target())
        result["fields"] = [(0, part), (part["size"], part)]
    elif kind == "struct":
        # Static members and virtual bases have no position. Pointers of fields are followed
        # one step less, which keeps linked structures small.
        placed = [field for field in plain.fields() if getattr(field, "bitpos", None) is not None]
        result["fields"] = [(f.bitpos // 8, describe(f.type, min(depth, 1))) for f in placed]
    return result


def function_type(name, addresses):
    if name not in addresses:
        probe = gdb.lookup_global_symbol(f"probe_{name}")
        return probe.type.target().strip_typedefs() if probe else None
    block = gdb.block_for_pc(addresses[name])
    function = None
    while block:
        function = block.function or function
        block = block.superblock
    return function.type if function else None


def main():
    request = json.loads(Path(os.environ["REQUEST"]).read_text())
    answer = {}
    for name in request["names"]:
        found = function_type(name, request["addresses"])
        if found is not None:
            answer[name] = {
                "result": describe(found.target()),
                "parameters": [describe(field.type) for field in found.fields()],
                "variadic": str(found).endswith("...)"),
            }
    Path(os.environ["ANSWER"]).write_text(json.dumps(answer))


main()
