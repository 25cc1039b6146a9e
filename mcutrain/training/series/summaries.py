"""Window features for each column, made of sums and comparisons only."""

from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Combine, Join, Reduce, Value
from mcutrain.training.series.levels import part

SHORTEST_WINDOW = 8
_SEGMENTS = 4
_BANDS = 5
_FEWEST_IN_A_BAND = 4


def summarise(window: Value, channels: int) -> Value:
    """The mean, the spread, the extremes, the size of each octave band, and the course in four
    segments. Each is a sum, since the scaling that follows takes care of the factor."""
    length = window.size // channels
    total = Reduce("sum", window, channels=channels)
    mean = rescale(total, 1 / length, -window.bounds.magnitude, window.bounds.magnitude)
    above = Combine(
        "subtract", Reduce("sum", Combine("max", window, mean), channels=channels), total
    )
    extremes = [Reduce(kind, window, channels=channels) for kind in ("min", "max")]
    segment = length // _SEGMENTS
    course = Reduce("sum", _newest(window, segment * _SEGMENTS * channels), segment, channels)
    return Join([total, above, *extremes, *_bands(window, channels), course])


def _bands(signal: Value, channels: int) -> list[Value]:
    """The Haar wavelet's sum of absolute details at each scale: |a - b| = 2 max(a, b) - (a + b)."""
    bands: list[Value] = []
    while len(bands) < _BANDS and signal.size >= 2 * _FEWEST_IN_A_BAND * channels:
        pairs = _newest(signal, signal.size - signal.size % (2 * channels))
        signal = Reduce("sum", pairs, 2, channels)
        upper = Reduce("sum", Reduce("max", pairs, 2, channels), channels=channels)
        lower = Combine("subtract", Reduce("sum", signal, channels=channels), upper)
        bands.append(Combine("subtract", upper, lower))
    return bands


def _newest(value: Value, size: int) -> Value:
    return part(value, range(value.size - size, value.size))
