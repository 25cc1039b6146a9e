"""What a network is shown of a window: its readings, or a summary, bands and a filter bank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.families.series.bank import Bank
from mcutrain.nn.graph import NARROW
from mcutrain.program import simulator
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.graph import in_order
from mcutrain.program.operations import (
    Combine,
    Constant,
    Every,
    FilterBank,
    Infer,
    Input,
    Pool,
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
from mcutrain.program.rewriting import rewrite_values
from mcutrain.quantise.policies import Centred
from mcutrain.quantise.tensor import WIDE

SHORTEST_SUMMARY = 8  # a shorter window has fewer numbers than its summary
_FEWEST_SEGMENTS = 4  # of a summary's course; finer ones tie a class to its place in the window
_OUTLINE_SEGMENTS = 18  # about three for each stroke of a written letter
_POINTS, _FEWEST_POINTS = 64, 32  # of a frame; finer bands would need more recordings to learn
_MOST_BANDS = 96  # over all channels, so that they do not outweigh the filters
_FEWEST_BANDS = 4  # for each channel; fewer say no more than the summary's wavelet sizes
_MOST_FRAMES = 16  # more would steady the bands little, and each costs a transform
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
            return self._plain
        return joined([self._plain, *self._bands(), self._counts])

    @cached_property
    def plain(self) -> Value:
        """The features that there would be without a bank."""
        return part(self.value, range(self._plain.size))

    @cached_property
    def outline(self) -> Value:
        """The window's course in short sums, and how much of each faster motion it has."""
        width = max(round(self.window / _OUTLINE_SEGMENTS), 1)
        course = part(self.scaled, range(self.window % width * self.channels, self.scaled.size))
        if width > 1:
            shape, step = (1, self.window // width * width), (1, width)
            course = Pool("sum", course, shape, step, step).labelled("course")
        first, summary = Summary.MOMENTS * self.channels, self._summary
        wavelets = part(summary, range(first, first + summary.octaves * self.channels))
        return joined([course, wavelets])

    def _bands(self) -> list[Value]:
        """Each channel's log power in even bands, averaged over half-overlapping frames."""
        points = min(_POINTS, 1 << self.window.bit_length() - 1)
        bands = min(points // 2 - 1, _MOST_BANDS // self.channels)
        if points < _FEWEST_POINTS or bands < _FEWEST_BANDS:
            return []
        stride = max(points // 2, self.window // _MOST_FRAMES)
        oldest, corners = (self.window - points) % stride, linear_corners(points, bands)
        window = self.scaled
        means: list[Value] = []
        for channel in range(self.channels):
            signal = part(
                window, range(oldest * self.channels + channel, window.size, self.channels)
            )
            frames = Spectrum(signal, points, points, corners, stride).labelled("band energies")
            means.append(Reduce("sum", frames, channels=bands) if frames.frames > 1 else frames)
        total = joined(means)
        return [rescale(total, 1 / (_COARSENING * frames.frames), 0, total.bounds.magnitude)]

    @cached_property
    def _plain(self) -> Value:
        window = self.scaled
        if not self.summarised:
            return window
        newest = part(window, range(window.size - self.channels, window.size))
        return joined([self._summary, newest] if self.with_newest else [self._summary])

    @cached_property
    def _summary(self) -> Summary:
        octaves = (self.window // _FEWEST_SEGMENTS).bit_length() - 1
        return Summary(self.scaled, self.channels, octaves).labelled("summary")

    @cached_property
    def _counts(self) -> FilterBank:
        assert self.bank
        return self.bank.lower(self.scaled, self.channels)

    def pushed(self, reading: Value, hop: int, output: Value) -> tuple[Infer, dict[State, Value]]:
        """A run's `output` on each hop of a scaled `reading`, and the state behind it. The
        program must take its output from the result. Counts are kept running if that is less work.
        """
        if self.bank is None or 2 * hop >= self.bank.mean_positions(self.window):
            window = _on_each_hop(Window(reading, self.window).labelled("readings"), hop)
            return Infer(window, self.scaled, output), {}
        longer = _on_each_hop(Window(reading, self.window + hop).labelled("readings"), hop)
        whole = self._counts
        # A reset leaves a window of zeros, and the state is what the counts have gained since.
        at_reset = simulator.trace([whole], np.zeros((1, self.scaled.size)), self.scaled)[0][0]
        most = int(whole.positions.max())
        gained = State([-most] * whole.size, [most] * whole.size).labelled("running counts")
        total = Combine("add", gained, self.bank.lower(longer, self.channels, slide=hop))
        counts = Rescale(Combine("add", total, Constant(at_reset)), 0, most)

        start, output = self._past_the_window(output)
        window = part(longer, range(hop * self.channels, longer.size))
        source = rewrite_values([start], given={self.scaled: window, whole: counts})[start]
        return Infer(source, start, output), {gained: total}

    def _past_the_window(self, output: Value) -> tuple[Value, Value]:
        """One step that holds all the features which `output` reads, and `output` made from it."""
        if self.outline not in in_order([output]):
            return self.value, output
        both, border = joined([self.value, self.outline]), self.value.size
        parts = {
            self.value: part(both, range(border)),
            self.outline: part(both, range(border, both.size)),
        }
        return both, rewrite_values([output], given=parts)[output]


def _on_each_hop(value: Value, hop: int) -> Value:
    return value if hop == 1 else Every(value, hop)
