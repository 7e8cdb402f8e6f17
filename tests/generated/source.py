"""Writes a program as OpenCL C."""

from collections.abc import Iterator

from .tree import RECORD_FIELDS, Body, Expression, If, Jump, Label, Loop, Program, Switch

ADD_BY_EXCHANGE = """void add_by_exchange_SPACE(volatile SPACE uint *cell, uint amount)
{
    for (uint guess = 0, seen; (seen = atomic_cmpxchg(cell, guess, guess + amount)) != guess;)
        guess = seen;
}"""
FIELDS = " ".join(f"{type} {name}{f'[{count}]' * (count > 1)};" for name, type, count in RECORD_FIELDS)

# What goes before the functions, by the word that calls for it.
PREAMBLE = {
    "atom_": "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
    "#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable",
    "struct record": f"struct record {{ {FIELDS} }};",
    **{f"aliasing_{n}": f"typedef {n} __attribute__((may_alias)) aliasing_{n};" for n in ("uchar", "ushort", "uint")},
    **{f"add_by_exchange_{space}": ADD_BY_EXCHANGE.replace("SPACE", space) for space in ("global", "local")},
}


def indented(body: Body) -> Iterator[str]:
    return ("    " + line for line in lines(body))


def lines(body: Body) -> Iterator[str]:
    for statement in body:
        match statement:
            case Expression():
                yield statement.c_text() + ";"
            case If(condition, then, otherwise):
                yield from (f"if ({condition.c_text()}) {{", *indented(then))
                yield from ("} else {", *indented(otherwise), "}") if otherwise else "}"
            case Loop(start, condition, step, inner, tests_last=True):
                yield from (start.c_text() + ";", "do {", *indented(inner))
                yield f"}} while ({step.c_text()}, {condition.c_text()});"
            case Loop(start, condition, step, inner):
                yield from (f"for ({start.c_text()}; {condition.c_text()}; {step.c_text()}) {{", *indented(inner), "}")
            case Switch(selector, arms):
                yield f"switch ({selector.c_text()}) {{"
                for arm in arms:
                    yield from ("default:;" if arm.value is None else f"case {arm.value}:;", *indented(arm.body))
                yield "}"
            case Label(name):
                yield f"{name}:;"
            case Jump(keyword, label):
                yield f"{keyword} {label}".strip() + ";"


def source(program: Program) -> str:
    functions = []
    for function in program.functions:
        parameters = ", ".join(parameter.c for parameter in function.parameters) or "void"
        head = f"{function.qualifiers} {function.result} {function.declares}({parameters})".strip()
        functions.append("\n".join([head, "{", *indented(function.body), "}"]))
    text = "\n\n".join(functions)
    return "".join(f"{part}\n" for word, part in PREAMBLE.items() if word in text) + text + "\n"
