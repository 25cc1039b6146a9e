"""The manual is true: its steps run as written, it names everything, and its links lead somewhere.

A fenced block is saved as a file if the sentence before it ends in a file's name and a colon.
Otherwise `sh` and `python` blocks are run, and a `text` block must be in the latest output.
"""

import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import mcutrain
from mcutrain.cli import main
from mcutrain.device.emulators.catalogue import boot
from mcutrain.targets.boards import find_board
from mcutrain.toolchain import arduino_builder
from mcutrain.toolchain.formats import arduino
from mcutrain.toolchain.formats.catalogue import Options
from tests import sounds

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
FOLLOWED = [
    ROOT / "README.md",
    DOCS / "reference" / "python.md",
    *sorted(DOCS.glob("tutorials/*.md")),
]
BLOCK = re.compile(r"(?:`([\w.]+\.\w+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NOT_RUN = re.compile(r"^(pip install|make) .*|.*# needs a board$", re.MULTILINE)
# A keyword spotter takes a minute to train in full.
SHORTENED = {"train recordings": "train recordings --steps 20 --filters 4,4,4,4"}
ARDUINO_H = """
unsigned long micros();
extern struct Port { void begin(long); void println(const char *); } Serial;
"""
SENSOR_CPP = """
#include <avr/pgmspace.h>
static const float readings[] PROGMEM = {NUMBERS};
void read_accelerometer(float *x, float *y, float *z) {
  static unsigned at;
  *x = pgm_read_float(readings + at);
  *y = pgm_read_float(readings + at + 1);
  *z = pgm_read_float(readings + at + 2);
  if (at + 3 < sizeof readings / sizeof *readings) at += 3;
}
"""
# Stands in for the Pico's ADC, and ends the program's loop after three readings.
BENCH_PY = """
import sys
readings = iter([32767, 20000, 65535])
class Bench:
    ADC = staticmethod(lambda pin: Bench)
    read_u16 = staticmethod(lambda: next(readings))
    sleep = staticmethod(lambda seconds: None)
sys.modules["machine"] = sys.modules["time"] = Bench
try:
    exec(open("main.py").read())
except StopIteration:
    pass
"""


def bring_recordings(folder):
    sounds.write_words(folder / "recordings", takes=2)
    said = sounds.word("up", np.random.default_rng(0))
    sounds.write(folder / "talk.wav", np.pad(said, 12_000))


def bring_tflite_file(folder):
    pytest.importorskip("tflite_micro")
    from tests.importers.tflite.files import Graph

    graph = Graph()
    scores = graph.dense(graph.dense(graph.input((1, 6)), 8), 3)
    (folder / "model.tflite").write_bytes(graph.content(scores))


# The files that a tutorial asks its reader to bring.
BROUGHT = {"keyword": bring_recordings, "tflite": bring_tflite_file}


def play_the_wand(folder, tool):
    """The sketch on an emulated Uno, whose sensor replays the stream's first two gestures."""
    tool("arduino-builder"), tool("simavr")
    readings = np.loadtxt(folder / "stream.csv", delimiter=",", skiprows=1, usecols=range(3))
    numbers = ",".join(map(str, readings[:320].ravel()))
    sketch, uno = "examples/Wand/Wand.ino", find_board("uno")
    library = arduino.emit(mcutrain.load(folder / "wand.json"), uno, Options("wand")).files
    library[sketch] = text_of(folder / "Wand.ino")
    library["examples/Wand/sensor.cpp"] = SENSOR_CPP.replace("NUMBERS", numbers)
    printed = b""
    with closing(boot(uno, arduino_builder.build_sketch(library, sketch, uno).data)) as chip:
        while printed.count(b"\n") < 2 and (more := chip.read(4)):
            printed += more
    assert printed.split() == [b"left", b"circle"]


def read_the_thermistor(folder, tool):
    """The tutorial's main.py in this computer's MicroPython, with the tier that the page names."""
    mcutrain.emit(folder / "sensor.json", folder, board="pico", format="micropython-plain")
    micropython = tool(os.environ.get("MCUTRAIN_MICROPYTHON", "micropython"))
    middle, warm, open_circuit = run([micropython, "-c", BENCH_PY], folder).splitlines()
    assert [float(middle), float(warm)] == pytest.approx([25, 44.7], abs=0.3)
    assert open_circuit == "out of range"


def text_of(page):
    return page.read_text("utf-8")


def run(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
    return done.stdout


def without_scores(line):
    """Scores differ between machines; counts and labels do not."""
    return re.sub(r"\d+\.\d+(e-\d+)?", "X", line)


@pytest.mark.parametrize("page", FOLLOWED, ids=lambda page: page.stem)
def test_the_steps_run_and_print_what_the_page_shows(page, tool, tmp_path):
    for program in ("cc", "cmake"):
        if f"\n{program} " in text_of(page):
            tool(program)
    if "--format micropython --emulate" in text_of(page):
        tool(os.environ.get("MCUTRAIN_MICROPYTHON", "micropython"))
    if page.stem in BROUGHT:
        BROUGHT[page.stem](tmp_path)
    runners = {"sh": [tool("sh"), "-ec"], "python": [sys.executable, "-c"]}
    printed = None
    for file_name, language, body in BLOCK.findall(text_of(page)):
        if file_name:
            (tmp_path / file_name).write_text(body, "utf-8")
        elif language in runners:
            for whole, short in SHORTENED.items():
                body = body.replace(whole, short)
            printed = run([*runners[language], NOT_RUN.sub("", body)], tmp_path)
        elif language == "text":
            shown = set(map(without_scores, body.splitlines()))
            assert shown <= set(map(without_scores, printed.splitlines())), printed
    assert printed is not None
    for sketch in tmp_path.glob("*.ino"):
        (tmp_path / "Arduino.h").write_text(ARDUINO_H)
        libraries = [f"-I{folder}" for folder in tmp_path.glob("*/src")]
        flags = ["-fsyntax-only", "-Wall", "-Werror", "-include", "Arduino.h", *libraries]
        run([tool("g++"), *flags, "-xc++", str(sketch)], tmp_path)
    if page.stem == "gestures":
        play_the_wand(tmp_path, tool)
    if page.stem == "calibration":
        read_the_thermistor(tmp_path, tool)


@pytest.mark.parametrize(
    ("page", "names"), [("commands.md", main.list_commands(None)), ("python.md", mcutrain.__all__)]
)
def test_the_reference_has_a_row_for_every_name(page, names):
    text = text_of(DOCS / "reference" / page)
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", text, re.MULTILINE))
    assert set(names) - set(re.findall(r"`(\w+)", first_cells)) == set()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_dead():
    dead = []
    for page in PAGES:
        for path, anchor in re.findall(
            r"\]\(([^)#:]*)(?:#([^)]*))?\)", BLOCK.sub("", text_of(page))
        ):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                dead.append(f"{page.name}: {path}#{anchor}")
    assert dead == []


def test_each_page_that_the_code_names_exists():
    folders = ["mcutrain", "firmware_templates", "benchmarks", "examples"]
    files = [file for name in folders for file in (ROOT / name).rglob("*")]
    texts = [text_of(file) for file in files if file.suffix in {".py", ".j2"}]
    named = set(re.findall(r"docs/[\w/-]+\.md", " ".join(texts)))
    assert named and [page for page in named if not (ROOT / page).exists()] == []
