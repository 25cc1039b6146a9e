"""Convolutions, four pixels at a time. 0.67 to 0.75 cycles a product, and 7 an output.

A halfword holds an input of two pixels, `x0 + 256 x1`, and `smlad` takes two inputs. So three of
them sum `s0 + 256 s1`, `s1 + 256 s2` and `s2 + 256 s3` modulo 2^32, which is enough to part the
four pixels' sums while each fits 24 bits. The pixels are packed once for all filters.

If the four pixels lie side by side, a tap's second halfword is the next tap's first. Three taps
then take five loads of inputs and not nine.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np

from mcutrain.codegen.c.kernels.armv7em import core
from mcutrain.codegen.c.kernels.armv7em.core import Run, Word
from mcutrain.codegen.c.kernels.armv7em.lines import PaddedLines, StackedLines, copy_cycles
from mcutrain.codegen.c.kernels.armv7em.scaler import Requantiser
from mcutrain.codegen.c.kernels.geometry import Geometry
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

PIXELS = 4
_OPERANDS = ("r2", "r3", "r4", "r5", "r6", "r7")
_LONGEST_CHAIN = 3  # taps, whose six pixels fill the registers that packing has
_LOOP_CYCLES, _LOOP_BYTES = 8, 18
_PRODUCTS_A_ROUND = (6, 12, 18, 36, 48, 96)  # of a filter: from the least code to the least looping
_MOST_PRODUCTS_FOR_SIZE = 18  # keeps a model's code below that of a runtime's kernels
_GLUE_BYTES = 360
_FEW_CHANNELS = 8  # for which lines are worth copying a byte at a time

Walk = Literal["slides", "stacks", "gathers", "flows"]
"""How quads are found. One that `slides` lies in a row and shares loads between taps. One that
`stacks` does so in `StackedLines`. One that `gathers` is a copy of any four patches. Patches that
`flow` follow each other in the input, as those of a 1 x 1 convolution do."""


@dataclass(frozen=True, eq=False)
class QuadPacking:
    """Where a quad's inputs are, and the order in which they are packed.

    Each of `lines` lines holds runs of `run` bytes. A chain of n taps has n + 3 runs, and its tap t
    reads run t + p for pixel p. A step of the kernel takes two bytes of each run.
    """

    layer: Layer
    image: Geometry
    walk: Walk

    @property
    def is_in_a_row(self) -> bool:
        """Whether a quad's pixels lie side by side."""
        return self.walk in ("slides", "stacks")

    @cached_property
    def padded(self) -> PaddedLines | StackedLines | None:
        """The copy that is read in place of the image, if the image would not do."""
        image = self.image
        whole_quads = PIXELS * -(-image.output_width // PIXELS)
        if self.walk == "stacks":
            return StackedLines(image, whole_quads)
        if self.walk == "slides":
            is_ragged = image.output_width % PIXELS or image.channels % 4
            return PaddedLines(image, whole_quads) if image.is_padded or is_ragged else None
        return PaddedLines(image, image.output_width) if image.is_padded else None

    @property
    def pitch(self) -> int:
        """From one line of a patch to the next."""
        return self.padded.pitch if self.padded else self.image.line

    @property
    def lines(self) -> int:
        """The lines that are packed one after another."""
        return self.image.patch_height if self.walk == "slides" else 1

    @cached_property
    def places(self) -> Ints:
        """The column of the weights for each line, tap and byte of a run."""
        image = self.image
        places = np.arange(self.layer.columns).reshape(image.patch_height, image.patch_width, -1)
        if self.walk == "stacks":
            return places.swapaxes(0, 1).reshape(1, image.patch_width, -1)
        return places if self.walk == "slides" else places.reshape(1, 1, -1)

    @property
    def run(self) -> int:
        """The bytes that lie together."""
        return len(self.places[0, 0])

    @property
    def run_pitch(self) -> int:
        """From one run to the next."""
        return core.whole_words(self.run) if self.walk in ("stacks", "gathers") else self.run

    @property
    def stride(self) -> int:
        """From one pixel's patch to the next."""
        return self.run_pitch * (self.image.across if self.is_in_a_row else 1)

    @cached_property
    def chains(self) -> list[list[int]]:
        """The taps of a line, in chains whose members are one stride apart."""
        if not self.is_in_a_row:
            return [[0]]
        image, chains = self.image, []
        for phase in range(min(image.across, image.patch_width)):
            taps = list(range(phase, image.patch_width, image.across))
            chains += [taps[at : at + _LONGEST_CHAIN] for at in range(0, len(taps), _LONGEST_CHAIN)]
        return chains

    @property
    def runs(self) -> list[list[int]]:
        """Where each run of each chain starts in its line."""
        return [
            [chain[0] * self.run_pitch + n * self.stride for n in range(len(chain) + PIXELS - 1)]
            for chain in self.chains
        ]

    @property
    def step_words(self) -> int:
        """The packed words of one step."""
        return sum(len(runs) - 1 for runs in self.runs)

    @cached_property
    def columns(self) -> Ints:
        """The column of the weights for each step, tap and halfword, or -1 for none. `uxtab16`
        pairs every other byte, and two last bytes are moved so that they make one pair."""
        whole, left = divmod(self.run, 4)
        pairs = np.arange(4 * whole).reshape(-1, 2, 2).swapaxes(1, 2).reshape(-1, 2)
        tail = np.array([[], [[0, -1]], [[0, 1]], [[0, 2], [1, -1]]][left], int).reshape(-1, 2)
        pairs = np.vstack([pairs, np.where(tail < 0, -1, tail + 4 * whole)])
        taps = np.concatenate(self.chains)
        places = np.pad(self.places[:, taps], ((0, 0), (0, 0), (0, 1)), constant_values=-1)
        return places[..., pairs].swapaxes(1, 2).reshape(-1, len(taps), 2)

    @property
    def size(self) -> int:
        """The bytes of a packed quad."""
        return 4 * len(self.columns) * self.step_words

    @property
    def quads(self) -> int:
        """In the whole image."""
        if self.is_in_a_row:
            return self.image.output_height * -(-self.image.output_width // PIXELS)
        return -(-self.image.pixels // PIXELS)

    @property
    def spills(self) -> bool:
        """Whether a call may end in fewer than four pixels, whose quad is then computed apart."""
        return bool(self.image.output_width % PIXELS or (self.walk == "flows" and self.run % 4))

    @cached_property
    def scratch(self) -> dict[str, int]:
        """Where each part of the scratch memory starts, and its `end`."""
        has_patches = self.walk == "gathers" or (self.walk == "flows" and self.spills)
        sizes = {
            "packed": self.size,
            "lines": self.padded.size if self.padded else 0,
            "patches": PIXELS * self.stride + 4 if has_patches else 0,
            "spill": PIXELS * self.layer.rows * self.layer.output_type.size if self.spills else 0,
        }
        starts = np.cumsum([0, *sizes.values()]).tolist()
        return dict(zip([*sizes, "end"], starts, strict=True))

    @property
    def cost(self) -> tuple[int, int]:
        """The cycles of all copying and packing, and the bytes of that code."""
        image, words = self.image, -(-self.run // 4)
        loads = self.step_words + len(self.chains)
        word = loads + len(self.chains) + 7 * self.step_words
        if self.run_pitch % 4:
            word += loads  # unaligned
        quad = self.lines * (words * (word + 6) + 6) + 18
        if self.run % 4 in (1, 2):
            quad -= self.lines * 3 * self.step_words  # the last word makes only one step
        cycles = image.output_height * (core.CALL_CYCLES + 15)
        if self.walk == "gathers":
            quad += PIXELS * image.patch_height * (copy_cycles(image.span) - 5) + 50
        elif self.walk == "flows":
            cycles = core.CALL_CYCLES
        if self.spills and self.is_in_a_row:
            cycles += image.output_height * (core.CALL_CYCLES + copy_cycles(2 * self.layer.rows))
        cycles += self.quads * quad + (self.padded.cycles if self.padded else 0)
        # A last part of a word, after whole ones, has packing code of its own.
        copies = 2 if self.run > 4 and self.run % 4 else 1
        return cycles, _GLUE_BYTES + 4 * word * copies


@dataclass(frozen=True, eq=False)
class Quads:
    """The code that multiplies a packed quad by two filters at a time, `unrolled` steps a round."""

    packing: QuadPacking
    scaler: Requantiser
    unrolled: int
    has_byte_weights: bool
    """A word holds a tap of both filters. Otherwise it holds one's, which needs no extending."""

    @property
    def rounds(self) -> int:
        """Of the loop over steps. With 0 there is no loop."""
        steps = len(self.packing.columns)
        return steps // self.unrolled if steps >= 2 * self.unrolled else 0

    @property
    def rest(self) -> int:
        """The steps that follow the loop."""
        return len(self.packing.columns) - self.rounds * self.unrolled

    @property
    def step_bytes(self) -> int:
        """The weights of a step, for two filters."""
        return len(self.packing.columns[0]) * (4 if self.has_byte_weights else 8)

    def runs(self, steps: int) -> list[Run]:
        """Each piece of work is three words of inputs, at r1, by one of weights, at r0."""
        operands: list[list[Word]] = []
        first = 0
        for chain in self.packing.chains * steps:
            for tap, _ in product(range(len(chain)), range(1 if self.has_byte_weights else 2)):
                inputs = [Word("r1", 4 * (first + tap + place)) for place in range(PIXELS - 1)]
                operands.append([*inputs, Word("r0", 4 * len(operands))])
            first += len(chain) + PIXELS - 2
        return core.runs(operands, _OPERANDS[:-1] if self.has_byte_weights else _OPERANDS)

    @property
    def firsts(self) -> Ints:
        """The first filter of each pair."""
        return core.overlapping_starts(self.packing.layer.rows, 2)

    @cached_property
    def table(self) -> Table:
        """For each pair: two starts, the weights, the scaler's constants, and the offset of its
        outputs from those of the last pair."""
        layer, rows = self.packing.layer, self.firsts[:, None] + np.arange(2)
        # The halfwords are signed, so one of their bytes is 128 off, which the start undoes.
        offset = -128 if layer.input_type.signed else 128 * 256
        starts = 257 * self.scaler.start + offset * layer.weights.sum(axis=1)
        weights = np.pad(layer.weights, ((0, 0), (0, 1)))[:, self.packing.columns][rows]
        if self.has_byte_weights:
            weights = (weights[:, :1] & 0xFF) | (weights[:, 1:] & 0xFF) << 8
        words = np.moveaxis(core.halfwords(weights[..., 0], weights[..., 1]), 1, -1)
        places = (self.firsts - self.firsts[-1]) * layer.output_type.size
        parts = (starts[rows], words, self.scaler.table[rows], places)
        records = np.hstack([part.reshape(len(rows), -1) for part in parts])
        return Table.of_words(f"{layer.name}_constants", records)

    def _cost(self, steps: int) -> tuple[int, int]:
        runs = self.runs(steps)
        work = sum(len(run.ready) for run in runs) * (8 if self.has_byte_weights else 3)
        return work + sum(run.cycles for run in runs), 4 * work + sum(r.code_bytes for r in runs)

    def plan(self) -> Plan | None:
        """None if its offsets or its loop are too large."""
        packing, layer, constants = self.packing, self.packing.layer, len(self.scaler.constants)
        longest = max(self.rest, self.unrolled if self.rounds else 0)
        reach = longest * max(self.step_bytes, 4 * packing.step_words) + 8 * constants + 12
        if reach > core.LARGEST_OFFSET:
            return None
        instructions = 20 + 2 * constants + 2 * PIXELS * (self.scaler.instructions + 1)
        cycles, size = self._cost(self.rest)
        cycles, size = cycles + instructions + 4, size + 4 * instructions
        if self.rounds:
            round_cycles, round_bytes = self._cost(self.unrolled)
            cycles += self.rounds * (round_cycles + _LOOP_CYCLES) + 3
            size += round_bytes + _LOOP_BYTES
        if not layer.fits_cache(size):
            return None
        packing_cycles, packing_bytes = packing.cost
        record = 12 + len(packing.columns) * self.step_bytes + 8 * constants
        return Plan(
            "c/kernels/armv7em_quads.c.j2",
            {"quads": self},
            cycles=packing_cycles + packing.quads * len(self.firsts) * cycles,
            code_bytes=packing_bytes + size + 2 * core.CALL_BYTES,
            weight_bytes=len(self.firsts) * record,
            stack_bytes=core.STACK_BYTES + 48,
            condition=core.CONDITION,
            scratch_bytes=packing.scratch["end"],
            lead=layer.pixel_lead,
        )


def plans(layer: Layer) -> Iterator[Plan]:
    """Each walk that suits the geometry, with both widths of weights and several loops."""
    image = layer.geometry
    if not image or image.groups > 1 or image.pixels < 3 or layer.rows < 2:
        return
    if not core.takes_bytes(layer):
        return
    if PIXELS * layer.rows * layer.output_type.size > core.LARGEST_OFFSET:
        return
    if not (scaler := Requantiser.of(layer)):
        return
    for walk in _walks(image):
        packing = QuadPacking(layer, image, walk)
        reach = max(PIXELS * packing.stride, *map(max, packing.runs))
        if packing.lines > 1:
            reach = max(reach, packing.pitch)
        if reach > core.LARGEST_OFFSET:
            continue
        for has_byte_weights in (True,) if layer.stays_packed else (True, False):
            for unrolled in _unrollings(packing):
                if plan := Quads(packing, scaler, unrolled, has_byte_weights).plan():
                    yield plan


def _walks(image: Geometry) -> list[Walk]:
    if image.taps == 1 and image.down == image.across == 1 and not image.is_padded:
        return ["flows"]
    walks: list[Walk] = ["gathers"]
    if image.output_width > 2:
        walks.append("slides")
        if image.channels < _FEW_CHANNELS and image.patch_height > 1:
            walks.append("stacks")
    return walks


def _unrollings(packing: QuadPacking) -> list[int]:
    """Steps a round that leave few over, and all of them."""
    steps, taps, _ = packing.columns.shape
    most = _MOST_PRODUCTS_FOR_SIZE if packing.layer.is_compact else 2 * steps * taps
    found = {steps} if 2 * steps * taps <= 2 * most else set()
    for products in _PRODUCTS_A_ROUND:
        longest = max(products // (2 * taps), 1)
        if 2 * longest <= steps and (products <= most or not found):
            found.add(min(range(longest, longest * 2 // 3, -1), key=lambda each: steps % each))
    return sorted(found or {steps})
