"""Modular networks: each tile of the image has a small network, and a last one joins them."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.errors import McutrainError, UsageError
from mcutrain.families.family import Family, Fit
from mcutrain.families.images.fitting import Recognition
from mcutrain.families.images.layers import random_dense, require_small
from mcutrain.families.images.options import RecogniserOptions
from mcutrain.nn.activations import Relu
from mcutrain.nn.branches import Concatenate, View
from mcutrain.nn.graph import Node, Shape
from mcutrain.options import option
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
        require_small(len(dataset.features) * self.tile_hidden[0], 0)
        branches = []
        for pixels in _cut(dataset.image, self.tiles):
            node: Node = View.of(problem.image).moved(partial(np.take, indices=pixels))
            for units, bits in zip(self.tile_hidden, widths, strict=False):
                node = Relu(random_dense(node, units, bits, rng))
            branches.append(node)
        output = problem.last_layers(Concatenate(tuple(branches)), self.hidden, widths[depth:], rng)
        fitted = problem.fit(output, rng, progress)
        last = fitted.model.program.layers[-1 - len(self.hidden) :]
        sizes = "-".join(map(str, [last[0].source.size, *(layer.size for layer in last)]))
        shape = f"{self.tiles} x {self.tiles}, joined by {sizes}"
        training = replace(fitted.model.training, shape=shape)
        return replace(fitted, model=replace(fitted.model, training=training))


def _cut(shape: Shape, tiles: int) -> list[Rows]:
    """The indices of each tile's pixels. The sides of tiles differ by one pixel at most."""
    if tiles > min(shape[:2]):
        raise McutrainError(
            f"an image of {shape[1]} x {shape[0]} is too small for --tiles {tiles}."
        )
    indices = np.arange(np.prod(shape)).reshape(shape)
    bands, columns = (np.array_split(np.arange(side), tiles) for side in shape[:2])
    return [indices[np.ix_(band, column)].ravel() for band, column in product(bands, columns)]
