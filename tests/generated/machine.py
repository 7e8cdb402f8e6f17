"""The plain evaluator. It runs one work-item at a time and refuses a program whose result OpenCL leaves open:
an access out of bounds, a data race, a signed overflow, an inexact float, or a barrier that not all reach.
"""

import itertools
import math
import operator
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .translate import translate
from .tree import RECORD_FIELDS, Argument, Launch, Level, Program, Type

SEVERAL = -1  # in place of a work-item's number


class Undefined(Exception):
    """The program has no one right result."""


def checked(value: int, low: int, high: int) -> int:
    if not low <= value <= high:
        raise Undefined("overflow")
    return value


def divide(left: int, right: int) -> int:
    if right == 0:
        raise Undefined("division by zero")
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


def remainder(left: int, right: int, highest: int) -> int:
    return left - checked(divide(left, right), -highest - 1, highest) * right


def rotate(value: int, count: int, bits: int) -> int:
    value %= 1 << bits
    return value << count % bits | value >> bits - count % bits


def bitselect(no: int, yes: int, mask: int) -> int:
    return no & ~mask | yes & mask


def pick(values: list[int], places: list[int]) -> list[int]:
    return [values[place] for place in places]


def wrap(value: int, bits: int, signed: bool) -> int:
    half = signed << bits - 1
    return (value + half) % (1 << bits) - half


def reinterpret(value: int | list[int], from_bits: int, bits: int, width: int, signed: bool) -> int | list[int]:
    parts = value if isinstance(value, list) else [value]
    whole = sum(part % (1 << from_bits) << i * from_bits for i, part in enumerate(parts))
    result = [wrap(whole >> i * bits, bits, signed) for i in range(width)]
    return result if width > 1 else result[0]


COMBINE: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "xchg": lambda _, new: new,
}


def lane_value(calls: list[list[int]], lane: int) -> int:
    return calls[checked(lane, 0, len(calls) - 1)][0]


def broadcast(calls: list[list[int]], _: int) -> int:
    if len({lane for _, lane in calls}) > 1:
        raise Undefined("a broadcast from several lanes")
    return lane_value(calls, calls[0][1])


# Each gives the result for one work-item, from its place and from the operands of all.
COLLECTIVES: dict[str, Callable[[list[list[int]], int], int]] = {
    "barrier": lambda calls, me: 0,
    "any": lambda calls, me: any(call[0] for call in calls),
    "all": lambda calls, me: all(call[0] for call in calls),
    "reduce_add": lambda calls, me: sum(call[0] for call in calls),
    "reduce_min": lambda calls, me: min(call[0] for call in calls),
    "reduce_max": lambda calls, me: max(call[0] for call in calls),
    "scan_inclusive_add": lambda calls, me: sum(call[0] for call in calls[: me + 1]),
    "scan_exclusive_add": lambda calls, me: sum(call[0] for call in calls[:me]),
    "scan_inclusive_max": lambda calls, me: max(call[0] for call in calls[: me + 1]),
    "broadcast": broadcast,
    "shuffle": lambda calls, me: lane_value(calls, calls[me][1]),
    # Only work-items whose second operand is true take part in these.
    "non_uniform_reduce_add": lambda calls, me: calls[me][1] and sum(value for value, on in calls if on),
    "non_uniform_scan_exclusive_add": lambda calls, me: calls[me][1] and sum(value for value, on in calls[:me] if on),
    "ballot": lambda calls, me: calls[me][1] and sum(1 << i for i, call in enumerate(calls) if all(call)),
}


class Memory:
    """Cells of one scalar type. Where work-items share and change them, each remembers its last accesses."""

    def __init__(self, type: Type, cells: list[Any], shared: bool) -> None:
        self.type, self.cells, self.shared = type, cells, shared
        self.reads: dict[int, tuple[int, int]] = {}  # epoch, work-item
        self.writes: dict[int, tuple[int, int, object]] = {}  # epoch, work-item, and what it commutes with


Pointer = tuple[Memory, int]
Request = tuple[int, int, str, list[int]]  # site, scope, collective, operands


def advance(pointer: Pointer, cells: int) -> Pointer:
    memory, start = pointer
    return memory, checked(start + cells, 0, len(memory.cells))


def new_private(type: Type, count: int, values: list[Any]) -> Pointer:
    cells = values if type.width == 1 else [part for value in values for part in value]
    return Memory(type, cells + [0] * (count * type.width - len(cells)), False), 0


def new_record() -> list[Pointer]:
    return [new_private(type, count, []) for _, type, count in RECORD_FIELDS]


def copy_record(target: list[Pointer], source: list[Pointer]) -> list[Pointer]:
    for (to, _), (origin, _) in zip(target, source, strict=True):
        to.cells[:] = origin.cells
    return target


@dataclass
class Item:
    """What the work-item functions return, and where the work-item stands."""

    global_id: list[int]
    local_id: tuple[int, ...]
    group_id: tuple[int, ...]
    local_size: list[int]
    global_size: tuple[int, ...]
    global_offset: tuple[int, ...]
    num_groups: list[int]
    number: int = 0
    sub_group_id: int = 0
    sub_group_local_id: int = 0
    sub_group_size: int = 0
    num_sub_groups: int = 0

    @property
    def local_linear_id(self) -> int:
        return self.number

    @property
    def global_linear_id(self) -> int:
        x, y, z = (place - offset for place, offset in zip(self.global_id, self.global_offset, strict=True))
        return (z * self.global_size[1] + y) * self.global_size[0] + x


def points(size: tuple[int, ...] | list[int]) -> Iterator[tuple[int, ...]]:
    return (point[::-1] for point in itertools.product(*map(range, reversed(size))))


def groups(launch: Launch) -> Iterator[list[Item]]:
    whole, offset = (*launch.global_size, 1, 1)[:3], (*launch.offset, 0, 0)[:3]
    full = (*(launch.local_size or whole), 1, 1)[:3]
    counts = [-(-whole[d] // full[d]) for d in range(3)]
    for group in points(counts):
        size = [min(full[d], whole[d] - group[d] * full[d]) for d in range(3)]
        total = math.prod(size)
        lanes = launch.sub_group_size or total
        items = []
        for number, local in enumerate(points(size)):
            place = [offset[d] + group[d] * full[d] + local[d] for d in range(3)]
            sub_group, lane = divmod(number, lanes)
            sub_groups = (sub_group, lane, min(lanes, total - sub_group * lanes), -(-total // lanes))
            items.append(Item(place, local, group, size, whole, offset, counts, number, *sub_groups))
        yield items


class Machine:
    """Time is cut into epochs at each barrier and each new group. Only a barrier orders two accesses."""

    def __init__(self) -> None:
        self.epoch = self.first_epoch = self.item = 0
        self.locals: dict[str, Pointer] = {}

    def local(self, name: str, type: Type, count: int) -> Pointer:
        if name not in self.locals:
            self.locals[name] = Memory(type.pointer("local"), [None] * (count * type.width), True), 0
        return self.locals[name]

    def unordered(self, access: tuple[Any, ...] | None) -> bool:
        if access is None:
            return False
        return bool(access[0] < self.first_epoch or (access[0] == self.epoch and access[1] != self.item))

    def load(self, pointer: Pointer, index: int) -> int:
        memory, start = pointer
        cell = start + index
        if not 0 <= cell < len(memory.cells) or memory.cells[cell] is None:
            raise Undefined("a read out of bounds, or of nothing")
        if memory.shared:
            if self.unordered(memory.writes.get(cell)):
                raise Undefined("a read races with a write")
            last = memory.reads.get(cell)
            memory.reads[cell] = (last[0], SEVERAL) if last and self.unordered(last) else (self.epoch, self.item)
        value: int = memory.cells[cell]
        return value

    def store(self, pointer: Pointer, index: int, value: int, kind: object = None) -> None:
        """Unordered writes of one `kind` commute. Plain stores do where they store the same value."""
        memory, start = pointer
        cell = start + index
        if not 0 <= cell < len(memory.cells):
            raise Undefined("a write out of bounds")
        if memory.shared:
            kind = value if kind is None else kind
            last = memory.writes.get(cell)
            if self.unordered(memory.reads.get(cell)):
                raise Undefined("a write races with a read")
            if last and self.unordered(last):
                if last[2] != kind:
                    raise Undefined("two writes race")
                memory.writes[cell] = (last[0], SEVERAL, kind)
            else:
                mixed = last and last[2] != kind and (last[0] == self.epoch or memory.type.space == "global")
                memory.writes[cell] = (self.epoch, self.item, object() if mixed else kind)
        memory.cells[cell] = value

    def load_vector(self, pointer: Pointer, index: int, width: int) -> list[int]:
        return [self.load(pointer, index * width + i) for i in range(width)]

    def store_vector(self, pointer: Pointer, index: int, values: list[int]) -> None:
        for i, value in enumerate(values):
            self.store(pointer, index * len(values) + i, value)

    def load_part(self, pointer: Pointer, index: int, bits: int) -> int:
        cell, shift = divmod(index * bits, pointer[0].type.bits)
        return wrap(self.load(pointer, cell) >> shift, bits, False)

    def store_part(self, pointer: Pointer, index: int, bits: int, value: int) -> None:
        type = pointer[0].type
        cell, shift = divmod(index * bits, type.bits)
        merged = bitselect(self.load(pointer, cell), value << shift, (1 << bits) - 1 << shift)
        self.store(pointer, cell, wrap(merged, type.bits, type.is_signed))

    def atomic(self, name: str, pointer: Pointer, index: int, value: int, commutes: bool) -> int:
        memory, start = pointer
        old = memory.cells[checked(start + index, 0, len(memory.cells) - 1)] if commutes else self.load(pointer, index)
        if old is None:
            raise Undefined("an atomic on nothing")
        new = wrap(COMBINE[name](old, value), memory.type.bits, memory.type.is_signed)
        self.store(pointer, index, new, name.replace("sub", "add") if commutes else None)
        return old

    def run_group(self, items: list[Item], start: Callable[[Item], Generator[Request, Any, None]]) -> None:
        self.locals = {}
        self.epoch = self.first_epoch = self.epoch + 1
        threads = [start(item) for item in items]
        waiting: dict[int, Request] = {}

        def resume(number: int, result: int | None) -> None:
            self.item = number
            try:
                waiting[number] = threads[number].send(result)
            except StopIteration:
                waiting.pop(number, None)

        for item in items:
            resume(item.number, None)
        while waiting:
            members = list(waiting)
            first = next((number for number in members if waiting[number][1] == Level.SUB_GROUP), None)
            if first is not None:
                members = [item.number for item in items if item.sub_group_id == items[first].sub_group_id]
            site, _, name, _ = waiting[members[0] if first is None else first]
            # As real kernels do, work-items may return before a barrier. Other collectives need them all.
            missing = first is None and name != "barrier" and len(members) < len(items)
            if missing or any(number not in waiting or waiting[number][0] != site for number in members):
                raise Undefined("not all work-items reach a collective call")
            self.epoch += name == "barrier"
            calls = [waiting[number][3] for number in members]
            for place, number in enumerate(members):
                resume(number, COLLECTIVES[name](calls, place))


def initial_contents(argument: Argument) -> NDArray[Any]:
    """Small values, with zeros among them, and some from the type's whole range."""
    type, size = argument.type, argument.count * argument.type.width
    dtype = np.dtype(f"{'f' if type.is_float else 'i' if type.is_signed else 'u'}{type.bits // 8}")
    if not argument.value:
        return np.zeros(size, dtype)
    random = np.random.default_rng(argument.value)
    wide = random.integers(*type.range, size, dtype=np.int32 if type.is_float else dtype, endpoint=True).astype(dtype)
    return np.where(random.random(size) < 0.4, random.integers(0, 6, size).astype(dtype), wide)


def evaluate(program: Program) -> dict[str, NDArray[Any]]:
    """The final contents of each writable buffer."""
    machine = Machine()
    methods = ("local", "load", "store", "load_vector", "store_vector", "load_part", "store_part", "atomic")
    names = globals() | {name: getattr(machine, name) for name in methods}
    exec(translate(program), names)
    kernel = names[program.functions[-1].declares]

    buffers = [given for given in program.arguments if given.type.space in ("global", "constant") and not given.same_as]
    contents = {given.name: initial_contents(given) for given in buffers}
    memories = {}
    for given in buffers:
        array = contents[given.name]
        cells = (array.astype(int) if given.type.is_float else array).tolist()
        memories[given.name] = Memory(given.type, cells, given.writable)

    def value(given: Argument) -> object:
        if given.type.space == "local":
            return machine.local(given.name, given.type.pointee, given.count)
        return (memories[given.same_as or given.name], 0) if given.type.space else given.value

    for items in groups(program.launch):
        machine.run_group(items, lambda item: kernel(item, *map(value, program.arguments)))
    return {name: np.array(memory.cells, contents[name].dtype) for name, memory in memories.items() if memory.shared}
