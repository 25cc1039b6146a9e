import json
import signal
import subprocess
import sys
import time

import pytest

import mcutrain
from mcutrain.device import serving


@pytest.fixture
def record(desk, tmp_path):
    """Capture what a sketch prints just after the port opens."""
    path = tmp_path / "log.csv"

    def run(printed, **options):
        terminal, looks = desk.terminal(), []

        def stopped():
            if not looks:
                terminal.send(printed)
            looks.append(True)
            return len(looks) > 1

        captured = mcutrain.capture(terminal.port, path, stopped=stopped, **options)
        return captured, path.read_text()

    run.path = path
    return run


@pytest.mark.parametrize(
    "printed",
    [
        b"ax,ay\r\n1.5,-2\r\n3,4e1\r\n",
        b"\xff\xfeboot\n115200\nSensor is ready!\nax\tay\n1.5\t-2\t\n3\t4e1\t\n",
        b"ax: 1.5, ay: -2\nax: 3, ay: 4e1\n7,8",
        b"ax=1.5 ay=-2\nax=3 ay=4e1\nax=9\novf,1\n",
        b"ax;ay\n\n1.5; -2\n3; 4e1\n\n",
    ],
)
def test_the_usual_ways_to_print_give_the_same_file(record, printed):
    assert record(printed)[1] == "ax,ay\n1.5,-2\n3,4e1\n"


def test_recordings_are_appended_and_stay_apart(record):
    record(b"1,2\n3,4\n\n\n5,6\n", label="flex")
    captured, text = record(b"7,8\n", label='a "b", c')
    assert text == 'x1,x2,label\n1,2,flex\n3,4,flex\n\n5,6,flex\n\n7,8,"a ""b"", c"\n'
    assert captured.rows == 1


@pytest.mark.parametrize(
    ("printed", "label", "message"),
    [
        (b"1,2,3\n4,5,6\n", "a", "has 2 readings"),
        (b"1,2\n", None, "Give --label"),
        (b"?\n", "a", "baud"),
    ],
)
def test_a_file_of_another_shape_is_left_as_it_is(record, printed, label, message):
    record.path.write_text("x,y,label\n1,2,a")
    with pytest.raises(mcutrain.McutrainError, match=message):
        record(printed, label=label)
    assert record.path.read_text() == "x,y,label\n1,2,a"
    assert record(b"3,4\n", label="b")[1] == "x,y,label\n1,2,a\n\n3,4,b\n"


@pytest.mark.parametrize("content", [b"x;y\n1,5;2\n", "x,y\n1,2\n".encode("utf-16"), b"\nx,y\n"])
def test_a_file_that_a_spreadsheet_saved_in_another_form_is_not_spoilt(record, content):
    record.path.write_bytes(content)
    with pytest.raises(mcutrain.McutrainError, match="comma-separated"):
        record(b"1,2\n3,4\n")
    assert record.path.read_bytes() == content


def test_a_label_never_becomes_a_formula(record):
    assert record(b"1\n", label="=1+1")[1] == "x1,label\n1,'=1+1\n"


def test_a_line_that_began_before_the_port_opened_is_dropped(desk, tmp_path):
    terminal = desk.terminal()

    def chatter(stopped):
        while not stopped():
            terminal.send(b"25,7\n1.")
            time.sleep(0.005)

    desk.start(chatter)
    mcutrain.capture(terminal.port, tmp_path / "log.csv", seconds=0.3)
    assert set((tmp_path / "log.csv").read_text().split()) == {"x1,x2", "1.25,7"}


@pytest.mark.parametrize("ending", ["interrupt", "unplug"])
def test_nothing_is_lost_at_ctrl_c_or_unplugging(desk, tmp_path, ending):
    terminal, path = serving.open_endpoint(), tmp_path / "log.csv"
    command = [sys.executable, "-m", "mcutrain", "capture", "--port", terminal.port, "-o", path]
    with subprocess.Popen(
        [*command, "--json", "--seconds", "60"], stdout=subprocess.PIPE
    ) as process:
        while not path.exists() and process.poll() is None:
            terminal.send(b"0,0\n")
            time.sleep(0.02)
        terminal.send(b"".join(b"%d,1\n" % number for number in range(500)))
        while ending == "unplug" and not path.read_text().endswith("499,1\n"):
            time.sleep(0.02)
        terminal.close() if ending == "unplug" else process.send_signal(signal.SIGINT)
        report = json.loads(process.stdout.read())
    if ending == "interrupt":
        terminal.close()
    assert (process.returncode, report["unplugged"]) == (0, ending == "unplug")
    assert path.read_text().split()[-500:] == [f"{number},1" for number in range(500)]


def test_a_full_disk_leaves_the_earlier_rows_and_no_part_of_one(record):
    resource = pytest.importorskip("resource")
    record.path.write_text("x,y\n1,2\n")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (31, limits[1]))
    try:
        with pytest.raises(mcutrain.McutrainError, match=r"log\.csv: .* The 2 rows captured"):
            record(b"100,1234\n" * 5)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert record.path.read_text() == "x,y\n1,2\n\n100,1234\n100,1234\n"
