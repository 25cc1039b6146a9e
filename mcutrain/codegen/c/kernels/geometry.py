"""How the patches of a convolution lie in its image."""

from dataclasses import dataclass

from mcutrain.program.operations import Conv


@dataclass(frozen=True)
class Geometry:
    """An image is `height` lines of `width` pixels of `channels` elements. A row is one line of
    the output."""

    height: int
    width: int
    channels: int
    patch_height: int
    patch_width: int
    down: int
    across: int
    """The strides."""
    top: int
    left: int
    """The padding before the image. That after it follows from the size of the output."""
    output_height: int
    output_width: int
    groups: int = 1
    padding_value: int = 0

    @classmethod
    def of(cls, conv: Conv) -> "Geometry":
        """The geometry of an operation."""
        return cls(
            height=conv.shape[0],
            width=conv.shape[1],
            channels=conv.channels,
            patch_height=conv.weights.shape[1],
            patch_width=conv.weights.shape[2],
            down=conv.stride[0],
            across=conv.stride[1],
            top=conv.padding[0],
            left=conv.padding[1],
            output_height=conv.output_shape[0],
            output_width=conv.output_shape[1],
            groups=conv.groups,
            padding_value=conv.padding_value,
        )

    @classmethod
    def of_vector(cls, size: int) -> "Geometry":
        """A dense layer's input, as an image of one pixel."""
        return cls(1, 1, size, 1, 1, 1, 1, 0, 0, 1, 1)

    @property
    def bottom(self) -> int:
        """The lines of padding that the last row reads."""
        reached = (self.output_height - 1) * self.down + self.patch_height - self.top
        return max(reached - self.height, 0)

    @property
    def right(self) -> int:
        """The pixels of padding that the last patch of a row reads."""
        reached = (self.output_width - 1) * self.across + self.patch_width - self.left
        return max(reached - self.width, 0)

    @property
    def is_padded(self) -> bool:
        """Whether any patch reaches past the image."""
        return any((self.top, self.left, self.bottom, self.right))

    @property
    def is_depthwise(self) -> bool:
        """Whether each filter reads one channel of several."""
        return self.groups == self.channels > 1

    @property
    def line(self) -> int:
        """The elements in a line of the image."""
        return self.width * self.channels

    @property
    def span(self) -> int:
        """The elements in a line of a patch, over all groups."""
        return self.patch_width * self.channels

    @property
    def taps(self) -> int:
        """The pixels in a patch."""
        return self.patch_height * self.patch_width

    @property
    def pixels(self) -> int:
        """The pixels in the output."""
        return self.output_height * self.output_width

    @property
    def has_empty_patches(self) -> bool:
        """Whether any patch is all padding."""
        return min(min(self._lines_inside), min(self._columns_inside)) == 0

    @property
    def inner_pixels(self) -> int:
        """The patches that hold no padding."""
        rows = self._lines_inside.count(self.patch_height)
        return rows * self._columns_inside.count(self.patch_width)

    @property
    def inside_share(self) -> float:
        """The share of all the patches' pixels that are not padding."""
        return sum(self._lines_inside) * sum(self._columns_inside) / (self.pixels * self.taps)

    @property
    def _lines_inside(self) -> list[int]:
        tops = (row * self.down - self.top for row in range(self.output_height))
        return [_overlap(top, self.patch_height, self.height) for top in tops]

    @property
    def _columns_inside(self) -> list[int]:
        lefts = (x * self.across - self.left for x in range(self.output_width))
        return [_overlap(left, self.patch_width, self.width) for left in lefts]

    def first_line(self, row: int) -> int:
        """The first line of the image that a row reads."""
        return max(row * self.down - self.top, 0)


def _overlap(start: int, length: int, size: int) -> int:
    return max(min(start + length, size) - max(start, 0), 0)
