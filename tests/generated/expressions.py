"""Random expressions without side effects, over what is in scope."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import TypeVar

from . import operations as op
from .tree import (
    CHAR,
    DOUBLE,
    FLOAT,
    INT,
    INTEGERS,
    LONG,
    SHORT,
    UCHAR,
    UINT,
    ULONG,
    USHORT,
    Expression,
    Launch,
    Level,
    Type,
)

T = TypeVar("T")
COMPARISONS = ("<", "<", "<=", ">", ">=", "==", "!=")
INDEX_TYPES = (INT, INT, INT, UINT, UINT, LONG, ULONG, ULONG)


@dataclass(frozen=True)
class Region:
    """Memory that can be used without a race. `use` is one of:

    read      no one writes it now
    private   anything goes
    own       each work-item has `slots` elements to itself, at `first + slot * pitch`
    stream    each work-item has the elements that a grid-stride loop gives it
    closed    not to be touched
    other     all may apply the atomic of that name anywhere, or draw a `ticket`, or set a `flag`
    """

    pointer: Expression
    count: int
    use: str
    level: Level = Level.ITEM  # of what a read at an agreed index gives
    first: Expression | None = None
    slots: int = 1
    pitch: int = 1

    @property
    def type(self) -> Type:
        return self.pointer.type.pointee


@dataclass(frozen=True)
class Scope:
    level: Level
    arguments: tuple[Expression, ...] = ()  # the kernel's scalars, which every function has
    ids: tuple[Expression, ...] = ()  # linear ids from 0: global first, then local
    variables: tuple[Expression, ...] = ()
    counters: tuple[Expression, ...] = ()  # readable only
    regions: tuple[Region, ...] = ()
    records: tuple[Expression, ...] = ()
    cursors: tuple[tuple[Expression, int], ...] = ()  # pointer variables, and how many elements each must reach
    exits: tuple[tuple[str, Level], ...] = ()  # break, continue, return and labels; the level that may take each
    depth: int = 0
    trips: int = 1  # how often a statement here may run

    def regions_for(self, *uses: str) -> list[Region]:
        return [region for region in self.regions if region.use in uses]


class Expressions:
    def __init__(self, random: Random, features: set[str], launch: Launch) -> None:
        self.random, self.features, self.launch = random, features, launch
        self.queries = self.all_queries()
        self.types = [INT, UINT, random.choice(INTEGERS), random.choice(INTEGERS)]
        if "floats" in features:
            self.types += [FLOAT, random.choice((FLOAT, DOUBLE))]
        if "vectors" in features:
            common = (FLOAT if "floats" in features else UINT, UCHAR)
            self.types += [random.choice(common).vector(4), self.pick(self.types).vector(self.pick((2, 3, 4, 8, 16)))]

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def pick(self, choices: list[T] | tuple[T, ...]) -> T:
        return self.random.choice(choices)

    def one_of(self, *makers: tuple[float, Callable[[], T]]) -> T:
        """Calls one of the makers, chosen by weight."""
        return self.random.choices([make for _, make in makers], [weight for weight, _ in makers])[0]()

    def has(self, feature: str) -> bool:
        return feature in self.features

    def all_queries(self) -> dict[tuple[str, int | None], Expression]:
        launch = self.launch
        queries: dict[tuple[str, int | None], Expression] = {}
        for d, whole in enumerate(launch.global_size):
            offset = launch.offset[d]
            rows = [
                ("global_id", Level.ITEM, offset, offset + whole - 1),
                ("global_size", Level.GROUP, whole, whole),
                ("global_offset", Level.GROUP, offset, offset),
            ]
            if launch.local_size and self.has("groups"):
                full = launch.local_size[d]
                count = -(-whole // full)
                rows += [
                    ("local_id", Level.ITEM, 0, full - 1),
                    ("local_size", Level.GROUP, whole % full or full, full),
                    ("group_id", Level.GROUP, 0, count - 1),
                    ("num_groups", Level.GROUP, count, count),
                ]
            queries |= {(name, d): op.query(name, d, level, (low, high)) for name, level, low, high in rows}
        if self.has("linear-ids"):
            queries["global_linear_id", None] = op.query("global_linear_id", None, Level.ITEM, (0, launch.items - 1))
            if self.has("groups"):
                last = launch.group_items - 1
                queries["local_linear_id", None] = op.query("local_linear_id", None, Level.ITEM, (0, last))
        if lanes := launch.sub_group_size:
            count = -(-launch.group_items // lanes)
            for name, level, low, high in (
                ("sub_group_local_id", Level.ITEM, 0, lanes - 1),
                ("sub_group_id", Level.SUB_GROUP, 0, count - 1),
                ("sub_group_size", Level.SUB_GROUP, 1, lanes),
                ("num_sub_groups", Level.GROUP, 1, count),
            ):
                queries[name, None] = op.query(name, None, level, (low, high), UINT)
        return queries

    def linear_id(self, kind: str, type: Type, order: list[int]) -> Expression:
        """The work-item's place among all (global) or in its group (local), with `order[0]` the fastest dimension."""
        if self.has("linear-ids") and order == sorted(order):
            return op.convert(self.queries[f"{kind}_linear_id", None], type)
        total = None
        for d in reversed(order):
            place = self.queries[f"{kind}_id", d]
            if kind == "global" and self.launch.offset[d]:
                place = op.binary("-", place, self.queries["global_offset", d])
            place = op.convert(place, type)
            total = op.binary("+", op.binary("*", total, self.queries[f"{kind}_size", d]), place) if total else place
        assert total
        return total

    def group_size(self, type: Type) -> Expression:
        size = op.convert(self.queries["local_size", 0], type)
        for d in range(1, len(self.launch.global_size)):
            size = op.binary("*", size, self.queries["local_size", d])
        return size

    def constant(self, type: Type) -> Expression:
        low, high = type.range
        value = self.one_of(
            (5, lambda: self.random.randint(max(low, -3), 17)),
            (2, lambda: self.random.randint(low, high)),
            (1, lambda: self.pick((low, high, high - 2, high // 2 + 1))),
        )
        return op.constant(type, value)

    def uniform(self, scope: Scope, low: int, high: int, type: Type = INT) -> Expression:
        """A value in the range that the whole group agrees on; known to the compiler or not."""
        known = [value for value in scope.arguments + scope.counters if value.level == Level.GROUP]
        known = [value for value in known if value.within(low, high)]
        if known and self.chance(0.65):
            return op.convert(self.pick(known), type)
        return op.constant(type, self.random.randint(low, high))

    def position(self, scope: Scope, level: Level) -> Expression:
        """An id, a size or a loop counter."""
        queries = list(self.queries.values())
        choices = [*queries, *scope.counters * 2, *scope.arguments[:2]]
        if level == Level.ITEM:
            choices += [*scope.ids * 4, *[query for query in queries if query.level == level] * 3]
        return self.pick([value for value in choices if value.level <= level])

    def affine(self, scope: Scope, level: Level) -> Expression:
        """What indices are mostly made of: a position, scaled and shifted, in a mix of widths."""
        value = op.convert(self.position(scope, level), self.pick(INDEX_TYPES))
        for _ in range(self.pick((0, 0, 1, 1, 2, 3))):
            value = self.affine_step(scope, level, value)
        return value

    def affine_step(self, scope: Scope, level: Level, value: Expression) -> Expression:
        type = value.type
        return self.one_of(
            (4, lambda: op.binary("+", value, self.uniform(scope, 0, 40))),
            (1, lambda: op.binary("-", value, self.uniform(scope, 0, 9))),
            (2, lambda: op.binary("*", value, self.uniform(scope, 2, self.pick((2, 4, 9))))),
            (0.5, lambda: op.with_constant("<<", value, self.random.randint(1, 3))),
            (2, lambda: op.binary("+", value, self.position(scope, level))),
            (1, lambda: op.binary("-", op.constant(type, min(value.high + 2, type.range[1])), value)),
            (1, lambda: op.convert(value, self.pick(INDEX_TYPES))),
            (1.5, lambda: op.binary(self.pick(("^", "|", "&")), value, self.uniform(scope, 1, self.pick((7, 63))))),
            (1.5, lambda: op.binary(self.pick(("/", "%")), value, self.uniform(scope, 1, self.pick((8, 40))))),
            (0.5, lambda: op.with_constant(self.pick(("/", "%")), value, self.pick((4, 8, 16, 32, 64)))),
            (0.5, lambda: op.binary(">>", value, self.uniform(scope, 0, 5))),
        )

    def wrapping(self, scope: Scope, level: Level) -> Expression:
        """A position that passes the end of a narrow type at one of its first values, widened from 0 up."""
        type = self.pick((CHAR, UCHAR, UCHAR, SHORT, USHORT, INT, UINT, UINT))
        position = self.position(scope, level)
        shift = (type.range[1] + 1 - position.low - self.random.randint(1, 12)) % 2**32
        step = op.constant(UINT, shift)
        if self.chance(0.6):
            hidden = self.pick(scope.arguments[:2])
            step = op.binary("+", op.constant(UINT, (shift - hidden.low) % 2**32), hidden)
        narrow = op.convert(op.binary("+", op.convert(position, UINT), step), type)
        wide = op.convert(narrow, LONG if type.bits == 32 or self.chance(0.5) else INT)
        return op.with_constant("-", wide, type.range[0]) if type.is_signed else wide

    def any_index(self, scope: Scope, level: Level) -> Expression:
        return self.one_of(
            (8, lambda: self.affine(scope, level)),
            (1.5, lambda: self.affine(scope, Level.GROUP)),
            (2, lambda: self.wrapping(scope, level)),
            (2, lambda: self.value(scope, self.pick(INDEX_TYPES), level, 1)),
        )

    def index(self, scope: Scope, count: int, level: Level = Level.ITEM) -> Expression:
        return self.bounded(self.any_index(scope, level), count) if count > 1 else op.constant(INT, 0)

    def bounded(self, value: Expression, count: int) -> Expression:
        if value.within(0, count - 1):
            return value
        return self.one_of(
            (2, lambda: op.with_constant("%", op.convert(value, value.type.unsigned), count)),
            (2, lambda: op.with_constant("&", value, (1 << count.bit_length() - 1) - 1)),
            (1 + (value.high < 4 * count), lambda: op.clamp(value, 0, count - 1)),
        )

    def in_bounds(self, index: Expression, count: int) -> Expression:
        below = op.compare("<", index, op.constant(index.type, count))
        return op.logical("&&", op.compare(">=", index, op.constant(INT, 0)), below) if index.low < 0 else below

    def own_index(self, scope: Scope, region: Region) -> Expression:
        assert region.first
        if region.slots == 1:
            return region.first
        slot = self.one_of(
            (3, lambda: self.uniform(scope, 0, region.slots - 1)), (1, lambda: self.index(scope, region.slots))
        )
        return op.binary("+", region.first, op.with_constant("*", slot, region.pitch) if region.pitch > 1 else slot)

    def vector_place(self, scope: Scope, region: Region, width: int, level: Level) -> tuple[Expression, Expression]:
        """The pointer and the index for a vloadN or a vstoreN."""
        if self.chance(0.5):
            return region.pointer, self.index(scope, region.count // width, level)
        return op.advance(region.pointer, self.index(scope, region.count - width + 1, level)), op.constant(INT, 0)

    def part_type(self, region: Region) -> Type | None:
        """A narrower type as which to access the region, now and then."""
        type = region.type
        narrower = [part for part in (UCHAR, USHORT, UINT) if part.bits < type.bits]
        return self.pick(narrower) if narrower and not type.is_float and type.width == 1 and self.chance(0.2) else None

    def read(self, scope: Scope, region: Region, level: Level) -> Expression:
        pointer, count = region.pointer, region.count
        width = self.pick((2, 3, 4, 8))
        if region.use == "own":
            value = op.load(pointer, self.own_index(scope, region))
        elif part := self.part_type(region):
            value = op.load_part(pointer, self.index(scope, count * region.type.bits // part.bits, level), part)
        elif self.has("vectors") and region.type.width == 1 and count >= width and self.chance(0.25):
            value = op.vload(*self.vector_place(scope, region, width, level), width)
        else:
            index = self.any_index(scope, level)
            if not index.within(0, count - 1) and count > 16 and self.chance(0.4):
                value = op.choose(self.in_bounds(index, count), op.load(pointer, index), self.constant(region.type))
            else:
                value = op.load(pointer, self.bounded(index, count))
        return replace(value, level=max(value.level, region.level))

    def coerce(self, value: Expression, type: Type) -> Expression:
        """Any number as any other type."""
        if value.type.width != type.width:
            if value.type.width > 1:
                value = op.swizzle(value, self.random.choices(range(value.type.width), k=type.width))
            else:
                return op.splat(self.coerce(value, type.scalar), type.width)
        if type.is_float and not value.type.is_float and not value.within(*type.range):
            value = op.convert(value, self.pick((CHAR, UCHAR)).vector(type.width))
        if value.type.is_float and not type.is_float:
            value = op.convert(value, INT.vector(type.width))
        return op.convert(value, type)

    def leaf(self, scope: Scope, type: Type, level: Level) -> Expression:
        known = [value for value in scope.variables + scope.arguments if value.level <= level]
        fitting = [value for value in known if value.type == type]
        return self.one_of(
            (5 * bool(fitting), lambda: self.pick(fitting)),
            (3, lambda: self.coerce(self.pick(known), type)),
            (2, lambda: self.coerce(self.position(scope, level), type)),
            (1.5, lambda: self.constant(type)),
        )

    def value(self, scope: Scope, type: Type, level: Level = Level.ITEM, depth: int = 2) -> Expression:
        if depth == 0 or self.chance(0.15):
            return self.leaf(scope, type, level)

        def operand(of: Type = type) -> Expression:
            return self.value(scope, of, level, depth - 1)

        def float_function() -> Expression:
            count, c, python = self.pick(op.FLOAT_FUNCTIONS)
            return op.each(type, c, python, *(op.storable(operand()) for _ in range(count)))

        def integer_function() -> Expression:
            name = self.pick(list(op.INTEGER_FUNCTIONS))
            return op.integer_function(name, *(operand() for _ in range(op.INTEGER_FUNCTIONS[name][0])))

        def reinterpreted() -> Expression:
            size = type.bits * type.width
            sources = [other.vector(size // other.bits) for other in INTEGERS if size // other.bits in (1, 2, 4, 8, 16)]
            return op.reinterpret(operand(self.pick(sources)), type)

        regions = [region for region in scope.regions_for("read", "private", "own") if region.level <= level]
        integer, vector, built_ins = not type.is_float, type.width > 1, self.has("built-ins")
        return self.one_of(
            (6, lambda: op.binary(self.pick(("+", "+", "-", "*")), operand(), operand())),
            (3 * integer, lambda: op.binary(self.pick(("^", "^", "&", "|", "<<", ">>")), operand(), operand())),
            (1.2 * (integer and not vector), lambda: self.division(scope, operand(), level)),
            (0.5 * integer, lambda: op.with_constant(self.pick(("/", "%")), operand(), self.random.randint(1, 20))),
            (4 * bool(regions), lambda: self.coerce(self.read(scope, self.pick(regions), level), type)),
            (1.5, lambda: self.coerce(operand(self.pick(self.types)), type)),
            (1.5, lambda: self.coerce(self.any_index(scope, level), type)),
            (1, lambda: op.choose(self.condition(scope, level, depth - 1), operand(), operand())),
            (0.15, lambda: self.coerce(self.query_of_any_dimension(scope, level), type)),
            (0.4, lambda: self.coerce(self.condition(scope, level, depth - 1), type)),
            (2 * built_ins, integer_function if integer else float_function),
            (0.4 * (built_ins and integer), lambda: op.saturate(operand(self.pick(INTEGERS).vector(type.width)), type)),
            (
                1.5 * (vector and type.width < 8),
                lambda: op.assemble(*(operand(type.scalar) for _ in range(type.width))),
            ),
            (1 * vector, lambda: op.choose_components(self.pick(COMPARISONS), *(operand() for _ in range(4)))),
            (1 * vector, lambda: op.swizzle(operand(), self.random.choices(range(type.width), k=type.width))),
            (0.6 * (self.has("vectors") and integer and type.width != 3), reinterpreted),
        )

    def query_of_any_dimension(self, scope: Scope, level: Level) -> Expression:
        """The dimension is only known at run time, and may be one that the launch lacks."""
        name = self.pick([name for (name, d), query in self.queries.items() if d == 0 and query.level <= level])
        dimension = op.convert(self.index(scope, 3, level), UINT)
        value = op.make(ULONG, f"(ulong)get_{name}({{0}})", f"item.{name}[{{0}}]", dimension)
        return replace(value, level=max(value.level, self.queries[name, 0].level))

    def division(self, scope: Scope, dividend: Expression, level: Level) -> Expression:
        """Work-items that skip it often hold a divisor of 0, or of -1 beside the lowest dividend."""
        type = dividend.type
        divisor = op.with_constant("&", self.leaf(scope, type, level), self.pick((1, 3, 7, 127)))
        if type.is_signed and self.chance(0.4):
            divisor = op.with_constant("-", divisor, 1)
            dividend = op.choose(
                op.compare("<", divisor, op.constant(type, 0)), op.constant(type, type.range[0]), dividend
            )
        quotient = op.binary(self.pick(("/", "%")), dividend, divisor)
        return op.choose(op.compare(">", divisor, op.constant(type, 0)), quotient, self.constant(type))

    def condition(self, scope: Scope, level: Level, depth: int = 1) -> Expression:
        def bound() -> Expression:
            value = self.one_of((3, lambda: self.position(scope, level)), (2, lambda: self.affine(scope, level)))
            value = op.convert(value, self.pick((value.type, INT, UINT)))
            low = max(value.low, -(2**31)) if value.high - value.low < 1000 else 0
            limit = self.uniform(scope, low, min(value.high, low + 300), value.type)
            return op.compare(self.pick(COMPARISONS), *self.random.sample([value, limit], 2))

        def bit() -> Expression:
            value = op.with_constant("&", self.value(scope, INT, level, depth), self.pick((1, 1, 2, 3, 4, 7, 8, 16)))
            return op.compare(self.pick(("==", "!=")), value, op.constant(INT, 0))

        def comparison() -> Expression:
            type = self.pick(self.types).scalar
            return op.compare(self.pick(COMPARISONS[:5]), *(self.value(scope, type, level, depth) for _ in range(2)))

        def both() -> Expression:
            levels = self.random.sample([level, Level(self.random.randint(0, level))], 2)
            return op.logical(self.pick(("&&", "||")), *(self.condition(scope, part, depth - 1) for part in levels))

        def secretly_uniform() -> Expression:
            zero = op.binary("/", self.queries["local_id", 0], self.queries["local_size", 0])
            return op.compare("!=", self.condition(scope, level, 0), replace(zero, level=Level.GROUP))

        return self.one_of(
            (4, bound),
            (3, bit),
            (2, comparison),
            (1.5 * (depth > 0), both),
            (1.5 * (depth > 0 and level == Level.GROUP and self.has("barriers")), secretly_uniform),
        )
