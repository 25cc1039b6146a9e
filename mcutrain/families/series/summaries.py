"""Window features for each column, made of sums and comparisons only."""

from mcutrain.families.series.levels import part
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Combine, Join, Reduce, Value

SHORTEST_WINDOW = 8
_FEWEST_SEGMENTS = 4


def summarise(window: Value, channels: int) -> Value:
    """The mean, the spread, the extremes, the size of each octave band, and the course in four to
    seven segments. They stay sums, since the scaling that follows takes care of any factor."""
    length = window.size // channels

    def total(value: Value) -> Value:
        return Reduce("sum", value, channels=channels)

    # Each round of the Haar wavelet halves the signal. Its details are |a - b| = 2 max - (a + b).
    octaves = (length // _FEWEST_SEGMENTS).bit_length() - 1
    oldest = length % 2**octaves * channels
    course, uppers = part(window, range(oldest, window.size)), []
    for _ in range(octaves):
        uppers.append(total(Reduce("max", course, 2, channels)))
        course = Reduce("sum", course, 2, channels)
    upper, whole = Join(uppers), total(course)
    bands = Combine("subtract", upper, Combine("subtract", whole, upper))

    if oldest:
        whole = Combine("add", whole, total(part(window, range(oldest))))
    mean = rescale(whole, 1 / length, -window.bounds.magnitude, window.bounds.magnitude)
    spread = Combine("subtract", total(Combine("max", window, mean)), whole)
    extremes = (Reduce(kind, window, channels=channels) for kind in ("min", "max"))
    return Join([whole, spread, *extremes, bands, course])
