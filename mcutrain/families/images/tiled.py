"""Modular networks: each tile of the image has a small network, and a last one joins them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.errors import McutrainError, UsageError
from mcutrain.families.family import Family, Fit
from mcutrain.families.images.fitting import Recognition, require_small
from mcutrain.families.images.options import RecogniserOptions
from mcutrain.nn.convolution import Shape
from mcutrain.nn.fixed import Fixed, Matrix
from mcutrain.nn.layers import Dense, Relu
from mcutrain.nn.network import Layer, Network, Parameter
from mcutrain.options import option
from mcutrain.program.operations import Join, Take
from mcutrain.progress import Progress


@dataclass(frozen=True, kw_only=True)
class Tiled(RecogniserOptions, Family):
    """`--model tiled` and its options."""

    name = "tiled"
    learns_windows = False

    tiles: int = option(3, "Tiles along each side of the image.", low=1, high=8)
    tile_hidden: tuple[int, ...] = option((8,), "Units in each tile's layers.", low=1, high=1024)
    hidden: tuple[int, ...] = option((32,), "Units that join the tiles.", low=1, high=16_384)

    def __post_init__(self) -> None:
        if not self.tile_hidden:
            raise UsageError("--tile-hidden needs at least one layer.")
        self.widths(len(self.tile_hidden) + len(self.hidden) + 1)

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Train the tiles' networks and the one that joins them, all together."""
        problem, rng = Recognition(dataset, self), np.random.default_rng(seed)
        depth = len(self.tile_hidden)
        widths = self.widths(depth + len(self.hidden) + 1)
        pixels = _cut(dataset.image, self.tiles)
        require_small(len(dataset.features) * self.tile_hidden[0], 0)
        branches = [_branch((len(each), *self.tile_hidden), widths, rng) for each in pixels]
        verdicts = len(pixels) * self.tile_hidden[-1]
        joining = problem.last_layers(verdicts, self.hidden, widths[depth:], rng)
        fitted = problem.fit([Tiles(pixels, branches), *joining], rng, progress)
        last = fitted.model.program.layers[-1 - len(self.hidden) :]
        sizes = "-".join(map(str, [last[0].source.size, *(layer.size for layer in last)]))
        shape = f"{self.tiles} x {self.tiles}, joined by {sizes}"
        training = replace(fitted.model.training, shape=shape)
        return replace(fitted, model=replace(fitted.model, training=training))


class Tiles(Layer):
    """The results of `branches`, side by side. Each is given its own `pixels` of the image."""

    def __init__(self, pixels: Sequence[Rows], branches: Sequence[Network]) -> None:
        self._tiles = list(zip(pixels, branches, strict=True))
        self.width = min(layer.width for layer in branches[0].layers)

    @property
    def parameters(self) -> Sequence[Parameter]:
        return [parameter for _, branch in self._tiles for parameter in branch.parameters]

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        return np.hstack([branch.forward(inputs[:, pixels], rng) for pixels, branch in self._tiles])

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        assert not pass_on, "tiles are a network's first layer"
        for (_, branch), part in zip(
            self._tiles, np.hsplit(gradient, len(self._tiles)), strict=True
        ):
            branch.backward(part, False)
        return gradient

    def _sources(self, image: Fixed) -> list[tuple[Fixed, Network]]:
        return [
            (image.then(Take(image.value, pixels), image.scale), branch)
            for pixels, branch in self._tiles
        ]

    def fix(self, source: Fixed) -> None:
        for tile, branch in self._sources(source):
            branch.fix(tile)

    def lower(self, source: Fixed) -> Fixed:
        parts = [branch.lower(tile) for tile, branch in self._sources(source)]
        scale = np.concatenate([part.element_scale for part in parts])
        samples = np.hstack([part.samples for part in parts])
        return Fixed(Join([part.value for part in parts]), scale, np.zeros_like(scale), samples)


def _cut(shape: Shape, tiles: int) -> list[Rows]:
    """The indices of each tile's pixels. The sides of tiles differ by one pixel at most."""
    if tiles > min(shape[:2]):
        raise McutrainError(
            f"an image of {shape[1]} x {shape[0]} is too small for --tiles {tiles}."
        )
    indices = np.arange(np.prod(shape)).reshape(shape)
    bands, columns = (np.array_split(np.arange(side), tiles) for side in shape[:2])
    return [indices[np.ix_(band, column)].ravel() for band, column in product(bands, columns)]


def _branch(sizes: tuple[int, ...], widths: list[int], rng: np.random.Generator) -> Network:
    layers: list[Layer] = []
    for (inputs, units), width in zip(pairwise(sizes), widths, strict=False):
        layers += [Dense.random(inputs, units, rng, width), Relu()]
    return Network(layers)
