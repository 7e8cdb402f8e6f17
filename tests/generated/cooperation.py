"""Random statements by which work-items work together: barriers, shared memory, atomics and collective calls."""

from dataclasses import replace

from . import operations as op
from .expressions import INDEX_TYPES, Region, Scope
from .statements import CHECKSUM, MOST_TRIPS, Statements
from .tree import INT, LONG, UCHAR, UINT, ULONG, Body, Expression, If, Level, Loop

COMMUTING_ATOMICS = ("add", "add", "min", "max", "and", "or", "xor")
ATOMIC_TYPES = (INT, UINT, LONG, ULONG)
REDUCTIONS = ("reduce_add", "reduce_min", "reduce_max")
SCANS = ("scan_inclusive_add", "scan_exclusive_add", "scan_inclusive_max")


def with_region(scope: Scope, changed: Region) -> Scope:
    """The scope with another use of one region. No jump may leave it, as that would pass the closing barrier."""
    regions = tuple(changed if region.pointer == changed.pointer else region for region in scope.regions)
    return replace(scope, regions=regions, exits=tuple(exit for exit in scope.exits if exit[0] == "return"))


class Cooperation(Statements):
    def barrier(self) -> Expression:
        return op.barrier(next(self.numbers))

    def shared_out(self, scope: Scope, region: Region, slots: int) -> Region:
        """The region, dealt out to the work-items (of a group, for local memory) in some one-to-one way."""
        is_local = region.pointer.type.space == "local"
        place = scope.ids[is_local]
        items, type = place.high + 1, place.type
        if len(self.launch.global_size) > 1 and self.chance(0.25):
            order = self.random.sample(range(len(self.launch.global_size)), len(self.launch.global_size))
            place = replace(self.linear_id("local" if is_local else "global", type, order), low=0, high=items - 1)
        room, hidden = region.count // slots, self.pick(scope.arguments[:2])
        padded = 1 << (max(items - 1, hidden.high)).bit_length()
        place = self.one_of(
            (6, lambda: place),
            (1.5, lambda: op.binary("-", op.constant(type, items - 1), place)),
            (1.5 * (room >= items + hidden.high), lambda: op.binary("+", place, hidden)),
            (1.5 * (room >= padded), lambda: op.binary("^", place, hidden)),
            (1, lambda: op.with_constant("%", op.binary("+", place, hidden), items)),
            (1.5 * (room >= 256 >= items), lambda: op.convert(op.convert(op.binary("-", place, hidden), UCHAR), type)),
        )
        if slots > 1 and self.chance(0.6):
            return replace(
                region, use="own", level=Level.ITEM, first=op.with_constant("*", place, slots), slots=slots, pitch=1
            )
        return replace(region, use="own", level=Level.ITEM, first=place, slots=slots, pitch=room)

    def boards(self, scope: Scope) -> list[Region]:
        """Local memory that work-items now use each for itself."""
        return [region for region in scope.regions_for("own") if region.pointer.type.space == "local"]

    def fill(self, scope: Scope, region: Region) -> Loop:
        """The group gives every element of local memory a value."""
        counter = self.new_counter(INT, Level.ITEM, 0, region.count + self.launch.group_items)
        return Loop(
            op.assign(counter, op.convert(scope.ids[1], INT)),
            op.compare("<", counter, op.constant(INT, region.count)),
            op.assign(counter, op.binary("+", counter, self.group_size(INT))),
            (op.store(region.pointer, counter, self.coerce(op.with_constant("*", counter, 5), region.type)),),
        )

    def opened(self, scope: Scope, board: Region) -> Body:
        """Between two barriers, all read what all wrote."""
        readable = replace(board, use="read", level=Level.GROUP)
        inner = with_region(scope, readable)
        body = self.keep(inner, self.read(inner, readable, self.pick((Level.ITEM, self.some_level()))))
        return (self.barrier(), *body, *(self.block(inner, 2) if self.chance(0.5) else ()), self.barrier())

    def exchange(self, scope: Scope) -> Body:
        board = self.pick(self.boards(scope))
        write = op.store(board.pointer, self.own_index(scope, board), self.value(scope, board.type))
        return (write, *self.opened(scope, board))

    def repurpose(self, scope: Scope) -> Body:
        """Between two barriers, local memory is dealt out anew, or takes atomics, or one work-item has it all."""
        board = self.pick(self.boards(scope))
        if self.has("atomics") and board.type in ATOMIC_TYPES and self.chance(0.7):
            use = self.pick(COMMUTING_ATOMICS + ("ticket",) * (board.type == UINT and board.count > 1))
            counters = replace(board, use=use, count=self.pick((2, 8, board.count)) if board.count > 8 else board.count)
            inner = with_region(scope, counters)
            body = self.contended(inner, counters) + self.block(inner, 2)
        elif self.chance(0.5):
            inner = with_region(scope, self.shared_out(scope, board, board.slots))
            body = self.write(replace(inner, regions=tuple(self.boards(inner)))) + self.block(inner, 2)
        else:
            index = self.index(scope, board.count, Level.GROUP)
            chosen = op.compare("==", scope.ids[1], self.uniform(scope, 0, min(self.pick((0, 9)), scope.ids[1].high)))
            inner = with_region(scope, replace(board, use="closed"))
            body = (If(chosen, (op.store(board.pointer, index, self.value(inner, board.type)),)),)
        return (self.barrier(), *body, *self.opened(scope, board))

    def tree_reduction(self, scope: Scope) -> Body:
        """Sums by halving, or scans by doubling."""
        board = self.pick(self.boards(scope))
        type = self.pick(INDEX_TYPES)
        pointer, me, size = board.pointer, op.convert(scope.ids[1], type), self.group_size(type)
        half = 1 << max((self.launch.group_items - 1).bit_length() - 1, 0)
        step = self.new_counter(type, Level.GROUP, 0, 2 * half)
        inner = with_region(scope, replace(board, use="closed"))
        begin = (self.barrier(), op.store(pointer, me, self.value(inner, board.type)), self.barrier())
        if self.chance(0.6):
            other = op.binary("+", me, step)
            active = op.logical("&&", op.compare("<", me, step), op.compare("<", other, size))
            add = op.store(pointer, me, op.binary("+", op.load(pointer, me), op.load(pointer, other)))
            exact = size.low == 2 * half
            body: Body = (If(active.operands[0] if exact else active, (add,)), self.barrier())
            first = op.with_constant("/", size, 2) if exact else op.constant(type, half)
            more, halve = op.compare(">", step, op.constant(type, 0)), op.with_constant(">>", step, 1)
            loop = Loop(op.assign(step, first), more, op.assign(step, halve), body)
        else:
            held = op.variable(self.name("t"), board.type, Level.ITEM)
            zero = op.constant(board.type, 0)
            self.declarations.append(op.declare(held, zero))
            fetch = op.choose(op.compare(">=", me, step), op.load(pointer, op.binary("-", me, step)), zero)
            add = op.store(pointer, me, op.binary("+", op.load(pointer, me), held))
            body = (op.assign(held, fetch), self.barrier(), add, self.barrier())
            more, double = op.compare("<", step, size), op.with_constant("*", step, 2)
            loop = Loop(op.assign(step, op.constant(type, 1)), more, op.assign(step, double), body)
        result = op.load(pointer, self.pick((me, op.constant(INT, 0))))
        return (*begin, loop, *self.observe(result), self.barrier())

    def uneven_loop(self, scope: Scope) -> Body:
        """Trip counts differ, but all work-items take the first rounds together."""
        common = self.uniform(scope, 1, 3)
        counter = self.new_counter(INT, Level.ITEM, 0, 6)
        limit = op.binary("+", common, self.index(scope, 4))
        inner = replace(scope, exits=(), trips=min(scope.trips * 5, MOST_TRIPS), counters=(*scope.counters, counter))
        together = (*self.block(inner, 2), self.barrier())
        body = If(op.compare("<", counter, common), together, self.block(replace(inner, level=Level.ITEM), 2))
        start, step = op.assign(counter, op.constant(INT, 0)), op.assign(counter, op.with_constant("+", counter, 1))
        return (Loop(start, op.compare("<", counter, limit), step, (body,)),)

    def contended(self, scope: Scope, region: Region) -> Body:
        """An update that meets those of other work-items, with the same outcome in any order."""
        level = self.some_level()
        if region.use == "ticket":
            return (op.draw_ticket(region.pointer, self.index(scope, region.count // 2, level)),)
        index = self.index(scope, region.count, level)
        if region.use == "flag":
            return (
                If(self.condition(scope, Level.ITEM), (op.store(region.pointer, index, op.constant(region.type, 1)),)),
            )
        name = "sub" if region.use == "add" and self.chance(0.2) else region.use
        form = "loop" if name == "add" and region.type == UINT and self.chance(0.2) else self.atomic_form()
        return (op.atomic(name, region.pointer, index, self.value(scope, region.type, self.some_level()), form, False),)

    def atomic_form(self) -> str:
        return "c11" if self.has("c11-atomics") and self.chance(0.7) else "plain"

    def own_atomic(self, scope: Scope, region: Region) -> Body:
        """An atomic on the work-item's own element, whose result is therefore known."""
        name, value = self.pick((*COMMUTING_ATOMICS, "xchg")), self.value(scope, region.type)
        return self.keep(
            scope, op.atomic(name, region.pointer, self.own_index(scope, region), value, self.atomic_form(), True)
        )

    def collective(self, scope: Scope, among: Level) -> Body:
        prefix, site = "work_group" if among == Level.GROUP else "sub_group", next(self.numbers)
        extended = among == Level.SUB_GROUP and self.has("sub-group-extensions")
        names = [*REDUCTIONS, *SCANS, "any", "all"]
        names += ["broadcast"] * 2 * (among == Level.SUB_GROUP or len(self.launch.global_size) == 1)
        names += ["shuffle", "shuffle", "ballot", "non_uniform_reduce_add", "non_uniform_scan_exclusive_add"] * extended
        name = self.pick(names)
        type = self.pick((UINT, ULONG) if "add" in name else ATOMIC_TYPES)
        operands = [self.value(scope, type, self.pick((Level.ITEM, Level.ITEM, Level.GROUP)))]
        c = f"{prefix}_{name}({{0}})"
        if name in ("any", "all"):
            type, operands, c = INT, [self.condition(scope, Level.ITEM)], f"({c} != 0)"
        elif name in ("broadcast", "shuffle"):
            size = self.group_size(UINT) if among == Level.GROUP else self.queries["sub_group_size", None]
            lane = op.convert(self.affine(scope, among if name == "broadcast" else Level.ITEM), UINT)
            operands, c = [*operands, op.binary("%", lane, size)], f"{prefix}_{name}({{0}}, {{1}})"
        elif name == "ballot":
            type, operands = UINT, [self.condition(scope, Level.ITEM) for _ in range(2)]
            c = f"({{1}} ? {c}.x : 0u)"
        elif name.startswith("non_uniform"):
            operands, c = [*operands, self.condition(scope, Level.ITEM)], f"({{1}} ? {c} : 0)"
        level = among if name in (*REDUCTIONS, "any", "all", "broadcast") else Level.ITEM
        return self.keep(scope, replace(op.collective(type, c, site, among, name, *operands), level=level))

    def report(self, scope: Scope, result: Region) -> Expression:
        return op.store(result.pointer, self.own_index(scope, result), CHECKSUM)
