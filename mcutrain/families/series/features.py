"""What a network is shown of a window: its readings, or a summary, bands and a filter bank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.families.series.bank import Bank
from mcutrain.nn.graph import NARROW
from mcutrain.program import simulator
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import (
    Combine,
    Constant,
    Every,
    Input,
    Reduce,
    Rescale,
    Spectrum,
    State,
    Summary,
    Value,
    Window,
)
from mcutrain.program.operations.spectrum import linear_corners
from mcutrain.program.operations.vectors import joined, part
from mcutrain.quantise.policies import Centred
from mcutrain.quantise.tensor import WIDE

SHORTEST_SUMMARY = 8
_FEWEST_SEGMENTS = 4
_POINTS, _FEWEST_POINTS = 64, 32  # of a frame; finer bands would need more recordings to learn
_MOST_BANDS, _FEWEST_BANDS = 96, 4  # over all channels, and for each
_MOST_FRAMES = 16
_COARSENING = 8  # leaves eight steps to a doubling of power, about the size of a count


@dataclass(frozen=True, eq=False)
class Features:
    """The start of a window's program. `with_newest` puts the last reading beside a summary."""

    policy: Centred
    window: int
    channels: int
    summarised: bool
    bank: Bank | None = None
    with_newest: bool = False

    def scale(self, readings: int) -> Rescale:
        """So many raw readings, scaled. A summary gains from finer ones than a network does."""
        raw, bits = Input(readings * self.channels), WIDE if self.summarised else NARROW
        return self.policy.scaled(raw, bits).value.labelled("scaled readings")

    @cached_property
    def scaled(self) -> Rescale:
        """The end of the `scale` stage."""
        return self.scale(self.window)

    @cached_property
    def value(self) -> Value:
        """All the features: the plain ones, and with a bank the band energies and its counts."""
        if self.bank is None:
            return self._plain(self.scaled)
        counts = self.bank.lower(self.scaled, self.channels)
        return joined([self._plain(self.scaled), *self._bands(self.scaled), counts])

    @cached_property
    def plain(self) -> Value:
        """The features that there would be without a bank."""
        return part(self.value, range(self._plain(self.scaled).size))

    def _bands(self, window: Value) -> list[Value]:
        """Each channel's log power in even bands, averaged over half-overlapping frames."""
        points = min(_POINTS, 1 << self.window.bit_length() - 1)
        bands = min(points // 2 - 1, _MOST_BANDS // self.channels)
        if points < _FEWEST_POINTS or bands < _FEWEST_BANDS:
            return []
        stride = max(points // 2, self.window // _MOST_FRAMES)
        oldest, corners = (self.window - points) % stride, linear_corners(points, bands)
        means: list[Value] = []
        for channel in range(self.channels):
            signal = part(
                window, range(oldest * self.channels + channel, window.size, self.channels)
            )
            frames = Spectrum(signal, points, points, corners, stride).labelled("band energies")
            means.append(Reduce("sum", frames, channels=bands) if frames.frames > 1 else frames)
        total = joined(means)
        return [rescale(total, 1 / (_COARSENING * frames.frames), 0, total.bounds.magnitude)]

    def _plain(self, window: Value) -> Value:
        if not self.summarised:
            return window
        octaves = (self.window // _FEWEST_SEGMENTS).bit_length() - 1
        summary = Summary(window, self.channels, octaves).labelled("summary")
        newest = part(window, range(window.size - self.channels, window.size))
        return joined([summary, newest] if self.with_newest else [summary])

    def pushed(self, reading: Value, hop: int) -> tuple[Value, Value, dict[State, Value]]:
        """What a push makes of a scaled `reading` on each hop, the step of a run that this equals,
        and the state behind it. Counts are kept running where that is less work."""
        if self.bank is None or 2 * hop >= self.bank.mean_positions(self.window):
            return (
                _on_each_hop(Window(reading, self.window).labelled("readings"), hop),
                self.scaled,
                {},
            )
        longer = _on_each_hop(Window(reading, self.window + hop).labelled("readings"), hop)
        whole = self.bank.lower(self.scaled, self.channels)
        # A reset leaves a window of zeros, and the state is what the counts have gained since.
        at_reset = simulator.trace([whole], np.zeros((1, self.scaled.size)), self.scaled)[0][0]
        most = int(whole.positions.max())
        gained = State([-most] * whole.size, [most] * whole.size).labelled("running counts")
        total = Combine("add", gained, self.bank.lower(longer, self.channels, slide=hop))
        counts = Rescale(Combine("add", total, Constant(at_reset)), 0, most)
        window = part(longer, range(hop * self.channels, longer.size))
        return (
            joined([self._plain(window), *self._bands(window), counts]),
            self.value,
            {gained: total},
        )


def _on_each_hop(value: Value, hop: int) -> Value:
    return value if hop == 1 else Every(value, hop)
