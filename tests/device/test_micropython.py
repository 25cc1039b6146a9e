"""Copying to and verifying on MicroPython. The board is the Unix port's real REPL on a socket."""

import json
import os
import select
import socket
import subprocess
import threading
from contextlib import closing, suppress

import numpy as np
import pytest
import serial

import mcutrain
from benchmarks.rigs.interpreters import UNIX_PORTS, module_text
from mcutrain.device.emulators.micropython import VARIABLE, UnixPort
from mcutrain.device.protocol import frames
from mcutrain.device.protocol.link import Link
from mcutrain.device.runtimes import micropython
from mcutrain.errors import McutrainError
from mcutrain.program.graph import Program
from mcutrain.program.operations import LIMIT, Input, Rescale
from mcutrain.targets.boards import find_board
from tests.programs import as_model, random_network, random_stream

MODEL = random_network(0, [5, 6, 3])
VIPER = {"board": "pico", "format": "micropython-viper"}
SUM = (b"1234 + 4321\r", b"5555")


class Board:
    """The Unix port exits at a soft reset, so it is started again as a board would restart."""

    def __init__(self, interpreter, folder):
        self.folder, self._interpreter = folder, interpreter
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = f"socket://127.0.0.1:{self._server.getsockname()[1]}"
        self._stop = threading.Event()
        self.restarts, self._tail = 0, b""
        """How often main.py would have been run: after a soft reset from the friendly REPL."""
        self._start()
        self._relay = threading.Thread(target=self._serve)
        self._relay.start()

    def files(self):
        return {path.name: path.read_text() for path in self.folder.iterdir() if path.is_file()}

    def type(self, *exchanges):
        """Whether each group of keys gets its answer."""
        with serial.serial_for_url(self.port, timeout=10) as port:
            return all(
                port.write(keys) and port.read_until(answer).endswith(answer)
                for keys, answer in exchanges
            )

    def close(self):
        self._stop.set()
        self._relay.join()
        self._server.close()
        self._end()

    def _start(self):
        tty = pytest.importorskip("tty")
        self._terminal, device = os.openpty()
        tty.setraw(device)
        self._process = subprocess.Popen(
            self._interpreter,
            cwd=self.folder,
            env={"MICROPYPATH": "lib"},
            **dict.fromkeys(("stdin", "stdout", "stderr"), device),
        )
        os.close(device)
        banner = b""
        while not banner.endswith(b">>> "):
            banner += os.read(self._terminal, 1)

    def _end(self):
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)

    def _serve(self):
        clients = []
        while not self._stop.is_set():
            ready = select.select([*(clients or [self._server]), self._terminal], [], [], 0.02)[0]
            if self._terminal in ready:
                data = self._printed()
                with suppress(OSError):
                    for client in clients:
                        client.sendall(data)
            elif self._server in ready:
                clients.append(self._server.accept()[0])
            elif ready:
                data = b""
                with suppress(OSError):
                    data = clients[0].recv(256)
                os.write(self._terminal, data) if data else clients.pop().close()
        for client in clients:
            client.close()

    def _printed(self):
        with suppress(OSError):
            if data := os.read(self._terminal, 4096):
                self._tail = (self._tail + data)[-8:]
                return data
        self._end()
        self._start()
        if self._tail.rstrip().endswith(b">>>"):
            self.restarts += 1
        else:
            os.write(self._terminal, b"\x01")
        return b"soft reboot\r\n"


@pytest.fixture
def interpreter(tool, monkeypatch):
    monkeypatch.setenv(VARIABLE, path := tool(UNIX_PORTS["new"]))
    return path


@pytest.fixture
def board(interpreter, tmp_path):
    (tmp_path / "board" / "lib").mkdir(parents=True)
    with closing(Board(interpreter, tmp_path / "board")) as running:
        yield running


def test_flash_adds_one_file_verify_passes_and_the_repl_comes_back(board):
    (board.folder / "main.py").write_text("mine")
    mcutrain.flash(MODEL, port=board.port, **VIPER)
    stream = random_stream(1)
    image = mcutrain.flash(stream, port=board.port, **VIPER).image
    assert board.files() == {"main.py": "mine", "model.py": image.data.decode()}

    verdict = mcutrain.verify(stream, port=board.port, samples=100, **VIPER)
    assert verdict
    assert "MicroPython 1." in verdict.ran_on
    assert "viper tier" in verdict.ran_on
    assert board.type(SUM)
    assert board.restarts == 3


def test_the_harness_of_circuitpython_is_called_through_the_repl(board):
    stream = random_stream(1)
    (board.folder / "model.py").write_text(module_text(stream, "plain"))
    options = {"board": "pico", "format": "circuitpython", "port": board.port}
    assert mcutrain.verify(stream, samples=20, **options)
    assert board.restarts == 1


def test_a_frozen_board_is_reported_and_does_not_hang(desk, monkeypatch):
    monkeypatch.setattr("mcutrain.device.serial_port.SerialPort.patience_s", 0.2)
    port = desk.terminal().port
    with serial.Serial(port, write_timeout=0.1) as filler, suppress(serial.SerialTimeoutException):
        filler.write(bytes(2**20))  # nothing reads the other end
    with pytest.raises(McutrainError, match="is frozen"):
        mcutrain.verify(MODEL, port=port, **VIPER)


@pytest.mark.parametrize("path", ["model.py", "model.mpy", "lib/model.py"])
def test_a_users_own_module_is_neither_replaced_nor_hidden(board, path):
    edited = module_text(MODEL, "plain") + "# and a line of mine\n"
    (board.folder / path).write_text(edited)
    before = board.files()
    with pytest.raises(McutrainError, match=f"holds your own .*{path}"):
        mcutrain.flash(MODEL, port=board.port, **VIPER)
    assert board.files() == before


def test_a_module_that_does_not_import_leaves_the_old_one(board):
    mcutrain.flash(MODEL, port=board.port, **VIPER)
    before = board.files()
    with pytest.raises(McutrainError, match=r"SyntaxError.*micropython-plain"):
        mcutrain.flash(MODEL, port=board.port, board="pico", format="micropython")
    assert board.files() == before


def test_a_missing_module_and_a_stale_one_are_named(board):
    with pytest.raises(McutrainError, match="mcutrain flash --format micropython"):
        mcutrain.verify(MODEL, port=board.port, **VIPER)
    (board.folder / "model.py").write_text(module_text(random_network(1, [5, 6, 3]), "plain"))
    with pytest.raises(McutrainError, match="flash"):
        mcutrain.verify(MODEL, port=board.port, **VIPER)


def test_doctor_examines_the_module_on_a_micropython_board(board, cli):
    def finding():
        (only,) = mcutrain.doctor(MODEL, port=board.port, **VIPER)
        return only.healthy, only.text

    assert "mcutrain flash --format micropython" in finding()[1]
    (board.folder / "model.py").write_text(module_text(random_network(1, [5, 6, 3]), "plain"))
    assert "stale" in finding()[1]
    mcutrain.flash(MODEL, port=board.port, **VIPER)
    assert finding()[0] is True
    assert "needs --board" in cli("doctor", "--format", "micropython").output
    assert board.type(SUM)


def test_every_byte_survives_and_ctrl_c_ends_a_harness_that_was_left_running(board):
    scaled = Rescale(Input(200), -LIMIT, LIMIT)
    (board.folder / "model.py").write_text(module_text(as_model(Program(scaled, scaled)), "plain"))
    rows = np.arange(-200, 200).reshape(2, 200) * [[1], [-1000003]]
    assert len(set(frames.pack(rows.ravel().tolist()) + frames.pack(range(-64, 64)))) == 256
    transport = micropython.connect(find_board("pico"), board.port)
    link = Link(transport)
    for batch in (rows, np.resize(np.arange(-64, 64), (1, 200))):
        assert np.array_equal(link.run(batch).outputs, batch)
    assert link.retries == 0
    transport._port.close()  # as if the host had been killed
    assert board.type((b"\x03\x03", b"\x04>"), (b"\x02", b">>> "), SUM)


def test_a_port_without_micropython_is_named():
    with pytest.raises(McutrainError, match="no MicroPython answers on loop://"):
        mcutrain.verify(MODEL, port="loop://", **VIPER)


@pytest.mark.parametrize("port", UNIX_PORTS)
def test_emulating_a_pico_names_the_interpreter_and_the_tier(
    cli, tool, monkeypatch, tmp_path, port
):
    monkeypatch.setenv(VARIABLE, tool(UNIX_PORTS[port]))
    path = random_stream(3).save(tmp_path / "model.json")
    result = cli(
        "verify", path, "--board", "pico", "--format", "micropython", "--emulate", "--json"
    )
    verdict = json.loads(result.stdout)
    assert (result.exit_code, verdict["mismatches"]) == (0, 0)
    assert verdict["ran_on"].startswith("this computer's MicroPython 1.")
    assert "viper tier" in verdict["ran_on"]


def test_a_missing_interpreter_gives_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv(VARIABLE, str(tmp_path / "micropython"))
    with pytest.raises(McutrainError, match="conda install -c conda-forge micropython"):
        mcutrain.verify(MODEL, emulate=True, **VIPER)


def test_one_wrong_weight_fails_verify(interpreter, tmp_path):
    before, weights = module_text(MODEL, "plain").rsplit('b"\\x', 1)
    image = tmp_path / "model.py"
    image.write_text(f'{before}b"\\x{int(weights[:2], 16) ^ 64:02x}{weights[2:]}')
    assert not mcutrain.verify(MODEL, image=image, samples=50, **VIPER)


def test_a_model_that_allocates_cannot_pass(interpreter):
    wasteful = module_text(MODEL, "plain").replace("    _run()\n", "    _run(); [raw]\n")
    with closing(UnixPort(wasteful.encode())) as port, pytest.raises(McutrainError, match="Memory"):
        Link(port).run(np.zeros((1, 5), np.int32))
