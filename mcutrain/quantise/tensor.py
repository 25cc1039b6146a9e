"""A program value together with the real numbers that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.nn.graph import NARROW, Matrix
from mcutrain.program import simulator
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Floats, Ints, Value

WIDE = 12
"""The bits of a part that loses accuracy at `NARROW`. Sums of many such products fit an int32."""

HEADROOM = 1.25  # unseen rows pass the samples' peaks a little; it costs a third of a bit
TINY = 1e-9  # the least step, so that nothing is divided by 0
_MOST_BITS = 15  # so that any narrowed value is an int16


@dataclass(frozen=True, eq=False)
class QuantisedTensor:
    """`value * scale + offset` is a real quantity; both have one number per channel.

    `samples` is what the simulator gives for the value on some training rows, so each lowering
    step calibrates on the very integers that a device would hold. `linear_in` is an earlier
    value, with the matrix and bias that make this one from it, for a dense layer to fold in.
    """

    value: Value
    scale: Floats
    offset: Floats
    samples: Ints
    linear_in: "tuple[QuantisedTensor, Floats, Floats] | None" = None

    def then(self, value: Value, scale: ArrayLike, offset: ArrayLike = 0.0) -> "QuantisedTensor":
        """`value`, which is made from this value alone, with its own meaning."""
        samples = simulator.trace([value], self.samples, given=self.value)[0]
        scales, offsets = np.broadcast_arrays(np.atleast_1d(scale), offset)
        return QuantisedTensor(
            value, scales.astype(np.float64), offsets.astype(np.float64), samples
        )

    @property
    def element_scale(self) -> Floats:
        """`scale`, repeated for each element."""
        return np.resize(self.scale, self.value.size)

    @property
    def element_offset(self) -> Floats:
        """`offset`, repeated for each element."""
        return np.resize(self.offset, self.value.size)

    @cached_property
    def reals(self) -> Matrix:
        """The samples as real numbers."""
        return self.to_reals(self.samples)

    def to_reals(self, integers: Ints) -> Matrix:
        """The real numbers that rows of this value stand for."""
        reals = integers.astype(np.float32)
        reals *= self.element_scale.astype(np.float32)
        reals += self.element_offset.astype(np.float32)
        return reals

    def requantised(self, step: ArrayLike, low: int, high: ArrayLike) -> "QuantisedTensor":
        """The real value as a whole number of `step`s, saturated at `low` and `high`."""
        zero = np.rint(-self.offset / self.scale)
        wanted = self.scale / np.asarray(step)
        value = rescale(self.value, wanted, low, high, offset=zero)
        # A multiplier that was rounded to 0 leaves a constant, for which any step will do.
        return self.then(value, self.scale / np.where(value.scale, value.scale, wanted))

    def peaks(self, signed: bool = True, per_tensor: bool = False) -> Matrix:
        """Each channel's greatest size, or greatest result, with room for unseen rows."""
        reals = self.reals.reshape(-1, len(self.scale))
        peaks: Matrix = (np.abs(reals) if signed else reals).max(axis=0) * HEADROOM
        # A unit that the samples barely wake may still matter on other rows.
        np.maximum(peaks, reals.std(axis=0) + np.float32(TINY), out=peaks)
        return np.full_like(peaks, peaks.max()) if per_tensor else peaks

    def narrowed(
        self,
        bits: int = NARROW,
        peaks: Matrix | None = None,
        signed: bool = True,
        cap: float = np.inf,
    ) -> "QuantisedTensor":
        """The real value in `bits` bits, up to its `peaks`. Unsigned, that is a ReLU to `cap`."""
        top = 2 ** min(bits - 1 if signed else bits, _MOST_BITS) - 1
        peaks = self.peaks(signed) if peaks is None else peaks
        step = np.maximum(peaks[: len(self.scale)] / top, self.scale)
        return self.requantised(step, -top if signed else 0, np.minimum(np.rint(cap / step), top))

    def fits(self, bits: int) -> bool:
        """Whether each element spans no more than `bits` bits, for any input."""
        return bool((self.value.bounds.high - self.value.bounds.low).max() < 2**bits)

    def per_channel(self, channels: int) -> "QuantisedTensor":
        """The real value with one scale and offset for each channel, as a convolution needs."""
        scale, offset = (
            shared_by_channel(each, channels) for each in (self.element_scale, self.element_offset)
        )
        if scale is not None and offset is not None:
            return replace(self, scale=scale, offset=offset)
        top = 2 ** (WIDE - 1) - 1
        peaks = np.abs(self.reals).reshape(-1, channels).max(axis=0).astype(np.float64)
        step = np.maximum(peaks * HEADROOM / top, self.scale.min())
        evened = self.requantised(np.resize(step, len(self.scale)), -top, top)
        return replace(evened, scale=step, offset=np.zeros(channels))


def shared_by_channel(numbers: Floats, channels: int) -> Floats | None:
    """The `channels` numbers that repeat along `numbers`, if they do."""
    rows = numbers.reshape(-1, channels)
    first: Floats = rows[0]
    return first if np.allclose(rows, first, rtol=1e-6, atol=0) else None


def merged(
    value: Value, parts: Sequence[QuantisedTensor], scale: Floats, offset: Floats | float = 0.0
) -> QuantisedTensor:
    """`value`, whose operands are the `parts`, with its own meaning."""
    samples = value.compute(*(part.samples.T for part in parts)).T
    return QuantisedTensor(value, scale, np.zeros_like(scale) + offset, samples)
