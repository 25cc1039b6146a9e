"""`verify`, on the emulated Pico and over a line with faults."""

import json
import random
import re
import signal
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import mcutrain
from benchmarks.rigs.wire import PICO, UNO, Faults, Firmware, Noisy, Wire
from mcutrain.codegen.c import Target, emit_c
from mcutrain.device.device import Device
from mcutrain.device.emulators.catalogue import boot
from mcutrain.device.protocol import frames
from mcutrain.device.samples import random_series
from mcutrain.device.transport import LinkError
from mcutrain.device.verification import default_samples, verify_device
from mcutrain.program.operations import MISSING
from tests.device.models import claiming_to_be, two_layers
from tests.programs import random_network, random_stream


def on_the_host(folder, model, settings=PICO):
    sources = emit_c(model, "net", Target(core="portable"))
    return Firmware(folder, sources.files, settings)


def test_an_emulated_pico_passes_and_the_verdict_says_what_ran(cli, model_file):
    result = cli("verify", model_file, "--board", "pico", "--emulate", "--samples", 100)
    assert result.exit_code == 0
    assert result.output.endswith("100 of 100 outputs identical, on an emulated RP2040\n")


@pytest.mark.parametrize("layer", [1, 2])
def test_one_wrong_weight_fails_and_names_the_sample_and_the_layer(cli, tmp_path, layer):
    model, image = two_layers().save(tmp_path / "model.json"), tmp_path / "spoilt.uf2"
    mcutrain.build(claiming_to_be(two_layers(), two_layers(layer)), image, board="pico")
    result = cli("verify", model, "--board", "pico", "--image", image, "--samples", 50)
    assert result.exit_code == 1
    assert re.search(r"First mismatch: sample \d+ \([a-z ]+ \d+\)", result.output)
    assert f"first differs in layer {layer} of 2" in result.output


def test_an_image_of_another_model_is_stale(cli, model_file, other_model_file, tmp_path):
    mcutrain.build(other_model_file, tmp_path / "other.uf2", board="pico")
    result = cli("verify", model_file, "--board", "pico", "--image", tmp_path / "other.uf2")
    assert (result.exit_code, "stale firmware" in result.output) == (1, True)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--emulate", "--port", "COM3"], 2, "not both"),
        (["--emulate", "--samples", 0], 2, "--samples"),
        (["--image", "nothing.uf2"], 1, "cannot read the image"),
        (["--image", __file__], 1, "not a UF2"),
        (["--emulate", "--data", "nothing.csv"], 1, "nothing.csv"),
    ],
)
def test_wrong_options_are_refused(cli, model_file, options, status, message):
    result = cli("verify", model_file, "--board", "pico", *options)
    assert (result.exit_code, message in result.output) == (status, True)


def test_every_data_row_is_sent_with_range_ends_and_missing_values(tmp_path):
    model = two_layers()
    device = Device(model, wire := Wire(on_the_host(tmp_path, model)))
    assert verify_device(device, np.ones((2000, 6), int)).samples == 2200
    sent = {value for frame in wire.sent.split(b"\0") for value in frames.decode(frame) or []}
    assert sent >= {MISSING, 2**31 - 1, -300, 300, -301, 301}


def test_verify_passes_through_pyserial_against_the_emulate_command(model_file):
    command = [sys.executable, "-m", "mcutrain", "emulate", model_file, "--board", "pico", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            port = json.loads(server.stdout.readline())["port"]
            for seed in range(2):
                assert mcutrain.verify(model_file, board="pico", port=port, samples=50, seed=seed)
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_an_emulated_board_serves_one_client_after_another_on_a_socket(model_file):
    with mcutrain.emulate(model_file, board="pico", tcp_port=0) as served:
        assert served.port.startswith("socket://127.0.0.1:")
        for seed in range(2):
            assert mcutrain.verify(
                model_file, board="pico", port=served.port, samples=50, seed=seed
            )


def test_a_large_model_gets_fewer_samples_by_default_only_in_an_emulator():
    large = random_network(0, [100, 100, 10])
    assert (default_samples(large, emulated=True), default_samples(large, emulated=False)) == (
        400,
        1000,
    )
    assert default_samples(two_layers(), emulated=True) == 1000


def test_a_huge_model_gets_only_a_few_samples_by_default():
    huge = random_network(0, [2000, 1000, 2])
    assert [default_samples(huge, emulated) for emulated in (True, False)] == [19, 500]


def test_a_streaming_model_has_a_series_pushed_on_the_pico():
    verdict = mcutrain.verify(random_stream(3), board="pico", emulate=True, samples=200)
    assert verdict
    assert verdict.cycles_per_push > 0


def test_ten_thousand_readings_with_gaps_stream_through_a_noisy_line_to_the_pico():
    model = random_stream(3)
    image = mcutrain.build(model, board="pico")
    device = Device(model, Noisy(boot(image.board, image.data), byte_errors=0.0005))
    verdict = device.compare(
        {}, {"reading": random_series(model, 10_000, np.random.default_rng(0))}
    )
    assert (verdict.samples, verdict.mismatches) == (10_000, 0)
    assert verdict.retries > 20


def test_a_thousand_runs_with_link_faults_give_no_false_verdict(tmp_path):
    good, stream = two_layers(), random_stream(3)
    benches = [
        (model, on_the_host(tmp_path / f"{index}-{number}", flashed, settings), flashed is model)
        for index, (model, flashed) in enumerate(
            [(good, good), (good, claiming_to_be(good, two_layers(2))), (stream, stream)]
        )
        for number, settings in enumerate([PICO, UNO])
    ]
    clean = [verify_device(Device(model, Wire(ware)), samples=60) for model, ware, _ in benches]
    assert [bool(verdict) for verdict in clean] == [sound for _, _, sound in benches]

    outcomes, injected = Counter(), 0
    for seed in range(1000):
        draw = random.Random(seed)
        model, firmware, _ = benches[seed % len(benches)]
        faults = Faults(
            byte_errors=10 ** draw.uniform(-3.5, -2),
            reboots=draw.choice([0, 0.02, 0.1]),
            chatter=draw.choice([0, 0.3]),
            deaf_until_s=draw.choice([0, 0.5, 3]),
        )
        fatal = draw.random() < 0.1
        if fatal:
            moment_s = faults.deaf_until_s + draw.uniform(0, 0.5)
            setattr(faults, draw.choice(["dead_from_s", "unplugged_from_s"]), moment_s)
        wire = Wire(firmware, faults, seed)
        try:
            verdict = verify_device(Device(model, wire), samples=60)
        except LinkError:
            assert fatal or faults.reboots or faults.byte_errors > 0.002
            outcomes["named fault"] += 1
        else:
            due = clean[seed % len(benches)]
            assert (verdict.samples, verdict.mismatches) == (due.samples, due.mismatches)
            outcomes["right verdict"] += 1
        injected += wire.injected
        assert wire.now_s() < 120
    print(f"{dict(outcomes)} with {injected:,} faults injected")
    assert injected > 10_000
    assert outcomes["right verdict"] > 750
