"""Constructors of expressions. Each writes an operation in OpenCL C and, in the terms of machine.py, in Python."""

from dataclasses import replace

from .tree import (
    EXACT_FLOAT_LIMIT,
    INT,
    LONG,
    RECORD,
    RECORD_FIELDS,
    UINT,
    ULONG,
    VOID,
    Expression,
    Level,
    Type,
)

Range = tuple[int, int]

# Built-ins whose operands and result have one type. In the Python, B, LOW and HIGH are that type's bits and range.
INTEGER_FUNCTIONS = {
    "min": (2, "min({0}, {1})"),
    "max": (2, "max({0}, {1})"),
    "mul_hi": (2, "({0} * {1} >> B)"),
    "hadd": (2, "({0} + {1} >> 1)"),
    "add_sat": (2, "max(LOW, min(HIGH, {0} + {1}))"),
    "sub_sat": (2, "max(LOW, min(HIGH, {0} - {1}))"),
    "rotate": (2, "rotate({0}, {1}, B)"),
    "popcount": (1, "({0} % (1 << B)).bit_count()"),
    "clz": (1, "(B - ({0} % (1 << B)).bit_length())"),
    "bitselect": (3, "bitselect({0}, {1}, {2})"),
}
# C and Python templates of functions that keep a float whole and no larger than its operands.
FLOAT_FUNCTIONS = (
    (2, "fmin({0}, {1})", "min({0}, {1})"),
    (2, "fmax({0}, {1})", "max({0}, {1})"),
    (1, "fabs({0})", "abs({0})"),
    (1, "(-{0})", "(-{0})"),
    (1, "floor({0} * 0.25f)", "({0} >> 2)"),
    (1, "rint({0} * 0.5f)", "round({0} / 2)"),
    (1, "trunc({0} * 0.125f)", "divide({0}, 8)"),
)


def make(type: Type, c: str, python: str, *operands: Expression, range: Range | None = None) -> Expression:
    level = max((operand.level for operand in operands), default=Level.GROUP)
    return Expression(type, c, python, operands, *(range or type.range), level)


def each(type: Type, c: str, python: str, *operands: Expression, range: Range | None = None) -> Expression:
    """An operation whose Python is written for one component."""
    if type.width > 1:
        names = [f"_{i}" for i, _ in enumerate(operands)]
        sources = ", ".join(f"{{{i}}}" for i, _ in enumerate(operands))
        python = f"[{python.format(*names)} for {', '.join(names)}, in zip({sources})]"
    return make(type, c, python, *operands, range=range)


def wrapped(type: Type, python: str) -> str:
    low, high = type.range
    return f"((({python}) + {-low} & {high - low}) - {-low})" if low else f"(({python}) & {high})"


def constant(type: Type, value: int) -> Expression:
    suffix = {"int": "", "uint": "u", "long": "L", "ulong": "UL", "float": ".0f", "double": ".0"}.get(type.name, "")
    text = f"{value}{suffix}" if value >= 0 else f"({value}{suffix})"
    if type.scalar in (INT, LONG) and value == type.range[0]:
        text = f"{type.name.upper()}_MIN"
    if type.bits < 32:
        text = f"({type.name}){text}"
    scalar = make(type.scalar, text, f"({value})", range=(value, value))
    return scalar if type.width == 1 else splat(scalar, type.width)


def variable(name: str, type: Type, level: Level, range: Range | None = None) -> Expression:
    return replace(make(type, name, name, range=range), level=level, uses=name)


def query(name: str, dimension: int | None, level: Level, range: Range, type: Type = ULONG) -> Expression:
    c, python = ("()", "") if dimension is None else (f"({dimension})", f"[{dimension}]")
    return replace(make(type, f"({type})get_{name}{c}", f"item.{name}{python}", range=range), level=level)


def convert(value: Expression, type: Type) -> Expression:
    """Wraps where the value does not fit. The caller keeps floats, on either side, in range."""
    if value.type == type:
        return value
    c = f"({type}){{0}}" if type.width == 1 else f"convert_{type}({{0}})"
    low, high = (-EXACT_FLOAT_LIMIT, EXACT_FLOAT_LIMIT) if type.is_float else type.range
    python = f"checked({{0}}, {low}, {high})" if type.is_float or value.type.is_float else wrapped(type, "{0}")
    return each(type, c, python, value, range=(value.low, value.high) if value.within(low, high) else None)


def saturate(value: Expression, type: Type) -> Expression:
    return each(type, f"convert_{type}_sat({{0}})", "max({}, min({}, {{0}}))".format(*type.range), value)


def infix(symbol: str, python: str, left: Expression, right: Expression, range: Range | None) -> Expression:
    type = left.type
    cast = f"({type})" if type.bits < 32 and type.width == 1 else ""
    return each(type, f"{cast}({{0}} {symbol} {{1}})", python, left, right, range=range)


def arithmetic(symbol: str, left: Expression, right: Expression) -> Expression:
    """+, - or *. A signed result that may overflow is computed in an unsigned type."""
    type = left.type
    ends = [
        {"+": a + b, "-": a - b, "*": a * b}[symbol] for a in (left.low, left.high) for b in (right.low, right.high)
    ]
    low, high = (-EXACT_FLOAT_LIMIT, EXACT_FLOAT_LIMIT) if type.is_float else type.range
    fits = low <= min(ends) and max(ends) <= high
    if not fits and type.is_float:
        return arithmetic(symbol, storable(left), storable(right))
    safe = UINT if type.bits < 32 and type.width == 1 else type.unsigned
    if not fits and type != safe:
        return convert(arithmetic(symbol, convert(left, safe), convert(right, safe)), type)
    python = f"{{0}} {symbol} {{1}}"
    python = wrapped(type, python) if type == safe else f"checked({python}, {low}, {high})"
    return infix(symbol, python, left, right, (min(ends), max(ends)) if fits else None)


def with_constant(symbol: str, left: Expression, value: int) -> Expression:
    return binary(symbol, left, constant(left.type, value))


def binary(symbol: str, left: Expression, right: Expression) -> Expression:
    """Any infix operator but the comparisons. For / and % the caller rules out 0 and -1."""
    type = left.type
    right = convert(right, type)
    natural = left.low >= 0 and right.low >= 0
    if symbol in "+-*":
        return arithmetic(symbol, left, right)
    if symbol == "/":
        python = f"checked(divide({{0}}, {{1}}), {type.range[0]}, {type.range[1]})"
        return infix(symbol, python, left, right, (0, left.high) if natural else None)
    if symbol == "%":
        python = f"remainder({{0}}, {{1}}, {type.range[1]})"
        return infix(symbol, python, left, right, (0, max(right.high - 1, 0)) if natural else None)
    if symbol in ("<<", ">>"):
        if symbol == "<<" and (type.is_signed or (type.bits < 32 and type.width == 1)):
            safe = UINT if type.bits < 32 and type.width == 1 else type.unsigned
            return convert(binary(symbol, convert(left, safe), right), type)
        mask = (max(type.bits, 32) if type.width == 1 else type.bits) - 1
        range = (0, left.high) if symbol == ">>" and left.low >= 0 else None
        return infix(symbol, wrapped(type, f"{{0}} {symbol} ({{1}} & {mask})"), left, right, range)
    range = (0, (1 << max(left.high, right.high).bit_length()) - 1) if natural else None
    if symbol == "&" and right.low >= 0:
        range = (0, right.high)
    return infix(symbol, f"({{0}} {symbol} {{1}})", left, right, range)


def integer_function(name: str, *operands: Expression) -> Expression:
    type = operands[0].type
    python = INTEGER_FUNCTIONS[name][1].replace("B", str(type.bits))
    python = python.replace("LOW", str(type.range[0])).replace("HIGH", str(type.range[1]))
    arguments = ", ".join(f"{{{i}}}" for i, _ in enumerate(operands))
    return each(type, f"{name}({arguments})", wrapped(type, python), *operands)


def clamp(value: Expression, low: int, high: int) -> Expression:
    bounds = ", ".join(constant(value.type, bound).c_text() for bound in (low, high))
    return each(value.type, f"clamp({{0}}, {bounds})", f"max({low}, min({high}, {{0}}))", value, range=(low, high))


def storable(value: Expression) -> Expression:
    """The value, cut down to what a variable of its type may hold."""
    return clamp(value, *value.type.range) if value.type.is_float and not value.within(*value.type.range) else value


def compare(symbol: str, left: Expression, right: Expression) -> Expression:
    return make(
        INT, f"({{0}} {symbol} {{1}})", f"({{0}} {symbol} {{1}})", left, convert(right, left.type), range=(0, 1)
    )


def logical(symbol: str, left: Expression, right: Expression) -> Expression:
    word = {"&&": "and", "||": "or"}[symbol]
    return make(INT, f"({{0}} {symbol} {{1}})", f"bool({{0}} {word} {{1}})", left, right, range=(0, 1))


def choose(condition: Expression, yes: Expression, no: Expression) -> Expression:
    """The conditional operator on a scalar condition, which evaluates one side only."""
    cast = f"({yes.type})" if yes.type.is_number and yes.type.bits < 32 and yes.type.width == 1 else ""
    range = (min(yes.low, no.low), max(yes.high, no.high))
    return make(yes.type, cast + "({0} ? {1} : {2})", "({1} if {0} else {2})", condition, yes, no, range=range)


def choose_components(symbol: str, *operands: Expression) -> Expression:
    range = (min(value.low for value in operands[2:]), max(value.high for value in operands[2:]))
    c, python = f"({{0}} {symbol} {{1}} ? {{2}} : {{3}})", f"({{2}} if {{0}} {symbol} {{1}} else {{3}})"
    return each(operands[0].type, c, python, *operands, range=range)


def splat(value: Expression, width: int) -> Expression:
    type = value.type.vector(width)
    return make(type, f"(({type})({{0}}))", f"([{{0}}] * {width})", value, range=(value.low, value.high))


def listed(count: int) -> str:
    return ", ".join(f"{{{i}}}" for i in range(count))


def assemble(*parts: Expression) -> Expression:
    type = parts[0].type.vector(len(parts))
    range = (min(part.low for part in parts), max(part.high for part in parts))
    return make(type, f"(({type})({listed(len(parts))}))", f"[{listed(len(parts))}]", *parts, range=range)


def swizzle(value: Expression, places: list[int]) -> Expression:
    c = "({0}).s" + "".join(f"{place:x}" for place in places)
    python = f"{{0}}[{places[0]}]" if len(places) == 1 else f"pick({{0}}, {places})"
    return make(value.type.vector(len(places)), c, python, value, range=(value.low, value.high))


def reinterpret(value: Expression, type: Type) -> Expression:
    """Between integer types of one size."""
    python = f"reinterpret({{0}}, {value.type.bits}, {type.bits}, {type.width}, {type.is_signed})"
    return make(type, f"as_{type}({{0}})", python, value)


def load(pointer: Expression, index: Expression) -> Expression:
    type = pointer.type.pointee
    python = "load({0}, {1})" if type.width == 1 else f"load_vector({{0}}, {{1}}, {type.width})"
    return make(type, "{0}[{1}]", python, pointer, index)


def store(pointer: Expression, index: Expression, value: Expression) -> Expression:
    function = "store" if value.type.width == 1 else "store_vector"
    return make(VOID, "{0}[{1}] = {2}", function + "({0}, {1}, {2})", pointer, index, storable(value))


def store_component(pointer: Expression, index: Expression, place: int, value: Expression) -> Expression:
    python = f"store({{0}}, {{1}} * {pointer.type.width} + {place}, {{2}})"
    return make(VOID, f"{{0}}[{{1}}].s{place:x} = {{2}}", python, pointer, index, storable(value))


def vload(pointer: Expression, index: Expression, width: int) -> Expression:
    python = f"load_vector({{0}}, {{1}}, {width})"
    return make(pointer.type.vector(width), f"vload{width}({{1}}, {{0}})", python, pointer, index)


def vstore(pointer: Expression, index: Expression, value: Expression) -> Expression:
    c = f"vstore{value.type.width}({{2}}, {{1}}, {{0}})"
    return make(VOID, c, "store_vector({0}, {1}, {2})", pointer, index, storable(value))


def part_access(pointer: Expression, type: Type) -> str:
    return f"(({pointer.type.space} aliasing_{type} *){{0}})[{{1}}]".replace("private ", "")


def load_part(pointer: Expression, index: Expression, type: Type) -> Expression:
    """Reads an array of integers as one of a narrower, unsigned type."""
    return make(type, part_access(pointer, type), f"load_part({{0}}, {{1}}, {type.bits})", pointer, index)


def store_part(pointer: Expression, index: Expression, value: Expression) -> Expression:
    python = f"store_part({{0}}, {{1}}, {value.type.bits}, {{2}})"
    return make(VOID, part_access(pointer, value.type) + " = {2}", python, pointer, index, value)


def advance(pointer: Expression, index: Expression) -> Expression:
    return make(pointer.type, "({0} + {1})", f"advance({{0}}, {{1}} * {pointer.type.width})", pointer, index)


def field(record: Expression, number: int) -> Expression:
    """A pointer to the field's first element."""
    name, type, count = RECORD_FIELDS[number]
    return make(type.pointer("private"), f"({'&' * (count == 1)}{{0}}.{name})", f"{{0}}[{number}]", record)


def address_of(record: Expression) -> Expression:
    return make(RECORD.pointer("private"), "&{0}", "{0}", record)


def pointed_at(pointer: Expression) -> Expression:
    return make(RECORD, "(*{0})", "{0}", pointer)


def by_value(record: Expression) -> Expression:
    return make(RECORD, "{0}", "copy_record(new_record(), {0})", record)


def copy_record(target: Expression, source: Expression) -> Expression:
    return make(VOID, "{0} = {1}", "copy_record({0}, {1})", target, source)


def assign(target: Expression, value: Expression) -> Expression:
    return replace(make(VOID, f"{target.uses} = {{0}}", f"{target.uses} = {{0}}", storable(value)), uses=target.uses)


def assign_component(target: Expression, place: int, value: Expression) -> Expression:
    name = target.uses
    python = f"{name} = [*{name}[:{place}], {{0}}, *{name}[{place + 1}:]]"
    return replace(make(VOID, f"{name}.s{place:x} = {{0}}", python, storable(value)), uses=name)


def parameter(target: Expression, const: bool = False, restrict: bool = False) -> Expression:
    c = f"{'const ' * const}{target.type} {'restrict ' * restrict}{target.uses}".replace("* ", "*")
    return replace(make(VOID, c, target.uses), declares=target.uses)


def declaration(name: str, c: str, python: str, *operands: Expression) -> Expression:
    return replace(make(VOID, c, f"{name} = {python}", *operands), declares=name)


def declare(target: Expression, value: Expression) -> Expression:
    return declaration(target.uses, f"{parameter(target).c} = {{0}}", "{0}", storable(value))


def declare_private(array: Expression, count: int, values: list[Expression]) -> Expression:
    """Elements past the given values start as zero."""
    type, given = array.type.pointee, listed(len(values))
    c = f"{type} {array.uses}[{count}] = {{{{{given}}}}}"
    return declaration(array.uses, c, f"new_private({type!r}, {count}, [{given}])", *map(storable, values))


def declare_local(array: Expression, count: int) -> Expression:
    type = array.type.pointee
    return declaration(array.uses, f"local {type} {array.uses}[{count}]", f"local({array.uses!r}, {type!r}, {count})")


def declare_record(record: Expression) -> Expression:
    return declaration(record.uses, f"{RECORD} {record.uses} = {{{{0}}}}", "new_record()")


def call(name: str, result: Type, *arguments: Expression) -> Expression:
    given = listed(len(arguments))
    called = make(result, f"{name}({given})", f"(yield from {name}(item, {given}))", *arguments)
    return replace(called, uses=name, level=Level.ITEM)


def leave(*value: Expression) -> Expression:
    text = "return {0}" if value else "return"
    return make(VOID, text, text, *map(storable, value))


def collective(type: Type, c: str, site: int, scope: Level, combine: str, *operands: Expression) -> Expression:
    """A call that all work-items of `scope` make together; `combine` is a key of machine.COLLECTIVES."""
    python = f"(yield {site}, {scope.value}, {combine!r}, [{listed(len(operands))}])"
    return make(type, c, python if type == VOID else wrapped(type, python), *operands)


def barrier(site: int) -> Expression:
    return collective(VOID, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)", site, Level.GROUP, "barrier")


def atomic(name: str, pointer: Expression, index: Expression, value: Expression, form: str, used: bool) -> Expression:
    """Unless its result is `used`, it may meet other work-items' operations of its kind."""
    type, place = value.type, "&{0}[{1}]"
    if form == "c11":
        function = "atomic_exchange" if name == "xchg" else f"atomic_fetch_{name}"
        scope = "work_group" if pointer.type.space == "local" else "device"
        place = f"(volatile {pointer.type.space} atomic_{type} *){place}"
        c = f"{function}_explicit({place}, {{2}}, memory_order_relaxed, memory_scope_{scope})"
    elif form == "loop":
        c = f"add_by_exchange_{pointer.type.space}((volatile {pointer.type.space} uint *){place}, {{2}})"
    else:
        c = f"{'atom' if type.bits == 64 else 'atomic'}_{name}({place}, {{2}})"
    python = f"atomic({name!r}, {{0}}, {{1}}, {{2}}, {not used})"
    return replace(make(type if used else VOID, c, python, pointer, index, value), level=Level.ITEM)


def draw_ticket(pointer: Expression, index: Expression) -> Expression:
    """Each call adds a function of the ticket that it drew to the next cell: the same sum in any order."""
    c = "atomic_add(&{0}[2 * {1} + 1], atomic_inc(&{0}[2 * {1}]) * 2654435761u >> 7)"
    python = "atomic('add', {0}, 2 * {1} + 1, atomic('add', {0}, 2 * {1}, 1, True) * 2654435761 % 2**32 >> 7, True)"
    return make(VOID, c, python, pointer, index)
