"""Random statements: assignments, memory accesses and control flow.

A scope's level says which work-items run it together. A construct takes a level at or above its scope's, and a
jump to it is allowed only from scopes at or below that level, so that barriers stay legal.
"""

import functools
import itertools
from dataclasses import replace
from random import Random

from . import operations as op
from .expressions import INDEX_TYPES, Expressions, Region, Scope
from .tree import (
    INT,
    SHORT,
    UCHAR,
    UINT,
    ULONG,
    Arm,
    Body,
    Expression,
    If,
    Jump,
    Label,
    Launch,
    Level,
    Loop,
    Switch,
    Type,
)

MOST_TRIPS = 40
MOST_DEPTH = 4
CHECKSUM = op.variable("sum", UINT, Level.ITEM)


class Statements(Expressions):
    def __init__(self, random: Random, features: set[str], launch: Launch) -> None:
        super().__init__(random, features, launch)
        self.numbers = itertools.count()
        self.budget = self.pick((1, 2, 4) if self.has("plain") else (4, 8, 12, 18, 25, 35))
        # Of the function being written. All are declared at its top, where no goto can pass them.
        self.declarations: list[Expression] = []
        self.fuel: dict[str, Expression] = {}  # by label: what a jump back to it uses up

    def statement(self, scope: Scope) -> Body:
        raise NotImplementedError

    def ending(self, scope: Scope) -> Body:
        """Hands over the function's result and returns."""
        raise NotImplementedError

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self.numbers)}"

    def new_counter(self, type: Type, level: Level, low: int, high: int) -> Expression:
        counter = op.variable(self.name("i"), type, level, (low, high))
        self.declarations.append(op.declare(counter, op.constant(type, low)))
        return counter

    def block(self, scope: Scope, most: int = 3) -> Body:
        inner = replace(scope, depth=scope.depth + 1)
        return tuple(part for _ in range(self.random.randint(1, most)) for part in self.statement(inner))

    def some_level(self) -> Level:
        together = self.features & {"barriers", "collectives", "sub-groups"}
        return self.random.choices(list(Level), (4 if together else 2, 2 * self.has("sub-groups"), 4))[0]

    def observe(self, value: Expression) -> Body:
        """Folds the value into the function's checksum."""
        if value.type.width > 1:
            places = self.random.sample(range(value.type.width), min(value.type.width, 4))
            return tuple(part for place in places for part in self.observe(op.swizzle(value, [place])))
        if value.type.bits == 64 and not value.type.is_float:
            value = op.binary("^", value, op.with_constant(">>", value, 32))
        return (op.assign(CHECKSUM, op.binary("+", op.with_constant("*", CHECKSUM, 31), self.coerce(value, UINT))),)

    def keep(self, scope: Scope, value: Expression) -> Body:
        """Makes a value with side effects matter, evaluating it once."""
        targets = [target for target in scope.variables if target.level >= max(scope.level, value.level)]
        target = self.pick(targets)
        holder = op.variable(self.name("t"), value.type, value.level)
        self.declarations.append(op.declare(holder, op.constant(value.type, 0)))
        return (op.assign(holder, value), op.assign(target, self.coerce(holder, target.type)), *self.observe(holder))

    def assignment(self, scope: Scope) -> Body:
        target = self.pick([target for target in scope.variables if target.level >= scope.level])
        type, level = target.type, target.level
        if type.width > 1 and self.chance(0.3):
            return (
                op.assign_component(target, self.random.randrange(type.width), self.value(scope, type.scalar, level)),
            )
        value = self.one_of(
            (4, lambda: self.value(scope, type, level, self.pick((1, 2, 2, 3)))),
            (3, lambda: op.binary(self.pick(("+", "+", "-")), target, self.value(scope, type, level))),
            # Uniform and linear values that meet at a join, or leave a loop, test the analysis of shapes.
            (2, lambda: self.value(scope, type, Level.GROUP, 1)),
            (2, lambda: op.binary("+", target, self.value(scope, type, Level.GROUP, 0))),
            (1.5, lambda: self.coerce(self.affine(scope, level), type)),
        )
        return (op.assign(target, value),)

    def write(self, scope: Scope) -> Body:
        region = self.pick(scope.regions_for("private", "own"))
        pointer, type = region.pointer, region.type
        width = self.pick((2, 3, 4, 8))
        with_vstore = self.has("vectors") and type.width == 1 and self.chance(0.4)
        if region.use == "own":
            if with_vstore and region.pitch == 1 and region.slots in (2, 3, 4) and region.first:
                value = self.value(scope, type.vector(region.slots))
                return (op.vstore(op.advance(pointer, region.first), op.constant(INT, 0), value),)
            index = self.own_index(scope, region)
        elif part := self.part_type(region):
            index = self.index(scope, region.count * type.bits // part.bits)
            return (op.store_part(pointer, index, self.value(scope, part)),)
        elif with_vstore and region.count >= width:
            value = self.value(scope, type.vector(width))
            return (op.vstore(*self.vector_place(scope, region, width, Level.ITEM), value),)
        else:
            index = self.index(scope, region.count, self.some_level())
        if type.width > 1 and self.chance(0.3):
            return (
                op.store_component(pointer, index, self.random.randrange(type.width), self.value(scope, type.scalar)),
            )
        value = self.value(scope, type, self.pick((Level.ITEM, self.some_level())))
        return (
            op.store(pointer, index, op.binary("+", op.load(pointer, index), value) if self.chance(0.3) else value),
        )

    def place_in(self, scope: Scope, cursor: Expression, reach: int) -> Expression:
        """A value for a pointer variable."""
        named = {other.uses for other, _ in scope.cursors}
        regions = [region for region in scope.regions_for("read", "private") if region.pointer.uses not in named]
        region = self.pick([r for r in regions if r.pointer.type == cursor.type and r.count >= reach])
        return op.advance(region.pointer, self.index(scope, region.count - reach + 1, self.some_level()))

    def move_cursor(self, scope: Scope) -> Body:
        cursor, reach = self.pick(scope.cursors)
        place = self.place_in(scope, cursor, reach)
        if self.chance(0.4):
            place = op.choose(self.condition(scope, self.some_level()), place, self.place_in(scope, cursor, reach))
        return (op.assign(cursor, place),)

    def branch(self, scope: Scope) -> Body:
        condition = self.condition(scope, self.some_level())
        inner = replace(scope, level=max(scope.level, condition.level))
        return (If(condition, self.block(inner), self.block(inner) if self.chance(0.45) else ()),)

    def exit(self, scope: Scope) -> Body:
        """A conditional break, continue, goto or return."""
        target, level = self.pick(self.open_exits(scope))
        condition = self.condition(scope, level if self.chance(0.8) else Level.GROUP)
        before = self.assignment(replace(scope, level=level)) if self.chance(0.4) else ()
        if target == "return":
            # Rarely true, or little of the function would run.
            condition = op.logical("&&", condition, self.condition(scope, level, 0)) if self.chance(0.6) else condition
            return (If(condition, (*before, *self.ending(scope))),)
        if fuel := self.fuel.get(target):
            condition = op.logical("&&", op.compare(">", fuel, op.constant(INT, 0)), condition)
            before += (op.assign(fuel, op.with_constant("-", fuel, 1)),)
        return (If(condition, (*before, Jump(target) if target in ("break", "continue") else Jump("goto", target))),)

    def open_exits(self, scope: Scope) -> list[tuple[str, Level]]:
        return [(target, level) for target, level in dict(scope.exits).items() if scope.level <= level]

    def loop_scope(self, scope: Scope, level: Level, trips: int, counter: Expression) -> Scope:
        exits = (*scope.exits, ("break", level), ("continue", level))
        return replace(scope, level=level, exits=exits, trips=scope.trips * trips, counters=(*scope.counters, counter))

    def loop(self, scope: Scope) -> Body:
        own_level = self.some_level()
        level = max(scope.level, own_level)
        trips = self.random.randint(2, min(9, MOST_TRIPS // scope.trips))
        stride = self.pick((1, 1, 1, 2, 3))
        type = self.pick((*INDEX_TYPES, UCHAR, SHORT))
        limit = op.convert(self.index(scope, trips * stride + 1, self.pick((own_level, Level.GROUP))), type)
        if self.chance(0.4):
            limit = self.uniform(scope, trips * stride // 2, trips * stride, type)
        first = op.convert(self.index(scope, self.pick((1, 1, 3)), own_level), type)
        counter = self.new_counter(type, level, 0, (trips + 1) * stride + 2)
        tests_last = self.chance(0.25)
        if self.chance(0.2) and not tests_last:
            start, step = op.assign(counter, limit), op.with_constant("-", counter, stride)
            condition = op.compare(">=", counter, op.constant(type, stride))
        else:
            start, step = op.assign(counter, first), op.with_constant("+", counter, stride)
            condition = op.compare("<", counter, limit)
        inner = self.loop_scope(scope, level, trips, counter)
        if self.chance(0.2):
            condition = op.logical("&&", condition, self.condition(inner, level))
        # The limit is read anew in each round and the body may change it, but never past the counter's range.
        loop = Loop(start, condition, op.assign(counter, step), self.block(inner, 4), tests_last)
        return (loop, *self.keep(scope, counter)) if self.chance(0.4) else (loop,)

    def long_inputs(self, scope: Scope) -> list[Region]:
        return [region for region in scope.regions_for("read") if region.count > 2 * self.launch.items]

    def accumulate(self, scope: Scope) -> Body:
        """A sum of products over rows and columns, as in a matrix product or a filter."""
        trips = self.random.randint(2, min(12, MOST_TRIPS // scope.trips))
        type = self.pick(INDEX_TYPES)
        counter = self.new_counter(type, scope.level, 0, trips)
        step = replace(counter, high=trips - 1)
        total = self.pick([target for target in scope.variables if target.level == Level.ITEM])

        def factor() -> Expression:
            region, dimension = self.pick(self.long_inputs(scope)), self.random.randrange(len(self.launch.offset))
            place = op.convert(self.pick((*scope.ids, *[self.queries["global_id", dimension]] * 2)), type)
            pitch = self.uniform(scope, 1, 64, type)
            index = self.one_of(
                (2, lambda: op.binary("+", op.binary("*", step, pitch), place)),
                (2, lambda: op.binary("+", op.binary("*", place, pitch), step)),
                (1, lambda: op.binary("+", place, step)),
                (1, lambda: step),
            )
            return self.coerce(op.load(region.pointer, self.bounded(index, region.count)), total.type)

        add = op.assign(total, op.binary("+", total, op.binary("*", factor(), factor())))
        condition = op.compare("<", counter, self.uniform(scope, trips // 2, trips, type))
        first, next = op.constant(type, 0), op.with_constant("+", counter, 1)
        return (Loop(op.assign(counter, first), condition, op.assign(counter, next), (add,)), *self.observe(total))

    def mix(self, scope: Scope) -> Body:
        """Rounds of arithmetic on two wide vectors, as in a hash: more independent chains than there are registers."""
        type = self.pick((UINT, UINT, ULONG)).vector(self.pick((8, 16)))
        left, right = (op.variable(self.name("t"), type, Level.ITEM) for _ in range(2))
        self.declarations += [op.declare(holder, op.constant(type, 0)) for holder in (left, right)]
        parts = [self.coerce(self.pick(scope.variables), type.scalar) for _ in range(3)]
        spread = op.assemble(*(op.with_constant("+", self.pick(parts), place) for place in range(type.width)))
        body = [op.assign(left, spread), op.assign(right, self.value(scope, type, depth=1))]
        for _ in range(self.random.randint(4, 7)):
            product = op.binary(self.pick(("*", "+")), left, right)
            body.append(op.assign(left, op.binary(self.pick(("^", "-")), product, self.pick((right, left, right)))))
            left, right = right, left
        components = (op.swizzle(right, [place]) for place in range(type.width))
        return (*body, *self.observe(functools.reduce(functools.partial(op.binary, "^"), components)))

    def grid_stride(self, scope: Scope) -> Body:
        """All work-items walk an input together, by an index or by a pointer."""
        region = self.pick(self.long_inputs(scope))
        type = self.pick(INDEX_TYPES)
        first, size = op.convert(scope.ids[0], type), self.launch.items
        stride = op.constant(type, size)
        if len(self.launch.global_size) == 1:
            stride = op.convert(self.queries["global_size", 0], type)
        trips = min(self.random.randint(2, 8), MOST_TRIPS // scope.trips)
        end = self.random.randint(size // 2 + 1, min(trips * size, region.count - size))
        hidden = scope.arguments[0]
        limit = op.binary("+", op.constant(type, max(end - hidden.high, 0)), hidden)
        counter = self.new_counter(type, Level.ITEM, 0, limit.high + size)
        inside = replace(counter, high=limit.high - 1)
        inner = self.loop_scope(scope, Level.ITEM, trips, inside)
        before: Body = ()
        if self.has("pointers") and self.chance(0.5):
            walker = op.variable(self.name("p"), region.pointer.type, Level.ITEM)
            self.declarations.append(op.declare(walker, region.pointer))
            before = (op.assign(walker, op.advance(region.pointer, first)),)
            body = (*self.observe(op.load(walker, op.constant(INT, 0))), op.assign(walker, op.advance(walker, stride)))
        else:
            body = self.observe(op.load(region.pointer, inside))
        for stream in scope.regions_for("stream"):
            if inside.high < stream.count and self.chance(0.7):
                value = op.binary("+", op.load(stream.pointer, inside), self.value(inner, stream.type, depth=1))
                body += (op.store(stream.pointer, inside, value),)
        body += self.block(inner, 2) if self.chance(0.5) else ()
        step = op.assign(counter, op.binary("+", counter, stride))
        return (*before, Loop(op.assign(counter, first), op.compare("<", counter, limit), step, body))

    def switch(self, scope: Scope) -> Body:
        count = self.random.randint(2, 8)
        selector = self.index(scope, count, self.some_level())
        level = max(scope.level, selector.level, self.pick((Level.GROUP, self.some_level())))
        inner = replace(scope, level=level, exits=(*scope.exits, ("break", level)))
        values = self.random.sample([None, *range(count)], min(count, self.random.randint(2, 5)))
        arms = [Arm(value, self.block(inner, 2) + (Jump("break"),) * self.chance(0.7)) for value in values]
        return (Switch(selector, tuple(arms)),)

    def skip_ahead(self, scope: Scope) -> Body:
        label, level = self.name("done"), max(scope.level, self.some_level())
        inner = replace(scope, level=level, exits=(*scope.exits, (label, level)))
        return (*self.block(inner), *self.exit(inner), *self.block(inner), Label(label))

    def maze(self, scope: Scope) -> Body:
        """Labelled parts that are entered at several places and jump to each other: mostly an irreducible loop."""
        level = max(scope.level, self.some_level())
        trips = self.random.randint(2, min(5, MOST_TRIPS // scope.trips))
        fuel = self.new_counter(INT, level, 0, trips)
        labels = [self.name("part") for _ in range(self.random.randint(2, 3))]
        self.fuel |= dict.fromkeys(labels, fuel)
        exits = tuple((label, level) for label in labels)
        inner = replace(scope, level=level, exits=scope.exits + exits, trips=scope.trips * trips)
        body: Body = (
            op.assign(fuel, op.constant(INT, trips)),
            If(self.condition(scope, level), (Jump("goto", labels[-1]),)),
        )
        for place, label in enumerate(labels):
            back = replace(inner, exits=exits[: max(place, 1)] if place else exits)
            body += (Label(label), *self.block(inner, 2), *self.exit(back))
        return body + self.keep(scope, fuel)

    def checksum_of(self, scope: Scope, share: float) -> Body:
        """Folds in about that share of the variables and of the private memory."""
        values = [value for value in scope.variables if value is not CHECKSUM]
        for region in scope.regions_for("private"):
            values += [op.load(region.pointer, self.index(scope, region.count)) for _ in range(1 + (region.count > 2))]
        values += [op.convert(scope.counters[-1], ULONG)] if scope.counters else []
        return tuple(part for value in values if self.chance(share) for part in self.observe(value))
