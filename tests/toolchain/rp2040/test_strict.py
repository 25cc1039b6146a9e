import msgspec
import pytest

from mcutrain.device.transport import LinkError
from mcutrain.toolchain.firmware import link_firmware
from tests.toolchain.rp2040.clock_tree import CLK_SYS, Violation
from tests.toolchain.rp2040.firmware import ECHO, PICO, exchange, firmware
from tests.toolchain.rp2040.strict import B1, B2, SRAM_END, StrictBoard

EVERY_BYTE = bytes(range(256))


def put_through_its_paces(image, revision):
    board = StrictBoard(image, revision)
    port = board.open_port()
    assert exchange(port, EVERY_BYTE) == EVERY_BYTE
    for _ in range(12):  # so that replies fall in every part of a frame
        board.machine.run(1.037e-3)
        port.write(b"?")
        assert port.read(0.01) == b"?"
    assert board.exchange_on_uart(EVERY_BYTE[:70]) == EVERY_BYTE[:70]
    return board


@pytest.mark.parametrize("revision", [B1, B2])
@pytest.mark.parametrize("cc", [None, "arm-none-eabi-gcc"])
def test_the_start_up_code_keeps_every_rule_and_its_reported_stack(tool, cc, revision):
    image = firmware(cc=cc and tool(cc))
    board = put_through_its_paces(image, revision)
    assert image.stack_bytes / 3 < SRAM_END - board.chip.lowest_sp <= image.stack_bytes


def test_a_board_with_another_clock_plain_flash_and_no_light_keeps_every_rule_too():
    settings = {"uart_tx_pin": 0, "uart_rx_pin": 1, "usb_reset_fix": 0}
    board = msgspec.structs.replace(PICO, clock_hz=133_000_000, settings=settings, quad_flash=False)
    image = link_firmware(board, {"main.c": f'#include "board.h"\nint main(void) {{ {ECHO} }}'})
    strict = StrictBoard(image)
    assert exchange(strict.open_port(), b"usb") + strict.exchange_on_uart(b"uart") == b"usbuart"
    assert strict.chip.tree.hz(CLK_SYS) == 133e6


def test_a_flash_that_comes_with_its_quad_bit_set_is_not_written():
    assert exchange(StrictBoard(firmware(), is_quad_enabled=True).open_port(), b"?") == b"?"


STEPS = {
    "flash set-up": ("boot2.c", "start_xip();", "", "execute-in-place"),
    "flash set-up after the id": ("rom.c", "start_xip();", "", "execute-in-place"),
    "leave the continuous read": ("rom.c", "call_rom('E', 'X');", "", "during the continuous read"),
    "select line": ("rom.c", "call_rom('F', 'C');", "", "select line is forced"),
    "disable to set": ("xip.h", "ssi->enable = 0;", "", "while it is enabled"),
    "clock pad": ("xip.h", "pads[0] = PAD_FAST_8_MA;", "", "clock pad"),
    "data pad": ("xip.h", "pads[4] = PAD_WITHOUT_SCHMITT;", "", "data pads"),
    "even divider": ("xip.h", "divider = 2", "divider = 3", "even division"),
    "sample delay": ("xip.h", "ssi->sample_delay = 1;", "", "sampled too early"),
    "bytes": ("xip.h", "BYTES (7u << 16)", "BYTES (15u << 16)", "not sent as bytes"),
    "wait for the command": (
        "xip.h",
        "(SSI_ALL_SENT | SSI_BUSY)) != SSI_ALL_SENT",
        "0)",
        "cut short",
    ),
    "wait for the answer": ("xip.h", "return bytes;", "return ssi->data;", "before it has come"),
    "write enable": ("xip.h", "command_flash(WRITE_ENABLE, 1, ssi);", "", "quad bit"),
    "status bits": ("xip.h", "QUAD << 16", "QUAD << 15", "locked or protected"),
    "one write": ("xip.h", ") & STATUS_2_QUAD", ") & 4", "needless write"),
    "wait for the write": ("xip.h", ") & STATUS_BUSY", ") & 0", "flash is busy"),
    "four lines": ("xip.h", "LINES (2u << 21)", "LINES (1u << 21)", "on four lines"),
    "mode bits' length": ("xip.h", "MODE (8u << 2)", "MODE (6u << 2)", "wrong format"),
    "dummy clocks": ("xip.h", "CLOCKS (4u << 11)", "CLOCKS (2u << 11)", "dummy clocks"),
    "first read": ("xip.h", "QUAD_READ | MODE_CONTINUOUS << 8", "QUAD_READ", "awaits one"),
    "later reads": ("xip.h", "MODE_CONTINUOUS << 24 | ", "", "end the continuous read"),
    "release from reset": ("uart.c", "restart_blocks(BLOCK_UART0);", "", "used in reset"),
    "wait for the crystal": ("clocks.c", "!(REG(XOSC_STATUS) & XOSC_STABLE)", "0", "is stable"),
    "wait for lock": ("clocks.c", "!(REG(pll + PLL_CS) & PLL_LOCKED)", "0", "before lock"),
    "PLL range": ("clocks.c", "100, 5, 5", "40, 5, 2", "PLL is out of range"),
    "48 MHz": ("clocks.c", "100, 5, 5", "100, 6, 4", "not 48 MHz"),
    "peripheral clock": ("clocks.c", "SET(CLK_PERI) = CLK_ENABLE;", "", "has no clock"),
    "timer tick": ("clocks.c", "start_ticks(CRYSTAL_MHZ);", "", "no tick"),
    "pin function": ("uart.c", "connect_pin(TX_PIN, FUNCTION_UART, 0);", "", "lacks its function"),
    "pull-up": ("usb.c", "SET(USB_SIE_CTRL) = SIE_PULL_UP;", "", "never appeared on USB"),
    "toggle": ("usb.c", "toggle ^= BUFFER_DATA1", "toggle ^= 0", "wrong DATA0/1 toggle"),
    "late address": (
        *("cdc.c", "case SET_ADDRESS:", "case SET_ADDRESS: usb_set_address(value);"),
        "before the status stage",
    ),
    "hand-over delay": ("usb.c", "delay_cycles(12);", "", "without the delay"),
    "E5": ("usb.c", "    show_idle_bus();", "", "E5"),
    "E15": ("usb.c", "    avoid_end_of_frame();", "", "E15"),
}


@pytest.mark.parametrize("step", STEPS)
def test_firmware_without_one_step_fails_strict_mode(step):
    *damage, message = STEPS[step]
    with pytest.raises((Violation, LinkError), match=message):
        put_through_its_paces(firmware(damage=tuple(damage)), B1 if step == "E5" else B2)


# One image holds them all; the first byte that it receives picks one.
MISDEEDS = [
    ('__asm__ volatile("ldrh %0, [%0]" : "+l"(odd));', "unaligned"),
    ('__asm__ volatile("str %0, [%0]" : "+l"(odd));', "unaligned"),
    ("(void)REG(0x30000000);", "unmapped"),
    ("REG(0x10001000) = 0;", "read-only"),
    ('__asm__ volatile(".inst.w 0xfb90f0f0");', "ARMv6-M lacks"),  # sdiv
    ('__asm__ volatile(".inst.n 0xb100");', "ARMv6-M lacks"),  # cbz
    ('for (;;) __asm__ volatile("sub sp, #504");', "stack overflow"),
]


@pytest.mark.parametrize("number", range(len(MISDEEDS)))
def test_a_program_that_would_fault_on_silicon_fails_strict_mode(number):
    cases = "".join(f"case {index}: {code} break;" for index, (code, _) in enumerate(MISDEEDS))
    image = firmware(
        f"uint32_t odd = 0x20030001; switch (board_read_byte()) {{ {cases} }} return 0;"
    )
    port = StrictBoard(image).open_port()
    with pytest.raises(Violation, match=MISDEEDS[number][1]):
        exchange(port, bytes([number]))
