"""Writes a program as Python: each function is a generator that yields at barriers and other collective calls.

Python has no goto, so a function becomes numbered blocks inside a loop that picks the next one.
"""

from collections.abc import Iterator

from .tree import Body, Expression, Function, If, Jump, Label, Loop, Program, Switch

MOST_BLOCKS_PER_CALL = 5000


class Blocks:
    def __init__(self, body: Body) -> None:
        self.blocks: list[list[str]] = [[]]
        self.labels: dict[str, int] = {}
        self.current = 0
        self.add(body, {})
        self.emit("return")

    def new(self) -> int:
        self.blocks.append([])
        return len(self.blocks) - 1

    def emit(self, line: str) -> None:
        self.blocks[self.current].append(line)

    def go(self, target: object, then_write: int) -> None:
        self.emit(f"block = {target}")
        self.current = then_write

    def label(self, name: str) -> int:
        if name not in self.labels:
            self.labels[name] = self.new()
        return self.labels[name]

    def add(self, body: Body, exits: dict[str, int]) -> None:
        for statement in body:
            match statement:
                case Expression():
                    self.emit(statement.python_text())
                case If(condition, then, otherwise):
                    yes, end = self.new(), self.new()
                    no = self.new() if otherwise else end
                    self.go(f"{yes} if {condition.python_text()} else {no}", yes)
                    self.add(then, exits)
                    self.go(end, no)
                    if otherwise:
                        self.add(otherwise, exits)
                        self.go(end, end)
                case Loop(start, condition, step, inner, tests_last):
                    top, again, end = self.new(), self.new(), self.new()
                    test = f"{top} if {condition.python_text()} else {end}"
                    self.emit(start.python_text())
                    self.go(top if tests_last else test, top)
                    self.add(inner, {"break": end, "continue": again})
                    self.go(again, again)
                    self.emit(step.python_text())
                    self.go(test, end)
                case Switch(selector, arms):
                    *starts, end = (self.new() for _ in range(len(arms) + 1))
                    table = {arm.value: start for arm, start in zip(arms, starts, strict=True)}
                    self.go(f"{table}.get({selector.python_text()}, {table.get(None, end)})", self.new())
                    for arm, entry in zip(arms, starts, strict=True):
                        self.go(entry, entry)
                        self.add(arm.body, {**exits, "break": end})
                    self.go(end, end)
                case Label(name):
                    self.go(self.label(name), self.label(name))
                case Jump(keyword, label):
                    self.go(self.label(label) if label else exits[keyword], self.new())

    def dispatch(self, first: int, end: int, indent: str) -> Iterator[str]:
        if end - first == 1:
            yield from (indent + line for line in self.blocks[first])
        else:
            middle = (first + end) // 2
            yield from (f"{indent}if block < {middle}:", *self.dispatch(first, middle, indent + " "))
            yield from (f"{indent}else:", *self.dispatch(middle, end, indent + " "))


def function_lines(function: Function) -> Iterator[str]:
    blocks = Blocks(function.body)
    yield f"def {function.declares}(item, {', '.join(parameter.python for parameter in function.parameters)}):"
    yield from (" block = 0", f" for _ in range({MOST_BLOCKS_PER_CALL}):")
    yield from blocks.dispatch(0, len(blocks.blocks), "  ")
    yield from (" raise Undefined('runs too long')", " yield")


def translate(program: Program) -> str:
    return "\n".join(line for function in program.functions for line in function_lines(function))
