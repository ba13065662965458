"""C and C++. The functions invite the optimiser to drop, fold, split and promote arguments."""

import re
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from . import VOID, Call, Program, Value, integer, real, word

PRELUDE = """
#include <stdbool.h>
#include <stdint.h>
volatile long long whole;
volatile double fraction;
__attribute__((weak)) void take(long long value) { whole = value; }
enum colour { RED, GREEN = 5, BLUE = -3 };
"""
CXX_PRELUDE = "".join(
    f"#include <{name}>\n" for name in ("optional", "string_view", "string", "vector")
)

# Members that decide how the Itanium ABI passes a class called T.
SPECIAL_MEMBERS = [
    "~T() { take(0); }",
    "~T() = default;",
    "T(const T &o) : COPY { take(0); }",
    "T(const T &o, int = 0) : COPY { take(0); }",
    "T(const T &o, int) : COPY {}",
    "T(const T &) = default;",
    "T &operator=(const T &) { return *this; } T(const T &) = default;",
]


class Type(NamedTuple):
    name: str
    draw: Callable[[], Value]
    uses: list[str]  # statements that read one part each of the value `@`
    change: str = ""  # a statement that alters it
    target: "Type | None" = None


class Generator:
    def __init__(self, seed: int, is_cxx: bool, attributes: list[str]):
        self.random, self.is_cxx, self.attributes = Random(seed), is_cxx, attributes
        self.lines = [CXX_PRELUDE * is_cxx + PRELUDE]
        self.serial = 0
        self.scalars = self.make_scalars()
        self.aggregates: list[Type] = []
        for _ in range(14):
            self.aggregates.append(self.make_struct())
        self.others = self.make_others()

    def name(self, prefix: str) -> str:
        self.serial += 1
        return f"{prefix}{self.serial}"

    def make_integer(self, name: str, bits: int, is_signed: bool) -> Type:
        def draw():
            number = integer(self.random, bits, is_signed)
            return Value(f"({name}){number}{'LL' if is_signed else 'ULL'}", number)

        use = self.random.choice(["whole = @;", "take(@);"])
        return Type(name, draw, [use], "@ ^= 5;")

    def make_real(self, name: str) -> Type:
        def draw():
            number = real(self.random)
            return Value(f"({name}){number}", number)

        return Type(name, draw, ["fraction = @;"], "@ += 1;")

    def make_choice(self, name: str, values: dict) -> Type:
        return Type(name, lambda: Value(*self.random.choice(list(values.items()))), ["take(@);"])

    def make_scalars(self) -> list[Type]:
        sizes = [8, 16, 32, 32, 64, 64]
        return [
            *(self.make_integer(f"int{bits}_t", bits, True) for bits in sizes),
            *(self.make_integer(f"uint{bits}_t", bits, False) for bits in set(sizes)),
            *map(self.make_real, ["float", "float", "double", "double"]),
            self.make_choice("bool", {"true": True, "false": False}),
            self.make_choice("enum colour", {name: name for name in ("RED", "GREEN", "BLUE")}),
        ]

    def make_text(self, name: str, use: str, wrap: Callable) -> Type:
        def draw():
            text = word(self.random)
            return Value(f'({name})"{text}"', wrap(text))

        return Type(name, draw, [use])

    def make_others(self) -> list[Type]:
        def pointer(target):
            uses = [use.replace("@", "(*@)") for use in target.uses]
            return Type(f"{target.name} const *", target.draw, uses, target=target)

        small = [it for it in self.aggregates if it.name.startswith("struct plain")]
        others = [
            self.make_real("long double"),
            self.make_text("const char *", "take(*@);", str),
            *(pointer(it) for it in self.scalars if it.name in ("int32_t", "double")),
            *map(pointer, small[:3]),
        ]
        if not self.is_cxx:
            return others

        def vector():
            items = [integer(self.random, 32, True) for _ in range(self.random.randint(0, 3))]
            return Value(f"std::vector<int>{{{', '.join(map(str, items))}}}", items)

        def optional():
            number = integer(self.random, 32, True)
            if number % 3:
                return Value(f"std::optional<int>({number})", number)
            return Value("std::optional<int>()", {"variant": "nullopt", "fields": []})

        return [
            *others,
            self.make_text("std::string", "take(@.size());", lambda text: [text]),
            self.make_text("std::string_view", "take(@.size());", lambda text: [text]),
            Type("std::vector<int>", vector, ["take(@.size());"]),
            Type("std::optional<int>", optional, ["take(@.value_or(1));"]),
        ]

    def make_field(self, name: str, is_class: bool) -> tuple[str, Type]:
        kind, chance = self.random.choice(self.scalars), self.random.random()
        inner = [it for it in self.aggregates if it.name.startswith("struct plain")]
        if chance < 0.12 and inner:
            kind = self.random.choice(inner)
        elif chance < 0.2 and not is_class:
            return f"int {name} : 11;", self.make_integer("int", 11, True)
        elif chance < 0.3 and not is_class and "8_t" not in kind.name:

            def draw():
                items = [kind.draw(), kind.draw()]
                return Value(f"{{{items[0].code}, {items[1].code}}}", [it.shown for it in items])

            uses = [kind.uses[0].replace("@", f"@[{i}]") for i in range(2)]
            return f"{kind.name} {name}[2];", Type("", draw, uses)
        return f"{kind.name} {name};", kind

    def make_struct(self) -> Type:
        is_class = self.is_cxx and self.random.random() < 0.4
        count = self.random.choice([1, 2, 2, 3, 3] + [4, 6] * (not is_class))
        fields = [self.make_field(f"m{i}", is_class) for i in range(count)]
        uses = [use.replace("@", f"@.m{i}") for i, (_, it) in enumerate(fields) for use in it.uses]
        is_plain = not is_class and len(uses) <= 3 and all(it in self.scalars for _, it in fields)
        name = self.name("plain" if is_plain else "other")
        body = " ".join(declaration for declaration, _ in fields)
        if is_class:
            parameters = ", ".join(f"{it.name} a{i}" for i, (_, it) in enumerate(fields))
            start = ", ".join(f"m{i}(a{i})" for i in range(count))
            special = self.random.choice(SPECIAL_MEMBERS).replace("T", name)
            special = special.replace("COPY", start.replace("(a", "(o.m"))
            body += f" {name}({parameters}) : {start} {{}} {special}"
        is_packed = not is_class and not is_plain and self.random.random() < 0.15
        self.lines.append(f"struct {'__attribute__((packed))' * is_packed} {name} {{ {body} }};")

        def draw():
            values = [it.draw() for _, it in fields]
            cast = name if self.is_cxx else f"(struct {name})"
            code = f"{cast}{{{', '.join(value.code for value in values)}}}"
            return Value(code, [value.shown for value in values])

        return Type(f"struct {name}", draw, uses)

    def pick_type(self) -> Type:
        kinds = self.random.choices([self.scalars, self.aggregates, self.others], [5, 3, 2])[0]
        return self.random.choice(kinds)

    def hidden(self, kind: Type, value: Value, setup: list[str]) -> str:
        """A variable whose value the optimiser does not know."""
        name = self.name("g")
        initializer = re.sub(r"\(struct \w+\)", "", value.code)
        self.lines.append(f"{kind.name} {name} = {initializer};")
        if self.random.random() < 0.5:
            return name
        setup.append(f"{kind.name} local_{name} = {name};")
        return f"local_{name}"

    def argument(self, kind: Type, value: Value, is_constant: bool, setup: list[str]) -> str:
        if kind.target:
            # A pointer is shown with what memory holds, and a store that nobody reads is dropped.
            name = self.hidden(kind.target, value, setup)
            setup.append(f'__asm__ volatile("" : : "m"({name}));')
            return f"&{name}"
        return value.code if is_constant else self.hidden(kind, value, setup)

    def body(self, kinds: list[Type], number: int) -> tuple[list[str], list[int]]:
        """Also gives the parameters that keep their value. Half of the bodies change the others
        before their first instruction."""
        changes, uses, kept = [], [], []
        for i, kind in enumerate(kinds):
            chance = self.random.random()
            twins = [j for j, other in enumerate(kinds) if j != i and other.name == kind.name]
            if chance < 0.08 and twins and kind.change:
                changes.append(f"p{i} = p{self.random.choice(twins)};")
            elif chance < 0.16 and kind.change:
                changes.append(kind.change.replace("@", f"p{i}"))
            else:
                kept.append(i)
            count = self.random.choices([0, 1, len(kind.uses)], [2, 2, 6])[0]
            uses += [use.replace("@", f"p{i}") for use in self.random.sample(kind.uses, count)]
        self.random.shuffle(uses)
        if uses and self.random.random() < 0.3:
            uses[0] = f"for (int i = 0; i < whole % 3 && i < 2; i++) {uses[0]}"
        changes.insert(number % 2 * len(changes), f"whole = {number};")
        return [*changes, *uses, "whole = 1;"], kept

    def function(self, name: str) -> tuple[list[str], list[Call]]:
        random = self.random
        kinds = [self.pick_type() for _ in range(random.choice([1, 2, 3, 3, 4, 5, 7, 10, 14]))]
        statements, kept = self.body(kinds, int(name[1:]))
        echoed = random.choice(kept) if kept and random.random() < 0.3 else None
        kind = self.pick_type() if echoed is None else kinds[echoed]
        has_result = not kind.target and random.random() < 0.8
        result = kind.draw()
        if has_result and echoed is None:
            code = self.argument(kind, result, random.random() < 0.2, statements)
            statements.append(f"return {code};")
        elif has_result:
            statements.append(f"return p{echoed};")

        convention = random.choice(self.attributes) if random.random() < 0.15 else "unused"
        parameters = ", ".join(f"{it.name} p{i}" for i, it in enumerate(kinds))
        self.lines.append(
            f"{random.choice(['static ', ''])}__attribute__((noinline, {convention})) "
            f"{kind.name if has_result else 'void'} {name}({parameters})\n"
            f"{{ {' '.join(statements)} }}"
        )

        constants = [it.draw() if random.random() < 0.15 else None for it in kinds]
        is_used = has_result and random.random() < 0.75
        code, calls = [], []
        for _ in range(2):
            values = [constant or it.draw() for it, constant in zip(kinds, constants, strict=True)]
            setup: list[str] = []
            arguments = [
                self.argument(it, value, bool(constant) or random.random() < 0.2, setup)
                for it, value, constant in zip(kinds, values, constants, strict=True)
            ]
            call = f"{name}({', '.join(arguments)});"
            if is_used:
                call = f"{kind.name} r = {call} {' '.join(kind.uses).replace('@', 'r')}"
            code.append(f"{{ {' '.join(setup)} {call} }}")
            shown = [value.shown for value in values]
            returned = result.shown if echoed is None else shown[echoed]
            calls.append(Call(name, shown, returned if has_result else VOID))
        return code, calls


def generate(seed: int, count: int, is_cxx: bool, machine: str) -> Program:
    attributes = {"x86_64": ["ms_abi"], "i386": ["regparm(3)", "regparm(1)", "fastcall"]}
    generator = Generator(seed, is_cxx, attributes.get(machine, ["unused"]))
    calls: list[Call] = []
    for number in range(count):
        code, made = generator.function(f"f{number}")
        generator.lines.append(f"void run{number}(void) {{ {' '.join(code)} }}")
        calls += made
    runs = ", ".join(f"run{number}" for number in range(count))
    generator.lines += [
        f"void (*volatile runs[])(void) = {{{runs}}};",
        f"int main(void) {{ for (int i = 0; i < {count}; i++) runs[i](); }}",
    ]
    file = "signatures.cc" if is_cxx else "signatures.c"
    return Program(file, "\n".join(generator.lines), calls, "f[0-9]*@MAIN")
