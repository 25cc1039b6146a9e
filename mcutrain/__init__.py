"""mcutrain: a CSV goes in, verified microcontroller firmware comes out."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcutrain.data.dataset import Dataset as Dataset
    from mcutrain.data.sources import load_dataset as load_dataset
    from mcutrain.device.capture import capture as capture
    from mcutrain.device.connection import connect as connect
    from mcutrain.device.connection import emulate as emulate
    from mcutrain.device.connection import flash as flash
    from mcutrain.device.doctor import doctor as doctor
    from mcutrain.device.transport import LinkError as LinkError
    from mcutrain.device.verification import verify as verify
    from mcutrain.errors import McutrainError as McutrainError
    from mcutrain.families.genetic.evolve import evolve as evolve
    from mcutrain.importers.front import from_sklearn as from_sklearn
    from mcutrain.importers.front import import_onnx as import_onnx
    from mcutrain.importers.front import import_tflite as import_tflite
    from mcutrain.model.description import info as info
    from mcutrain.model.model import Model as Model
    from mcutrain.model.modelfile import load as load
    from mcutrain.reporting.plot import plot as plot
    from mcutrain.reporting.report import report as report
    from mcutrain.targets.boards import boards as boards
    from mcutrain.toolchain.build import build as build
    from mcutrain.toolchain.build import emit as emit
    from mcutrain.workflows.deploy import deploy as deploy
    from mcutrain.workflows.fill import fill as fill
    from mcutrain.workflows.pictures import denoise as denoise
    from mcutrain.workflows.pictures import read as read
    from mcutrain.workflows.predict import evaluate as evaluate
    from mcutrain.workflows.predict import simulate as simulate
    from mcutrain.workflows.search.search import search as search
    from mcutrain.workflows.train import train as train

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
}
__all__ = sorted(_HOMES)

logging.getLogger(__name__).addHandler(logging.NullHandler())  # a library does not print


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'mcutrain' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
