"""Every operation in each MicroPython tier, against the simulator, with the heap locked."""

import ast
from dataclasses import replace

import numpy as np
import pytest

import mcutrain
from benchmarks.rigs.interpreters import (
    MICROBIT_FIRMWARE,
    UNIX_PORTS,
    Microbit,
    module_text,
    on_unix,
)
from benchmarks.rigs.networks import relu_network
from benchmarks.rigs.thumb_block import Block
from mcutrain.codegen.c import Target
from mcutrain.program.operations import LIMIT, MISSING
from mcutrain.toolchain.machine_code import compile_model
from tests.codegen.cases import Case, cases
from tests.programs import (
    BUILDERS,
    TFLITE_BUILDERS,
    random_inputs,
    random_model,
    random_network,
    random_stream,
)

LOCKED = """
import micropython
def locked(entry, raw, row):
    for index, value in enumerate(row):
        raw[index] = value
    micropython.heap_lock()
    result = entry(raw)
    micropython.heap_unlock()
    return list(outputs) + ([] if result is outputs else [int(result)])
"""


def calls(case):
    """Expressions that give, one after another, what `Case.expected` does."""
    yield from (f"locked(run, inputs, {row})" for row in case.inputs.tolist())
    if case.model.program.push:
        yield from (f"locked(stream.push, reading, {row})" for row in case.readings.tolist())


def prepare(case):
    return LOCKED + ("stream = Stream()\n" if case.model.program.push else "")


def case_of(name, model, rows=24):
    return Case(name, model, random_inputs(model.program.input.size, rows))


@pytest.mark.parametrize("tier", ["plain", "viper"])
@pytest.mark.parametrize("port", UNIX_PORTS)
def test_python_tiers_equal_the_simulator_on_unix(tool, port, tier):
    wide = [case_of(f"wide{seed}", random_network(seed, [101, 5, 67, 3])) for seed in range(3)]
    for case in [*cases(), *wide]:
        script = f"from model import *{prepare(case)}print([{','.join(calls(case))}])"
        results = on_unix(tool(UNIX_PORTS[port]), module_text(case.model, tier), script)
        assert np.array_equal(np.concatenate(results), case.expected(())), case.name


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m33"])
def test_machine_code_equals_the_simulator_away_from_where_it_was_linked(core):
    for case in cases()[5:]:
        program = case.model.program
        block = Block(core, compile_model(case.model, Target(core)), program.output.size)
        results = [block.act("run", row)[:-1] for row in case.inputs]
        if program.push:
            block.act("reset")
            results += [block.act("push", reading) for reading in case.readings]
        assert np.array_equal(np.concatenate(results), case.expected(())), case.name


@pytest.fixture(scope="module")
def microbit(tool):
    board = Microbit(tool("qemu-system-arm"), tool(MICROBIT_FIRMWARE))
    yield board
    board.close()


def small_cases():
    """The operations two at a time, and two streams, since the micro:bit has 9 KB of heap."""
    names = [name for name in BUILDERS if name not in TFLITE_BUILDERS]
    half = (len(names) + 1) // 2
    pairs = [names[start::half] for start in range(half)] + [[name] for name in TFLITE_BUILDERS]
    small = [case_of("+".join(pair), random_model(4, pair), 8) for pair in pairs]
    swapping = [case for case in cases() if case.name == "states_that_swap"]
    return [*small, *swapping, case_of("stream", random_stream(11), 8)]


def check_on_microbit(microbit, case, tier):
    # At 32 bits, Python can read only the small integers without allocating.
    small = np.where(case.inputs == MISSING, -LIMIT - 1, case.inputs.clip(-LIMIT, LIMIT))
    given = replace(case, inputs=small) if tier == "plain" else case
    microbit.run(prepare(case))
    results = [microbit.run(f"print({call})") for call in calls(given)]
    assert np.array_equal(np.concatenate(results), case.expected(())), case.name


@pytest.mark.parametrize("tier", ["plain", "machine"])
def test_every_operation_equals_the_simulator_in_a_32_bit_micropython(microbit, tier):
    for case in small_cases():
        if (case.name, tier) != ("softmax", "plain"):  # compiling it takes more than that heap
            microbit.enter(module_text(case.model, tier, optimize="size"))
            check_on_microbit(microbit, case, tier)


class SmallIntegers(ast.NodeTransformer):
    """Passes the result of each sum, product and shift through `small`."""

    def visit_BinOp(self, node):
        return ast.Call(ast.Name("small", ast.Load()), [self.generic_visit(node)], [])

    def visit_AugAssign(self, node):
        target = ast.unparse(node.target)
        return [self.generic_visit(node), *ast.parse(f"small({target})").body]


def test_tflite_s_products_stay_within_a_32_bit_micropython_s_small_integers():
    def small(number):
        assert not isinstance(number, int) or -(2**30) <= number < 2**30
        return number

    for seed in range(6):
        model, module = random_model(seed, tuple(TFLITE_BUILDERS)), {"small": small}
        tree = SmallIntegers().visit(ast.parse(module_text(model, "plain")))
        exec(compile(ast.fix_missing_locations(tree), "model", "exec"), module)
        rows = random_inputs(model.program.input.size, 40).clip(-LIMIT, LIMIT)
        assert [list(module["run"](row)) for row in rows.tolist()] == model.run(rows).tolist()


@pytest.mark.parametrize("tier", ["plain", "machine"])
def test_a_whole_module_imports_on_the_microbit_within_its_estimate(microbit, tier):
    case = case_of("network", random_network(0, [3, 4, 2]), 8)
    image = mcutrain.build(case.model, board="cortex-m0", format=f"micropython-{tier}")
    assert 0.6 < microbit.load(image.data.decode()) / image.ram_bytes < 1.15
    microbit.run("from model import inputs, outputs, run, predict")
    assert microbit.run("print(predict([-7.5, None, 120]))") == (
        case.model.predict([-7.5, np.nan, 120])[0].tolist()
    )
    check_on_microbit(microbit, case, tier)


def test_the_fastest_kernels_run_in_a_32_bit_micropython(microbit):
    case = case_of("tuned", relu_network([16, 12, 4]), 8)
    microbit.enter(module_text(case.model, "machine"))
    check_on_microbit(microbit, case, "machine")
