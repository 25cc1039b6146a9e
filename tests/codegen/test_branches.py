"""Trees as Thumb branches, in each form of column, leaf, table and jump."""

import numpy as np
import pytest

from benchmarks.rigs.metering import PICO, SMALL, measure_model
from mcutrain.codegen.c import Target, estimate
from mcutrain.codegen.c.kernels.armv6m import branches
from mcutrain.program.graph import Program
from mcutrain.program.operations import MISSING, Input, Rescale
from mcutrain.quantise.trees import lower_trees
from tests.codegen.backends import mismatches, on_cortex, on_host
from tests.codegen.cases import Case
from tests.programs import as_model, random_tree

M0 = Target("cortex-m0plus")
LEAVES = {
    "votes": lambda rng, count: 7 * np.eye(5)[rng.integers(5, size=count)],
    "many_votes": lambda rng, count: 900 * np.eye(20)[rng.integers(20, size=count)],
    "bytes": lambda rng, count: 300.0 * rng.integers(120, size=(count, 1)),
    "halves": lambda rng, count: 1.0 * rng.integers(-15_000, 15_000, (count, 1)),
    "words": lambda rng, count: rng.normal(0, 1e6, (count, 1)),
    "rows": lambda rng, count: rng.normal(0, 300, (count, 3)),
}


def case(name, leaves, ends, columns, sizes):
    """Trees of so many splits, on rows that tie with their thresholds or have gaps."""
    rng, (low, high) = np.random.default_rng(len(name)), ends
    scaled = Rescale(Input(columns), low + 1, high, missing=low)
    rows = rng.integers(low, high + 2, (80, columns))
    cuts = np.vstack([rows, rows - 1])
    outputs = LEAVES[leaves](rng, 1).shape[1]
    trees = [
        random_tree(
            rng, cuts, size, lambda n: LEAVES[leaves](rng, n), 2 * (at % 2) * (outputs == 1)
        )
        for at, size in enumerate(sizes)
    ]
    bias, gaps = rng.integers(-9, 9, max(outputs, 3)), rng.random(columns) < 0.7
    rows[rng.random(rows.shape) < 0.1] = MISSING
    program = Program(scaled, lower_trees(scaled, trees, bias, 1.0, gaps))
    return Case(name, as_model(program), rows)


CASES = [
    case("votes", "votes", (0, 254), 40, [1, 9, 900, 60]),
    case("many_votes", "many_votes", (-127, 126), 6, [200, 3]),
    case("bytes", "bytes", (0, 30_000), 90, [300, 3, 9, 200]),
    case("halves", "halves", (-(2**28), 2**28), 2, [400, 400]),
    case("words", "words", (-300, 300), 9, [7, 40]),
    case("rows", "rows", (0, 9), 5, [300, 1]),
]


@pytest.mark.parametrize("with_tables", [False, True])
def test_branches_equal_the_simulator(with_tables, monkeypatch):
    last = -1 if with_tables else 0
    monkeypatch.setattr(branches, "cheapest", lambda plans, _: [*plans][last])
    monkeypatch.setattr(branches, "beats", lambda *_: True)
    assert all(estimate(it.model, M0).steps[-1].kernel == "armv6m_branches" for it in CASES)
    assert mismatches(CASES, M0, on_cortex("cortex-m0plus")) == []


def test_another_core_compiles_the_walk_instead(tool, tmp_path):
    assert mismatches(CASES[1:2] + CASES[4:], M0, on_host(tool("gcc"), tmp_path)) == []


def test_branches_are_quicker_than_the_walk_and_give_way_where_flash_is_short():
    forest = case("forest", "votes", (0, 254), 12, [20] * 30)
    quick, small = (measure_model(forest.model, it, forest.inputs[:2]) for it in (PICO, SMALL))
    assert quick.cycles < small.cycles / 2
    assert estimate(forest.model, PICO).infer_cycles == pytest.approx(quick.cycles, rel=0.2)
    short = Target("cortex-m0plus", flash_bytes=quick.flash_bytes)
    assert estimate(forest.model, short).flash_bytes < 0.8 * estimate(forest.model, M0).flash_bytes
