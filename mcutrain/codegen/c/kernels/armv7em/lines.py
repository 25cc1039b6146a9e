"""A copy, with its padding, of the lines that one row of a convolution reads."""

from dataclasses import dataclass

from mcutrain.codegen.c.kernels.armv7em.core import whole_words
from mcutrain.codegen.c.kernels.geometry import Geometry

_COPY_CYCLES_A_BYTE, _COPY_CYCLES = 0.75, 8


def copy_cycles(size: int) -> int:
    """To copy this many bytes."""
    return round(_COPY_CYCLES + _COPY_CYCLES_A_BYTE * size)


@dataclass(frozen=True)
class PaddedLines:
    """Lines in scratch memory that hold `patches` patches side by side, so that a kernel never
    meets an edge. A kernel may also read three bytes past its last patch."""

    image: Geometry
    patches: int

    @property
    def margin(self) -> int:
        """The bytes before a line's first pixel: its padding, and what aligns that pixel."""
        return whole_words(self.image.left * self.image.channels)

    @property
    def corner(self) -> int:
        """Where the first patch starts."""
        return self.margin - self.image.left * self.image.channels

    @property
    def pitch(self) -> int:
        """From one line to the next."""
        image = self.image
        last = self.corner + (self.patches - 1) * image.across * image.channels
        return whole_words(max(last + image.span, self.margin + image.line))

    @property
    def size(self) -> int:
        """In bytes."""
        return self.image.patch_height * self.pitch + 4

    @property
    def cycles(self) -> int:
        """For all rows."""
        image = self.image
        return image.output_height * image.patch_height * (copy_cycles(image.line) + 8)


@dataclass(frozen=True)
class StackedLines:
    """The same, but column by column: each holds that pixel of every line, as if those were its
    channels. Pairs of inputs then fill a word even where the image has one channel or three."""

    image: Geometry
    patches: int

    @property
    def pitch(self) -> int:
        """From one column to the next."""
        return whole_words(self.image.patch_height * self.image.channels)

    @property
    def size(self) -> int:
        """In bytes."""
        image = self.image
        columns = (self.patches - 1) * image.across + image.patch_width
        return max(columns, image.left + image.width) * self.pitch

    @property
    def cycles(self) -> int:
        """For all rows."""
        image = self.image
        line = 2 * image.line + 7 * -(-image.width // 4) + 12
        return image.output_height * image.patch_height * line + self.size
