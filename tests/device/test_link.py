"""The protocol, between the host's link and the C harness around a model that echoes."""

import subprocess

import numpy as np
import pytest

from benchmarks.rigs.wire import PICO, UNO, Faults, Firmware, Wire
from mcutrain.codegen.harness import Kind, emit_harness
from mcutrain.device.protocol import frames
from mcutrain.device.protocol.link import Link
from mcutrain.device.transport import LinkError
from mcutrain.errors import McutrainError

# Push gives the number of pushes and the sum of all readings, so a repeated one always shows.
ECHO = {
    "net.h": """
        #include <stdbool.h>
        #include <stdint.h>
        #define NET_INPUTS 2
        #define NET_OUTPUTS 2
        #define NET_CHANNELS 1
        #define NET_HASH 0xDEADBEEFUL
        typedef struct { int32_t count, sum; } net_state_t;
        void net_run(const int32_t *input, int32_t *output);
        void net_trace(const int32_t *input, void (*report)(int32_t));
        void net_reset(net_state_t *state);
        bool net_push(net_state_t *state, const int32_t *reading, int32_t *output);
    """,
    "net.c": """
        #include "net.h"
        void net_run(const int32_t *in, int32_t *out) { out[0] = in[0]; out[1] = in[1]; }
        void net_trace(const int32_t *in, void (*report)(int32_t))
        { for (int32_t i = 0; i < in[0]; i++) report(in[1]); }
        void net_reset(net_state_t *state) { state->count = state->sum = 0; }
        bool net_push(net_state_t *state, const int32_t *reading, int32_t *out)
        { out[0] = ++state->count; out[1] = state->sum += reading[0]; return true; }
    """,
}
ROWS = np.random.default_rng(0).integers(-(2**31), 2**31, (600, 2)) >> np.arange(600)[:, None] % 32
READINGS = np.arange(300)[:, None]
PUSHED = np.column_stack([np.arange(1, 301), READINGS.cumsum()])


@pytest.fixture(scope="module", params=[PICO, UNO, {}], ids=["pico", "uno", "no-buffer"])
def firmware(request, tmp_path_factory):
    return Firmware(tmp_path_factory.mktemp("echo"), ECHO, request.param)


def test_the_device_reports_its_hash_and_sizes(firmware):
    identity = Link(Wire(firmware)).identity
    assert (identity.model_hash, identity.inputs, identity.channels) == (0xDEADBEEF, 2, 1)


def test_the_frame_in_the_manual_is_right():
    assert frames.encode([Kind.RUN, 64, 0, -3]).hex(" ") == "04 04 80 01 06 05 5e 79 53 af 00"


def test_every_byte_value_and_both_int32_ends_survive_both_ways(firmware):
    wire = Wire(firmware)
    rows = np.vstack([ROWS, [[-(2**31), 2**31 - 1]], np.arange(-200, 200).reshape(-1, 2)])
    assert np.array_equal(Link(wire).run(rows).outputs, rows)
    assert len(set(wire.sent)) == len(set(wire.received)) == 256


def test_replies_of_every_length_around_a_cobs_block_decode(firmware):
    link = Link(Wire(firmware))
    for length in [*range(235, 265), *range(490, 515)]:
        assert link.trace(np.array([length, 7])) == [7] * length
    assert link.retries == 0


def test_requests_of_every_length_around_a_cobs_block_decode(tmp_path):
    link = Link(Wire(Firmware(tmp_path, ECHO)))
    for count in range(115, 129):
        for first in (1, 100):
            rows = np.array([[first, 1]] + [[1, 1]] * count)
            assert np.array_equal(link.run(rows).outputs, rows)
    assert link.retries == 0


def test_the_host_never_sends_further_ahead_than_the_device_can_hold(firmware):
    wire = Wire(firmware, work_s=0.002)
    link = Link(wire)
    link.run(ROWS // 2**24)
    assert 0.5 * link.identity.receive_bytes <= wire.most_unread <= link.identity.receive_bytes


def test_a_slow_model_is_waited_for(firmware):
    link = Link(Wire(firmware, work_s=0.4))
    assert np.array_equal(link.run(ROWS[:100]).outputs, ROWS[:100])


def test_no_request_keeps_a_slow_device_busy_for_as_long_as_a_write_may_wait(firmware):
    wire = Wire(firmware, work_s=0.2)
    Link(wire).run(ROWS[:100])
    requests = [frames.decode(frame) for frame in bytes(wire.sent).split(b"\0") if frame]
    most_values = max(len(each) - 2 for each in requests if each and each[0] == Kind.RUN)
    assert 0.25 < most_values * wire.work_s / wire.patience_s <= 0.5


def test_a_retried_frame_never_pushes_twice(firmware):
    retries = 0
    for seed in range(20):
        link = Link(Wire(firmware, Faults(byte_errors=0.003), seed))
        assert np.array_equal(link.push(READINGS).outputs, PUSHED)
        retries += link.retries
    assert retries > 50


def test_a_series_carries_on_after_a_reboot_between_pushes(firmware):
    link = Link(Wire(firmware))
    link.push(READINGS[:100])
    firmware.reboot()
    assert np.array_equal(link.push(READINGS[100:200]).outputs, PUSHED[100:200])
    assert np.array_equal(link.push(READINGS[200:]).outputs, PUSHED[200:])
    link.reset()
    assert np.array_equal(link.push(READINGS[:3]).outputs, PUSHED[:3])


def test_a_board_that_is_deaf_for_three_seconds_is_reached(firmware):
    assert Link(Wire(firmware, Faults(deaf_until_s=3.0, chatter=1))).identity.inputs == 2


def test_a_modem_managers_commands_and_any_other_noise_do_no_harm(firmware):
    wire = Wire(firmware)
    noise = np.random.default_rng(1).bytes(20_000) + b"\x01" * 5000 + b"AT+GCAP\r\n~\x00x\xf0~ATE0"
    assert firmware.feed(noise) == b""
    link = Link(wire)
    assert np.array_equal(link.run(ROWS).outputs, ROWS)
    assert link.retries == 0


def test_the_harness_does_not_answer_its_own_echoed_reply(firmware):
    firmware.reboot()
    reply = firmware.feed(frames.encode([Kind.IDENTIFY, 64]))
    assert reply
    assert firmware.feed(reply) == b""


class Scripted:
    def __init__(self, answer):
        self.feed, self.reboot = answer, lambda: None


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda data: b"", "does not answer"),
        (lambda data: data, "not mcutrain's protocol"),
        (lambda data: b"MicroPython v1.22\r\n>>> ", "MicroPython v1.22"),
        (lambda data: frames.encode([0, 64, 2]), "another release"),
    ],
    ids=["silent", "echo", "repl", "newer"],
)
def test_a_device_without_the_harness_is_named_within_five_seconds(answer, message):
    wire = Wire(Scripted(answer))
    with pytest.raises(LinkError, match=message):
        Link(wire)
    assert wire.now_s() < 4.5


@pytest.mark.parametrize(
    ("faults", "message"),
    [(Faults(dead_from_s=0.05), "stopped answering"), (Faults(reboots=0.5), "link fault")],
)
def test_a_lasting_fault_is_named_as_the_links(firmware, faults, message):
    with pytest.raises(LinkError, match=message):
        Link(Wire(firmware, faults)).push(np.tile(READINGS, (3, 1)))


@pytest.mark.parametrize("way", ["write", "read"])
def test_translated_line_ends_are_named_and_not_blamed_on_the_cable(firmware, way):
    wire = Wire(firmware)
    write, read = wire.write, wire.read
    if way == "write":
        wire.write = lambda data: write(data.replace(b"\r", b"\n"))
    else:
        wire.read = lambda timeout_s: read(timeout_s).replace(b"\n", b"\r\n")
    with pytest.raises(LinkError, match="translates line ends"):
        Link(wire).run(np.array([[5, -7]]))


def test_a_large_model_is_given_time_and_a_slower_one_is_not_blamed_on_the_cable(firmware):
    assert np.array_equal(
        Link(Wire(firmware, work_s=20), 2_000_000).run(ROWS[:2]).outputs, ROWS[:2]
    )
    with pytest.raises(LinkError, match=r"given 12 s. Either one inference takes it longer"):
        Link(Wire(firmware, work_s=20)).run(ROWS[:2])


@pytest.mark.parametrize("rows", [[[1, 2, 3]], [[2**31, 0]], [[0.5, 0]]])
def test_rows_that_the_device_cannot_take_are_refused(firmware, rows):
    with pytest.raises(McutrainError, match=r"rows of 2 values|32 bits"):
        Link(Wire(firmware)).run(np.array(rows))


@pytest.mark.parametrize(
    "compiler",
    [
        ["gcc", "-std=c99"],
        ["g++", "-std=c++11", "-xc++"],
        ["avr-gcc", "-mmcu=atmega328p", "-std=c99"],
    ],
    ids=lambda words: words[0],
)
def test_the_harness_compiles_without_a_warning(tool, tmp_path, compiler):
    main = """
        int get(void); void put(unsigned char);
        #define HARNESS_READ_BYTE() get()
        #define HARNESS_WRITE_BYTE(byte) put(byte)
        #include "net_harness.h"
        int main(void) { for (;;) harness_poll(); }
    """
    for name, text in {**ECHO, **emit_harness("net"), "main.c": main}.items():
        (tmp_path / name).write_text(text)
    warnings = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
    command = [tool(compiler[0]), *compiler[1:], *warnings, "-Os", "-c", "main.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
