"""Each board's whole image in its emulator, and in qemu as a second opinion."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

import mcutrain
from mcutrain.device.device import Device
from mcutrain.device.emulators import atmega328p
from mcutrain.device.emulators.catalogue import boot
from mcutrain.device.emulators.processor import Processor
from mcutrain.device.emulators.rp2350 import Rp2350
from mcutrain.device.transport import LinkError
from mcutrain.device.verification import verify_device
from mcutrain.errors import McutrainError
from mcutrain.targets.boards import find_board
from mcutrain.toolchain.compiler import compile_c
from mcutrain.toolchain.firmware import make_image
from mcutrain.toolchain.start_up import chip_files
from tests.codegen.backends import WARNINGS
from tests.device.models import claiming_to_be, two_layers
from tests.device.piped import Piped
from tests.programs import random_stream

ECHO = '#include "board.h"\nint main(void) { for (;;) board_write_byte(board_read_byte()); }\n'
EVERY_BYTE = bytes(range(256))


@pytest.fixture(autouse=True)
def _simavr_for_the_avr(request, tool):
    if any(board in request.node.name for board in ("uno", "nano")):
        tool("simavr")


def echoed(name, cc=None, damage=None):
    """`damage` is a text in the start-up code, and what to put in its place."""
    board = find_board(name)
    files = {**chip_files(board), "main.c": ECHO}
    if damage:
        assert any(damage[0] in text for text in files.values())
        files = {file: text.replace(*damage) for file, text in files.items()}
    flags = () if damage else WARNINGS
    image = make_image(board, compile_c(files, board.core, cc, flags))
    with closing(boot(board, image.data)) as device:
        device.write(EVERY_BYTE)
        return b"".join(iter(lambda: device.read(0.05), b""))


@pytest.mark.parametrize(
    ("board", "says", "has_cycles"),
    [
        ("pico-w", "RP2040", True),
        ("pico2", "no boot ROM", False),
        ("uno", "simavr: the whole image", True),
        ("microbit", "nRF51822 (unicorn: the whole image", False),
        ("nucleo-f411re", "STM32F4 (unicorn: the whole image", False),
        ("rv32imc", "the core only", False),
    ],
)
def test_a_streaming_model_verifies_and_the_verdict_says_what_ran(
    cli, tmp_path, board, says, has_cycles
):
    model = random_stream(0).save(tmp_path / "model.json")
    result = cli("verify", model, "--board", board, "--emulate", "--samples", 60, "--json")
    verdict = json.loads(result.output)
    assert (result.exit_code, verdict["samples"], verdict["mismatches"]) == (0, 60, 0)
    assert says in verdict["ran_on"]
    assert (verdict["cycles"] is not None) == has_cycles


@pytest.mark.parametrize("board", ["nano", "nucleo-f401re"])
def test_one_wrong_weight_in_an_image_fails_and_is_traced(board, tmp_path):
    model = two_layers()
    mcutrain.build(claiming_to_be(model, two_layers(2)), tmp_path / "image", board=board)
    verdict = mcutrain.verify(model, board=board, image=tmp_path / "image", samples=20)
    assert verdict.mismatches
    assert "layer 2" in verdict.first_mismatch.layer


@pytest.mark.parametrize(
    ("board", "cc"),
    [
        *(("uno", None), ("uno", "avr-gcc"), ("microbit", None), ("rv32imc", None)),
        *(("nucleo-f411re", "arm-none-eabi-gcc"), ("pico2", None)),
    ],
)
def test_the_stack_stays_within_what_was_reported(tool, board, cc):
    model = random_stream(1)
    image = mcutrain.build(model, board=board, cc=cc and tool(cc))
    emulator = boot(image.board, image.data)
    with Device(model, emulator) as device:
        assert verify_device(device, samples=20)
        free = getattr(emulator, "machine", emulator).ram()[
            image.ram_bytes - image.stack_bytes + 16 :
        ]  # past any padding
    used = len(free.lstrip(b"\xa5"))
    assert image.stack_bytes / 3 < used <= image.stack_bytes


@pytest.mark.parametrize(
    ("board", "cc"),
    [("uno", "avr-gcc"), *((board, "arm-none-eabi-gcc") for board in ("microbit", "pico2"))],
)
def test_every_byte_survives_the_port(tool, board, cc):
    assert echoed(board, tool(cc)) == EVERY_BYTE


def test_the_pico_2_answers_on_its_uart_too():
    model = two_layers()
    image = mcutrain.build(model, board="pico2")
    with Device(model, Processor(Rp2350(image.board), image.data)) as device:
        assert verify_device(device, samples=20)


@pytest.mark.parametrize(
    ("board", "old", "new", "fault"),
    [
        ("microbit", "REG(GPIO_OUT_SET) = 1u << TX_PIN;", "", "not a high output"),
        ("microbit", "REG(UART_RECEIVED) = 0;", "", "before its event is cleared"),
        ("microbit", "0x4000251cu", "0x40002520u", "no register at 0x40002520"),
        ("nucleo-f401re", "REG(RCC_APB1ENR) |= USART2_CLOCK;", "", "USART2 has no clock"),
        ("nucleo-f401re", "REG(GPIOA_MODER) |=", "REG(GPIOA_MODER) =", "debugger's pins"),
        ("nucleo-f401re", "(CLOCK_HZ + BAUD / 2u)", "CLOCK_HZ * 2", "runs at 57"),
        ("pico2", "REG(GPIO_PAD(pin)) = PAD_PLAIN | pull;", "", "GPIO0 is not connected"),
        ("pico2", "REG(USB_MAIN_CTRL) =", "SET(USB_MAIN_CTRL) =", "USB pins are isolated"),
        ("pico2", "0x10210142", "0x10210143", "no image definition"),
    ],
)
def test_start_up_code_that_silicon_would_not_run_fails(board, old, new, fault):
    with pytest.raises(LinkError, match=fault):
        echoed(board, damage=(old, new))


@pytest.mark.parametrize("board", ["uno", "microbit", "nucleo-f411re", "pico2"])
@pytest.mark.parametrize("content", [b"", b"\x00" * 999, b":00000001FF\n"])
def test_a_file_that_is_no_firmware_gets_one_line(board, content, tmp_path):
    (tmp_path / "image").write_bytes(content)
    with pytest.raises(McutrainError, match=r"not a file for|crashed"):
        mcutrain.verify(two_layers(), board=board, image=tmp_path / "image")


def test_a_missing_emulator_is_named_by_its_package(monkeypatch):
    monkeypatch.setattr(atmega328p, "find_library", lambda name: None)
    monkeypatch.setattr(atmega328p, "_library", atmega328p._library.__wrapped__)
    with pytest.raises(LinkError, match="Debian package simavr"):
        mcutrain.verify(two_layers(), board="uno", emulate=True)


@pytest.mark.parametrize(
    ("board", "options"),
    [
        ("microbit", "-M microbit -device loader,file={}"),
        ("nucleo-f411re", "-M netduinoplus2 -serial null -kernel {}"),  # an F405; USART2 is second
    ],
)
def test_the_same_file_verifies_on_qemus_model_of_the_chip(tool, tmp_path, board, options):
    model, file = random_stream(0), tmp_path / "image"
    mcutrain.build(model, file, board=board)
    options += " -display none -monitor none -nic none"
    options += " -chardev stdio,id=port,signal=off -serial chardev:port"
    qemu = Piped(tool("qemu-system-arm"), *(word.format(file) for word in options.split()))
    with Device(model, qemu) as device:
        assert verify_device(device, samples=30)


def test_without_unicorn_only_its_emulators_are_missing(model_file):
    script = f"""
import sys
sys.modules["unicorn"] = None
import mcutrain, mcutrain.cli
for name in mcutrain.__all__:
    getattr(mcutrain, name)
assert mcutrain.verify({str(model_file)!r}, board="pico", emulate=True, samples=4)
mcutrain.cli.main(["verify", {str(model_file)!r}, "--board", "nano33ble", "--emulate"])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.startswith("Error: emulating nano33ble needs unicorn"), result.stderr
