"""From folders of sounds to streams on a device."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import mcutrain
from benchmarks.rigs.wire import PICO, Faults, Firmware, Wire
from mcutrain.codegen.c import Target, emit_c
from mcutrain.data.matching import match
from mcutrain.data.sound.clips import as_samples
from mcutrain.device.device import Device
from mcutrain.device.verification import raw_rows
from mcutrain.errors import McutrainError
from mcutrain.metrics.shortfall import shortfall
from mcutrain.program import simulator
from tests.codegen.backends import STRICT, compile_in, mismatches, on_cortex
from tests.codegen.cases import Case
from tests.sounds import COURSES, machine, tones, word, write, write_words

SAID = ["up", "wave", "wave", "down"]
SMALL = {"steps": 400, "filters": (8, 16, 16, 16)}


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    return write_words(tmp_path_factory.mktemp("words"))


@pytest.fixture(scope="module")
def spotter(words):
    return mcutrain.train(words, **SMALL)


@pytest.fixture(scope="module")
def stream():
    """The words of `SAID` in faint noise, from a microphone with a DC offset."""
    rng = np.random.default_rng(1)
    parts = [part for name in SAID for part in (word(name, rng), np.zeros(5000))]
    sound = np.concatenate([np.zeros(8000), *parts])
    return as_samples(sound + rng.normal(0.2, 0.0005, len(sound)))


def events_in(model, data):
    return [each for each in mcutrain.simulate(model, data).columns["event"] if each is not None]


def test_a_folder_of_words_needs_no_flag(spotter):
    assert set(spotter.classes) == set(COURSES) and spotter.sample_period == 1 / 8000
    assert spotter.scores.accuracy == 1 and "held-out clips" in spotter.scores.scored_on


def test_each_word_of_a_stream_gives_one_event_at_any_rate_and_level(spotter, stream, tmp_path):
    assert events_in(spotter, stream) == SAID
    quiet = write(tmp_path / "quiet.flac", stream.repeat(2) // 10, 16_000)
    assert events_in(spotter, quiet) == SAID
    assert len(mcutrain.simulate(spotter, quiet).columns["row"]) == len(stream)


@pytest.mark.parametrize("level", [0, 0.001, 0.1])
def test_noise_gives_no_event(spotter, level):
    assert events_in(spotter, np.random.default_rng(0).normal(0, level, 80_000)) == []


def test_sounds_that_are_none_of_the_words_seldom_give_an_event(spotter):
    rng = np.random.default_rng(0)
    others = [tones(rng.uniform(300, 900, 7), rng) for _ in range(10)]
    assert len(events_in(spotter, np.concatenate([np.pad(it, 4000) for it in others]))) <= 3


def test_a_labelled_recording_is_scored_as_one_stream(spotter, tmp_path):
    rng = np.random.default_rng(2)
    seconds = [np.resize(np.pad(word(name, rng), (0, 8000)), 8000) for name in SAID]
    path = write(tmp_path / "talk.wav", np.concatenate(seconds))
    path.with_suffix(".txt").write_text("0\t0.45\tup\n1\t1.45\tdown\n3\t3.45\tdown\n")
    scores = mcutrain.evaluate(spotter, path)
    assert scores["accuracy"] == pytest.approx(2 / 3)
    counts = {key: scores["events"][key] for key in ("expected", "once", "wrong", "false")}
    assert counts == {"expected": 3, "once": 2, "wrong": 1, "false": 1}
    assert len(mcutrain.simulate(spotter, path).columns["row"]) == 32_000


def test_sounds_of_no_known_class_are_judged_by_their_events(spotter, stream, tmp_path):
    alone = mcutrain.evaluate(spotter, write(tmp_path / "radio" / "talk.wav", stream))
    assert "accuracy" not in alone and alone["summary"][0].startswith("4 events in 1 clip")
    with pytest.raises(McutrainError):
        mcutrain.evaluate(spotter, tmp_path / "radio", min_accuracy=0.5)
    write(tmp_path / "up" / "1.wav", word("up", np.random.default_rng(3)))
    mixed = mcutrain.evaluate(spotter, tmp_path)
    assert (mixed["accuracy"], mixed["events"]["once"], mixed["events"]["false"]) == (1, 1, 4)
    assert mixed["classes"] == list(spotter.classes)


@pytest.mark.parametrize(("shift", "cause"), [(0, "are unlike them"), (1, "its own training")])
def test_a_loss_is_explained_by_the_training_clips(spotter, words, shift, cause):
    clips = match(spotter, words)
    clips = replace(clips, answers=(clips.answers + shift) % len(clips.classes))
    lost = mcutrain.Scores(accuracy=0.0, baseline=0.5, rows=100, scored_on="100 clips")
    assert cause in shortfall(replace(spotter, scores=lost), mcutrain.Split(clips, clips, "all"))


def test_emit_estimates_what_listening_takes(cli, spotter, tmp_path):
    spotter.save(path := tmp_path / "words.json")
    said = json.loads(cli("emit", path, "--board", "pico", "-o", tmp_path, "--json").stdout)
    counted = mcutrain.verify(spotter, board="pico", emulate=True, samples=1).processor_share
    assert 0.8 * counted < said["processor_share"] < 1.6 * counted
    unused = said["ram_bytes"] - said["listening_ram_bytes"]
    assert unused == pytest.approx(2 * spotter.window, abs=4)


def test_a_push_gives_what_a_run_gives_for_its_window(spotter, stream):
    outputs, ready = simulator.Streamer(spotter.program).push(stream[:, None])
    ends = np.arange(spotter.window, len(stream), spotter.program.hop)
    windows = stream[ends[:, None] + np.arange(-spotter.window, 0)]
    assert ready.argmax() == spotter.window - 1
    assert np.array_equal(outputs[ends - 1, :-1], spotter.run(windows)[:, :-1])


def test_a_folder_is_simulated_clip_by_clip_after_saving(spotter, words, tmp_path):
    columns = mcutrain.simulate(spotter.save(tmp_path / "model.json"), words).columns
    assert [file.partition("_")[0] for file in columns["file"]] == list(columns["prediction"])
    assert np.mean(columns["event"] == columns["prediction"]) > 0.9


@pytest.mark.parametrize("block", [1, 1000])
def test_blocks_of_any_length_lose_no_event(spotter, stream, block, tool, tmp_path):
    main = f"""
    #include <stdio.h>
    #include "net.h"
    int main(void)
    {{
        static net_work_t work;
        static net_state_t state;
        int16_t samples[{block}];
        int32_t output[NET_OUTPUTS];
        net_reset(&state);
        printf("%ld ", NET_SAMPLE_RATE);
        for (unsigned count; (count = fread(samples, 2, {block}, stdin)) > 0;) {{
            if (net_push_block(&work, &state, samples, count, output)) {{
                printf("%s ", net_label(output[NET_OUTPUT_EVENT]));
            }}
        }}
    }}
    """
    files = emit_c(spotter, "net", Target()).files | {"main.c": main}
    compile_in(tmp_path, files, tool("gcc"), *STRICT, "main.c", "net.c", "-o", "listen")
    heard = subprocess.run(tmp_path / "listen", input=stream.tobytes(), capture_output=True)
    assert heard.stdout.decode().split() == ["8000", *SAID]


def test_a_window_gives_the_same_bits_on_a_cortex(spotter, stream):
    case = Case("words", spotter, stream[None, 8000 : 8000 + spotter.window].astype(np.int32))
    assert mismatches([case], Target("cortex-m4"), on_cortex("cortex-m4")) == []


def test_verify_is_sent_a_whole_word_that_gives_an_event(spotter, words):
    outputs, ready = simulator.Streamer(spotter.program).push(raw_rows(spotter, words))
    assert (outputs[ready, -1] >= 0).any()


def test_the_pico_hears_a_stream_in_blocks_from_flash(spotter):
    verdict = mcutrain.verify(spotter, board="pico", emulate=True, optimize="size")
    assert verdict and verdict.block_samples > spotter.window > 100 * verdict.blocks
    assert 0 < verdict.processor_share < 0.25
    assert mcutrain.build(spotter, board="pico", optimize="size").ram_bytes < 32_000


@pytest.mark.parametrize("loses_events", [False, True])
def test_verify_finds_a_block_that_loses_its_event(spotter, stream, loses_events, tmp_path):
    files = emit_c(spotter, "net", Target()).files
    if loses_events:
        files["net.c"] = files["net.c"].replace("output[NET_OUTPUT_EVENT] = event;", "(void)event;")
    wire = Wire(Firmware(tmp_path, files, PICO), Faults(byte_errors=0.0001))
    verdict = Device(spotter, wire).compare({}, {"sample": stream[:, None].astype(np.int32)})
    assert verdict.retries > 0
    assert verdict.mismatches == (len(SAID) if loses_events else 0)


def test_micropython_takes_blocks_too(spotter, words):
    verdict = mcutrain.verify(spotter, board="pico", format="micropython", emulate=True, data=words)
    assert verdict and verdict.blocks > 20


def test_an_arduino_library_has_a_sketch_for_each_microphone(spotter, tmp_path):
    paths = mcutrain.emit(spotter, tmp_path, board="nano33ble", format="arduino", name="words")
    sketches = {path.stem: path.read_text() for path in paths if path.suffix == ".ino"}
    assert all("words_push_block" in sketches[each] for each in ("ListenPdm", "ListenI2s"))


def test_lasting_sounds_get_a_steady_class():
    rng, kinds = np.random.default_rng(0), {"slow": 100, "fast": 170}
    labels = [name for name in kinds for _ in range(5)]
    clips = [machine(kinds[name], rng, 3, 4000) for name in labels]
    model = mcutrain.train(clips, labels, model="sound", rate=4000, **SMALL)
    stream = np.concatenate(
        [machine(100, rng, 4, 4000), np.zeros(16_000), machine(170, rng, 4, 4000)]
    )
    steady = mcutrain.simulate(model, stream).columns["steady"]
    assert [steady[at] for at in (15_000, 31_000, 47_000)] == ["slow", None, "fast"]
    assert events_in(model, stream) == ["slow", "fast"]


def test_an_alarm_that_does_not_fit_is_not_told_to_shrink_a_network():
    rng = np.random.default_rng(0)
    model = mcutrain.train([machine(100, rng, 40, 4000)], model="sound", rate=4000, anomaly=True)
    with pytest.raises(McutrainError, match=r"Try a lower --rate, or fewer --bands, or --optimize"):
        mcutrain.build(model, board="uno")


def test_an_alarm_learns_a_healthy_machine(tmp_path):
    rng = np.random.default_rng(0)
    for take in range(12):
        write(tmp_path / f"take{take:03}.wav", machine(100, rng), 16_000)
    model = mcutrain.train(tmp_path, anomaly=True)
    whine = 0.01 * np.sin(np.arange(80_000))
    knocks = (np.arange(80_000) % 4000 < 50) * rng.normal(0, 0.1, 80_000)
    faults = [machine(125, rng), machine(100, rng) + whine, machine(100, rng) + knocks, 0 * whine]
    clips = [*(machine(100, rng) for _ in range(4)), *faults]
    assert mcutrain.simulate(model, clips).columns["anomaly"].tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hop": 100}, "multiple of 160"),
        ({"window": 16}, "--window does not apply"),
        ({"group": "age"}, "--group takes speaker"),
        ({"target": "x"}, "does not apply to sound"),
        ({"anomaly": True, "steps": 1}, "20 seconds of healthy sound"),
    ],
)
def test_an_option_that_cannot_work_is_refused(words, options, cause):
    with pytest.raises(McutrainError, match=cause):
        mcutrain.train(words, **options)
