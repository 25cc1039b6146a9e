"""The USB device, against the requests that each operating system makes, in its order."""

import random
import struct

import pytest
from rp2040py.rp2040 import RP2040
from rp2040py.usb.cdc import USBCDC

from mcutrain.device.emulators.rp2040 import Machine
from mcutrain.device.emulators.rp2040_usb import UsbController
from mcutrain.device.emulators.usb_host import PACKET_S, UsbHost, descriptors
from mcutrain.device.transport import LinkError
from tests.toolchain.rp2040.firmware import firmware
from tests.toolchain.rp2040.strict import B1, StrictBoard

GET_DEVICE_STATUS, GET_INTERFACE_STATUS, GET_ENDPOINT_STATUS = 0x0080, 0x0081, 0x0082
CLEAR_HALT, SET_HALT, SET_DEVICE_FEATURE = 0x0102, 0x0302, 0x0300
GET_DESCRIPTOR, GET_CONFIGURATION, SET_CONFIGURATION = 0x0680, 0x0880, 0x0900
GET_INTERFACE, SET_INTERFACE = 0x0A81, 0x0B01
SET_LINE_CODING, GET_LINE_CODING, SET_LINE_STATE = 0x2021, 0x21A1, 0x2221
DEVICE, CONFIGURATION, STRING, QUALIFIER, BOS = 0x100, 0x200, 0x300, 0x600, 0xF00
MICROSOFT_STRING, ENGLISH = STRING + 0xEE, 0x409
NOTIFY, OUT, IN = 0x81, 0x02, 0x82


class Computer:
    """The steps of which the three enumerations are made. Each checks what it is told."""

    def __init__(self, **options):
        self.board = StrictBoard(firmware(), **options)
        self.host = self.board.host
        self.host.await_attachment()

    def descriptor(self, which, length):
        reply = self.host.read(GET_DESCRIPTOR, which, ENGLISH if which > STRING else 0, length)
        whole = reply[2] if which == CONFIGURATION else reply[0]
        assert (len(reply), reply[1]) == (min(length, whole), which >> 8)
        return reply

    def text(self, index, length=255):
        return self.descriptor(STRING + index, length)[2:].decode("utf-16-le")

    def expect_stall(self, request, value, index=0, length=0):
        with pytest.raises(LinkError, match="stalled"):
            if length:
                self.host.read(request, value, index, length)
            else:
                self.host.write(request, value, index)

    def set_baud(self, baud):
        self.host.write(SET_LINE_CODING, data=struct.pack("<IBBB", baud, 0, 0, 8))

    def baud(self):
        return struct.unpack("<IBBB", self.host.read(GET_LINE_CODING, 0, 0, 7))[0]

    def clear_halts(self, *endpoints):
        for endpoint in endpoints:
            self.host.write(CLEAR_HALT, 0, endpoint)
            self.host.toggles[endpoint] = False

    def send(self, data):
        self.host.insist(lambda: b"" if self.host.send(OUT, data) else None)

    def receive(self):
        return self.host.insist(lambda: self.host.receive(IN))

    def check_echo(self):
        self.send(b"\x03\r\n")
        assert self.receive() == b"\x03\r\n"


def linux(pc):
    pc.host.reset()
    pc.descriptor(DEVICE, 64)
    pc.host.reset()
    pc.host.set_address(7)
    device = pc.descriptor(DEVICE, 18)
    for _ in range(3):
        pc.expect_stall(GET_DESCRIPTOR, QUALIFIER, length=10)
    pc.descriptor(CONFIGURATION, pc.descriptor(CONFIGURATION, 9)[2])
    for index in (0, device[15], device[14], device[16]):
        pc.descriptor(STRING + index, 255)
    pc.host.write(SET_CONFIGURATION, 1)
    pc.set_baud(9600)
    pc.host.write(SET_LINE_STATE, 3)
    pc.set_baud(115200)


def windows(pc):
    pc.host.reset()
    pc.host.send_setup(GET_DESCRIPTOR, DEVICE, 0, 64)
    assert pc.host.insist(lambda: pc.host.receive(0x80))[7] == 64
    pc.host.reset()  # without waiting for the status stage
    pc.host.set_address(23)
    device = pc.descriptor(DEVICE, 18)
    pc.descriptor(CONFIGURATION, 255)
    pc.expect_stall(GET_DESCRIPTOR, MICROSOFT_STRING, length=18)
    for index in (device[16], 0, device[15]):
        pc.descriptor(STRING + index, 255)
    pc.expect_stall(GET_DESCRIPTOR, QUALIFIER, length=10)
    pc.descriptor(DEVICE, 18)
    pc.descriptor(CONFIGURATION, 9)
    pc.descriptor(CONFIGURATION, 265)
    assert pc.host.read(GET_DEVICE_STATUS, 0, 0, 2) == b"\0\0"
    pc.host.write(SET_CONFIGURATION, 1)
    pc.baud()
    pc.host.write(SET_LINE_STATE, 0)
    pc.set_baud(115200)
    pc.clear_halts(IN, OUT)  # and DTR stays low, as some programs leave it


def macos(pc):
    pc.host.reset()
    pc.host.set_address(127)
    pc.descriptor(DEVICE, 8)
    device = pc.descriptor(DEVICE, 18)
    for index in (device[15], device[14], device[16]):
        pc.descriptor(STRING + index, pc.descriptor(STRING + index, 2)[0])
    pc.descriptor(CONFIGURATION, pc.descriptor(CONFIGURATION, 9)[2])
    pc.host.write(SET_CONFIGURATION, 1)
    pc.host.write(SET_LINE_STATE, 0)
    pc.set_baud(9600)
    pc.clear_halts(NOTIFY, IN, OUT)
    pc.host.write(SET_LINE_STATE, 3)
    pc.set_baud(115200)


@pytest.fixture
def pc():
    computer = Computer()
    linux(computer)
    return computer


@pytest.mark.parametrize("enumerate_device", [linux, windows, macos])
def test_each_system_gets_a_working_port_also_after_a_restart(enumerate_device):
    pc = Computer(revision=B1)
    for _ in range(2):
        enumerate_device(pc)
        assert pc.baud() == 115200
        pc.check_echo()


def test_the_descriptors_are_those_of_a_serial_port_with_the_flash_id_as_its_number():
    pc = Computer(flash_id=bytes.fromhex("e6614103e7452d2f"))
    linux(pc)
    device, configuration = pc.descriptor(DEVICE, 18), pc.descriptor(CONFIGURATION, 255)
    assert struct.unpack_from("<HH", device, 8) == (0x2E8A, 0x000A)
    assert (pc.text(device[15]), pc.text(device[16])) == ("mcutrain", "MCUTRAINE6614103E7452D2F")
    parts = list(descriptors(configuration))
    assert all(len(part) == part[0] for part in parts)
    assert [tuple(part[4:7]) for part in parts if part[1] == 4] == [(1, 2, 2), (2, 10, 0)]
    assert [part[2] for part in parts if part[1] == 5] == [NOTIFY, OUT, IN]
    for length in (63, 64, 65):
        assert pc.descriptor(CONFIGURATION, length) == configuration[:length]


def test_status_requests_are_answered_and_unknown_ones_stall(pc):
    assert pc.host.read(GET_CONFIGURATION, 0, 0, 1) == b"\1"
    assert pc.host.read(GET_INTERFACE, 0, 1, 1) == b"\0"
    assert pc.host.read(GET_INTERFACE_STATUS, 0, 1, 2) == b"\0\0"
    pc.expect_stall(GET_DESCRIPTOR, BOS, length=5)
    pc.expect_stall(GET_DESCRIPTOR, STRING + 3, length=255)
    pc.expect_stall(GET_ENDPOINT_STATUS, 0, 0x83, length=2)
    pc.expect_stall(GET_INTERFACE_STATUS, 0, 2, length=2)
    pc.expect_stall(SET_CONFIGURATION, 2)
    pc.expect_stall(SET_INTERFACE, 1, 1)
    pc.expect_stall(SET_DEVICE_FEATURE, 1)
    with pytest.raises(LinkError, match="stalled"):
        pc.host.write(0x0140, data=b"a vendor's request")
    pc.check_echo()


def test_a_halted_endpoint_stalls_and_loses_nothing(pc):
    pc.check_echo()  # leaves both toggles at DATA1
    pc.send(b"kept")
    for endpoint in (IN, OUT):
        pc.host.write(SET_HALT, 0, endpoint)
        assert pc.host.read(GET_ENDPOINT_STATUS, 0, endpoint, 2) == b"\1\0"
    with pytest.raises(LinkError, match="stalled"):
        pc.receive()
    pc.clear_halts(IN, OUT)
    assert pc.host.read(GET_ENDPOINT_STATUS, 0, IN, 2) == b"\0\0"
    assert pc.receive() == b"kept"
    pc.check_echo()


@pytest.mark.parametrize("request_fields", [(SET_CONFIGURATION, 1), (SET_INTERFACE, 0, 1)])
def test_selecting_the_configuration_or_interface_again_restarts_the_toggles(pc, request_fields):
    pc.check_echo()
    pc.host.write(*request_fields)
    pc.host.toggles.clear()
    pc.check_echo()


def test_a_new_request_ends_one_that_the_host_gave_up(pc):
    pc.host.send_setup(GET_DESCRIPTOR, CONFIGURATION, 0, 255)
    pc.host.wait(PACKET_S)
    assert pc.descriptor(DEVICE, 18)[0] == 18


@pytest.mark.parametrize("seed", range(3))
def test_no_byte_is_lost_or_doubled_when_requests_and_packets_come_at_random(pc, seed):
    draw, sent, received = random.Random(seed), bytearray(), bytearray()
    requests = [pc.baud, lambda: pc.clear_halts(IN), lambda: pc.clear_halts(OUT)]
    for _ in range(300):
        data = draw.randbytes(draw.choice([0, 1, 5, 63, 64]))
        if draw.random() < 0.7 and pc.host.send(OUT, data):
            sent += data
        pc.host.wait(draw.uniform(0, draw.choice([2e-6, 30e-6])))
        if draw.random() < 0.7:
            received += pc.host.receive(IN) or b""
        pc.host.wait(draw.uniform(0, 2e-6))
        if draw.random() < 0.3:
            draw.choice(requests)()
    for _ in range(30):
        pc.host.wait(PACKET_S)
        received += pc.host.receive(IN) or b""
    assert len(sent) > 1000
    assert received == sent


def test_exactly_64_bytes_are_followed_by_an_empty_packet(pc):
    pc.send(bytes(range(64)))
    assert [pc.receive(), pc.receive()] == [bytes(range(64)), b""]
    pc.send(b"")
    pc.check_echo()


def test_a_port_closed_with_replies_unread_leaves_the_uart_working(pc):
    pc.send(b"one")
    pc.send(b"two")
    pc.host.wait(1e-3)
    pc.host.write(SET_LINE_STATE, 0)
    pc.host.wait(1e-3)
    assert pc.board.exchange_on_uart(b"three") == b"three"


def test_1200_baud_brings_up_the_boot_loader_of_the_rom():
    chip = RP2040()
    usb = UsbController(chip)
    host = UsbHost(usb, Machine(chip, usb, firmware().data).run)
    host.open_serial_port()
    host.write(SET_LINE_CODING, data=struct.pack("<IBBB", 1200, 0, 0, 8))
    host.wait(0.02)
    host.reset()
    assert struct.unpack_from("<HH", host.read(GET_DESCRIPTOR, DEVICE, 0, 18), 8) == (0x2E8A, 3)


def test_the_image_also_works_with_the_usb_model_that_comes_with_rp2040py():
    chip = RP2040()
    machine, received = Machine(chip, chip.usb_ctrl, firmware().data), bytearray()
    serial = USBCDC(chip.usb_ctrl)
    serial.on_serial_data = received.extend
    machine.run(0.02)
    for byte in b"hello":
        serial.send_serial_byte(byte)
    machine.run(1e-3)
    assert received == b"hello"
