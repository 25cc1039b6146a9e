"""The table of model families."""

from mcutrain.errors import UsageError, quoted
from mcutrain.families.auto import Auto
from mcutrain.families.classic.constructive import Constructive
from mcutrain.families.classic.handset import Handset
from mcutrain.families.classic.hopfield import Hopfield
from mcutrain.families.classic.neurofuzzy import NeuroFuzzy
from mcutrain.families.classic.perceptron import Perceptron
from mcutrain.families.classic.pnn import Pnn
from mcutrain.families.classic.rbf import Rbf
from mcutrain.families.classic.som import Som
from mcutrain.families.family import Family
from mcutrain.families.genetic.family import EvolvedMlp
from mcutrain.families.images.cnn import Cnn
from mcutrain.families.images.denoiser import Denoiser
from mcutrain.families.images.tiled import Tiled
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.series.family import Windowed
from mcutrain.families.sound.family import Sound
from mcutrain.families.trees import BoostedTrees

FAMILIES: tuple[type[Family], ...] = (
    Mlp,
    BoostedTrees,
    Auto,
    EvolvedMlp,
    Windowed,  # `--window` wraps it around any of the others
    Perceptron,
    Handset,
    Constructive,
    Rbf,
    Pnn,
    Som,
    Hopfield,
    NeuroFuzzy,
    Cnn,
    Tiled,
    Denoiser,
    Sound,
)
TRAINERS = tuple(dict.fromkeys(family.trainer for family in FAMILIES))


def model_names() -> list[str]:
    """What `--model` takes."""
    return list(dict.fromkeys(family.name for family in FAMILIES))


def choose(model: str = "mlp", trainer: str = "backprop") -> type[Family]:
    """The family for `--model` and `--trainer`."""
    if model not in model_names():
        raise UsageError(f"--model must be one of {', '.join(model_names())}, not {quoted(model)}.")
    for family in FAMILIES:
        if (family.name, family.trainer) == (model, trainer):
            return family
    raise UsageError(f"--model {model} cannot be trained with --trainer {trainer}.")
