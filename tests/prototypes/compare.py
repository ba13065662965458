"""Compares our types (from dump.c) with the system's (from describe.py)."""


def members_at(real, offset):
    """`real` and everything in it, at any depth, that starts at `offset`."""
    if offset == 0:
        yield real
    if real["kind"] == "array" and real["target"]["size"] and offset < real["size"]:
        yield from members_at(real["target"], offset % real["target"]["size"])
    for start, field in real.get("fields", ()):
        if start <= offset:
            yield from members_at(field, offset - start)


def in_memory(ours, real):
    """Whether all that `ours` shows lies where `real` has a member of that size and class."""
    if "void" in (ours["kind"], real["kind"]) or ours["lens"] in ("hide", "raw"):
        return True
    if ours["kind"] == "array":
        element = ours["target"]
        if real["kind"] == "struct" and ours["size"] == real["size"]:
            return True
        return any(
            member["size"] == element["size"] and in_memory(element, member)
            for member in members_at(real, 0)
        )
    if ours["kind"] == "struct":
        return ours["size"] <= real["size"] and all(
            field["lens"] == "hide" or any(in_memory(field, m) for m in members_at(real, offset))
            for offset, field in ours["fields"]
        )
    return by_value(ours, real)


def by_value(ours, real):
    """Whether both are passed alike, and whatever they point to is laid out alike."""
    if ours["kind"] == "variant":
        return all(by_value(case, real) for _, case in ours["fields"])
    if ours["kind"] == "pointer" and real["kind"] == "struct" and real["size"] == ours["size"]:
        # glibc takes socket addresses as a transparent union, whose members gcc does not record.
        if not real["fields"]:
            return ours["target"]["lens"] == "raw"
        return any(by_value(ours, field) for _, field in real["fields"])  # union sigval
    if any(name == "SIG_DFL" for name, _ in ours["constants"]):
        return (real["kind"], real["size"]) == ("pointer", ours["size"])
    if ours["kind"] != real["kind"]:
        return False
    if ours["lens"] == "char" and (ours["size"], real["size"]) == (1, 4):
        return True  # C passes a character as an int.
    if ours["size"] != real["size"]:
        return False
    if ours["kind"] == "pointer":
        return in_memory(ours["target"], real["target"])
    return ours["kind"] != "struct" or in_memory(ours, real)


def brief(described):
    target = f" to {brief(described['target'])}" if "target" in described else ""
    return f"{described['kind']}/{described['size']}{target}"


def differences(ours, real):
    """Yields a line for each way in which our prototype is not the real one."""
    count, real_count = len(ours["parameters"]), len(real["parameters"])
    if count < real_count or (count > real_count and not real["variadic"]):
        yield f"{count} parameters, not {real_count}"
        return
    pairs = [("result", ours["result"], real["result"])]
    declared = zip(ours["parameters"], real["parameters"], strict=False)
    for number, (parameter, other) in enumerate(declared, 1):
        pairs.append((f"arg{number}", parameter["type"], other))
        if parameter["format"] and not (real["variadic"] and number == real_count):
            yield f"arg{number} is a format that no arguments follow"
    for place, mine, other in pairs:
        if not by_value(mine, other):
            yield f"{place} is {brief(mine)}, not {brief(other)}"
