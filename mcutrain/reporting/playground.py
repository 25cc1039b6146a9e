"""The page's playground: the model's own C as WebAssembly, and what its controls need to know."""

import base64
from dataclasses import asdict
from typing import Any

import numpy as np

from mcutrain.data.images.datasets import black_and_white
from mcutrain.data.tables.cells import MISSING_WORDS, NO_READING
from mcutrain.metrics.sound import as_streamed, spots_words
from mcutrain.model.description import score_kind
from mcutrain.model.model import PROBABILITY, Model
from mcutrain.model.raw_inputs import limits
from mcutrain.reporting.charts.streams import ALARM_LIMIT, HIGHEST_SCORE_SHOWN
from mcutrain.reporting.examples import examples_of
from mcutrain.reporting.interface import missing_codes
from mcutrain.reporting.spectra import SHOWN_DB, Bands
from mcutrain.reporting.subject import Subject
from mcutrain.toolchain.webassembly import webassembly

# The scripts that each kind of playground has between the common ones and playground.js.
_COMMON_SCRIPTS = ("elements", "engine", "pictures", "answers", "drags")
_SCRIPTS = {
    "table": ("cells", "rows", "fields", "table"),
    "image": ("cells", "rows", "pixels"),
    "series": (
        *("cells", "rows", "clock", "recordings"),
        *("fields", "timeline", "outcomes", "strips", "series"),
    ),
    "sound": ("timeline", "outcomes", "wav", "sound"),
}


def description(subject: Subject) -> dict[str, Any]:
    """All that the page's scripts read, as JSON. The only rows in it are from the data given."""
    model = subject.model
    placed = [asdict(result) | {"offset": offset} for result, offset in model.layout]
    targets, extras = placed[: len(model.targets)], placed[len(model.targets) :]
    return {
        "kind": _kind(model),
        "module": _compiled(model),
        "inputs": model.program.input.size,
        "outputs": model.program.output.size,
        "window": model.window,
        "horizon": model.horizon,
        "hop": model.program.hop,
        "samplePeriod": model.sample_period,
        "classes": [str(name) for name in model.classes],
        "scoreKind": score_kind(model) if model.classes else None,
        "targets": targets,
        "probability": next((each for each in extras if each["name"] == PROBABILITY), None),
        # The table of classes shows the choice and the probabilities.
        "extras": [each for each in extras if each["name"] not in ("class", PROBABILITY)],
        "isSupervised": model.task in ("classify", "regress") and not model.gives_image,
        "alarm": {"limit": ALARM_LIMIT, "highest": HIGHEST_SCORE_SHOWN},
        "map": model.training.map.shape if model.training.map else None,
        "image": _image(subject) if model.image else None,
        "sound": _sound(model) if model.schema.sound_rate else None,
        **_columns(model),
        "examples": examples_of(subject),
    }


def scripts_of(model: Model) -> list[str]:
    """The files of `page` that make up the playground's one module, in order."""
    return [f"{name}.js" for name in (*_COMMON_SCRIPTS, *_SCRIPTS[_kind(model)], "playground")]


def _kind(model: Model) -> str:
    return "sound" if model.schema.sound_rate else model.input_kind


def _compiled(model: Model) -> str:
    return base64.b64encode(webassembly(model)).decode()


def _columns(model: Model) -> dict[str, Any]:
    """How cells are read. Pixels and a tensor's elements are many, so one column stands for all."""
    fields = {field.name: field for field in model.schema.fields}
    followed = {limit.column: (limit.low, limit.high) for limit in limits(model)}
    columns = [
        {
            "name": feature.name,
            "low": feature.low,
            "high": feature.high,
            "isWhole": not feature.exponent and not (model.tensor and model.tensor.takes_floats),
            "categories": feature.categories,
            "missing": missing_codes(feature, fields.get(feature.name)),
            "limits": [end / 2**feature.exponent for end in followed.get(at, ())],
        }
        for at, feature in enumerate(model.features if model.has_columns else model.features[:1])
    ]
    labelled_by_names = model.schema.labels in ("file names", "folder names")
    in_file = [it for it in fields.values() if not (labelled_by_names and it.role == "target")]
    names = [feature.name for feature in model.features]
    are_numbered = names == [str(number) for number in range(1, len(names) + 1)]
    return {
        "columns": columns,
        "names": None if are_numbered else names,
        "channels": len(names),
        "takesIntegers": bool(model.tensor and model.tensor.takes_integers),
        "fileColumns": [field.name for field in in_file],
        "clocks": model.schema.names("clock"),
        "missingWords": sorted(MISSING_WORDS),
        "noReadingWords": sorted(NO_READING),
    }


def _image(subject: Subject) -> dict[str, Any]:
    """`shades` are the readings shown lightest and darkest. A pen draws `ink` on `paper`."""
    model = subject.model
    black, white = black_and_white(model.features)
    framing = model.training.framing
    paper, ink = (white, black) if framing and framing.light else (black, white)
    return {
        "shape": model.image,
        "shades": subject.paper_and_ink,
        "isPhotograph": subject.shows_photographs,
        "paper": paper,
        "ink": ink,
        "isAnswer": model.task == "recall" or model.gives_image,
    }


def _silences(model: Model) -> list[int]:
    """The samples that `simulate` puts before and after a word, which repeat its first and last."""
    counts = np.bincount(as_streamed(model, np.array([0, 1], np.int16)))
    return [int(count) - 1 for count in counts]


def _sound(model: Model) -> dict[str, Any]:
    bands = Bands.of(model)
    return {
        "rate": model.schema.sound_rate,
        "silences": _silences(model) if spots_words(model) else None,
        "bands": bands
        and {
            "module": _compiled(bands.model),
            "length": bands.model.window,
            "stride": bands.stride,
            "centresHz": bands.centres_hz.round().tolist(),
            "shownSteps": SHOWN_DB / bands.model.targets[0].scale,
        },
    }
