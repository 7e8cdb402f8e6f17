"""The generator's own parts: a lax evaluator or a broken shrinker would blame the wrong code, or none."""

import subprocess
import sys

import pytest

from . import operations as op
from .generate import generate
from .machine import Undefined, evaluate
from .shrink import reproducer, shrink
from .source import source
from .tree import INT, VOID, Argument, Function, If, Launch, Level, Program
from .worker import Case, Worker

OUT = op.variable("out", INT.pointer("global"), Level.GROUP)
ME = op.query("global_id", 0, Level.ITEM, (0, 3), INT)
ZERO, HIGHEST = op.constant(INT, 0), op.constant(INT, 2**31 - 1)
MINE = op.store(OUT, ME, ME)
FROM_NEIGHBOUR = op.store(OUT, op.with_constant("+", ME, 4), op.load(OUT, op.with_constant("^", ME, 1)))


def program_of(*body, local_size=4):
    kernel = Function("generated", "kernel", VOID, (op.parameter(OUT),), body)
    return Program(
        (kernel,), (Argument("out", OUT.type, count=8, writable=True),), Launch((4,), (local_size,), (0,)), ""
    )


def test_barrier_orders_a_write_and_a_read():
    assert evaluate(program_of(MINE, op.barrier(0), FROM_NEIGHBOUR))["out"].tolist() == [0, 1, 2, 3, 1, 0, 3, 2]


@pytest.mark.parametrize(
    ("reason", "program"),
    [
        ("races", program_of(MINE, FROM_NEIGHBOUR)),
        ("races", program_of(MINE, op.barrier(0), FROM_NEIGHBOUR, local_size=1)),
        ("two writes race", program_of(op.store(OUT, ZERO, ME))),
        ("two writes race", program_of(*(op.atomic(name, OUT, ZERO, ME, "plain", False) for name in ("add", "max")))),
        ("out of bounds", program_of(op.store(OUT, op.with_constant("+", ME, 5), ME))),
        ("division by zero", program_of(op.store(OUT, ME, op.binary("/", HIGHEST, ME)))),
        (
            "overflow",
            program_of(op.store(OUT, ME, op.binary("+", HIGHEST, op.query("global_id", 0, Level.ITEM, (0, 0), INT)))),
        ),
        ("not all", program_of(If(ME, (op.barrier(0),), (op.barrier(1),)))),
    ],
)
def test_evaluator_refuses_undefined_behaviour(reason, program):
    with pytest.raises(Undefined, match=reason):
        evaluate(program)


def test_seed_fixes_the_program():
    assert source(generate(5)[0]) == source(generate(5)[0]) != source(generate(6)[0])


def test_shrinker_keeps_only_what_the_failure_needs():
    program = next(program for program, _ in map(generate, range(100)) if "switch" in source(program))
    shrunk = source(shrink(program, lambda case: "switch" in case.source))
    assert "switch" in shrunk
    assert len(shrunk) < len(source(program)) / 4


def test_wrong_result_is_noticed_by_the_worker_and_by_the_reproducer(tmp_path):
    program = program_of(MINE)
    case, script = Case.of(program, evaluate(program)), tmp_path / "reproducer.py"
    with Worker({}) as worker:
        for is_wrong in (False, True):
            case.expected["out"][2] += is_wrong
            script.write_text(reproducer(case, {}))
            failure = worker.run(case)
            assert (failure and failure.kind) == ("wrong" if is_wrong else None)
            assert subprocess.run([sys.executable, script], check=False).returncode == is_wrong
