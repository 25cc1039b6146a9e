"""Boards on a desk: pseudo-terminals and folders that the system's lists are made to show."""

import os
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

from mcutrain.device import serving
from mcutrain.device.emulators.catalogue import boot
from mcutrain.targets.boards import find_board


@contextmanager
def in_background(job):
    """Run `job(stopped)` in a thread for the length of a block."""
    stop = threading.Event()
    thread = threading.Thread(target=job, args=(stop.is_set,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Desk:
    def __init__(self, folder, monkeypatch, cleanup):
        self.ports, self.mounts = [], []
        self._folder, self._cleanup = folder, cleanup
        monkeypatch.setattr("serial.tools.list_ports.comports", lambda: list(self.ports))
        monkeypatch.setattr("psutil.disk_partitions", lambda all: list(self.mounts))
        monkeypatch.setattr("mcutrain.device.discovery._LINUX_USB_DEVICES", folder / "usb")

    def terminal(self):
        return self._cleanup.enter_context(closing(serving.open_endpoint()))

    def plug(self, usb_id="2e8a:000a", product="mcutrain", serial_number=None, terminal=None):
        terminal = terminal or self.terminal()
        vid, pid = (int(part, 16) for part in usb_id.split(":"))
        self.ports.append(
            SimpleNamespace(
                device=terminal.port, vid=vid, pid=pid, product=product, serial_number=serial_number
            )
        )
        return terminal

    def mount(self, name, board_id="RPI-RP2", file="INFO_UF2.TXT", fstype="vfat"):
        drive = self._folder / name
        drive.mkdir(exist_ok=True)
        (drive / file).write_text(f"UF2 Bootloader v3.0\nBoard-ID: {board_id}\n")
        self.mounts.append(SimpleNamespace(mountpoint=str(drive), fstype=fstype))
        return drive

    def serve(self, transport, terminal):
        self.start(lambda stopped: serving.relay(transport, terminal, stopped))

    def start(self, job):
        self._cleanup.enter_context(in_background(job))

    def pico(self, name="RPI-RP2"):
        """A Pico in its boot loader. It runs the UF2 that it gets, until told 1200 baud."""
        import termios

        terminal, flashed = self.terminal(), []
        client_end = os.open(terminal.port, os.O_RDWR | os.O_NOCTTY)
        self._cleanup.callback(os.close, client_end)
        drive = self.mount(name)
        mount = self.mounts[-1]

        def rebooted():
            return termios.tcgetattr(client_end)[4] == termios.B1200

        def live(stopped):
            while not stopped():
                time.sleep(0.02)
                for file in drive.glob("*.uf2"):
                    time.sleep(0.05)
                    flashed.append(file.read_bytes())
                    file.unlink()
                    self.mounts.remove(mount)
                    settings = termios.tcgetattr(client_end)
                    settings[4:6] = [termios.B9600] * 2
                    termios.tcsetattr(client_end, termios.TCSANOW, settings)
                    chip = boot(find_board("pico"), flashed[-1])
                    self.plug(terminal=terminal)
                    serving.relay(chip, terminal, lambda: stopped() or rebooted())
                    self.ports[:] = [each for each in self.ports if each.device != terminal.port]
                    self.mounts.append(mount)

        self.start(live)
        return SimpleNamespace(port=terminal.port, drive=drive, flashed=flashed)
