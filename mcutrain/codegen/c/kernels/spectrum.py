"""The kernels for one frame of a spectrum: portable C, and assembly for the Cortex-M cores."""

from dataclasses import dataclass

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core as armv6m
from mcutrain.codegen.c.kernels.armv7em import core as armv7em
from mcutrain.codegen.spelling import INT16, Table
from mcutrain.codegen.target import Target
from mcutrain.program.operations import Ints, Spectrum

_SAMPLES_PER_LOAD = 8  # as the assembly sums their squares


@dataclass(frozen=True)
class FrameKernel:
    """`template` defines the function of a frame, where `condition` holds. Costs are measured at
    512 points, and are in proportion to the points."""

    template: str
    tables: dict[str, Table]
    cycles_per_point: int
    code_bytes: int
    condition: str = ""


def frame_kernels(
    symbol: str, spectrum: Spectrum, samples: str, target: Target
) -> list[FrameKernel]:
    """The kernel for the target, and after one with a condition the C that stands in for it."""
    names = ("window", "twiddles", "counts", "places", "weights", "LOGARITHMS")
    tables = {it.lower(): Table.of(f"{symbol}_{it.lower()}", getattr(spectrum, it)) for it in names}
    portable = FrameKernel("c/kernels/spectrum.c.j2", tables, 147, 2300)
    if samples != str(INT16) or spectrum.length % _SAMPLES_PER_LOAD:
        return [portable]
    if target.instructions == "armv6m":
        words = {"constants": Table.of_words(f"{symbol}_constants", _armv6m_words(spectrum))}
        return [
            FrameKernel("c/kernels/armv6m_spectrum.c.j2", words, 67, 2300, armv6m.CONDITION),
            portable,
        ]
    if target.instructions == "armv7em":
        halves = {"constants": Table(f"{symbol}_constants", _armv7em_halves(spectrum), INT16)}
        return [
            FrameKernel("c/kernels/armv7em_spectrum.c.j2", halves, 40, 3300, armv7em.CONDITION),
            portable,
        ]
    return [portable]


def _window_in_pairs(spectrum: Spectrum) -> Ints:
    """Column by column, each weight beside the one half a frame later."""
    return spectrum.window.reshape(2, spectrum.radix // 2, -1).T.ravel()


def _bands(spectrum: Spectrum, bytes_per_bin: int) -> Ints:
    """For each pair of corners the bytes of its bins' entries, and then each entry: the offset of
    the bin's power, and its weight. A block's four powers lie in the second half of the block."""
    block, child = np.divmod(spectrum.places, 4)
    entries = np.column_stack([32 * block + 16 + 4 * child, spectrum.weights]).ravel()
    starts = spectrum.counts.cumsum() - spectrum.counts
    return np.insert(entries, 2 * starts, bytes_per_bin * spectrum.counts)


def _armv6m_words(spectrum: Spectrum) -> Ints:
    """A twiddle is three words, as a product takes three multiplications. The second power comes
    first, and the third has its cosine last, in the order in which registers fall free."""
    cosine, sine = np.moveaxis(spectrum.twiddles, 2, 0)
    first, second, third = np.stack([cosine, -cosine - sine, sine - cosine], axis=2).swapaxes(0, 1)
    twiddles = np.hstack([second, first, np.roll(third, -1, axis=1)]).ravel()
    logarithms = spectrum.LOGARITHMS.astype(np.uint8).view("<u4")
    return np.concatenate([_window_in_pairs(spectrum), twiddles, logarithms, _bands(spectrum, 8)])


def _armv7em_halves(spectrum: Spectrum) -> Ints:
    parts = _window_in_pairs(spectrum), spectrum.twiddles.ravel(), spectrum.LOGARITHMS
    return np.concatenate([*parts, _bands(spectrum, 4)])
