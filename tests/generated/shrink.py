"""Shrinks a failing program, and writes it as a script that needs only PyOpenCL."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from . import operations as op
from .machine import Undefined, evaluate, initial_contents
from .source import source
from .tree import VOID, Arm, Expression, Function, If, Loop, Program, Switch, walk
from .worker import Case, scalar_value

PARTS: dict[type, tuple[str, ...]] = {
    Program: ("functions",),
    Function: ("body",),
    If: ("then", "otherwise", "condition"),
    Loop: ("body", "condition", "start"),
    Switch: ("arms", "selector"),
    Arm: ("body",),
    Expression: ("operands",),
}


def changes(node: Any, expressions: bool) -> Iterator[Callable[[], Any]]:
    """Ways to make the node smaller, coarse ones first. Each is built only when it is called."""
    if isinstance(node, tuple):
        for i, child in enumerate(node):

            def spliced(*middle: Any, i: int = i) -> Any:
                return (*node[:i], *middle, *node[i + 1 :])

            if not isinstance(child, Function) and getattr(child, "type", VOID) == VOID:
                yield spliced
            for inner in unwrapped(child):
                yield lambda inner=inner, spliced=spliced: spliced(*inner)  # type: ignore[misc]
            for change in changes(child, expressions):
                yield lambda change=change, spliced=spliced: spliced(change())  # type: ignore[misc]
        return
    if isinstance(node, Expression):
        if not expressions:
            return
        for simpler in stand_ins(node):
            yield lambda simpler=simpler: simpler  # type: ignore[misc]
    for part in PARTS.get(type(node), ()):
        for change in changes(getattr(node, part), expressions):
            yield lambda part=part, change=change: replace(node, **{part: change()})  # type: ignore[misc]


def unwrapped(statement: object) -> list[tuple[object, ...]]:
    match statement:
        case If(_, then, otherwise):
            return [body for body in (then, otherwise) if body]
        case Loop(start, _, _, body):
            return [(start, *body)]
        case Switch(_, arms):
            return [arm.body for arm in arms]
    return []


def stand_ins(node: Expression) -> list[Expression]:
    if not node.type.is_number or (node.low == node.high and not node.uses and not node.operands):
        return []
    inner = [part for part in walk(node.operands) if isinstance(part, Expression) and part.type == node.type]
    return [op.constant(node.type, max(node.low, min(node.high, 1))), *inner[:3]]


def names(node: object, role: str) -> set[str]:
    return {getattr(part, role, "") for part in walk(node)} - {""}


def tidied(program: Program) -> Program:
    """Without the helpers, declarations and arguments that nothing uses."""
    while True:
        functions = []
        called = names(program.functions, "uses") | {program.functions[-1].declares}
        for function in program.functions:
            used = names(function.body, "uses")
            body = tuple(line for line in function.body if getattr(line, "declares", "") in {"", *used})
            functions += [replace(function, body=body)] * (function.declares in called)
        used |= {argument.same_as for argument in program.arguments if argument.name in used}
        parameters = tuple(parameter for parameter in functions[-1].parameters if parameter.declares in used)
        functions[-1] = replace(functions[-1], parameters=parameters)
        arguments = tuple(argument for argument in program.arguments if argument.name in used)
        smaller = replace(program, functions=tuple(functions), arguments=arguments)
        if smaller == program:
            return program
        program = smaller


def as_case(program: Program) -> Case | None:
    """None where a change has made the program illegal."""
    known = {function.declares for function in program.functions}
    for function in program.functions:
        returns = function.result == VOID or (
            function.body and getattr(function.body[-1], "c", "").startswith("return")
        )
        if not returns or not names(function, "uses") <= names(function, "declares") | known:
            return None
    try:
        return Case.of(program, evaluate(program))
    except (Undefined, KeyError):  # the second is a break with nothing to leave
        return None


def smaller_launches(program: Program) -> Iterator[Program]:
    launch = program.launch
    yield replace(program, launch=replace(launch, global_size=launch.local_size or launch.global_size))
    yield replace(program, launch=replace(launch, offset=(0,) * len(launch.offset)))


def shrink(program: Program, still_fails: Callable[[Case], bool]) -> Program:
    tried = {(source(program), program.launch)}

    def attempt(candidate: Program) -> bool:
        nonlocal program
        candidate = tidied(candidate)
        key = (source(candidate), candidate.launch)
        if key in tried or len(key[0]) > len(source(program)):
            return False
        tried.add(key)
        case = as_case(candidate)
        if case is None or not still_fails(case):
            return False
        program = candidate
        return True

    for which in range(2):
        attempt(list(smaller_launches(program))[which])
    for expressions in (False, False, True, True):
        place, options = 0, list(changes(program, expressions))
        while place < len(options):
            if attempt(options[place]()):
                options = list(changes(program, expressions))
            else:
                place += 1
    return program


SCRIPT = '''"""A generated kernel and the results that it must give. It exits with 1 if the device differs."""

import os

os.environ.update({settings})

import numpy as np
import pyopencl as cl

SOURCE = """
{source}"""

context = cl.Context([cl.get_platforms()[0].get_devices()[0]])
queue = cl.CommandQueue(context)


def buffer(dtype, values):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.array(values, dtype))


def matches(name, dtype, values):
    expected, got = np.array(values, dtype), np.empty(len(values), dtype)
    cl.enqueue_copy(queue, got, globals()[name])
    for place in np.flatnonzero(got != expected)[:8]:
        print(f"{{name}}[{{place}}] is {{got[place]}}, not {{expected[place]}}")
    return (got == expected).all()


{arguments}
kernel = cl.Program(context, SOURCE).build({options!r}).generated
kernel(queue, {launch.global_size}, {launch.local_size}, {names}global_offset={launch.offset})
results = [
{checks}]
raise SystemExit(not all(results))
'''


def reproducer(case: Case, settings: dict[str, str]) -> str:
    lines = []
    for argument in case.arguments:
        contents = initial_contents(argument)
        if argument.type.space == "local":
            value = f"cl.LocalMemory({contents.nbytes})"
        elif argument.type.space:
            value = argument.same_as or f"buffer('{contents.dtype}', {contents.tolist()})"
        else:
            value = f"np.{contents.dtype}({scalar_value(argument)})"
        lines.append(f"{argument.name} = {value}")
    return SCRIPT.format(
        settings=settings,
        source=case.source,
        arguments="\n".join(lines),
        options=case.options,
        launch=case.launch,
        names="".join(f"{argument.name}, " for argument in case.arguments),
        checks="".join(f"    matches('{n}', '{v.dtype}', {v.tolist()}),\n" for n, v in case.expected.items()),
    )
