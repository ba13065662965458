"""Go, whose values fill many registers before they go to the stack."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from . import ADDRESS, VOID, Call, Program, Value, integer, real, word


class Type(NamedTuple):
    name: str
    draw: Callable[[], Value]


def composite(name: str, parts: Callable[[], list[Type]]) -> Type:
    def draw():
        values = [part.draw() for part in parts()]
        return Value(
            f"{name}{{{', '.join(it.code for it in values)}}}", [it.shown for it in values]
        )

    return Type(name, draw)


def make_types(random: Random, lines: list[str]) -> list[Type]:
    def simple(name, draw, spell=str):
        return Type(name, lambda: Value(spell(value := draw()), value))

    types = [
        *(simple(f"int{n}", lambda n=n: integer(random, n, True)) for n in (8, 16, 32, 64)),
        *(simple(f"uint{n}", lambda n=n: integer(random, n, False)) for n in (16, 32, 64)),
        *(simple(f"float{n}", lambda: real(random)) for n in (32, 64)),
        simple("bool", lambda: random.random() < 0.5, lambda it: str(it).lower()),
        simple("string", lambda: word(random), '"{}"'.format),
    ]
    for element in random.sample(types[1:], 3):
        types.append(composite(f"[]{element.name}", lambda it=element: [it] * random.randint(0, 3)))
    for count in (1, 2):
        element = random.choice(types[1:9])
        types.append(composite(f"[{count}]{element.name}", lambda it=element, n=count: [it] * n))
    for number in range(6):
        fields = random.choices(types[: -number or None], k=random.randint(1, 4))
        members = "; ".join(f"m{i} {it.name}" for i, it in enumerate(fields))
        lines.append(f"type s{number} struct {{ {members} }}")
        types.append(composite(f"s{number}", lambda fields=fields: fields))
    errors = [Value("nil", None), Value("failure{}", [ADDRESS, ADDRESS])]
    return [*types, Type("error", lambda: random.choice(errors))]


def generate(seed: int, count: int) -> Program:
    random = Random(seed)
    lines = [
        "package main",
        "type failure struct{}",
        'func (failure) Error() string { return "" }',
    ]
    types = make_types(random, lines)
    main, calls = [], []
    for number in range(count):
        kinds = random.choices(types, k=random.choice([0, 1, 2, 3, 5, 8, 12]))
        result_kinds = random.choices(types, k=random.choice([0, 1, 1, 2, 3, 5]))
        names = ["_" if random.random() < 0.1 else f"p{i}" for i in range(len(kinds))]
        parameters = [f"{name} {it.name}" for name, it in zip(names, kinds, strict=True)]
        used = [name for name in names if name != "_" and random.random() < 0.7]
        lines += [f"var g{number}{name} {kinds[int(name[1:])].name}" for name in used]
        results = [it.draw() for it in result_kinds]
        lines.append(
            f"//go:noinline\nfunc f{number}({', '.join(parameters)}) "
            f"({', '.join(it.name for it in result_kinds)}) {{ "
            + "".join(f"g{number}{name} = {name}; " for name in used)
            + f"return {', '.join(it.code for it in results)} }}"
        )
        values = [it.draw() for it in kinds]
        main.append(f"f{number}({', '.join(it.code for it in values)})")
        shown = [it.shown for it in results]
        result = shown[0] if len(shown) == 1 else shown or VOID
        calls.append(Call(f"f{number}", [it.shown for it in values], result))
    lines.append("func main() {\n" + "\n".join(main) + "\n}\n")
    return Program("signatures.go", "\n".join(lines), calls, "main.f[0-9]*")
