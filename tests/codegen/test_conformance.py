"""Every operation, on every compiler and core, against the simulator."""

import re

import pytest

from benchmarks.rigs.networks import dense_inputs, relu_network
from mcutrain.codegen.c import Target, emit_c
from tests.codegen.backends import mismatches, on_cortex, on_host
from tests.codegen.cases import Case, cases

M0 = Target("cortex-m0plus", code_in_ram=True)
M0_SMALL = Target("cortex-m0", optimize="size")

# What to emit for, and how to run it, given the `tool` fixture and a scratch folder.
BACK_ENDS = {
    "host-gcc": (Target(), lambda tool, folder: on_host(tool("gcc"), folder)),
    "host-clang-from-tuned-source": (M0, lambda tool, folder: on_host(tool("clang"), folder)),
    "cortex-m0-clang": (M0, lambda tool, folder: on_cortex("cortex-m0plus")),
    "cortex-m0-gcc-size": (
        M0_SMALL,
        lambda tool, folder: on_cortex("cortex-m0", tool("arm-none-eabi-gcc"), ["-Os"]),
    ),
}


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_emitted_code_equals_the_simulator(back_end, tool, tmp_path):
    target, runner = BACK_ENDS[back_end]
    assert mismatches(cases(), target, runner(tool, tmp_path)) == []


def test_one_wrong_weight_is_a_mismatch():
    def corrupted(files, words):
        files["net.c"] = re.sub(r"(_weights\[\d+\] = \{\s*)-?\d+", r"\g<1>-128", files["net.c"])
        return on_cortex("cortex-m0")(files, words)

    case = Case("net", relu_network((3, 2)), dense_inputs(3))
    assert mismatches([case], Target("rv32imc"), corrupted) == ["net"]


def test_a_trace_names_only_values_of_the_program():
    for case in cases():
        program, points = case.model.program, emit_c(case.model, "net", Target()).trace_points
        assert program.scaled in points
        assert all({point, *point.sources[:1]} & set(program.steps) for point in points)
