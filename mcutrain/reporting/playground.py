"""The page's playground: the model's own C as WebAssembly, and what its controls need to know."""

import base64
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from mcutrain.reporting.subject import Subject
from mcutrain.toolchain.webassembly import webassembly

_MOST_EXAMPLES = 20
_MOST_EXAMPLE_VALUES = 30_000


def description(subject: Subject) -> dict[str, Any]:
    """All that playground.js reads, as JSON. The only rows in it are from the data given."""
    model = subject.model
    inputs = model.program.input.size
    count = min(_MOST_EXAMPLES, _MOST_EXAMPLE_VALUES // inputs + 1)
    examples = subject.examples(count).astype(np.float32)
    # Anomalies are found by pushing readings, and mean nothing in a single run.
    extras = [each for each in model.extras if each.name != "class" and not model.horizon]

    def placed(results: Any) -> list[dict[str, Any]]:
        return [asdict(each) | {"offset": model.offsets[each]} for each in results]

    return {
        "module": base64.b64encode(webassembly(model)).decode(),
        "inputs": inputs,
        "outputs": model.program.output.size,
        "features": [] if model.image else [asdict(feature) for feature in model.features],
        "image": model.image,
        "paperAndInk": subject.paper_and_ink,
        "answersWithImage": bool(model.image) and (model.task == "recall" or model.gives_image),
        "window": model.window,
        "horizon": model.horizon,
        "map": model.training.map.shape if model.training.map else None,
        "classes": [str(name) for name in model.classes],
        "targets": placed(model.targets),
        "extras": placed(extras),
        "examples": [[_short(value) for value in row] for row in examples],
    }


def _short(value: np.float32) -> float | None:
    """The fewest digits that name the same float32. JSON has no NaN."""
    if not math.isfinite(value):
        return None
    return int(value) if value.is_integer() else float(str(value))
