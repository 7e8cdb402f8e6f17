"""Makes a whole program from a seed: the arguments, the kernel and its helper functions."""

import itertools
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from numpy.typing import NDArray

from . import operations as op
from .cooperation import ATOMIC_TYPES, COMMUTING_ATOMICS, Cooperation
from .expressions import INDEX_TYPES, Region, Scope
from .machine import Undefined, evaluate
from .plan import choose_features, choose_launch
from .statements import CHECKSUM, MOST_DEPTH, MOST_TRIPS
from .tree import (
    INT,
    RECORD,
    RECORD_FIELDS,
    UINT,
    VOID,
    Argument,
    Body,
    Expression,
    Function,
    If,
    Launch,
    Level,
    Program,
    Type,
)

OPENCL_C_3_FEATURES = {"non-uniform", "linear-ids", "c11-atomics", "sub-groups", "collectives"}


@dataclass(frozen=True)
class Helper:
    function: Function
    level: Level  # of the scopes that may call it
    regions: tuple[Region, ...]  # passed on as they are
    values: tuple[Expression, ...]  # its other parameters
    trips: int


def fields_of(record: Expression) -> tuple[Region, ...]:
    return tuple(Region(op.field(record, i), count, "private") for i, (_, _, count) in enumerate(RECORD_FIELDS))[::2]


class Generator(Cooperation):
    def __init__(self, random: Random, features: set[str], launch: Launch) -> None:
        super().__init__(random, features, launch)
        self.helpers: list[Helper] = []
        self.arguments: list[Argument] = []
        self.parameters: list[Expression] = []
        self.id_type = self.pick(INDEX_TYPES)
        self.result: Region | Type = VOID  # where the kernel puts its checksum, or what a helper returns
        self.call_depth = 0

    def statement(self, scope: Scope) -> Body:
        self.budget -= 1
        nests = self.budget > 0 and scope.depth <= MOST_DEPTH
        loops = nests and 2 * scope.trips <= MOST_TRIPS
        whole_group = scope.level == Level.GROUP
        barriers = whole_group and self.has("barriers")
        boards = nests and barriers and bool(self.boards(scope))
        contended = scope.regions_for(*COMMUTING_ATOMICS, "ticket", "flag")
        owned = [region for region in scope.regions_for("own") if region.type in ATOMIC_TYPES]
        long_inputs = bool(self.long_inputs(scope))
        regular = 8 if self.has("plain") else 1
        return self.one_of(
            (5, lambda: self.assignment(scope)),
            (2, lambda: self.observe(self.value(scope, self.pick(self.types).scalar))),
            (4 * bool(scope.regions_for("private", "own")), lambda: self.write(scope)),
            (1.5 * bool(scope.cursors), lambda: self.move_cursor(scope)),
            (0.7 * (len(scope.records) > 1), lambda: (op.copy_record(*self.random.sample(scope.records, 2)),)),
            (1.2 * min(len(self.open_exits(scope)), 3), lambda: self.exit(scope)),
            (5 * nests, lambda: self.branch(scope)),
            (4 * loops, lambda: self.loop(scope)),
            (0.8 * regular * (loops and long_inputs), lambda: self.grid_stride(scope)),
            (0.8 * regular * (loops and long_inputs), lambda: self.accumulate(scope)),
            (0.4 * (self.has("vectors") and scope.trips < 4), lambda: self.mix(scope)),
            (1.5 * (nests and self.has("switch")), lambda: self.switch(scope)),
            (1 * (nests and self.has("goto")), lambda: self.skip_ahead(scope)),
            (1.5 * (loops and self.has("goto")), lambda: self.maze(scope)),
            (2.5 * (nests and self.has("helpers") and self.call_depth < 2), lambda: self.call(scope)),
            (4 * barriers, lambda: (self.barrier(),)),
            (0.7 * (barriers and loops), lambda: self.uneven_loop(scope)),
            (3 * boards, lambda: self.exchange(scope)),
            (2 * boards, lambda: self.repurpose(scope)),
            (1.2 * (boards and scope.trips < 6), lambda: self.tree_reduction(scope)),
            (2.5 * bool(contended), lambda: self.contended(scope, self.pick(contended))),
            (1 * (self.has("atomics") and bool(owned)), lambda: self.own_atomic(scope, self.pick(owned))),
            (4 * (whole_group and self.has("collectives")), lambda: self.collective(scope, Level.GROUP)),
            (
                6 * (scope.level < Level.ITEM and self.has("sub-groups")),
                lambda: self.collective(scope, Level.SUB_GROUP),
            ),
        )

    def ending(self, scope: Scope, share: float = 0.2) -> Body:
        folded = self.checksum_of(scope, share)
        if isinstance(self.result, Region):
            return (*folded, self.report(scope, self.result), op.leave())
        value = op.binary("+", self.coerce(CHECKSUM, self.result), self.value(scope, self.result, depth=1))
        return (*folded, op.leave(value))

    def declare_ids(self, scope: Scope) -> Scope:
        ids = []
        for kind, items in (("global", self.launch.items), ("local", self.launch.group_items))[
            : 1 + self.has("groups")
        ]:
            ids.append(op.variable(f"{kind[0]}id", self.id_type, Level.ITEM, (0, items - 1)))
            order = list(range(len(self.launch.global_size)))
            self.declarations.append(op.declare(ids[-1], self.linear_id(kind, self.id_type, order)))
        self.declarations.append(op.declare(CHECKSUM, op.constant(UINT, 1)))
        return replace(scope, ids=tuple(ids), variables=(*scope.variables, CHECKSUM))

    def declare_variables(self, scope: Scope, most: int) -> Scope:
        """Adds scalars and vectors of every shape, private arrays, structs and pointers."""
        visible = replace(scope, regions=tuple(scope.regions_for("read")))
        for _ in range(self.random.randint(2, most)):
            level = max(self.pick((self.some_level(), Level.ITEM)), scope.level)
            target = op.variable(self.name("v"), self.pick(self.types), level)
            value = self.value(visible, target.type, level)
            if self.chance(0.4):
                value = self.coerce(self.affine(visible, self.pick((level, Level.GROUP))), target.type)
            self.declarations.append(op.declare(target, value))
            scope = replace(scope, variables=(*scope.variables, target))
        array_type = self.pick(self.types)
        for _ in range(self.random.randint(1, 2) * self.has("private")):
            array_type = self.pick((array_type, self.pick(self.types)))
            array = op.variable(self.name("a"), array_type.pointer("private"), Level.GROUP)
            count = self.pick((2, 3, 4, 5, 8, 16, 37))
            values = [self.value(visible, array_type, depth=1) for _ in range(self.random.randint(1, min(count, 4)))]
            self.declarations.append(op.declare_private(array, count, values))
            scope = replace(scope, regions=(*scope.regions, Region(array, count, "private")))
        for _ in range(self.random.randint(1, 2) * self.has("structs") * (not scope.records)):
            record = op.variable(self.name("r"), RECORD, Level.ITEM)
            self.declarations.append(op.declare_record(record))
            scope = replace(scope, records=(*scope.records, record), regions=scope.regions + fields_of(record))
        stable = [r for r in scope.regions_for("read", "private") if r.pointer.type.space != "local" and r.pointer.uses]
        if self.has("pointers") and stable:
            region = self.pick(stable)
            cursor, reach = op.variable(self.name("p"), region.pointer.type, Level.ITEM), (region.count + 1) // 2
            self.declarations.append(op.declare(cursor, region.pointer))
            moving = Region(cursor, reach, region.use)
            scope = replace(scope, regions=(*scope.regions, moving), cursors=((cursor, reach),))
        return scope

    def new_helper(self, scope: Scope) -> Helper:
        named = [region for region in scope.regions if region.pointer.uses and region.use != "closed"]
        regions = tuple(region for region in named if self.chance(0.8 if region.use == "private" else 0.4))
        values = [
            op.variable(self.name("x"), self.pick(self.types), self.some_level()) for _ in range(self.pick((1, 2, 3)))
        ]
        level = max(scope.level, self.pick((Level.GROUP, self.some_level())))
        inner = Scope(level, scope.arguments, variables=tuple(values), regions=regions, depth=2, trips=scope.trips)
        for _ in range(self.random.randint(1, 2) * bool(scope.records)):
            values.append(op.variable(self.name("r"), self.pick((RECORD, RECORD.pointer("private"))), Level.ITEM))
            record = op.pointed_at(values[-1]) if values[-1].type.space else values[-1]
            inner = replace(inner, records=(*inner.records, record), regions=inner.regions + fields_of(record))

        outer = self.declarations, self.result
        self.declarations, self.result = [], self.pick(self.types)
        self.call_depth += 1
        inner = replace(self.declare_variables(self.declare_ids(inner), 3), exits=(("return", level),))
        body = self.block(inner, 4) + self.ending(inner, 0.6)
        parameters = [op.parameter(value) for value in (*scope.arguments, *(r.pointer for r in regions), *values)]
        qualifiers = self.pick(("__attribute__((noinline))", "__attribute__((noinline))", "static", ""))
        function = Function(self.name("f"), qualifiers, self.result, tuple(parameters), (*self.declarations, *body))
        self.call_depth -= 1
        self.declarations, self.result = outer
        self.helpers.append(Helper(function, level, regions, tuple(values), scope.trips))
        return self.helpers[-1]

    def call(self, scope: Scope) -> Body:
        def fits(helper: Helper) -> bool:
            has_records = scope.records or all(value.type.is_number for value in helper.values)
            has_regions = all(region in scope.regions for region in helper.regions)
            return bool(scope.level <= helper.level and scope.trips <= 2 * helper.trips and has_records and has_regions)

        def passed(parameter: Expression) -> Expression:
            if parameter.type.is_number:
                return op.storable(self.value(scope, parameter.type, parameter.level, 1))
            return (op.address_of if parameter.type.space else op.by_value)(self.pick(scope.records))

        known = [helper for helper in self.helpers if fits(helper)]
        helper = self.pick(known) if known and self.chance(0.6) else self.new_helper(scope)
        arguments = (*scope.arguments, *(region.pointer for region in helper.regions), *map(passed, helper.values))
        return self.keep(scope, op.call(helper.function.declares, helper.function.result, *arguments))

    def scalar_argument(self, type: Type, low: int, high: int) -> Expression:
        value = self.random.randint(low, high)
        argument = op.variable(self.name("n"), type, Level.GROUP, (value, value))
        self.arguments.append(Argument(argument.uses, type, value))
        self.parameters.append(op.parameter(argument))
        return argument

    def buffer(self, prefix: str, type: Type, count: int, use: str, space: str = "global", same_as: str = "") -> Region:
        pointer = op.variable(self.name(prefix), type.pointer(space), Level.GROUP)
        seed = 0 if use in ("or", "flag") else self.random.randrange(1, 2**30)
        self.arguments.append(Argument(pointer.uses, pointer.type, seed, count, use != "read", same_as))
        restrict = not self.has("aliasing") and self.chance(0.3)
        const = use == "read" and not self.features & {"pointers", "helpers"}
        self.parameters.append(op.parameter(pointer, const, restrict))
        return Region(pointer, count, use, Level.GROUP)

    def shared_memory(self, scope: Scope) -> list[Region]:
        """The inputs, the outputs, local memory and counters."""
        types = [type for type in self.types if type.width != 3]
        regions, type = [], self.pick(types)
        for _ in range(self.random.randint(1, 3)):
            type = self.pick((type, self.pick(types)))
            count = self.pick((self.launch.items, 256, 700, 2000, 2000, 65536 if type.width == 1 else 1000))
            regions.append(
                self.buffer("in", type, count, "read", "constant" if count < 300 and self.chance(0.3) else "global")
            )
        for space, most in (("global", 3), ("local", 2 * self.has("barriers"))):
            for _ in range(self.random.randint(min(most, 1), most)):
                items = self.launch.items if space == "global" else self.launch.group_items
                slots, type = self.pick((1, 1, 1, 2, 3, 4, 5)), self.pick(types)
                count = slots * self.pick((items, items, items + 40, max(256, 1 << items.bit_length())))
                count = slots * items if space == "local" and count * type.width > 8 * items else count
                if space == "local" and count * type.width * type.bits > 8 * 12000:
                    type = UINT
                if space == "global" or self.chance(0.4):
                    region = self.buffer("out" if space == "global" else "board", type, count, "own", space)
                else:
                    region = Region(op.variable(self.name("board"), type.pointer(space), Level.GROUP), count, "own")
                    self.declarations.append(op.declare_local(region.pointer, count))
                regions.append(self.shared_out(scope, region, slots))
                if space == "global" and self.has("aliasing"):
                    twin = self.buffer("twin", type, count, "own", same_as=region.pointer.uses)
                    regions.append(replace(regions[-1], pointer=twin.pointer))
        if self.chance(0.3):
            regions.append(self.buffer("stream", self.pick(types), 8 * self.launch.items, "stream"))
        uses = [self.pick((*COMMUTING_ATOMICS, "ticket", "ticket")) for _ in range(2 * self.has("atomics"))]
        for use in uses + ["flag"] * self.chance(0.15):
            type = UINT if use == "ticket" else self.pick((INT, UINT, *ATOMIC_TYPES))
            regions.append(self.buffer("counts", type, self.pick((2, 6, 64)), use))
        return regions

    def program(self) -> Program:
        items = self.launch.items
        arguments = (
            self.scalar_argument(INT, 1, 5),
            self.scalar_argument(UINT, 2, 20),
            self.scalar_argument(self.pick(INDEX_TYPES), 0, self.launch.group_items),
            self.scalar_argument(self.pick(INDEX_TYPES), items * 2 // 3, items),
        )
        scope = self.declare_ids(Scope(Level.GROUP, arguments))
        self.result = replace(self.buffer("result", UINT, items, "own"), first=scope.ids[0])
        scope = self.declare_variables(replace(scope, regions=tuple(self.shared_memory(scope))), 7)

        together = self.features & {"barriers", "collectives", "sub-groups"}
        may_leave_alone = not together or self.has("return-before-barrier")
        scope = replace(scope, exits=(("return", Level.ITEM if may_leave_alone else Level.GROUP),) * self.chance(0.7))
        body: Body = tuple(self.fill(scope, board) for board in self.boards(scope))
        body += (self.barrier(),) if body else ()
        if may_leave_alone and self.chance(0.35):
            body += (If(op.compare(">=", scope.ids[0], arguments[3]), (op.leave(),)),)
        while self.budget > 0:
            body += self.statement(scope)
        body += tuple(
            part for board in self.boards(scope) for part in self.observe(self.read(scope, board, Level.ITEM))
        )
        body += self.ending(scope, 0.75)

        qualifiers = "kernel"
        if self.launch.sub_group_size:
            qualifiers += f" __attribute__((intel_reqd_sub_group_size({self.launch.sub_group_size})))"
        if self.launch.local_size and not self.has("non-uniform") and self.chance(0.12):
            qualifiers += f" __attribute__((reqd_work_group_size{(*self.launch.local_size, 1, 1)[:3]}))"
        kernel = Function("generated", qualifiers, VOID, tuple(self.parameters), (*self.declarations, *body))
        options = "-w" + " -cl-std=CL3.0" * bool(self.features & OPENCL_C_3_FEATURES or self.chance(0.2))
        options += " -cl-opt-disable" * self.has("unoptimised")
        return Program(
            (*(helper.function for helper in self.helpers), kernel), tuple(self.arguments), self.launch, options
        )


def draft(random: Random, without: frozenset[str]) -> Program:
    features = choose_features(random, without)
    return Generator(random, features, choose_launch(random, features)).program()


def generate(seed: int, without: frozenset[str] = frozenset()) -> tuple[Program, dict[str, NDArray[Any]]]:
    """The seed's program and its results. The few drafts that the evaluator refuses are passed over."""
    for attempt in itertools.count():
        program = draft(Random(f"{seed}.{attempt}"), without)
        try:
            return program, evaluate(program)
        except Undefined:
            continue
    raise AssertionError
