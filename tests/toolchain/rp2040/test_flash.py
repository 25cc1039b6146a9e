"""What flash costs in the emulator, and models that outgrow SRAM."""

import msgspec
import numpy as np
import pytest

import mcutrain
from benchmarks.rigs.networks import as_model
from mcutrain.codegen.c import emit_c, estimate
from mcutrain.codegen.c.design import design_of
from mcutrain.device.device import Device
from mcutrain.device.emulators.catalogue import boot
from mcutrain.device.transport import LinkError
from mcutrain.device.verification import verify_device
from mcutrain.program import fixedpoint
from mcutrain.program.graph import Program
from mcutrain.program.operations import Conv, Dense, Input, Rescale
from mcutrain.toolchain.firmware import CONSTANTS_IN_FLASH, link_firmware
from mcutrain.toolchain.formats.c import target_of
from tests.codegen.backends import WARNINGS
from tests.toolchain.rp2040.clock_tree import Violation
from tests.toolchain.rp2040.firmware import PICO, exchange, firmware
from tests.toolchain.rp2040.strict import StrictBoard

# A quarter of the SRAM, so that a model outgrows it that is quick to build and to run.
SMALL = msgspec.structs.replace(PICO, ram_bytes=64 * 1024)

READER = """#include "board.h"
    const uint32_t table[8192] = {1};
    int main(void) { for (;;) {
        unsigned words = 512u * board_read_byte();
        board_cycles_start();
        for (unsigned i = 0; i < words; i++) (void)((const volatile uint32_t *)table)[i];
        uint32_t cycles = board_cycles_stop();
        for (int shift = 0; shift < 32; shift += 8) board_write_byte(cycles >> shift);
    } }"""


@pytest.mark.parametrize(("quad_flash", "miss"), [(True, 40), (False, 256)])
def test_a_word_costs_its_serial_clocks_unless_it_is_still_in_the_cache(quad_flash, miss):
    board = msgspec.structs.replace(PICO, quad_flash=quad_flash)
    image = link_firmware(board, {"main.c": READER}, placements=[CONSTANTS_IN_FLASH])
    port = boot(board, image.data)

    def read(kibibytes):
        before = port.flash_wait_cycles
        port.write(bytes([kibibytes // 2]))
        return int.from_bytes(port.read(0.1), "little"), port.flash_wait_cycles - before

    (cold, cold_waits), (warm, warm_waits) = read(12), read(12)
    assert (cold - warm, cold_waits, warm_waits) == (3072 * miss, 3072 * miss, 0)
    assert read(32)[1] == 5120 * miss  # the first part is still there
    assert read(32)[1] == 8192 * miss  # but four lines take turns in each set of two


def network(sizes, most=127, with_convolution=False):
    rng = np.random.default_rng(0)
    value = scaled = Rescale(Input(sizes[0]), -128, 127)
    if with_convolution:
        filters = rng.integers(-127, 128, (16, 3, 3, 4))
        sums = Conv(value, filters, np.zeros(16, int), (8, sizes[0] // 32), (1, 1), (0, 0, 0, 0))
        value = fixedpoint.rescale(sums, 1 / 600, 0, 255)
    for rows in sizes[1:]:
        weights = rng.integers(-most, most + 1, (rows, value.size))
        sums = Dense(value, weights, rng.integers(-999, 999, rows))
        value = fixedpoint.rescale(sums, 1 / most / value.size**0.5, -127, 127)
    return as_model(Program(scaled, value))


@pytest.mark.parametrize(
    ("sizes", "most", "optimize"),
    [((300, 203, 61), 127, "speed"), ((400, 333, 30), 7, "speed"), ((300, 203, 61), 127, "size")],
)
def test_weights_that_outgrow_sram_are_streamed_beside_the_arithmetic(sizes, most, optimize):
    model = network(sizes, most)
    image = mcutrain.build(model, board=SMALL, optimize=optimize)
    with Device(model, boot(SMALL, image.data)) as device:
        verdict = verify_device(device, samples=2)
    assert verdict
    cached = mcutrain.verify(model, board=PICO, emulate=True, samples=2, optimize="size")
    working = cached.cycles - cached.flash_wait_cycles
    assert 0 < verdict.flash_wait_cycles < cached.flash_wait_cycles
    assert verdict.cycles - verdict.flash_wait_cycles == pytest.approx(working, 0.05)
    assert verdict.cycles < working * (1.1 if optimize == "speed" else 1.6)
    assert cached.cycles == pytest.approx(estimate(model, target_of(PICO, "size")).cycles, 0.1)
    assert verdict.cycles == pytest.approx(estimate(model, target_of(SMALL, optimize)).cycles, 0.1)


@pytest.mark.parametrize("cc", [None, "arm-none-eabi-gcc"])
def test_for_size_firmware_runs_from_flash_and_keeps_the_rules_of_the_chip(cc, tool):
    model = network((60, 40, 9))
    image = mcutrain.build(model, board=PICO, optimize="size", cc=cc and tool(cc))
    assert image.ram_bytes < 5000 < image.flash_bytes
    with Device(model, StrictBoard(image).open_port()) as device:
        assert verify_device(device, samples=4)


def test_a_model_that_fits_the_cache_waits_for_flash_only_at_first():
    verdict = mcutrain.verify(network((4, 3)), board=PICO, emulate=True, optimize="size")
    assert verdict.flash_wait_cycles < verdict.cycles / 100 < 10


def test_a_convolution_gets_sram_first_and_streaming_keeps_the_rules_of_the_chip():
    model = network((256, 130, 9), with_convolution=True)
    steps = design_of(model, "net", target_of(SMALL, "speed")).functions.values()
    convolution, dense, _ = (step.plan for step in steps if step.layer)
    assert convolution.left_in_flash == 0 < dense.left_in_flash < dense.weight_bytes
    with Device(model, StrictBoard(mcutrain.build(model, board=SMALL)).open_port()) as device:
        device.assert_matches(np.random.default_rng(0).integers(-128, 128, (1, 256)))


def test_a_convolution_of_one_pixel_is_streamed_like_a_dense_layer():
    rng, scaled = np.random.default_rng(0), Rescale(Input(256), -128, 127)
    filters = rng.integers(-127, 128, (270, 2, 2, 64))
    model = as_model(Program(scaled, Conv(scaled, filters, np.arange(270), (2, 2))))
    verdict = mcutrain.verify(model, board=SMALL, emulate=True, samples=2)
    assert verdict
    assert verdict.cycles < 4 * filters.size


def test_a_program_that_lends_no_dma_channel_gets_the_same_outputs_with_none_touched(tmp_path):
    model = network((300, 203, 61))
    (main := tmp_path / "main.c").write_text("""#include "board.h"
        #include "model.h"
        int main(void) {
            static int32_t input[MODEL_INPUTS], output[MODEL_OUTPUTS];
            for (int i = 0; i < MODEL_INPUTS; i++) input[i] = (i & 63) - 32;
            board_read_byte();
            model_run(input, output);
            for (int i = 0; i < MODEL_OUTPUTS; i++) board_write_byte(output[i]);
            board_write_byte(*(volatile uint32_t *)0x4000c000 >> 2 & 1); /* the DMA's reset */
        }""")
    port = StrictBoard(mcutrain.build(model, board=SMALL, main=main, name="model")).open_port()
    port.write(b"!")
    *outputs, is_in_reset = np.frombuffer(port.read(0.1), np.int8)
    assert outputs == model.run([np.arange(300) % 64 - 32])[0].tolist()
    assert is_in_reset


def test_streaming_code_compiles_without_a_warning_and_is_right_with_gcc_too(tool):
    model = network((300, 203, 61))
    files = emit_c(model, "net", target_of(SMALL, "speed")).files
    idle = {"main.c": '#include "net.h"\nint main(void) { return 0; }\n'}
    for flags in ([], ["-DNET_FETCH=board_fetch", "-DNET_AWAIT=board_await_fetch"]):
        link_firmware(SMALL, {**files, **idle}, flags=[*WARNINGS, *flags])
    assert mcutrain.verify(
        model, board=SMALL, emulate=True, samples=2, cc=tool("arm-none-eabi-gcc")
    )


BURST = """static uint32_t words[8]; board_lend_dma(3); board_read_byte();
    board_fetch(words, (const uint32_t *)0x10000100, 8); %s board_await_fetch();
    for (int i = 0; i < 8; i++) board_write_byte(words[i] == REG(0x10000100 + 4 * i)); return 0;"""
FAULTS = {
    "reset": ("", "CLEAR(RESETS_RESET) = BLOCK_DMA;\n    while", "if", "used in reset"),
    "vectors": ("", "REG(VTOR) = (uintptr_t)vectors;", "", "vectors are in flash"),
    "mode bits": ("", "8 | MODE_CONTINUOUS", "8", "end the continuous read"),
    "requests": ("", "words, SSI_DMA_BOTH_WAYS", "words, 0", "no DMA channel takes it"),
    "wait": ("", "channel->control & DMA_BUSY", "0", "during a DMA burst"),
    "flash meanwhile": ("(void)REG(0x10000000);", "", "", "during a DMA burst"),
}


def test_a_burst_brings_the_words_that_are_in_flash():
    assert exchange(StrictBoard(firmware(BURST % "")).open_port(), b"!") == b"\1" * 8


@pytest.mark.parametrize("fault", FAULTS)
def test_a_burst_that_breaks_one_rule_fails_strict_mode(fault):
    meanwhile, old, new, message = FAULTS[fault]
    image = firmware(BURST % meanwhile, damage=("stream.c", old, new))
    with pytest.raises((Violation, LinkError), match=message):
        exchange(StrictBoard(image).open_port(), b"!")
