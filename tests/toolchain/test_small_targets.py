"""The AVR: 2 KiB of RAM, constants behind their own instruction, and a UART without a buffer."""

import subprocess
from contextlib import closing

import numpy as np
import pytest

import mcutrain
from benchmarks.rigs.networks import relu_network
from mcutrain.device.emulators.catalogue import boot
from mcutrain.device.protocol import frames
from mcutrain.errors import McutrainError
from mcutrain.targets.boards import find_board
from mcutrain.toolchain.firmware import link_firmware

UNO = find_board("uno")
REPORT = """#include "board.h"
static void report(uint32_t x) { for (int i = 0; i < 32; i += 8) board_write_byte(x >> i); }
"""


def reported(image, sent=b""):
    with closing(boot(UNO, image.data)) as device:
        device.write(sent)
        return np.frombuffer(b"".join(iter(lambda: device.read(0.3), b"")), "<u4").tolist()


@pytest.mark.parametrize("cc", [None, "avr-gcc"])
def test_weights_beyond_the_ram_stay_in_flash_and_the_report_is_the_elfs(tool, tmp_path, cc):
    tool("simavr")
    model, file, cc = relu_network((40, 100, 4)), tmp_path / "net.elf", cc and tool(cc)
    image = mcutrain.build(model, file, board="uno", cc=cc)
    assert image.weight_bytes > 2 * UNO.ram_bytes
    listing = subprocess.check_output([tool("avr-size"), "-A", file], text=True).split()
    text, data, bss = (int(listing[listing.index(name) + 1]) for name in (".text", ".data", ".bss"))
    assert (image.flash_bytes, image.ram_bytes) == (text + data, data + bss + image.stack_bytes)
    assert mcutrain.verify(model, board="uno", emulate=True, samples=10, cc=cc)


@pytest.mark.parametrize("kind", ["uint8", "int8", "uint16", "int16", "uint32", "int32"])
def test_multiplication_and_division_are_exact(tool, kind):
    tool("simavr")
    main = f"""__attribute__((noinline)) static {kind}_t take(void) {{
        uint32_t x = 0;
        for (int i = 0; i < 32; i += 8) x |= (uint32_t)board_read_byte() << i;
        return ({kind}_t)x;
    }}
    int main(void) {{
        for (;;) {{
            const {kind}_t x = take(), y = take(), quotient = x / y, remainder = x % y;
            report((uint32_t)x * (uint32_t)y); report(quotient); report(remainder);
        }}
    }}"""
    rng = np.random.default_rng(0)
    pairs = rng.choice([0, 1, 127, 128, 255, 255, 171], (60, 8)).astype(np.uint8).view("<u4")
    pairs[:, 1] = pairs[:, 1] >> rng.integers(0, 32, 60) | 1
    x, y = pairs.astype(kind).astype(np.int64).T
    due = np.column_stack([x * y, ((x - np.fmod(x, y)) // y).astype(kind), np.fmod(x, y)])
    image = link_firmware(UNO, {"main.c": REPORT + main})
    assert reported(image, pairs.tobytes()) == due.astype(np.uint32).ravel().tolist()


def test_the_cycle_counter_is_exact_but_for_its_overflows(tool):
    tool("simavr")
    main = """__attribute__((noinline)) static uint32_t timed(uint16_t turns) {
        board_cycles_start();
        __asm__ volatile("1: nop\\n nop\\n sbiw %0, 1\\n brne 1b" : "+w"(turns));
        return board_cycles_stop();
    }
    int main(void) { report(timed(1)); report(timed(10001)); report(timed(60001)); return 0; }"""
    one, short, long = reported(link_firmware(UNO, {"main.c": REPORT + main}))
    assert short - one == 60_000
    assert 360_000 <= long - one <= 360_000 * 1.001


def test_the_harness_takes_each_byte_faster_than_the_line_brings_it(tool, tmp_path):
    """The emulator's UART has a deep queue, so it would hide the overrun that silicon has."""
    tool("simavr")
    request = frames.encode([2, 64, *[-(2**31), 2**31 - 1, 0] * 3]).rstrip(frames.DELIMITER)
    (tmp_path / "main.c").write_text(
        REPORT
        + """static int next_byte(void) {
            report(board_cycles_stop());
            const int byte = board_read_byte();
            board_cycles_start();
            return byte;
        }
        #define HARNESS_READ_BYTE() next_byte()
        #define HARNESS_WRITE_BYTE(byte) board_write_byte(byte)
        #include "model_harness.h"
        int main(void) { harness_poll(); return 0; }"""
    )
    model = relu_network((9, 2))
    mcutrain.emit(model, tmp_path, board="uno", harness=True)
    _, *gaps = reported(mcutrain.build(model, board="uno", main=tmp_path / "main.c"), request)
    assert len(gaps) == len(request)
    assert max(gaps) < UNO.clock_hz * 10 / UNO.serial.baud / 2


def test_floating_point_on_the_avr_names_the_compiler_that_has_it():
    main = '#include "board.h"\nint main(void) { return 1e3f / board_read_byte(); }'
    with pytest.raises(McutrainError, match="--cc avr-gcc"):
        link_firmware(UNO, {"main.c": main})
