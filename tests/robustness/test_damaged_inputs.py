"""Every parser, on damaged input. MCUTRAIN_TRIALS sets how many inputs each one gets."""

import gzip
import random
import subprocess
from pathlib import Path

import numpy as np

import mcutrain
from benchmarks.rigs.wire import Firmware, Wire
from mcutrain.codegen.c import Target, emit_c
from mcutrain.codegen.harness import Kind, emit_harness
from mcutrain.data.images.drawings import read_drawings
from mcutrain.data.series.sources import load_series
from mcutrain.device.protocol import frames
from mcutrain.device.protocol.link import Link
from mcutrain.targets.boards import find_board
from mcutrain.targets.chips import with_chip
from mcutrain.toolchain.start_up import chip_files
from tests.data.test_images import idx_bytes
from tests.device.test_link import ECHO, READINGS, ROWS
from tests.programs import random_network, random_stream
from tests.robustness.damage import TRIALS, assert_survives, damaged_bytes

ROOT = Path(__file__).parents[2]
INT32_ENDS = (0, 1, -1, 2, 64, 2**30, 2**31 - 1, -(2**31))


def damaged_file(path, originals, draw):
    path.write_bytes(damaged_bytes(draw.choice(originals), draw))
    return path


def test_model_files(tmp_path):
    path = tmp_path / "model.json"
    texts = [make(3).save(path).read_bytes() for make in (random_network, random_stream)]
    assert_survives(lambda draw: mcutrain.load(damaged_file(path, texts, draw)))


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


def test_tflite_files(tmp_path):
    from tests.importers.tflite.files import Graph, c_array
    from tests.importers.tflite.networks import LAYERS, residual_network, wake_word

    contents = []
    builds = [(each, "int8") for each in (residual_network, wake_word, *LAYERS.values())]
    for build, kind in [(residual_network, "float32"), *builds]:
        graph = Graph(type=kind)
        contents.append(graph.content(build(graph)))
        if kind == "float32":
            image_shape = graph.shape(0)

    rows = np.random.default_rng(0).normal(size=(12, np.prod(image_shape)))

    def trial(draw):
        content = bytearray(draw.choice(contents[:3] if draw.random() < 0.5 else contents))
        for _ in range(draw.choice([1, 1, 2, 4])):  # in place, since a flatbuffer is all offsets
            at = draw.randrange(8, len(content) - 4) & ~3
            content[at : at + 4] = (draw.choice(INT32_ENDS) % 2**32).to_bytes(4, "little")
        if draw.random() < 0.2:
            content = damaged_bytes(draw.choice([bytes(content), c_array(content).encode()]), draw)
        (tmp_path / "net.tflite").write_bytes(content)
        try:
            model = mcutrain.import_tflite(tmp_path / "net.tflite")
        except mcutrain.UsageError:  # it is to be calibrated
            model = mcutrain.import_tflite(tmp_path / "net.tflite", rows)
        model.run(np.zeros((1, model.program.input.size)))

    assert_survives(trial)


def test_drawings():
    texts = [b"#.#\n.#.\n\n###\n#  \n", b"# . #\r\n. # .\r\n", b"1 0 1 0 1 0\n"]

    def trial(draw):
        text = damaged_bytes(draw.choice(texts), draw).decode(errors="replace")
        pixels = read_drawings("drawing", text, (2, 3, 1))
        assert pixels is None or (pixels.shape[1] == 6 and len(pixels))

    assert_survives(trial)


def test_idx_files(tmp_path):
    pixels = np.arange(36).reshape(4, 3, 3)
    images = [idx_bytes(pixels.astype(kind), code) for kind, code in (("u1", 8), (">f4", 13))]

    def trial(draw):
        contents = [draw.choice(images), gzip.compress(idx_bytes(np.uint8([0, 1, 0, 1])), mtime=0)]
        spoilt = draw.random() < 0.3
        contents[spoilt] = damaged_bytes(contents[spoilt], draw)
        (tmp_path / "images-idx3-ubyte").write_bytes(contents[0])
        (tmp_path / "labels-idx1-ubyte.gz").write_bytes(contents[1])
        mcutrain.load_dataset(tmp_path / "images-idx3-ubyte")

    assert_survives(trial)


TABLES = [
    "".join(lines).encode()
    for rows in [range(1, 9)]
    for lines in (
        ["time,a,mode,y\n", *(f"2026-03-14 08:0{n}:00,{n * 1.5},m{n % 2},{n % 3}\n" for n in rows)],
        ['Log\r\n\r\n"Datum";"t";"p"\r\n', *(f"1{n}.03.2026;{n},5;1.01{n},25\r\n" for n in rows)],
        ["millis\tv\n", *(f"{n * 100}\t{n * n % 7}e-3\n" for n in rows)],
        [f"{n % 3} {n * 7 % 5} {-n / 4}\n" for n in rows],
    )
]


def test_tables_and_series(tmp_path):
    def trial(draw):
        path = damaged_file(tmp_path / "table.csv", TABLES, draw)
        draw.choices([mcutrain.load_dataset, load_series, mcutrain.fill], [6, 3, 1])[0](path)

    assert_survives(trial)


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


def test_requests_in_the_c_harness_under_sanitisers(tool, tmp_path):
    model, draw = random_stream(3), random.Random(0)
    files = {**emit_c(model, "net", Target()).files, **emit_harness("net"), "main.c": MAIN}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-DNET_WITH_TRACE"]
    subprocess.run([tool("gcc"), *checks, "main.c", "net.c", "-o", "net"], cwd=tmp_path, check=True)

    def request():
        count = draw.choice([*range(6), model.program.input.size, *range(30, 40), 300])
        values = [draw.choice([*Kind, 0, 99]), 7, *draw.choices(INT32_ENDS, k=count)]
        frame = frames.encode(values[: draw.choice([1, 2, *[None] * 8])])
        return damaged_bytes(frame, draw) if draw.random() < 0.5 else frame

    noise = b"".join(request() for _ in range(max(2 * TRIALS, 2000)))
    last = b"\0" + frames.encode([Kind.IDENTIFY, 99])
    ran = subprocess.run([tmp_path / "net"], input=noise + last, capture_output=True, timeout=120)
    assert (ran.returncode, ran.stderr) == (0, b"")
    replies = [frames.decode(frame) for frame in ran.stdout.split(b"\0") if frame]
    assert all(replies) and replies[-1][:2] == [0, 99]
