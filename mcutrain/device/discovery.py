"""Finding a board's serial port and boot drive on Linux, macOS and Windows, writing to neither."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from serial.tools import list_ports

from mcutrain.device.transport import LinkError
from mcutrain.targets.boards import Board

# CH340, CH9102, FT232R, FT231X, CP210x and PL2303 are in all manner of things besides boards,
# as is the CH343. Every Espressif chip with a USB-JTAG port has the last id.
_GENERIC_BRIDGES = (
    *("1a86:7523", "1a86:55d4", "0403:6001", "0403:6015", "10c4:ea60", "067b:2303"),
    *("1a86:55d3", "303a:1001"),
)
# Raspberry Pi's Picoprobe and Debug Probe: serial adapters that have the Pico's vendor.
_DEBUG_PROBES = ("2e8a:0004", "2e8a:000c")
# Other file systems are not looked into: a dead network mount would hang the search.
_BOOT_FILE_SYSTEMS = ("vfat", "msdos", "fat", "fat12", "fat16", "fat32", "lifs")
_LINUX_USB_DEVICES = Path("/sys/bus/usb/devices")
APPEAR_S = 15.0  # Windows installs a driver the first time that it sees a device
POLL_S = 0.1  # between looks for a port or a drive
UNMOUNTED = (
    "a board is in its boot loader, but its drive is not mounted. "
    "Mount it (`udisksctl mount -b /dev/sdX1`) and run `mcutrain flash`."
)


@dataclass(frozen=True)
class Port:
    """A USB serial port, as the system describes it."""

    device: str
    usb_id: str
    product: str
    serial_number: str

    def __str__(self) -> str:
        return f"{self.device} ({' '.join([self.usb_id, *self.product.split()])})"

    @property
    def vendor(self) -> str:
        """The first half of its id."""
        return self.usb_id.partition(":")[0]

    def has_vendor_of(self, board: Board) -> bool:
        """Whether it may be this kind of board under any firmware."""
        if self.usb_id in _DEBUG_PROBES:
            return False
        return any(usb_id.startswith(self.vendor) for usb_id in board.serial.usb_ids)

    def belongs_to(self, board: Board) -> bool:
        """Whether its identity leaves no doubt, so that it may be used without being named."""
        if self.usb_id not in board.serial.usb_ids or self.usb_id in _GENERIC_BRIDGES:
            return False
        if board.serial.probe_board_ids:
            return self.serial_number.startswith(board.serial.probe_board_ids)
        if board.flashing and board.flashing.route == "probe":
            # One probe serves many kinds of board, and only its drive says which this is.
            return len(ports_with_id(board)) == len(boot_drives(board))
        # Windows gives no product string, so the firmware repeats it in its serial number.
        mark = (board.serial.usb_product or "").lower()
        return any(text.lower().startswith(mark) for text in (self.product, self.serial_number))


def usb_ports() -> list[Port]:
    """Every USB serial port."""
    return [
        Port(
            port.device,
            f"{port.vid:04x}:{port.pid:04x}",
            port.product or "",
            port.serial_number or "",
        )
        for port in sorted(list_ports.comports(), key=lambda port: port.device)
        if port.vid is not None and port.pid is not None
    ]


def listed_name(port: str) -> str:
    """The name under which a port is listed: not a link, as in /dev/serial/by-id, and of the two
    that macOS gives each port, the one that starts with `cu.`."""
    name = str(Path(port).resolve()) if Path(port).is_symlink() else port
    return name.replace("/dev/tty.", "/dev/cu.")


def board_ports(board: Board) -> list[str]:
    """The ports that are beyond doubt this kind of board's."""
    return [port.device for port in usb_ports() if port.belongs_to(board)]


def ports_with_id(board: Board) -> list[str]:
    """The ports that have one of this board's USB ids, which other boards may share."""
    return [port.device for port in usb_ports() if port.usb_id in board.serial.usb_ids]


def find_port(board: Board) -> str:
    """The one port of this kind of board. None, or a choice to make, is an error."""
    ports = board_ports(board)
    if len(ports) > 1:
        raise LinkError(f"several boards are connected: {in_words(ports)}. Choose one with --port.")
    if ports:
        return ports[0]
    if boot_drives(board) and board.flashing and board.flashing.reboot_baud:
        raise LinkError(f"the {board.title} is in its boot loader. Run `mcutrain flash` first.")
    raise not_found(
        board, "Plug it in with a data cable and run `mcutrain flash`, or use --emulate."
    )


def not_found(board: Board, advice: str) -> LinkError:
    """The error for a missing board, which names whatever was found in its place."""
    if in_boot_loader(board) and not boot_drives(board):
        return LinkError(UNMOUNTED)
    if others := usb_ports():
        advice += f" If it is {in_words(others, 'or')}, say so with --port."
    return LinkError(f"no {board.title} was found. {advice}")


def small_drives() -> list[Path]:
    """The mounted drives that may be a board's."""
    mounts = {
        Path(partition.mountpoint)
        for partition in psutil.disk_partitions(all=True)
        if partition.fstype.lower() in _BOOT_FILE_SYSTEMS
    }
    return sorted(mounts)


def boot_drives(board: Board) -> list[Path]:
    """The mounted drives that are this kind of board's boot loader."""
    return [mount for mount in small_drives() if is_boot_drive(mount, board)]


def is_boot_drive(folder: Path, board: Board) -> bool:
    """Whether a folder holds the file, in any letter case, by which the board is known."""
    if board.flashing is None or not board.flashing.drive_file:
        return False
    with suppress(OSError):
        for entry in folder.iterdir():
            if entry.name.lower() == board.flashing.drive_file.lower():
                return bool(re.search(board.flashing.drive_text, entry.read_text("latin-1")))
    return False


def in_boot_loader(board: Board) -> bool:
    """Whether Linux sees the boot loader on USB. Only there can its drive be left unmounted."""
    for vendor in _LINUX_USB_DEVICES.glob("*/idVendor"):
        with suppress(OSError):
            product = vendor.with_name("idProduct")
            usb_id = f"{vendor.read_text().strip()}:{product.read_text().strip()}"
            if board.flashing and usb_id in board.flashing.boot_usb_ids:
                return True
    return False


def in_words(items: Iterable[object], word: str = "and") -> str:
    """Ports or drives in a sentence."""
    return f" {word} ".join(map(str, items))
