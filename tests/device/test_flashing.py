"""Finding, flashing and examining boards, through pyserial and folders that stand for drives."""

import json
import struct
import time
from contextlib import closing

import pytest
import serial

import mcutrain
from mcutrain.device import discovery, serving
from mcutrain.device.emulators.catalogue import boot
from mcutrain.device.flashing.drive import locate
from mcutrain.device.serial_port import SerialPort, touch
from mcutrain.targets.boards import find_board

PICO = find_board("pico")


@pytest.mark.parametrize("command", ["verify", "flash"])
def test_with_no_board_a_command_fails_and_says_what_to_do(desk, cli, model_file, command):
    result = cli(command, model_file, "--board", "pico")
    assert result.exit_code == 1
    assert "no Raspberry Pi Pico was found" in result.output
    assert "data cable" in result.output


@pytest.mark.parametrize("command", ["verify", "flash"])
@pytest.mark.parametrize(
    "devices",
    [
        [("2e8a:000a", "mcutrain"), ("2e8a:000a", "mcutrain")],
        [("2e8a:000a", "Pico")],
        [("2e8a:0005", "Board in FS mode")],
        [("1a86:7523", "USB Serial")],
    ],
    ids=["two boards", "other firmware", "micropython", "a stranger"],
)
def test_nothing_is_written_until_the_user_chooses(desk, cli, model_file, command, devices):
    terminals = [desk.plug(*device) for device in devices]
    result = cli(command, model_file, "--board", "pico")
    assert result.exit_code == 1
    assert "--port" in result.output
    for terminal in terminals:
        assert terminal.port in result.output
        assert terminal.receive(0) == b""


def test_of_two_boards_only_the_chosen_one_is_flashed(desk, cli, model_file):
    first, second = desk.pico("one"), desk.pico("two")
    assert "--drive" in cli("flash", model_file, "--board", "pico").output
    assert mcutrain.flash(model_file, board="pico", drive=second.drive).port == second.port
    assert "several boards" in cli("flash", model_file, "--board", "pico").output
    assert mcutrain.flash(model_file, board="pico", port=second.port).port == second.port
    assert (len(first.flashed), len(second.flashed)) == (0, 2)


def test_a_pico_is_flashed_verified_and_reflashed_with_one_press(
    desk, cli, model_file, other_model_file
):
    pico = desk.pico()
    assert "boot loader" in cli("verify", model_file, "--board", "pico").output
    assert cli("flash", model_file, "--board", "pico").exit_code == 0
    verdict = json.loads(cli("verify", model_file, "--board", "pico", "--json").stdout)
    assert (verdict["samples"], verdict["mismatches"]) == (1000, 0)
    assert verdict["ran_on"] == f"the device on {pico.port}"
    assert cli("doctor", model_file).exit_code == 0

    for arguments in (
        ["verify", other_model_file, "--board", "pico"],
        ["doctor", other_model_file],
    ):
        stale = cli(*arguments)
        assert (stale.exit_code, "stale" in stale.output) == (1, True)
    assert cli("flash", other_model_file, "--board", "pico").exit_code == 0
    assert mcutrain.verify(other_model_file, board="pico", samples=20)


def test_other_drives_are_never_written_to(desk, cli, model_file):
    other = desk.mount("feather", board_id="SAMD21G18A-Feather")
    assert "was found" in cli("flash", model_file, "--board", "pico").output
    assert (
        "not the boot drive" in cli("flash", model_file, "--board", "pico", "--drive", other).output
    )
    assert not list(other.glob("*.uf2"))


@pytest.mark.parametrize(
    ("product", "serial_number", "fstype", "file"),
    [
        ("mcutrain", "MCUTRAIN0123", "vfat", "info_uf2.txt"),
        ("mcutrain", "MCUTRAIN0123", "msdos", "INFO_UF2.TXT"),
        (None, "MCUTRAIN0123", "FAT", "INFO_UF2.TXT"),
    ],
    ids=["linux", "macos", "windows"],
)
def test_a_board_is_found_as_each_system_lists_it(desk, product, serial_number, fstype, file):
    desk.plug("2e8a:000a", None, "E6605838")
    terminal = desk.plug("2e8a:000a", product, serial_number)
    drive = desk.mount("boot", file=file, fstype=fstype)
    assert (discovery.find_port(PICO), discovery.boot_drives(PICO)) == (terminal.port, [drive])


def test_an_unmounted_boot_drive_is_named(desk, cli, model_file, tmp_path):
    device = tmp_path / "usb" / "1-1"
    device.mkdir(parents=True)
    (device / "idVendor").write_text("2e8a\n")
    (device / "idProduct").write_text("0003\n")
    assert "not mounted" in cli("doctor").output
    assert "not mounted" in cli("flash", model_file, "--board", "pico").output


def test_doctor_names_each_fault_and_leaves_strangers_alone(desk, cli):
    assert "No board was found" in cli("doctor").output
    busy, python, stranger = (
        desk.plug(),
        desk.plug("2e8a:0005", "Board"),
        desk.plug("0403:6001", ""),
    )
    with closing(SerialPort(busy.port, 115_200)):
        result = cli("doctor")
    assert result.exit_code == 1
    assert f"{busy.port} is in use by another program" in result.output
    assert "runs other firmware" in result.output
    assert python.receive(0) == stranger.receive(0) == b""


def test_a_port_that_cannot_be_opened_gives_the_cause(cli, model_file, tmp_path, monkeypatch):
    assert "there is no port" in cli("doctor", "--port", tmp_path / "ttyACM9").output
    assert "as a serial port" in cli("doctor", "--port", model_file).output

    def deny(*arguments):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr("os.open", deny)
        (finding,) = mcutrain.doctor(port=str(model_file))
    assert "dialout" in finding.text


def fail_to_open(monkeypatch, message):
    def fail(*arguments, **options):
        raise serial.SerialException(message)

    monkeypatch.setattr("serial.serial_for_url", fail)


@pytest.mark.parametrize(
    ("windows_error", "cause"),
    [("PermissionError(13, '', None, 31)", "in use"), ("FileNotFoundError(2, '')", "no port")],
)
def test_on_windows_a_board_that_reboots_at_once_is_no_error(monkeypatch, windows_error, cause):
    start = "Cannot configure port, something went wrong. Original message"
    fail_to_open(monkeypatch, f"{start}: {windows_error}")
    touch("COM7", 1200)
    fail_to_open(monkeypatch, f"could not open port 'COM7': {windows_error}")
    with pytest.raises(mcutrain.LinkError, match=cause):
        touch("COM7", 1200)


def test_a_pico_may_be_named_by_either_of_its_ports_on_macos(desk):
    desk.plug()
    desk.ports[0].device = "/dev/cu.usbmodem101"
    assert callable(locate(PICO, "/dev/tty.usbmodem101", None))
    with pytest.raises(mcutrain.LinkError, match="cannot be flashed through"):
        locate(PICO, "/dev/tty.usbmodem102", None)


def test_a_debug_probe_is_a_serial_adapter_and_not_a_pico(desk, cli, model_file):
    probe = desk.plug("2e8a:000c", "Debug Probe (CMSIS-DAP)")
    assert "was left alone" in cli("doctor").output
    drive = desk.mount("RPI-RP2")
    image = mcutrain.build(model_file, board="pico")
    assert locate(PICO, probe.port, None)(image) == probe.port
    assert (drive / "mcutrain.uf2").read_bytes() == image.data


def test_unplugging_in_mid_run_is_a_link_fault(desk, model_file):
    chip = boot(PICO, mcutrain.build(model_file, board="pico").data)
    terminal, pulled = serving.open_endpoint(), []

    def live(stopped):
        serving.relay(chip, terminal, lambda: stopped() or bool(pulled))
        terminal.close()

    def pull(stage, done, total):
        pulled.append(True)
        time.sleep(0.05)

    desk.start(live)
    with pytest.raises(mcutrain.McutrainError, match=r"link fault: .* unplugged"):
        mcutrain.verify(model_file, board="pico", port=terminal.port, progress=pull)


def test_an_application_is_flashed_in_place_of_the_harness(desk, model_file, tmp_path):
    pico, main = desk.pico(), tmp_path / "app.c"
    main.write_text('#include "net.h"\nint main(void) { return NET_INPUTS; }\n')
    flashed = mcutrain.flash(model_file, board="pico", main=main, name="net")
    assert pico.flashed == [flashed.image.data]
    assert flashed.image.data != mcutrain.build(model_file, board="pico").data


def test_a_board_that_waits_for_dtr_is_reached(desk, model_file, monkeypatch):
    import fcntl
    import termios

    chip, terminal = boot(PICO, mcutrain.build(model_file, board="pico").data), desk.terminal()
    real_ioctl = fcntl.ioctl

    def ioctl(descriptor, request, *arguments):  # a pseudo-terminal has no modem lines of its own
        if request != termios.TIOCMBIS:
            return real_ioctl(descriptor, request, *arguments)
        if arguments[0] == struct.pack("I", termios.TIOCM_DTR):
            desk.serve(chip, terminal)
        return 0

    monkeypatch.setattr(fcntl, "ioctl", ioctl)
    assert mcutrain.verify(model_file, board="pico", port=terminal.port, samples=20)
