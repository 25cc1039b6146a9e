"""Bringing the JSON of an older model file up to the current format, one version at a time."""

from collections.abc import Callable
from typing import Any

Document = dict[str, Any]


def _from_format_1(document: Document) -> Document:
    document = document | {"tensor": None}
    # Format 1 knew no codes for missing readings, and of its data only the features' names.
    features = [feature | {"missing": []} for feature in document["features"]]
    # Nor did it mark a denoiser, which alone had a target with a number for each pixel.
    sizes = [target["size"] for target in document["targets"]]
    is_regression = document["task"] == "regress"
    gives_image = is_regression and bool(document["image"]) and sizes == [len(features)]
    return document | {"gives_image": gives_image, "features": features, "schema": {"fields": []}}


_STEPS: dict[int, Callable[[Document], Document]] = {1: _from_format_1}
VERSION = max(_STEPS) + 1


def migrate(document: Document) -> Document:
    """A document of any released format, as the current one would hold it."""
    for version in range(document["version"], VERSION):
        document = _STEPS[version](document) | {"version": version + 1}
    return document
