"""Rust, which has no stable calling convention and lays its types out freely."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from . import VOID, Call, Program, Value, integer, real, word

PRELUDE = """
#![allow(warnings)]
fn hide<T>(value: T) -> T {
    let copy = unsafe { std::ptr::read_volatile(&value) };
    std::mem::forget(value);
    copy
}
"""


class Type(NamedTuple):
    name: str
    draw: Callable[[], Value]


def composite(name: str, form: str, parts: Callable[[], list[Type]]) -> Type:
    def draw():
        values = [part.draw() for part in parts()]
        return Value(form.format(", ".join(it.code for it in values)), [it.shown for it in values])

    return Type(name, draw)


def enumeration(random: Random, name: str, cases: dict[str, list[Type]]) -> Type:
    def draw():
        case, parts = random.choice(list(cases.items()))
        value = composite("", "({})" * bool(parts), lambda: parts).draw()
        return Value(f"<{name}>::{case}{value.code}", {"variant": case, "fields": value.shown})

    return Type(name, draw)


def make_types(random: Random, lines: list[str]) -> list[Type]:
    def simple(name, draw, form=""):
        form = form or "{}" + name
        return Type(name, lambda: Value(form.format(value := draw()).lower(), value))

    scalars = [
        *(simple(f"i{n}", lambda n=n: integer(random, n, True)) for n in (8, 16, 32, 64)),
        *(simple(f"u{n}", lambda n=n: integer(random, n, False)) for n in (16, 32, 64)),
        *(simple(f"f{n}", lambda: real(random)) for n in (32, 64)),
        simple("bool", lambda: random.random() < 0.5, "{}"),
    ]
    types = [
        *scalars,
        simple("&'static str", lambda: word(random), '"{}"'),
        simple("String", lambda: word(random), '"{}".to_string()'),
    ]
    for name, form in ("&'static [{}]", "&[{}]"), ("Vec<{}>", "vec![{}]"):
        element = random.choice(scalars[1:])
        types.append(
            composite(
                name.format(element.name), form, lambda it=element: [it] * random.randint(1, 3)
            )
        )
    inner = list(types)
    for number in range(4):
        some, ok, error, *fields = random.choices(inner, k=random.randint(5, 6))
        names = ", ".join(it.name for it in fields)
        lines.append(f"struct S{number}({names});")
        types += [
            enumeration(random, f"Option<{some.name}>", {"None": [], "Some": [some]}),
            enumeration(random, f"Result<{ok.name}, {error.name}>", {"Ok": [ok], "Err": [error]}),
            composite(f"S{number}", f"S{number}({{}})", lambda fields=fields: fields)
            if number % 2
            else composite(f"({names})", "({})", lambda fields=fields: fields),
        ]
    return types


def generate(seed: int, count: int) -> Program:
    random = Random(seed)
    lines = [PRELUDE]
    types = make_types(random, lines)
    main, calls = [], []
    for number in range(count):
        kinds = random.choices(types, k=random.choice([1, 2, 3, 5, 8]))
        kind = random.choice(types) if random.random() < 0.8 else None
        result = kind.draw() if kind else Value("()", VOID)
        parameters = ", ".join(f"p{i}: {it.name}" for i, it in enumerate(kinds))
        uses = "".join(f"hide(p{i}); " for i in range(len(kinds)) if random.random() < 0.8)
        lines.append(
            f"#[inline(never)] fn f{number}({parameters}) -> {kind.name if kind else '()'} "
            f"{{ hide({number}); {uses}hide({result.code}) }}"
        )
        for _ in range(2):
            values = [it.draw() for it in kinds]
            arguments = [it.code if random.random() < 0.2 else f"hide({it.code})" for it in values]
            main.append(
                f"{random.choice(['hide', 'hide', 'drop'])}(f{number}({', '.join(arguments)}));"
            )
            calls.append(Call(f"f{number}", [it.shown for it in values], result.shown))
    lines.append("fn main() {\n" + "\n".join(main) + "\n}\n")
    return Program("signatures.rs", "\n".join(lines), calls, "signatures::f[0-9]*")
