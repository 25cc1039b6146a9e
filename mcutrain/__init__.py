"""mcutrain: a CSV goes in, verified microcontroller firmware comes out."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcutrain.data.builtin import glyphs as glyphs
    from mcutrain.data.builtin import noisy_digits as noisy_digits
    from mcutrain.data.dataset import Dataset as Dataset
    from mcutrain.data.sources import load_dataset as load_dataset
    from mcutrain.data.splits import Split as Split
    from mcutrain.data.splits import folds as folds
    from mcutrain.data.splits import split as split
    from mcutrain.device.capture import capture as capture
    from mcutrain.device.comparison import Verification as Verification
    from mcutrain.device.connection import connect as connect
    from mcutrain.device.connection import emulate as emulate
    from mcutrain.device.connection import flash as flash
    from mcutrain.device.device import Device as Device
    from mcutrain.device.doctor import doctor as doctor
    from mcutrain.device.transport import LinkError as LinkError
    from mcutrain.device.verification import verify as verify
    from mcutrain.errors import McutrainError as McutrainError
    from mcutrain.errors import UsageError as UsageError
    from mcutrain.families.genetic.evolve import evolve as evolve
    from mcutrain.importers.front import from_sklearn as from_sklearn
    from mcutrain.importers.front import import_onnx as import_onnx
    from mcutrain.importers.front import import_tflite as import_tflite
    from mcutrain.model.columns import Feature as Feature
    from mcutrain.model.description import info as info
    from mcutrain.model.model import Model as Model
    from mcutrain.model.model import Result as Result
    from mcutrain.model.modelfile import load as load
    from mcutrain.model.records import Scores as Scores
    from mcutrain.model.records import Training as Training
    from mcutrain.model.schema import Schema as Schema
    from mcutrain.reporting.plot import plot as plot
    from mcutrain.reporting.report import report as report
    from mcutrain.targets.boards import Board as Board
    from mcutrain.targets.boards import boards as boards
    from mcutrain.toolchain.build import build as build
    from mcutrain.toolchain.build import emit as emit
    from mcutrain.toolchain.image import Image as Image
    from mcutrain.workflows.config import config_of as config_of
    from mcutrain.workflows.deploy import Deployment as Deployment
    from mcutrain.workflows.deploy import deploy as deploy
    from mcutrain.workflows.fill import fill as fill
    from mcutrain.workflows.keywords import TrainOptions as TrainOptions
    from mcutrain.workflows.pictures import denoise as denoise
    from mcutrain.workflows.pictures import read as read
    from mcutrain.workflows.predict import BelowMarkError as BelowMarkError
    from mcutrain.workflows.predict import Predictions as Predictions
    from mcutrain.workflows.predict import evaluate as evaluate
    from mcutrain.workflows.predict import simulate as simulate
    from mcutrain.workflows.search.search import search as search
    from mcutrain.workflows.train import Trained as Trained
    from mcutrain.workflows.train import train as train

__version__ = "0.2.0"

# Each name is imported on first use, so that a command pays only for the layers it needs.
_HOMES = {
    "McutrainError": "mcutrain.errors",
    "Model": "mcutrain.model.model",
    "load": "mcutrain.model.modelfile",
    "boards": "mcutrain.targets.boards",
    "emit": "mcutrain.toolchain.build",
    "build": "mcutrain.toolchain.build",
    "connect": "mcutrain.device.connection",
    "flash": "mcutrain.device.connection",
    "emulate": "mcutrain.device.connection",
    "verify": "mcutrain.device.verification",
    "doctor": "mcutrain.device.doctor",
    "capture": "mcutrain.device.capture",
    "LinkError": "mcutrain.device.transport",
    "train": "mcutrain.workflows.train",
    "info": "mcutrain.model.description",
    "simulate": "mcutrain.workflows.predict",
    "evaluate": "mcutrain.workflows.predict",
    "load_dataset": "mcutrain.data.sources",
    "Dataset": "mcutrain.data.dataset",
    "evolve": "mcutrain.families.genetic.evolve",
    "deploy": "mcutrain.workflows.deploy",
    "search": "mcutrain.workflows.search.search",
    "fill": "mcutrain.workflows.fill",
    "read": "mcutrain.workflows.pictures",
    "denoise": "mcutrain.workflows.pictures",
    "plot": "mcutrain.reporting.plot",
    "report": "mcutrain.reporting.report",
    "import_onnx": "mcutrain.importers.front",
    "import_tflite": "mcutrain.importers.front",
    "from_sklearn": "mcutrain.importers.front",
    "UsageError": "mcutrain.errors",
    "BelowMarkError": "mcutrain.workflows.predict",
    "Predictions": "mcutrain.workflows.predict",
    "Deployment": "mcutrain.workflows.deploy",
    "Trained": "mcutrain.workflows.train",
    "Verification": "mcutrain.device.comparison",
    "Device": "mcutrain.device.device",
    "Image": "mcutrain.toolchain.image",
    "Board": "mcutrain.targets.boards",
    "Feature": "mcutrain.model.columns",
    "Result": "mcutrain.model.model",
    "Schema": "mcutrain.model.schema",
    "Scores": "mcutrain.model.records",
    "Training": "mcutrain.model.records",
    "Split": "mcutrain.data.splits",
    "split": "mcutrain.data.splits",
    "folds": "mcutrain.data.splits",
    "glyphs": "mcutrain.data.builtin",
    "noisy_digits": "mcutrain.data.builtin",
    "config_of": "mcutrain.workflows.config",
    "TrainOptions": "mcutrain.workflows.keywords",
}
__all__ = sorted(_HOMES)

logging.getLogger(__name__).addHandler(logging.NullHandler())  # a library does not print


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'mcutrain' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
