"""The options that the image families share."""

from dataclasses import dataclass

from mcutrain.data.dataset import Dataset
from mcutrain.families.images.augmentation import Augmentation
from mcutrain.nn.backprop import Recipe
from mcutrain.options import option, per_layer
from mcutrain.quantise.heads import HeadOptions

# Ten passes suit most sets. A small one gains from more, and a large one should take minutes.
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 10, 1500, 10_000
_WEIGHT_DECAY = 1e-4  # the defaults one beside batch normalisation
_FEWEST_PIXELS_TO_WARP = 12  # on a side; interpolation would blur a smaller glyph away


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """What is None is chosen from the data."""

    bits: tuple[int, ...] = option(
        (8,),
        "Bits per weight, or one per layer. Fewer save time, or flash under --optimize size.",
        choices=(8, 4, 2),
    )
    steps: int | None = option(None, "Batches to learn from.", kind=int, low=1, high=10**9)
    batch_size: int | None = option(None, "Rows per batch.", kind=int, low=1)
    learning_rate: float | None = option(None, "The step size.", kind=float, low=1e-9, high=100)

    def widths(self, layers: int) -> list[int]:
        """The bits of each layer's weights."""
        return per_layer(self.bits, layers)

    def recipe(self, rows: int) -> Recipe:
        """The settings of a run over so many images."""
        batch_size = self.batch_size or 64
        steps = min(max(_PASSES * rows // batch_size, _FEWEST_STEPS), _MOST_STEPS)
        rate = self.learning_rate or 0.01
        return Recipe(self.steps or steps, batch_size, rate, _WEIGHT_DECAY, averaged=False)


@dataclass(frozen=True, kw_only=True)
class RecogniserOptions(HeadOptions, TrainingOptions):
    """For the families that give a class or a quantity for an image."""

    shift: float | None = option(
        None, "Move images by up to so many pixels [a 20th of a side].", kind=float, low=0, high=64
    )
    rotate: float | None = option(
        None, "Turn images by up to so many degrees [8].", kind=float, low=0, high=180
    )
    zoom: float | None = option(
        None, "Stretch images by up to this share [0.1].", kind=float, low=0, high=0.5
    )
    noise: float = option(0.0, "Add noise of this share of the pixels' range.", low=0, high=1)

    def augmentation(self, dataset: Dataset) -> Augmentation:
        """Unless asked, nothing moves a tiny image, or one whose answer may be its position."""
        side = min(dataset.image[:2])
        defaults = (side / 20, 8.0, 0.1)
        if side < _FEWEST_PIXELS_TO_WARP or dataset.task != "classify":
            defaults = (0.0, 0.0, 0.0)
        pairs = zip((self.shift, self.rotate, self.zoom), defaults, strict=True)
        shift, rotation, zoom = (default if given is None else given for given, default in pairs)
        return Augmentation(dataset.image, shift, rotation, zoom, self.noise)
