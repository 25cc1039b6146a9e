"""Commands on a full disk, in odd folders and terminals, and when they are cut short."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import psutil
import pytest

from mcutrain.data.images.pictures import png_bytes

resource = pytest.importorskip("resource")

ROOT = Path(__file__).parents[2]
QUICK = "--steps 5 --skip select,prune,distil --hidden 2"
WRITERS = {
    "train": f"train classes.csv --test test.csv {QUICK} -o out.json",
    "deploy": f"deploy classes.csv --board board.toml --emulate --samples 9 {QUICK} -o out.json",
    "search": "search classes.csv --board board.toml --candidates 1 --workers 1 -o out.json",
    "import": "import net.onnx --data rows.npy -o out.json",
    "simulate": "simulate model.json classes.csv -o out.csv",
    "fill": "fill series.csv -o out.csv",
    "build": "build model.json --board board.toml --main main.c -o out.uf2",
    "plot": "plot model.json learning --data classes.csv -o out.svg",
    "report": "report model.json --data classes.csv --no-playground -o out.html",
    "denoise": "denoise denoiser.json picture.png -o out.png",
    "emit": "emit model.json --board board.toml --name out -o .",
}


@pytest.fixture
def folder(trained, data_folder, tmp_path, monkeypatch):
    """The current folder, with spaces and accents in its name, and every input of `WRITERS`."""
    folder = tmp_path / "mes données (été) & $x"
    folder.mkdir()
    sources = {
        "model.json": trained("classes"),
        "denoiser.json": trained("denoiser"),
        "board.toml": ROOT / "boards/pico.toml",
        "net.onnx": ROOT / "tests/importers/exports/diabetes-ridge_skl2onnx.onnx",
        "test.csv": data_folder / "classes.csv",
        **{name: data_folder / name for name in ("classes.csv", "series.csv")},
    }
    for name, source in sources.items():
        shutil.copy(source, folder / name)
    np.save(folder / "rows.npy", np.random.default_rng(0).normal(size=(50, 10)))
    (folder / "main.c").write_text("int main(void) { for (;;); }\n")
    (folder / "picture.png").write_bytes(png_bytes(np.arange(36.0).reshape(6, 6, 1)))
    monkeypatch.chdir(folder)
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(result, words):
    assert result.exit_code in (1, 2)
    assert words in result.stderr.strip().splitlines()[-1]


def spawn(line, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "mcutrain", *line.split()], **pipes | options)


@pytest.mark.parametrize("command", WRITERS)
def test_no_command_writes_over_any_of_its_inputs(command, folder, cli):
    words = WRITERS[command].split()
    output = Path("out.h" if command == "emit" else words[-1])
    for name in filter(os.path.isfile, words):
        output.hardlink_to(name)
        before = contents(folder)
        assert_refused(cli(*words), "is also an input")
        assert contents(folder) == before
        output.unlink()


@pytest.mark.parametrize(
    ("line", "victim", "said"),
    [
        ("train classes.csv", "classes.csv", "also an input"),
        ("train classes.csv", "series.csv", "is not a model"),
        ("simulate model.json classes.csv", "classes.csv", "also an input"),
        ("fill series.csv", "series.csv", "also an input"),
    ],
)
def test_a_path_through_a_folder_that_does_not_exist_fools_no_guard(
    line, victim, said, folder, cli
):
    before = contents(folder)
    assert_refused(cli(*line.split(), "-o", f"nope/../{victim}"), said)
    assert contents(folder) == before


def test_standard_input_and_data_that_was_not_named_are_not_overwritten(folder, cli):
    before = contents(folder)
    with Path("series.csv").open() as series:
        assert b"also an input" in spawn("fill - -o series.csv", stdin=series).communicate()[1]
    assert_refused(cli("train", "classes.csv", "-o", "series.csv"), "is not a model")
    assert contents(folder) == before


@pytest.mark.parametrize("command", [each for each in WRITERS if each != "search"])
def test_a_command_works_in_an_odd_folder_and_a_fault_then_loses_nothing(
    command, folder, cli, monkeypatch
):
    words = [folder / it if Path(it).suffix else it for it in WRITERS[command].split()]
    assert cli(*words).exit_code == 0
    before = contents(folder)
    for fault, said in ((OSError(28, "No space left"), "No space"), (KeyboardInterrupt, "Aborted")):

        def fail(descriptor, fault=fault):
            raise fault

        monkeypatch.setattr(os, "fsync", fail)
        assert_refused(cli(*words), said)
        assert contents(folder) == before


@pytest.mark.parametrize("command", ["train", "build", "emit"])
def test_a_limit_on_the_size_of_files_gives_one_line(command, folder):
    before = contents(folder)
    process = spawn(
        WRITERS[command],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    (line,) = process.communicate()[1].splitlines()
    assert process.returncode == 1 and b"File too large" in line
    assert contents(folder) == before


@pytest.mark.parametrize("command", ["train", "deploy", "search", "import"])
def test_a_read_only_folder_is_refused_before_the_data_is_read(command, folder, cli, monkeypatch):
    for name in ("classes.csv", "rows.npy"):
        Path(name).unlink()
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != folder)  # root may write
    assert_refused(cli(*WRITERS[command].split()), "read-only")


def test_a_short_write_to_unbuffered_output_is_an_error(folder):
    with Path("answers.csv").open("wb") as answers:
        process = spawn(
            "simulate model.json classes.csv",
            stdout=answers,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"},
        )
        errors = process.communicate()[1]
    assert process.returncode == 1 and errors.endswith(b"Error: File too large.\n")


def test_a_home_that_cannot_be_written_stops_no_report(folder):
    environment = {key: it for key, it in os.environ.items() if not key.startswith("XDG_")}
    environment |= {"HOME": os.devnull, "MPLCONFIGDIR": matplotlib.get_cachedir()}
    process = spawn("report model.json -o page.html", env=environment)
    assert process.communicate()[1] == b"" and process.returncode == 0
    assert "WebAssembly" in Path("page.html").read_text()


SEARCH = """
import time, mcutrain
def progress(stage, done, total):
    if stage == "Searching" and done:
        print(flush=True)
        time.sleep(60)
mcutrain.search("classes.csv", board="pico", workers=1, steps=5, progress=progress)
"""


def test_no_worker_outlives_a_search_that_is_terminated(folder):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-c", SEARCH], **pipes)
    process.stdout.readline()
    had_workers = bool(psutil.Process(process.pid).children())
    process.terminate()
    process.communicate(timeout=30)  # each worker holds the pipe open for as long as it lives
    assert had_workers


def test_verbose_traces_the_compiler_and_the_link_and_only_when_asked(folder, cli):
    words = ["verify", "model.json", "--board", "cortex-m4", "--emulate", "--samples", 2]
    for line in (["-v", *words], [*words, "--verbose"]):
        trace = cli(*line).stderr
        assert all(each in trace for each in ("-mcpu=cortex-m4", "sent IDENTIFY", "received tag"))
    assert cli(*words).stderr == ""


def test_a_closed_pipe_ends_a_command_quietly(folder):
    process = spawn("simulate model.json classes.csv")
    process.stdout.close()
    with process.stderr:
        assert b"Error" not in process.stderr.read()
    process.wait()


def test_ctrl_c_while_waiting_for_data_leaves_nothing(folder):
    before = contents(folder)
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    process = spawn("train - -o out.json", stdin=subprocess.PIPE, preexec_fn=default)
    process.stdin.write(b"1,2\n" * 100_000)  # more than a pipe holds, so the command is reading
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].strip() == b"Aborted!"
    assert contents(folder) == before


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_terminal_that_lacks_a_character_shows_its_code(encoding, folder):
    text = Path("classes.csv").read_text().replace(",x", ",猫").replace("mode", "Δ")
    Path("classes.csv").write_text(text, encoding="utf-8")
    for line in (f"train classes.csv {QUICK} -o out.json", "info out.json"):
        process = spawn(line, env=os.environ | {"PYTHONIOENCODING": encoding})
        output, errors = process.communicate()
        assert (process.returncode, errors) == (0, b"")
        assert (rb"\u732b" if encoding == "cp1252" else "猫".encode()) in output  # click's choice


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("kind", ["csv", "png"])
def test_a_class_may_be_named_by_a_folder_that_is_not_in_utf8(kind, folder, cli):
    for name in (b"caf\xe9", b"caf\xe8"):
        (home := Path("sets", os.fsdecode(name))).mkdir(parents=True)
        shutil.copy("series.csv" if kind == "csv" else "picture.png", home)
        Path("picture.png").write_bytes(png_bytes(np.eye(6)[:, :, None] * 255))
    for line in (f"train sets {QUICK} -o m.json", "simulate m.json sets", "emit m.json -o src"):
        assert cli(*line.split()).exit_code == 0


@pytest.mark.parametrize("name", ["", "2x", "a b", "é", "../up", "x" * 300, "Math", "harness"])
@pytest.mark.parametrize("format", ["c", "cmake", "arduino"])
def test_a_name_that_would_not_compile_is_refused(name, format, trained, cli, tmp_path):
    result = cli("emit", trained("classes"), "--name", name, "--format", format, "-o", tmp_path)
    assert result.exit_code == 2 and not contents(tmp_path)
