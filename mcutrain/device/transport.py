"""The stream of bytes to a device, as a serial port and each emulator provide it."""

from typing import Protocol, runtime_checkable

from mcutrain.errors import McutrainError


class LinkError(McutrainError):
    """The device could not be reached. This says nothing about the model, good or bad."""


class Transport(Protocol):
    """Bytes to and from one device. A lost port or a crashed emulator raises `LinkError`.

    All times are on the device's own clock. For an emulator that is emulated time, so that a
    loaded host never makes a healthy device look silent.
    """

    @property
    def description(self) -> str:
        """What runs the code, to follow "on" in a verdict: "an emulated RP2040"."""

    @property
    def patience_s(self) -> float:
        """The longest that a healthy device stays silent, its start-up included."""

    def now_s(self) -> float:
        """The device's clock, from any starting point."""

    def write(self, data: bytes) -> None:
        """Queue bytes of any number. They reach the device no faster than its port takes them."""

    def read(self, timeout_s: float) -> bytes:
        """Wait for bytes and return all that have come, or none once `timeout_s` has passed."""

    def close(self) -> None:
        """Release the port or stop the emulator."""


@runtime_checkable
class TimesFlash(Protocol):
    """A transport to an emulator that models its chip's flash."""

    @property
    def flash_wait_cycles(self) -> int:
        """The part of all cycles counted so far that was spent waiting for flash."""
