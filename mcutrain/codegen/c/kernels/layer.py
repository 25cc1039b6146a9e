"""What a kernel is given, and what it offers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.kernels.geometry import Geometry
from mcutrain.codegen.rescaling import Rescaling
from mcutrain.codegen.spelling import CType, Table
from mcutrain.program.operations import Bounds, Conv, Dense, Ints, Requantise, Rescale, Value


@dataclass(frozen=True, eq=False)
class Coding:
    """Weights as unsigned codes of `bits` bits: `weight = code * step + lowest`."""

    bits: int
    step: int
    lowest: int


@dataclass(frozen=True)
class Lines:
    """Inputs that lie in lines of `length`, each of which starts `pitch` after the last."""

    length: int
    pitch: int


_REQUANTISE_CYCLES = 50
_CODINGS = (Coding(2, 2, -3), Coding(2, 1, -2), Coding(4, 1, -8), Coding(8, 1, -128))


@dataclass(frozen=True, eq=False)
class Layer:
    """The job of one C function: `weights @ input + bias`, then `rescale` or `requantise`.

        void NAME(const input_type *input, output_type *output)

    With a `geometry` that is done for each patch of an image, and the function computes `count`
    rows of the output from row `first` on:

        void NAME(const input_type *input, output_type *output, unsigned first, unsigned count)

    `input` then points at `geometry.first_line(first)`, and `output` at row `first`. A call reads
    only the lines that its rows need, writes only its rows, and keeps nothing for the next call.

    A plan with `scratch_bytes` takes `uint32_t *scratch` last. A kernel may not assume that any
    pointer is aligned beyond its type.
    """

    name: str
    weights: Ints
    """A row for each output of a patch: (line, pixel, channel of its group), flattened."""
    bias: Ints
    inputs: Bounds
    """For each column of the weights, padding included. With groups, for each row and column."""
    input_type: CType
    output_type: CType
    rescale: Rescale | None
    requantise: Requantise | None = None
    geometry: Geometry | None = None
    density: float = 1.0
    """The expected share of inputs that are not 0. It steers the choice, never the result."""
    lines: Lines | None = None
    """If this is one patch of a convolution without padding, how it lies in the image."""
    is_imported: bool = False
    """Its weights came quantised, from a TFLite file."""
    is_compact: bool = False
    """The goal is size."""
    cache_bytes: int | None = None
    """If given, the code and constants of an inner loop should fit an instruction cache."""
    miss_cycles: int = 6
    """For each byte that such a cache fetches. Unless it is known, that of a quad-SPI flash at half
    the core's clock."""
    output_pitch: int | None = None
    """If these are some of a convolution's filters, the outputs that a whole pixel has."""

    @classmethod
    def of(
        cls,
        name: str,
        value: Dense | Conv,
        result: Value,
        types: tuple[CType, CType],
        density: float,
    ) -> "Layer":
        """`result` is `value` or what is fused with it. `types` are of input and output."""
        rows, inputs, geometry = len(value.weights), value.source.bounds, None
        if isinstance(value, Conv):
            inputs, geometry = _patch_bounds(value), Geometry.of(value)
        return cls(
            name,
            value.weights.reshape(rows, -1),
            value.bias,
            inputs,
            *types,
            rescale=result if isinstance(result, Rescale) else None,
            requantise=result if isinstance(result, Requantise) else None,
            geometry=geometry,
            density=density,
            is_imported=isinstance(result, Requantise),
        )

    @property
    def pixels(self) -> int:
        """How many times the weights are used."""
        return self.geometry.pixels if self.geometry else 1

    @property
    def buffer_bytes(self) -> int:
        """The size of its whole input and output."""
        inputs = self.geometry.height * self.geometry.line if self.geometry else self.columns
        return inputs * self.input_type.size + self.pixels * self.rows * self.output_type.size

    def fits_cache(self, loop_bytes: int) -> bool:
        """Whether a loop leaves an eighth of the cache, if there is one, to the code around it."""
        return self.cache_bytes is None or loop_bytes <= self.cache_bytes * 7 // 8

    @property
    def lead(self) -> int | None:
        """`Plan.lead` for a convolution that finishes each row before it starts the next."""
        if not (image := self.geometry):
            return None
        line = image.line * self.input_type.size
        row = image.output_width * self.rows * self.output_type.size
        ends = ((y + 1) * row - image.first_line(y) * line for y in range(image.output_height))
        return max(ends)

    @property
    def pixel_lead(self) -> int | None:
        """`Plan.lead` for one that finishes each pixel before it starts the next."""
        if not (image := self.geometry):
            return None
        lines = [image.first_line(row) for row in range(image.output_height)]
        lefts = (np.arange(image.output_width) * image.across - image.left).clip(0)
        corners = (np.array(lines)[:, None] * image.width + lefts).ravel()
        # In the padding at the top, the next row starts on the same line again.
        needed = np.minimum.accumulate(corners[::-1])[::-1] * image.channels * self.input_type.size
        written = np.arange(1, image.pixels + 1) * self.rows * self.output_type.size
        return int((written - needed).max())

    @property
    def rows(self) -> int:
        """The number of outputs of a patch."""
        return int(self.weights.shape[0])

    @property
    def columns(self) -> int:
        """The number of inputs that each output depends on."""
        return int(self.weights.shape[1])

    @cached_property
    def rescaling(self) -> Rescaling | None:
        """`rescale`, as the macros of `c/parts.j2` take it."""
        return Rescaling.of(self.rescale) if self.rescale else None

    @cached_property
    def requantise_tables(self) -> list[Table]:
        """The multiplier and the shift of each channel, for C."""
        if not (step := self.requantise):
            return []
        tables = {"multipliers": step.multiplier, "shifts": step.shift}
        return [Table.of(f"{self.name}_{key}", numbers) for key, numbers in tables.items()]

    @property
    def scaling_cycles(self) -> int:
        """To scale one sum in C, on a Cortex-M0+."""
        if self.requantise:
            return _REQUANTISE_CYCLES
        return self.rescaling.cycles if self.rescaling else 0

    @property
    def scaling_bytes(self) -> int:
        """The constants that C scales the sums by."""
        if self.rescaling:
            return self.rescaling.bytes
        return sum(table.bytes for table in self.requantise_tables if not table.uniform)

    @cached_property
    def coding(self) -> Coding | None:
        """The fewest bits that hold every weight, if 8 are enough."""
        for coding in _CODINGS:
            codes, off_grid = np.divmod(self.weights - coding.lowest, coding.step)
            if not off_grid.any() and codes.min() >= 0 and codes.max() < 1 << coding.bits:
                return coding
        return None

    @property
    def is_low_bit(self) -> bool:
        """Whether weights have 2 or 4 bits."""
        return bool(self.coding and self.coding.bits < 8)

    @property
    def stays_packed(self) -> bool:
        """Whether only plans that store weights in their own bits may be offered, however slow.

        For size, that is so for 2 and 4 bits, and an imported layer is no larger than in its file.
        """
        return self.is_compact and (self.is_low_bit or self.is_imported)

    @property
    def codes(self) -> Ints:
        """The weights in that coding."""
        assert self.coding
        return (self.weights - self.coding.lowest) // self.coding.step

    @cached_property
    def products(self) -> Bounds:
        """The bounds of each weight times its input, as (rows, columns)."""
        ends = self.weights * self.inputs.low, self.weights * self.inputs.high
        return Bounds(np.minimum(*ends), np.maximum(*ends))

    @cached_property
    def sums(self) -> Bounds:
        """The bounds of each row's sum, with its bias."""
        low, high = self.products.low.sum(axis=1), self.products.high.sum(axis=1)
        return Bounds(low + self.bias, high + self.bias)


def _patch_bounds(conv: Conv) -> Bounds:
    if conv.groups == 1:
        return conv.patch_bounds

    def by_row(end: Ints) -> Ints:
        by_group = end.reshape(-1, conv.groups, conv.weights.shape[3]).swapaxes(0, 1)
        return by_group.reshape(conv.groups, -1).repeat(len(conv.weights) // conv.groups, axis=0)

    return Bounds(by_row(conv.patch_bounds.low), by_row(conv.patch_bounds.high))


@dataclass(frozen=True, eq=False)
class Plan:
    """One kernel's code for one layer. `template` is rendered with `layer` and `context`."""

    template: str
    context: Mapping[str, object]
    cycles: int
    """For the whole layer."""
    code_bytes: int
    weight_bytes: int
    """All constants: weights, biases and those of the fused rescale."""
    stack_bytes: int
    condition: str = ""
    """The preprocessor test for the code to apply. Where it fails, portable C is compiled."""
    in_place: bool = False
    """The input is read from the layer's `lines`."""
    scratch_bytes: int = 0
    """Working memory from the arena, for the length of a call."""
    lead: int | None = None
    """A call for all rows is still right if its output starts this many bytes before its input,
    or more by whole pixels of the input. None if the two may not overlap. It is never less than
    the layer's `pixel_lead`, which portable C needs where it stands in."""
    loop_bytes: int = 0
    """The code and constants that are read again for each pixel."""
    inner: "tuple[Layer, Plan] | None" = None
    """The simpler layer that this code calls, with its plan."""
    left_in_flash: int = 0
    """Of `weight_bytes`, those for which a board with slow flash has no room in SRAM."""
    buffer_bytes: int = 0
    """The static memory through which those are streamed, if the program lends a DMA channel."""

    @property
    def kept_bytes(self) -> int:
        """The other constants."""
        return self.weight_bytes - self.left_in_flash

    @property
    def kernel(self) -> str:
        """The name of the template that does the multiplying."""
        if self.inner:
            return self.inner[1].kernel
        return self.template.rpartition("/")[2].partition(".")[0]

    @property
    def flash_bytes(self) -> int:
        """Code and constants."""
        return self.code_bytes + self.weight_bytes


Kernel = Callable[[Layer], Iterable[Plan]]
"""Offers the plans that it can prove exact for a layer, which may be none."""
