"""The MicroPython module as a user meets it. test_micropython_conformance.py has the arithmetic."""

import dataclasses
import runpy
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

import mcutrain
from benchmarks.rigs.interpreters import UNIX_PORTS, module_text, on_unix
from benchmarks.rigs.thumb_block import Block
from mcutrain.codegen.c import Target
from mcutrain.errors import McutrainError
from mcutrain.model.columns import Feature
from mcutrain.model.model import Model, Result
from mcutrain.program.graph import Program
from mcutrain.program.operations import LIMIT, MISSING, Constant, Input, Join, Rescale, Take
from mcutrain.targets.boards import find_board
from mcutrain.toolchain.formats.micropython import heap_target
from mcutrain.toolchain.machine_code import compile_model
from tests.programs import random_model, random_network, random_stream

TIERS = ("plain", "viper")
AWKWARD = ('"""', "it's \\", "line\nimport os", "\r#", "größe 温度 🌡", "{{ 7 }} %s", "\0\x7f", "")


@pytest.fixture(params=UNIX_PORTS)
def unix(request, tool):
    return tool(UNIX_PORTS[request.param])


def passing_through(features, **fields):
    """A model whose outputs are its raw inputs, with -LIMIT for a missing one."""
    scaled = Rescale(Input(len(features)), -LIMIT + 1, LIMIT, missing=-LIMIT)
    fields = {"task": "regress", "targets": (Result("y", len(features)),), **fields}
    return Model(Program(scaled, scaled), features=tuple(features), **fields)


@pytest.mark.parametrize("tier", TIERS)
def test_readings_in_sensor_units_are_rounded_as_on_the_host(unix, tier):
    model = passing_through([Feature("a"), Feature("b", 20), Feature("c", -3), Feature("d", 1)])
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 4)) * 10.0 ** rng.integers(-4, 12, (200, 1))
    halves = np.tile([[0.5], [-0.5], [-1.5], [0.25], [-0.25], [0.49999997], [2**24 + 1], [1e38]], 4)
    rows = [*np.vstack([rows, halves]).tolist(), [7, -3, 2**40, -(2**70)], [None, 1, None, 2]]
    script = f"import model; print([list(model.run(model.encode(row))) for row in {rows}])"
    expected = model.run(np.array(rows, float)).tolist()
    assert on_unix(unix, module_text(model, tier), script) == expected


def test_machine_code_and_viper_round_every_kind_of_float_as_the_host_does(unix):
    model = passing_through([Feature(f"x{shift}", shift) for shift in (0, 1, -3, 20, 100, -100)])
    rng = np.random.default_rng(0)
    steps = np.vstack([rng.integers(-9, 9, (50, 6)) / 4, 2.0 ** rng.uniform(-3, 32, (250, 6))])
    steps *= rng.choice([-1, 1], steps.shape)
    ends = np.tile([[0.0], [-0.0], [1e-45], [-3e38], [np.inf], [-np.inf], [np.nan]], 6)
    with np.errstate(over="ignore"):
        rows = np.vstack([steps / 2.0 ** np.array([0, 1, -3, 20, 100, -100]), ends]).astype("f4")
    rows[:, 0] = np.clip(rows[:, 0], 1 - 2**24, 2**24 - 1)
    limit = np.finfo("f4").max
    expected = model.encode(np.clip(rows, -limit, limit).astype(float))
    expected[np.isinf(rows)] = np.where(rows[np.isinf(rows)] > 0, LIMIT, -LIMIT)

    block = Block("cortex-m0", compile_model(model, Target("cortex-m0")), 6)
    assert [block.round(row) for row in rows] == expected.tolist()
    assert block.round([2**24, 0, 0, 0, 0, 0]) is None
    script = f"""import model
from array import array
model._raw = None
floats = array("f", {rows.tobytes()})
print([list(model.encode(list(floats[at : at + 6]))) for at in range(0, len(floats), 6)])
"""
    in_python = np.maximum(expected, -LIMIT - 1).tolist()
    assert on_unix(unix, module_text(model, "viper"), script) == in_python


def test_categories_gaps_and_bytes_are_encoded_alike_in_each_tier(unix):
    model = passing_through([*map(Feature, "abc"), Feature.of_categories("wind", "NS")])
    pixels = passing_through([*map(Feature, "abcd")])
    for each, rows in ((model, [[1, None, 2.5, "S"], [0, 0, 0, None]]), (pixels, [b"\1\2\3\xff"])):
        script = f"import model; print([list(model.encode(row)) for row in {rows}])"
        plain, viper = (on_unix(unix, module_text(each, tier), script) for tier in TIERS)
        assert plain == viper


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_long_machine_code_is_read_from_the_modules_own_file(tmp_path, newline):
    model = random_network(0, [100, 80, 3])
    board = replace(find_board("pico"), micropython_heap_bytes=36_000)
    (path,) = mcutrain.emit(model, tmp_path, board=board, format="micropython", optimize="size")
    path.write_bytes(path.read_bytes().replace(b"\n", newline))
    assert b"_CODE = bytearray(" in path.read_bytes().partition(b"def _load")[0]
    firmware = {"micropython": SimpleNamespace(asm_thumb=lambda _: lambda buffer: 0)}
    loaded = runpy.run_path(str(path), firmware)["_CODE"]
    assert loaded == compile_model(model, heap_target(board, "size")).code


def test_a_program_that_names_its_inputs_is_not_misled_by_another_order_of_columns(unix):
    features = [Feature("Temp (°C)", 2), Feature("humidity"), Feature.of_categories("wind", "NS")]
    script = """
import model as m
by_name = m.predict({"wind": "S", "humidity": 40, "Temp (°C)": 21.5, "unused": 1})
m.inputs[m.INPUT_TEMP_C] = 7 << m.SHIFTS[m.INPUT_TEMP_C]
raw = m.run(m.inputs)[m.INPUT_TEMP_C]
try:
    m.predict({"humidity": 40})
except KeyError:
    print([by_name[m.INPUT_TEMP_C], by_name[m.INPUT_HUMIDITY], by_name[m.INPUT_WIND], raw])
"""
    for order in (features, features[::-1]):
        assert on_unix(unix, module_text(passing_through(order), "plain"), script) == [
            86,
            40,
            1,
            28,
        ]


def test_users_text_stays_text(unix):
    features = [Feature(name) for name in AWKWARD[1:]] + [Feature.of_categories("#\n", AWKWARD)]
    targets = (Result("\nraise SystemExit", len(AWKWARD)),)
    model = passing_through(features, task="classify", targets=targets, classes=AWKWARD)
    script = (
        "import model; print(([list(each.encode()) for each in model.CLASSES],"
        "[model.encode([0] * 7 + [each])[7] for each in model.CLASSES],"
        "model.predict([0, 0, 1, 1, 0, 0, 0, model.CLASSES[0]]) == model.CLASSES[2]))"
    )
    spelled = [list(label.encode()) for label in AWKWARD]
    assert on_unix(unix, module_text(model, "plain"), script) == (spelled, list(range(8)), True)


def test_predictions_equal_the_hosts_in_cpython_too(tmp_path):
    plain = random_network(3, [5, 7, 3])
    scaled = plain.program.scaled
    rejecting = Program(scaled, Join([Take(scaled, [0, 1]), Constant(-1)]))
    classify = {"task": "classify", "targets": (Result("kind", 3),), "classes": ("a", 2, "c")}
    decided = {"targets": (Result("kind", 2),), "classes": (0, 1), "extras": (Result("class"),)}
    rows = np.random.default_rng(0).normal(0, 200, (20, 5))
    for changes in (
        {"targets": (Result("x", 1, 0.5), Result("y", 2, 1e-3))},
        classify,
        {**classify, **decided, "program": rejecting},
    ):
        model = dataclasses.replace(plain, **changes)
        (path,) = mcutrain.emit(model, tmp_path, format="micropython", name="net")
        predict = runpy.run_path(str(path))["predict"]
        assert [predict(row) for row in rows.tolist()] == model.predict(rows).tolist()


@pytest.mark.parametrize("tier", TIERS)
def test_a_wrong_row_is_refused_and_a_narrow_array_is_converted(unix, tier):
    model = random_network(1, [3, 4, 2])
    script = """
import model
from array import array
def refused(row):
    try:
        model.run(row)
    except (TypeError, ValueError):
        return True
wrong = [[1, 2], [1, 2, 3, 4], array("f", [1, 2, 3])]
print(([refused(row) for row in wrong], list(model.run(array("h", [-100, 5, 200])))))
"""
    expected = ([True] * 3, model.run([-100, 5, 200])[0].tolist())
    assert on_unix(unix, module_text(model, tier), script) == expected


@pytest.mark.parametrize("tier", TIERS)
def test_streams_keep_apart_and_a_reset_starts_again(unix, tier):
    model = random_stream(2)
    script = """
import model
def series(stream, disturb):
    results = []
    for step in range(12):
        disturb(step)
        results.append((stream.push([step * 40 - 200] * model.CHANNELS), list(model.outputs)))
    return results
def disturb(step):
    other.push([-step] * model.CHANNELS)
    model.run([step] * model.INPUTS)
stream, other = model.Stream(), model.Stream()
alone = series(stream, abs)
stream.reset()
print((alone, series(stream, disturb)))
"""
    alone, disturbed = on_unix(unix, module_text(model, tier), script)
    assert alone == disturbed
    assert len({str(result) for result in alone}) > 2


@pytest.mark.parametrize("tier", TIERS)
def test_6400_weights_import_in_a_small_heap_and_leave_no_garbage(unix, tier):
    model = mcutrain.train(np.eye(64), np.arange(64) % 36, task="classify", hidden=(64,), bits=8)
    script = """
import gc, model
def garbage():
    before = gc.mem_alloc()
    for _ in range(5):
        model.run(model.inputs)
    return gc.mem_alloc() - before
gc.collect()
print((garbage(), gc.mem_alloc()))
"""
    garbage, heap = on_unix(unix, module_text(model, tier), script, heap="128K")
    assert garbage == 0
    assert heap < model.program.weight_count * 40 / 4  # a float and its pointer take 40 bytes


@pytest.mark.parametrize("board", ["cortex-m0plus", "cortex-m33"])
def test_the_newest_compiler_takes_each_tier_for_arm(tool, tmp_path, board):
    mpy_cross = tool(str(Path(tool(UNIX_PORTS["new"])).with_name("mpy-cross")))
    architecture = "armv6m" if board == "cortex-m0plus" else "armv7emsp"
    for model in (random_model(0), random_stream(0), random_network(0, [64, 40, 3])):
        for tier in ("viper", "machine"):
            (path,) = mcutrain.emit(model, tmp_path, board=board, format=f"micropython-{tier}")
            subprocess.run([mpy_cross, f"-march={architecture}", path], check=True)


def test_code_for_a_cortex_m33_refuses_to_import_on_another_core(unix):
    text = module_text(random_network(0, [2, 1]), "machine", board="cortex-m33")
    script = "try:\n    import model\nexcept ImportError as error:\n    print(error.args)"
    (message,) = on_unix(unix, text[: text.index("@micropython.asm_thumb")], script)
    assert "is for a cortex-m33" in message


def test_the_default_tier_is_machine_code_on_arm_and_plain_elsewhere():
    model = random_network(0, [2, 1])
    for board, tier, missing in (("pico", "machine-code", MISSING), ("rv32imc", "plain", -(2**30))):
        text = mcutrain.build(model, board=board, format="micropython").data.decode()
        assert f'TIER = "{tier}"' in text
        assert f"MISSING = {missing:#x}" in text
    with pytest.raises(McutrainError, match="needs an Arm core"):
        mcutrain.build(model, board="rv32imc", format="micropython-machine")


@pytest.mark.parametrize("name", ["main", "boot", "array", "class", "my-net", "../net", "", "é"])
def test_a_name_that_could_not_be_imported_is_refused(tmp_path, name):
    with pytest.raises(McutrainError, match="--name net"):
        mcutrain.emit(random_network(0), tmp_path, format="micropython", name=name)
    assert not list(tmp_path.iterdir())


def test_a_model_too_large_for_the_heap_is_refused():
    with pytest.raises(McutrainError, match=r"beside the interpreter.*Try"):
        mcutrain.build(random_network(0, [600, 400]), board="pico", format="micropython-plain")
