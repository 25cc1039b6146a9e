"""The figures by name, in the order in which they are shown."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcutrain.reporting.chart import Chart
    from mcutrain.reporting.subject import Subject


@dataclass(frozen=True)
class ChartEntry:
    """The module of `charts` that has the figure's function, and what the figure needs."""

    module: str
    needs: str


FIGURES = {
    "map": ChartEntry("pictures", "a model of --model som"),
    "prototypes": ChartEntry(
        "pictures", "a map of images, and --show-training-rows if it is sparse"
    ),
    "recall": ChartEntry("pictures", "a Hopfield memory, --data, and perhaps --show-training-rows"),
    "noise": ChartEntry("answers", "a Hopfield memory"),
    "denoised": ChartEntry("pictures", "a denoiser and --data"),
    "stream": ChartEntry("streams", "a model with events or alarms, and a stream as --data"),
    "spectrogram": ChartEntry("streams", "a model of sound and --data"),
    "forecast": ChartEntry("answers", "a forecast and --data"),
    "horizon": ChartEntry("answers", "a forecast of several steps"),
    "confusion": ChartEntry("answers", "a classifier that has been scored"),
    "misread": ChartEntry(
        "pictures", "a classifier of images, and --data with some that it misreads"
    ),
    "fit": ChartEntry("answers", "a regression and --data with answers"),
    "surface": ChartEntry("surface", "a model of a table with columns of numbers"),
    "network": ChartEntry("network", "a model with weights"),
    "splits": ChartEntry("trees", "a model of trees"),
    "tree": ChartEntry("trees", "a model of trees on a table, and perhaps --show-training-rows"),
    "learning": ChartEntry("history", "a model that was trained in steps or generations"),
    "search_flash": ChartEntry("history", "a model from `mcutrain search`"),
    "search_cycles": ChartEntry("history", "a model from `mcutrain search`"),
    "quantisation": ChartEntry("layers", "--data, and a model that rounds"),
    "memory": ChartEntry("layers", "a --board that the model fits"),
    "cycles": ChartEntry("layers", "a --board that the model fits, and C code"),
}


def chart_of(name: str, subject: "Subject") -> "Chart | None":
    """The named figure, if it fits."""
    module = import_module(f"mcutrain.reporting.charts.{FIGURES[name].module}")
    make: Callable[[Subject], Chart | None] = getattr(module, name)
    return make(subject)


def charts_of(subject: "Subject") -> "dict[str, Chart]":
    """Every figure that fits."""
    return {name: chart for name in FIGURES if (chart := chart_of(name, subject))}
