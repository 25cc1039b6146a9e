"""`search`: the budget holds for the real firmware, and a seed gives one result anywhere."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mcutrain
from benchmarks.rigs.interpreters import UNIX_PORTS
from examples import genetic_algorithm
from mcutrain import McutrainError
from mcutrain.families.genetic.structure import Breeder, Parent, Structure, pareto_ranks

QUICK = {
    "board": "pico",
    "max_weights": 120,
    "candidates": 10,
    "steps": 100,
    "skip": "select,prune,distil",
    "task": "classify",
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Two of six columns decide the class, in a way that no straight line can."""
    readings = np.random.default_rng(0).normal(size=(2500, 6))
    rows = np.column_stack([readings, readings[:, 1] * readings[:, 4] > 0])
    path = tmp_path_factory.mktemp("search") / "rows.csv"
    np.savetxt(path, rows, "%.4g", ",", header="a,b,c,d,e,f,sign", comments="")
    return path


@pytest.fixture(scope="module")
def found(table):
    with ThreadPoolExecutor(1) as executor:
        return mcutrain.search(table, max_cycles=2000, executor=executor, **QUICK)


def chosen_point(model):
    (point,) = (each for each in model.training["search"]["front"] if each["chosen"])
    return point


def test_the_measured_costs_are_within_the_budget_that_the_default_breaks(found):
    image, point = mcutrain.build(found, board="pico"), chosen_point(found)
    assert (image.flash_bytes, image.ram_bytes) == (point["flash_bytes"], point["ram_bytes"])
    verdict = mcutrain.verify(found, board="pico", emulate=True, samples=20)
    assert verdict
    assert verdict.cycles <= point["cycles"] <= 2000
    assert found.scores["accuracy"] > 0.85
    front = found.training["search"]["front"]
    bred = [each for each in front if each["fits"] and "model" not in each]
    assert "model" in point or point["score"] == max(each["score"] for each in bred)
    assert not next(each for each in front if each["default"])["fits"]


def test_the_winner_validates_no_worse_than_a_plain_network(found):
    searched, *plain = found.training["comparison"]["rivals"]
    (winner,) = (each for each in (searched, *plain) if each["chosen"])
    best = min((each for each in plain if each["fits"]), key=lambda each: each["loss"])
    assert winner["loss"] <= best["loss"] and winner["score"] >= best["score"]


def test_trees_win_where_the_borders_are_square():
    X = np.random.default_rng(0).integers(0, 30, (150, 4))
    with ThreadPoolExecutor(1) as executor:
        options = {"board": "cortex-m4", "max_weights": 150, "candidates": 1, "executor": executor}
        model = mcutrain.search(X, (X[:, 0] > 14) & (X[:, 2] < 20), **options)
    assert model.program.trees and chosen_point(model)["weights"] <= 150


def test_a_budget_of_one_cycle_fewer_gives_a_faster_model(found, table):
    limit = chosen_point(found)["cycles"] - 1
    with ThreadPoolExecutor(1) as executor:
        model = mcutrain.search(table, max_cycles=limit, executor=executor, **QUICK)
    assert mcutrain.verify(model, board="pico", emulate=True, samples=20).cycles <= limit


def test_local_processes_give_the_same_model_from_a_script_with_no_main_guard(
    found, table, tmp_path
):
    script = tmp_path / "script.py"
    call = f"mcutrain.search({str(table)!r}, max_cycles=2000, workers=2, **{QUICK})"
    script.write_text(f"import mcutrain\nprint({call}.hash)")
    finished = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (finished.stdout, finished.stderr) == (f"{found.hash}\n", "")


def test_a_dask_cluster_gives_the_same_model_and_front(found, table):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, **loopback
    ) as cluster:
        model = mcutrain.search(table, max_cycles=2000, cluster=cluster.scheduler_address, **QUICK)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 10
    assert (model.hash, model.training) == (found.hash, found.training)


def test_ctrl_c_keeps_the_best_so_far(table, tmp_path):
    def interrupt(stage, done, total):
        if stage == "Searching" and done == 3:
            raise KeyboardInterrupt

    output = tmp_path / "best.json"
    with ThreadPoolExecutor(1) as executor:
        mcutrain.search(table, executor=executor, progress=interrupt, output=output, **QUICK)
    model = mcutrain.load(output)
    record = model.training["search"]
    assert (record["interrupted"], record["tried"]) == (True, 3)
    assert chosen_point(model)["measured"]
    assert model.scores["accuracy"] > 0.85


def test_the_example_finds_half_the_weights_at_an_equal_score():
    with ThreadPoolExecutor(1) as executor:
        options = {"executor": executor, "candidates": 4, "model": "mlp"}
        default, smaller = genetic_algorithm.default_and_smaller(**options)
    assert 2 * smaller.program.weight_count <= default.program.weight_count
    assert smaller.scores["accuracy"] >= default.scores["accuracy"] - 1.5 / default.scores["rows"]


def test_the_command_prints_the_front_and_the_measured_cost(cli, tmp_path):
    flags = [
        "--board",
        "pico",
        "--max-flash",
        "64k",
        "--max-ram",
        "64KiB",
        "--candidates",
        "1",
        "--workers",
        "1",
    ]
    result = cli("search", "xor", *flags, "-o", tmp_path / "xor.json")
    record = json.loads((tmp_path / "xor.json").read_text())["training"]["search"]
    assert record["budget"]["flash_bytes"] == record["budget"]["ram_bytes"] == 65536
    assert f"{record['front'][0]['flash_bytes']:,} bytes of flash" in result.stdout
    assert "chosen, default" in result.stdout


def test_a_budget_that_nothing_can_meet_is_refused_before_any_trial():
    with pytest.raises(McutrainError, match=r"needs [\d,]+ bytes of flash \(the budget is 100\)"):
        mcutrain.search("xor", board="pico", max_flash=100, executor=object())


def test_a_board_whose_emulator_has_no_timing_takes_no_budget_of_cycles():
    with pytest.raises(McutrainError, match="no emulator counts"):
        mcutrain.search("xor", board="microbit", max_cycles=10_000)


@pytest.mark.parametrize("name", ["", "file/model.json"])
def test_an_output_that_cannot_be_written_is_refused_first(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(McutrainError, match="cannot write"):
        mcutrain.search("xor", board="pico", output=tmp_path / name, executor=object())


@pytest.mark.parametrize(
    "flags", ["--max-flash lots", "--max-cycles 0", "--candidates 0", "--workers 0", "--seed -1"]
)
def test_wrong_options_are_usage_errors(cli, flags):
    result = cli("search", "xor", "--board", "pico", *flags.split())
    assert result.exit_code == 2
    assert flags.split()[0] in result.output


def test_children_are_new_well_formed_and_keep_the_inputs_that_matter():
    default = Structure((8,), "relu", (8, 8), tuple(range(10)))
    breeder = Breeder(default, 3, ["relu", "tanh"], [8, 4], np.random.default_rng(0))
    importance = np.array([1.0] * 9 + [100.0])
    parents = [Parent(each, importance, np.inf) for each in breeder.founders()]
    children = breeder.children(parents, breeder.founders(), 200)
    assert len(set(children) - set(breeder.founders())) == 200
    assert all(len(each.bits) == len(each.hidden) + 1 and 9 in each.inputs for each in children)
    for trait in ("hidden", "activation", "bits", "inputs"):
        assert len({getattr(each, trait) for each in children}) > 1


def test_children_of_a_structure_that_is_over_budget_fit_it():
    default = Structure((40,), "relu", (8, 8), tuple(range(10)))
    breeder = Breeder(default, 3, ["relu"], [8], np.random.default_rng(0))
    children = breeder.children([Parent(default, np.ones(10), room=0.25)], [default], 10)
    weights = [(len(it.inputs) + 3) * it.hidden[0] for it in children if it.hidden]
    assert 110 < max(weights) <= 130


def test_a_rank_counts_the_points_that_are_better_in_every_way():
    assert pareto_ranks([(1, 5), (2, 2), (2, 2), (3, 3), (4, 6)]) == [0, 0, 0, 2, 4]


def test_memory_is_that_of_the_format_that_was_asked_for(tool):
    tool(UNIX_PORTS["new"])
    target = {"board": "pico", "format": "micropython"}
    model = mcutrain.search("xor", candidates=1, workers=1, steps=50, **target)
    assert chosen_point(model)["flash_bytes"] == mcutrain.build(model, **target).flash_bytes
