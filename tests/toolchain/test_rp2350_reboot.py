"""The Pico 2's way into its boot loader, as far as the call of a stand-in for the boot ROM."""

import struct

from unicorn import UC_HOOK_CODE, arm_const

from mcutrain.device.emulators.processor import Processor
from mcutrain.device.emulators.rp2350 import Rp2350
from mcutrain.device.emulators.usb_host import UsbHost
from mcutrain.targets.boards import find_board
from mcutrain.toolchain.firmware import link_firmware

LOOKUP_POINTER, LOOKUP, REBOOT, RETURN = 0x16, 0x100, 0x102, b"\x70\x47"
RESETS, SYSCFG_BIT = 0x4002_0000, 20
SET_LINE_CODING = 0x2021
ARGUMENTS = [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(4)]


def test_1200_baud_asks_the_rom_for_its_boot_loader_with_syscfg_out_of_reset():
    board = find_board("pico2")
    image = link_firmware(board, {"main.c": "int main(void) { return 0; }"})
    chip, calls = Rp2350(board), []
    processor = Processor(chip, image.data)

    def on_call(core, address, *_):
        arguments = [core.reg_read(register) for register in ARGUMENTS]
        if address == LOOKUP:
            calls.append(arguments[:2])
            core.reg_write(ARGUMENTS[0], REBOOT | 1)
        else:
            calls.append([*arguments, chip.registers[RESETS] >> SYSCFG_BIT & 1])

    processor.core.mem_map(0, 4096)
    processor.core.mem_write(LOOKUP_POINTER, struct.pack("<H", LOOKUP | 1))
    processor.core.mem_write(LOOKUP, RETURN * 2)
    processor.core.hook_add(UC_HOOK_CODE, on_call, begin=LOOKUP, end=REBOOT)
    host = UsbHost(chip.usb, processor.run)
    host.open_serial_port()
    for baud in (115_200, 1200):
        host.write(SET_LINE_CODING, data=struct.pack("<IBBB", baud, 0, 0, 8))
        host.wait(1e-3)
    secure_arm_function, boot_loader_without_return, held_in_reset = 0x4, 0x102, False
    assert calls == [
        [int.from_bytes(b"RB", "little"), secure_arm_function],
        [boot_loader_without_return, 10, 0, 0, held_in_reset],
    ]
