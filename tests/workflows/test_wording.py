"""What the commands say is true, and reads well at a count of one."""

import json
import re
import runpy

import numpy as np
import pytest

import mcutrain

QUICK = {"steps": 20, "skip": "grow,select,prune,distil"}


@pytest.fixture(scope="module")
def forecast(tmp_path_factory):
    model = mcutrain.train("sines", window=8, **QUICK)
    return model.save(tmp_path_factory.mktemp("forecast") / "net.json")


@pytest.fixture(scope="module")
def curve(tmp_path_factory):
    volts = np.random.default_rng(0).uniform(0, 3, (60, 1))
    model = mcutrain.train(volts, 2.5 * volts[:, 0], hidden="none", **QUICK)
    return model.save(tmp_path_factory.mktemp("curve") / "net.json")


def test_one_of_anything_is_singular(cli, curve, tmp_path):
    (tmp_path / "one.csv").write_text("1.5,3.75\n")
    said = cli("info", curve).stdout + cli("evaluate", curve, tmp_path / "one.csv").stdout
    said += cli("verify", curve, "--board", "pico", "--emulate", "--samples", 1).stdout
    for format in ("c", "micropython-plain"):
        said += mcutrain.emit(curve, tmp_path, format=format)[0].read_text()
    assert "1 weight " in said and "1 of 1 output " in said
    assert not re.findall(r"(?<![\d,.x] )\b1 (?:row|weight|reading|value|output|input)s", said)


def test_a_module_with_one_input_takes_a_lone_reading(curve, tmp_path):
    mcutrain.emit(curve, tmp_path, name="net", format="micropython-plain")
    predict = runpy.run_path(tmp_path / "net.py")["predict"]
    assert predict(1.0) == predict([1.0]) == mcutrain.load(curve).predict([[1.0]])[0]
    assert predict(None) == predict([None])


def notes_on(path, **columns):
    table = np.column_stack(list(columns.values()))
    np.savetxt(path, table, "%.4f", ",", header=",".join(columns), comments="")
    return " ".join(mcutrain.load_dataset(path).notes)


def test_a_calibration_table_is_not_taken_for_a_log(tmp_path):
    path, steps = tmp_path / "a.csv", np.arange(1, 101) / 10
    assert "clock" not in notes_on(path, volts=steps, kg=steps**1.5)
    assert "clock" not in notes_on(path, volts=steps[:20], kg=np.sin(4 * steps[:20]))
    assert "like a clock" in notes_on(path, x=steps, level=np.sin(3 * steps))
    assert "like a clock" in notes_on(path, time=steps, level=steps**1.5)


@pytest.mark.parametrize("seed", range(5))
def test_a_table_that_is_sorted_by_a_reading_has_no_clock(seed, tmp_path):
    rng, path = np.random.default_rng(seed), tmp_path / "a.csv"
    others = {"humidity": rng.normal(50, 5, 300), "power": rng.normal(9, 2, 300)}
    for reading in (np.sort(rng.normal(20, 4, 300)), np.sort(rng.exponential(4, 300))[::-1]):
        assert "only rise" not in notes_on(path, a=reading, **others)
    gaps = rng.exponential(1, 300)
    assert "only rise" in notes_on(path, a=gaps.cumsum(), **others)
    gaps[285] = 5_000
    assert "only rise" in notes_on(path, a=gaps.cumsum(), **others)


def test_verify_says_why_a_stream_has_more_samples(cli, curve, forecast):
    options = ("--board", "pico", "--emulate", "--samples", 4)
    assert "to fill the window" in cli("verify", forecast, *options).stdout
    assert "window" not in cli("verify", curve, *options).stdout


def test_emit_estimates_the_cycles_of_a_push(cli, forecast, tmp_path):
    said = json.loads(cli("emit", forecast, "--board", "pico", "-o", tmp_path, "--json").stdout)
    counted = mcutrain.verify(forecast, board="pico", emulate=True, samples=4).worst_push_cycles
    assert said["worst_push_cycles"] == pytest.approx(counted, rel=0.25)


def test_a_core_that_cannot_be_emulated_does_not_claim_a_run(curve):
    evidence = {board.name: board.evidence for board in mcutrain.boards()}
    assert evidence["cortex-m4"] == evidence["xtensa"] == "core run"
    for name in ("avr", "portable"):
        assert evidence[name].startswith("not run")
        with pytest.raises(mcutrain.McutrainError):
            mcutrain.verify(curve, board=name, emulate=True)


@pytest.mark.parametrize(
    ("name", "content", "command", "remedy"),
    [
        ("a.csv", b"x,y\n", "train FILE", "Check that it is the right file"),
        ("a.toml", b"= 1", "train xor --config FILE", "mcutrain info MODEL --config"),
        ("a.toml", b"= 1", "emit MODEL --board FILE", "docs/reference/boards.md"),
        ("images.idx3", bytes([0, 0, 8, 1, 0, 0, 0, 0]), "train FILE", "fetch it again"),
    ],
)
def test_a_refusal_gives_a_remedy(cli, curve, tmp_path, name, content, command, remedy):
    (tmp_path / name).write_bytes(content)
    files = {"FILE": tmp_path / name, "MODEL": curve}
    result = cli(*(files.get(word, word) for word in command.split()), "-o", tmp_path / "out")
    assert result.exit_code and remedy in result.stderr
