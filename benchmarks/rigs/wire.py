"""The real C harness, compiled for the host, behind a simulated serial line with its own clock."""

import ctypes
import random
import subprocess
import sys
from collections import deque
from dataclasses import dataclass

from mcutrain.codegen.harness import Kind, emit_harness
from mcutrain.device.protocol import frames
from mcutrain.device.transport import LinkError

_MAIN = """
static const unsigned char *next, *end;
static unsigned char *reply;
#define HARNESS_READ_BYTE() (next < end ? *next++ : -1)
#define HARNESS_WRITE_BYTE(byte) (*reply++ = (byte))
#include "net_harness.h"

long feed(const unsigned char *data, long length, unsigned char *room)
{
    next = data, end = data + length, reply = room;
    harness_poll();
    return reply - room;
}

void reboot(void)
{
    __builtin_memset(&harness_request, 0, sizeof harness_request);
#ifdef NET_CHANNELS
    __builtin_memset(&harness_stream, 0, sizeof harness_stream);
#endif
}
"""

PICO = {"RECEIVE_BUFFER": 1024, "BATCH_VALUES": 256, "HISTORY": 64}
UNO = {"RECEIVE_BUFFER": 63}


class Firmware:
    """`files` hold a model named net; `settings` are the harness's macros."""

    def __init__(self, folder, files, settings=PICO):
        folder.mkdir(exist_ok=True)
        for name, text in {**files, **emit_harness("net"), "main.c": _MAIN}.items():
            (folder / name).write_text(text)
        flags = [f"-DHARNESS_{name}={value}" for name, value in settings.items()]
        flags += ["-DNET_WITH_TRACE"]
        compiler = [sys.executable, "-m", "ziglang", "cc", "-O1", "-shared", "-fPIC", "-nostdlib"]
        subprocess.run(
            [*compiler, *flags, "main.c", "net.c", "-o", "net.so"], cwd=folder, check=True
        )
        self._library = ctypes.CDLL(str(folder / "net.so"))
        self._library.feed.argtypes = [ctypes.c_char_p, ctypes.c_long, ctypes.c_char_p]
        self._room = ctypes.create_string_buffer(1 << 20)
        self.reboot = self._library.reboot

    def feed(self, data):
        return ctypes.string_at(self._room, self._library.feed(data, len(data), self._room))


@dataclass
class Faults:
    """`byte_errors` is the chance for each byte, `reboots` and `chatter` for each frame."""

    byte_errors: float = 0.0
    reboots: float = 0.0
    chatter: float = 0.0
    deaf_until_s: float = 0.0
    deaf_after_reboot_s: float = 0.1
    dead_from_s: float = float("inf")
    unplugged_from_s: float = float("inf")


class Wire:
    """A transport on which ten bits take a byte's time, and the device blocks while it sends.

    A run takes `work_s` for each input value.
    """

    description = "the harness on a simulated line"
    patience_s = 4.0

    def __init__(self, firmware, faults=None, seed=0, baud=115_200, latency_s=0.001, work_s=0.0):
        firmware.reboot()
        self.firmware, self.faults = firmware, faults or Faults()
        self.byte_s, self.latency_s, self.work_s = 10 / baud, latency_s, work_s
        self.sent, self.received = bytearray(), bytearray()
        self.most_unread = self.injected = 0
        self._random = random.Random(seed)
        self._now_s = self._line_free_s = self._device_free_s = 0.0
        self._deaf_until_s = self.faults.deaf_until_s
        self._frame = b""
        self._unread, self._replies = deque(), deque()

    def now_s(self):
        return self._now_s

    def write(self, data):
        self.sent += data
        *whole, rest = self._damage(data).split(b"\0")
        for piece in filter(None, [*(each + b"\0" for each in whole), rest]):
            self._deliver(piece)

    def read(self, timeout_s):
        if self._now_s >= self.faults.unplugged_from_s:
            raise LinkError("link fault: unplugged.")
        if not self._replies or self._replies[0][0] > self._now_s + timeout_s:
            self._now_s += timeout_s
            return b""
        due_s, data = self._replies.popleft()
        self._now_s = max(self._now_s, due_s)
        self.received += data
        return data

    def close(self):
        pass

    def _deliver(self, piece):
        first_s = max(self._now_s + self.latency_s, self._line_free_s)
        self._line_free_s = last_s = first_s + len(piece) * self.byte_s
        self._count_unread(first_s, len(piece))
        start_s = max(last_s, self._device_free_s)
        if not self._deaf_until_s <= start_s < self.faults.dead_from_s:
            return
        reply = self.firmware.feed(piece)
        self._frame += piece
        request = (frames.decode(self._frame[:-1]) if reply else None) or [None]
        work_s = self.work_s * (len(request) - 2) if request[0] == Kind.RUN else 0
        self._frame = self._frame.rpartition(b"\0")[2]
        if self._happens(self.faults.chatter):
            reply = b"\x1b[0mboot: rst:0x1 (POWERON)\r\n\0\xff" + reply
        if self._happens(self.faults.reboots):
            self.firmware.reboot()
            self._deaf_until_s = start_s + self.faults.deaf_after_reboot_s
            reply = reply[: self._random.randrange(len(reply) + 1)] + b"hello\r\n"
        if reply:
            self._device_free_s = start_s + work_s + len(reply) * self.byte_s
            if damaged := self._damage(reply):
                self._replies.append((self._device_free_s + self.latency_s, damaged))

    def _count_unread(self, first_s, length):
        early = min(length, int((self._device_free_s - first_s) / self.byte_s))
        if early > 0:
            while self._unread and self._unread[0][0] < first_s + early * self.byte_s:
                self._unread.popleft()
            self._unread.append((self._device_free_s, early))
            self.most_unread = max(self.most_unread, sum(count for _, count in self._unread))

    def _happens(self, chance):
        happens = self._random.random() < chance
        self.injected += happens
        return happens

    def _damage(self, data):
        data, count = damage(data, self.faults.byte_errors, self._random)
        self.injected += count
        return data


class Noisy:
    """Another transport, with bytes damaged both ways."""

    def __init__(self, transport, byte_errors, seed=0):
        self._transport, self._noise = transport, (byte_errors, random.Random(seed))

    def __getattr__(self, name):
        return getattr(self._transport, name)

    def write(self, data):
        self._transport.write(damage(data, *self._noise)[0])

    def read(self, timeout_s):
        return damage(self._transport.read(timeout_s), *self._noise)[0]


def damage(data, byte_errors, draw):
    """The bytes with some dropped, flipped, doubled or replaced, and how many were."""
    data, place, count = bytearray(data), 0, 0
    while byte_errors and (place := place + int(draw.expovariate(byte_errors))) < len(data):
        byte = data[place]
        flipped, noise = byte ^ 1 << draw.randrange(8), draw.randrange(256)
        data[place : place + 1] = draw.choice([[], [flipped], [byte] * 2, [noise], [0]])
        place, count = place + 1, count + 1
    return bytes(data), count
