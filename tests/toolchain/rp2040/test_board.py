import struct

import pytest

from mcutrain.device.emulators.catalogue import boot
from mcutrain.device.transport import LinkError
from mcutrain.errors import McutrainError
from mcutrain.toolchain import image_file
from mcutrain.toolchain.elf import flash_contents, symbols
from mcutrain.toolchain.firmware import link_firmware
from tests.toolchain.rp2040.firmware import PICO, exchange, firmware
from tests.toolchain.rp2040.strict import SRAM, StrictBoard

SEND_CYCLES = "for (int shift = 0; shift < 32; shift += 8) board_write_byte(cycles >> shift);"


def with_table(size, qualifier="const"):
    source = f"""#include "board.h"
        {qualifier} uint8_t table[{size}] = {{[{size} - 1] = 42}};
        int main(void) {{ for (;;) board_write_byte(table[{size} - board_read_byte()]); }}"""
    return link_firmware(PICO, {"main.c": source})


def test_the_uf2_is_whole_pages_in_order_from_the_start_of_flash():
    image = firmware()
    blocks = list(struct.iter_unpack("<8I476xI", image.data))
    count = -(-image.flash_bytes // 256)
    start, end = (0x0A324655, 0x9E5D5157, 0x2000), (count, 0xE48BFF56, 0x0AB16F30)
    assert blocks == [(*start, 0x10000000 + 256 * n, 256, n, *end) for n in range(count)]


@pytest.mark.parametrize("cc", [None, "arm-none-eabi-gcc"])
def test_the_elf_file_stores_what_the_uf2_does_with_the_boot_stages_checksum(tool, cc):
    image = firmware(cc=cc and tool(cc))
    assert image_file.pack(PICO, flash_contents(image.elf)[1]) == image.data


def test_cycles_are_counted_exactly():
    timed = "board_cycles_start(); delay_cycles(turns); uint32_t cycles = board_cycles_stop();"
    image = firmware(
        f"for (;;) {{ uint32_t turns = 300 * board_read_byte(); {timed} {SEND_CYCLES} }}"
    )
    idle, short, long = struct.unpack("<3I", exchange(boot(PICO, image.data), bytes([0, 1, 200])))
    assert (short - idle, long - idle) == (300, 60_000)


@pytest.mark.parametrize("cycles", [2**24 - 300, 2**24 + 300, 10**9])
def test_cycles_are_counted_beyond_the_24_bits_of_systick(cycles):
    timed = "board_cycles_start(); board_read_byte(); uint32_t cycles = board_cycles_stop();"
    board = StrictBoard(firmware(f"for (;;) {{ board_read_byte(); {timed} {SEND_CYCLES} }}"))
    board.host.await_attachment()

    def count(wait_cycles):
        board.exchange_on_uart(b"[", wait_s=wait_cycles / 125e6)
        return int.from_bytes(board.exchange_on_uart(b"]"), "little")

    baseline = count(1000) - 1000
    assert count(cycles - baseline) == pytest.approx(cycles, abs=100)


def test_the_uart_keeps_a_whole_receive_buffer_while_the_program_is_busy():
    busy = "board_read_byte(); while (!(REG(NVIC_ISER(0) + 0x100) & 1)) wait_for_event();"
    board = StrictBoard(firmware(f"{busy} for (;;) board_write_byte(board_read_byte());"))
    board.host.await_attachment()
    data = (bytes(range(256)) * 4)[: PICO.serial.receive_bytes]
    assert board.exchange_on_uart(b"!" + data) == b""
    board.chip.core.pending_interrupts |= 1  # lets the program go on
    assert board.exchange_on_uart(b"?", wait_s=5e-3) == data  # the byte beyond it is dropped


@pytest.mark.parametrize(("size", "is_in_ram"), [(100_000, True), (300_000, False)])
def test_constants_are_in_ram_if_they_fit_and_otherwise_in_flash(size, is_in_ram):
    image = with_table(size)
    assert (symbols(image.elf)["table"] >= SRAM) == is_in_ram == (image.ram_bytes > size)
    assert exchange(boot(PICO, image.data), b"\1\2") == bytes([42, 0])


def test_a_program_too_big_for_either_memory_is_refused_with_both_sizes():
    with pytest.raises(McutrainError, match=r"needs 2,1\d\d.\d KiB of flash .* has 2,048 KiB"):
        with_table(2_200_000)
    with pytest.raises(McutrainError, match=r"KiB of RAM and the Raspberry Pi Pico has 264 KiB"):
        with_table(270_000, qualifier="")


def test_the_emulator_names_an_image_that_is_foreign_or_that_crashes():
    with pytest.raises(LinkError, match="not a UF2 file for the RP2040"):
        boot(PICO, b"not firmware" * 100)
    port = boot(PICO, firmware("board_read_byte(); return REG(0x30000000);").data)
    with pytest.raises(LinkError, match=r"crashed.*30000000"):
        exchange(port, b"!")


def test_an_image_with_a_damaged_boot_stage_does_not_boot():
    damaged = bytearray(firmware().data)
    damaged[32 + 200] ^= 1
    with pytest.raises(LinkError, match="boot loader"):
        boot(PICO, bytes(damaged))
