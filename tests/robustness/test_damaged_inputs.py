"""Settings, firmware and what a serial port carries, damaged."""

import csv
import random
import subprocess
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np

import mcutrain
from benchmarks.rigs.interpreters import UNIX_PORTS
from benchmarks.rigs.wire import Firmware, Wire
from mcutrain.codegen.c import Target, emit_c
from mcutrain.codegen.harness import Kind, emit_harness
from mcutrain.data.tables.cells import is_missing, is_value
from mcutrain.device.protocol import frames
from mcutrain.device.protocol.link import Link
from mcutrain.targets.boards import find_board
from mcutrain.targets.chips import with_chip
from mcutrain.toolchain import image_file
from mcutrain.toolchain.start_up import chip_files
from mcutrain.workflows.config import config_of
from tests.device.test_link import ECHO, READINGS, ROWS
from tests.programs import random_network, random_stream
from tests.robustness.damage import (
    INT32_ENDS,
    TRIALS,
    assert_survives,
    damage_document,
    damaged_binary,
    damaged_bytes,
    mostly_until_fitting,
)
from tests.robustness.kinds import KINDS

ROOT = Path(__file__).parents[2]


def damaged_file(path, originals, draw):
    path.write_bytes(damaged_bytes(draw.choice(originals), draw))
    return path


def test_board_files(tmp_path):
    texts = [path.read_bytes() for path in sorted((ROOT / "boards").glob("*.toml"))]
    model = random_network(0, [3, 2])

    def trial(draw):
        board = find_board(damaged_file(tmp_path / "board.toml", texts, draw))
        chip_files(with_chip(board))
        if draw.random() < 0.1:
            mcutrain.emit(model, tmp_path, board=board, format=draw.choice(board.formats or "c"))

    assert_survives(trial)


def test_hand_set_networks(tmp_path):
    parity = (ROOT / "examples/classic/parity.toml").read_bytes()
    smooth = b"[inputs]\nx = [-2.5, 40]\n" + b"".join(
        b'[[layers]]\nweights = [[0.25]]\nbias = [-3]\nactivation = "%s"\n' % activation
        for activation in (b"linear", b"logistic", b"sign")
    )
    path = tmp_path / "network.toml"
    assert_survives(
        lambda draw: mcutrain.train(damaged_file(path, [parity, smooth], draw), model="handset")
    )


def test_config_files(trained, tmp_path):
    kinds = ["classes", "quantity", "forecast", "gestures", "ga", "rbf", "som", "cnn"]
    texts = {kind: config_of(trained(kind)).encode() for kind in kinds}
    path = tmp_path / "options.toml"

    def trial(draw):
        kind = draw.choice(kinds)
        damage_document(document := msgspec.toml.decode(texts[kind]), draw)
        try:
            path.write_bytes(msgspec.toml.encode(document))
        except (TypeError, ValueError):  # TOML cannot spell every odd value
            path.write_bytes(texts[kind])
        if draw.random() < 0.4:
            damaged_file(path, [texts[kind]], draw)
        # A million steps would be no fault, but would take as long as one.
        effort = {"ga": {"generations": 2}, "rbf": {}, "som": {}}.get(kind, {"steps": 2})
        with mostly_until_fitting(draw) as progress:
            mcutrain.train(KINDS[kind].data, config=path, progress=progress, **effort)

    assert_survives(trial)


def test_firmware_images():
    boards = [find_board(name) for name in ("pico", "uno", "microbit", "nucleo-f401re")]
    images = [(board, image_file.pack(board, bytes(range(256)) * 2)) for board in boards]

    def trial(draw):
        board, image = draw.choice(images)
        damage = damaged_bytes if image.startswith(b":") else damaged_binary
        assert len(image_file.unpack(board, damage(image, draw))) == board.flash_bytes

    assert_survives(trial)


def test_what_a_sketch_prints_to_capture(tmp_path, monkeypatch):
    """Whatever is captured, also onto the end of a damaged file, is rows of numbers."""
    printed = [
        b"ax,ay\r\n1.5,-2\r\n3,4e1\r\n\r\n5,6\r\n",
        b"Ready\nax: 1.5, ay: -2\nax: 3, ay: 4e1\n",
        b"Temp = 21.5 *C  Hum = 40%\n" * 3,
        b'{"t": 1, "v": 0x1F}\n' * 3,
    ]
    chunks, path = [], tmp_path / "log.csv"
    port = SimpleNamespace(read=lambda _: chunks.pop() if chunks else b"", close=lambda: None)
    monkeypatch.setattr("mcutrain.device.capture.SerialPort", lambda *_: port)

    def trial(draw):
        chunks[:] = [damaged_bytes(draw.choice(printed), draw), b""]
        before = damaged_bytes(b"ax,ay\n1,2\n", draw) if draw.random() < 0.3 else b""
        path.write_bytes(before)
        captured = mcutrain.capture("port", path, stopped=lambda: not chunks)
        after = path.read_bytes()
        assert after.startswith(before)
        if not before:
            cells = list(filter(None, csv.reader(after.decode().splitlines()[1:])))
            assert np.shape(cells)[0] == captured.rows and all(map(is_reading, np.ravel(cells)))

    assert_survives(trial)


def is_reading(cell):
    return is_value(cell) or is_missing(cell)


class Garbling:
    """A device whose replies are sometimes nonsense under a right checksum, or just damaged."""

    def __init__(self, firmware, draw):
        self._firmware, self._draw, self.reboot = firmware, draw, firmware.reboot

    def feed(self, data):
        reply, draw = self._firmware.feed(data), self._draw
        if not reply or draw.random() < 0.7:
            return reply
        if draw.random() < 0.3:
            return damaged_bytes(reply, draw)
        values = frames.decode(reply.strip(b"\0"))
        at = draw.randrange(len(values))
        values[at : at + 1] = draw.choices(INT32_ENDS, k=draw.choice([0, 1, 1, 1, 2]))
        return b"\0" + frames.encode(values)


def test_replies_on_the_host(tmp_path):
    firmware = Firmware(tmp_path, ECHO)

    def trial(draw):
        link = Link(Wire(Garbling(firmware, draw)))
        link.run(ROWS[:5])
        link.push(READINGS[:5])

    assert_survives(trial)


MAIN = """
#include <stdio.h>
#define HARNESS_READ_BYTE() getchar()
#define HARNESS_WRITE_BYTE(byte) putchar(byte)
#include "net_harness.h"
int main(void) { harness_poll(); return 0; }
"""


def noisy_requests(model):
    """Damaged frames, and nonsense under a right checksum. The last asks the device who it is."""
    draw = random.Random(0)

    def request():
        count = draw.choice([*range(6), model.program.input.size, *range(30, 40), 300])
        values = [draw.choice([*Kind, 0, 99]), 7, *draw.choices(INT32_ENDS, k=count)]
        frame = frames.encode(values[: draw.choice([1, 2, *[None] * 8])])
        return damaged_bytes(frame, draw) if draw.random() < 0.5 else frame

    noise = b"".join(request() for _ in range(max(2 * TRIALS, 1000)))
    return noise + b"\0" + frames.encode([Kind.IDENTIFY, 99])


def assert_still_answers(command, requests, folder):
    ran = subprocess.run(command, input=requests, capture_output=True, cwd=folder, timeout=300)
    assert (ran.returncode, ran.stderr) == (0, b"")
    replies = [frames.decode(frame) for frame in ran.stdout.split(b"\0") if frame]
    assert all(replies) and replies[-1][:2] == [0, 99]


def test_requests_in_the_c_harness_under_sanitisers(tool, tmp_path):
    model = random_stream(3)
    files = {**emit_c(model, "net", Target()).files, **emit_harness("net"), "main.c": MAIN}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-DNET_WITH_TRACE"]
    subprocess.run([tool("gcc"), *checks, "main.c", "net.c", "-o", "net"], cwd=tmp_path, check=True)
    assert_still_answers([tmp_path / "net"], noisy_requests(model), tmp_path)


def test_requests_in_the_micropython_harness(tool, tmp_path):
    model = random_stream(3)
    mcutrain.emit(model, tmp_path, format="micropython-plain", name="net", harness=True)
    # A frame whose second byte is Ctrl-C ends the harness, as it is meant to.
    sent = (frame for frame in noisy_requests(model).split(b"\0") if frame[1:2] != b"\3")
    script = "import net, net_harness; net_harness.serve(net)"
    command = [tool(UNIX_PORTS["new"]), "-X", "heapsize=128k", "-c", script]
    assert_still_answers(command, b"\0".join(sent), tmp_path)
