"""The tree of a generated program. Each expression carries its OpenCL C and its Python spelling side by side."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from enum import IntEnum

# Floats only ever hold whole numbers. Stored ones stay within this, so that a product and a sum are still exact.
STORED_FLOAT_LIMIT = 2048
EXACT_FLOAT_LIMIT = 1 << 24

BITS = {"char": 8, "short": 16, "int": 32, "long": 64, "float": 32, "double": 64}


@dataclass(frozen=True)
class Type:
    """A scalar or a vector; with `space`, a pointer to one."""

    name: str
    width: int = 1
    space: str = ""

    @property
    def bits(self) -> int:
        return BITS.get(self.name.removeprefix("u"), 0)

    @property
    def is_float(self) -> bool:
        return self.name in ("float", "double")

    @property
    def is_signed(self) -> bool:
        return not self.name.startswith("u")

    @property
    def is_number(self) -> bool:
        return self.bits > 0 and not self.space

    @property
    def range(self) -> tuple[int, int]:
        if self.is_float or not self.bits:
            return -STORED_FLOAT_LIMIT, STORED_FLOAT_LIMIT
        low = -(1 << self.bits - 1) if self.is_signed else 0
        return low, low + (1 << self.bits) - 1

    @property
    def unsigned(self) -> Type:
        return replace(self, name="u" + self.name.removeprefix("u"))

    @property
    def scalar(self) -> Type:
        return Type(self.name)

    @property
    def pointee(self) -> Type:
        return Type(self.name, self.width)

    def vector(self, width: int) -> Type:
        return Type(self.name, width)

    def pointer(self, space: str) -> Type:
        return replace(self, space=space)

    def __str__(self) -> str:
        value = f"{self.name}{self.width if self.width > 1 else ''}"
        return f"{self.space} {value} *".removeprefix("private ") if self.space else value


INTEGERS = tuple(Type(name) for name in ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"))
CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG = INTEGERS
FLOAT, DOUBLE, VOID, RECORD = Type("float"), Type("double"), Type("void"), Type("struct record")

# The one struct of generated programs: each field's name, type and element count.
RECORD_FIELDS = (("tag", UCHAR, 1), ("total", INT, 1), ("slots", SHORT, 5), ("wide", ULONG, 1), ("pair", UINT, 2))


class Level(IntEnum):
    """Which work-items agree on a value, or are sure to run a statement together."""

    GROUP = 0
    SUB_GROUP = 1
    ITEM = 2


@dataclass(frozen=True)
class Expression:
    """`c` and `python` are format strings over the operands. One of type void is a statement.

    `low`, `high` and `level` steer the generator. The evaluator checks for itself and does not trust them.
    """

    type: Type
    c: str
    python: str
    operands: tuple[Expression, ...]
    low: int
    high: int
    level: Level
    uses: str = ""  # the variable or function that it names
    declares: str = ""

    def c_text(self) -> str:
        return self.c.format(*(operand.c_text() for operand in self.operands))

    def python_text(self) -> str:
        return self.python.format(*(operand.python_text() for operand in self.operands))

    def within(self, low: int, high: int) -> bool:
        return low <= self.low and self.high <= high


@dataclass(frozen=True)
class If:
    condition: Expression
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True)
class Loop:
    start: Expression
    condition: Expression
    step: Expression
    body: Body
    tests_last: bool = False


@dataclass(frozen=True)
class Arm:
    value: int | None  # None is `default`
    body: Body


@dataclass(frozen=True)
class Switch:
    selector: Expression
    arms: tuple[Arm, ...]


@dataclass(frozen=True)
class Label:
    declares: str


@dataclass(frozen=True)
class Jump:
    keyword: str  # break, continue or goto
    uses: str = ""


Statement = Expression | If | Loop | Switch | Label | Jump
Body = tuple[Statement, ...]


@dataclass(frozen=True)
class Function:
    declares: str
    qualifiers: str
    result: Type
    parameters: tuple[Expression, ...]
    body: Body


@dataclass(frozen=True)
class Argument:
    """What the host passes for a parameter: a scalar's value, or `count` elements of memory."""

    name: str
    type: Type
    value: int = 0  # for a buffer, the seed of its contents; 0 makes zeros
    count: int = 0
    writable: bool = False
    same_as: str = ""  # the argument whose buffer this one shares


@dataclass(frozen=True)
class Launch:
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    offset: tuple[int, ...]
    sub_group_size: int = 0

    @property
    def items(self) -> int:
        return math.prod(self.global_size)

    @property
    def group_items(self) -> int:
        return math.prod(self.local_size or self.global_size)


@dataclass(frozen=True)
class Program:
    functions: tuple[Function, ...]  # callees first, the kernel last
    arguments: tuple[Argument, ...]
    launch: Launch
    options: str


def walk(node: object) -> Iterator[object]:
    """The node and all that it holds."""
    yield node
    if isinstance(node, Expression):
        node = node.operands
    elif is_dataclass(node):
        node = tuple(getattr(node, field.name) for field in fields(node))
    if isinstance(node, tuple):
        for child in node:
            yield from walk(child)
