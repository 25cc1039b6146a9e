"""The names and numbers that a model's C header offers."""

from dataclasses import dataclass
from itertools import groupby

from mcutrain.codegen.spelling import float_literal, identifiers
from mcutrain.model.columns import Feature
from mcutrain.model.description import remark_on
from mcutrain.model.model import Model, Result
from mcutrain.model.raw_inputs import limits
from mcutrain.program.operations import Input, Rescale

# As words, these would fill half the RAM of an Uno and all that of a micro:bit. The first is lower
# because an imported tensor's scaling is no part of its model, and need not be timed with it.
_LARGE_TENSOR, _LARGE_INPUT = 255, 4095


@dataclass(frozen=True)
class NamedInput:
    """An input, with the C names of it and of its categories."""

    name: str
    feature: Feature
    categories: dict[str, str]


@dataclass(frozen=True)
class Output:
    """A target or an extra."""

    name: str
    result: Result
    offset: int
    scale: str
    remark: str


def interface(model: Model) -> dict[str, object]:
    """The context of the header's template."""
    # Extras are named first, so that no column can take their names.
    placed = model.layout[len(model.targets) :] + model.layout[: len(model.targets)]
    names = identifiers(result.name for result, _ in placed)
    outputs = [
        Output(name, result, offset, float_literal(result.scale), remark_on(model, result))
        for name, (result, offset) in zip(names, placed, strict=True)
    ]
    decided = (offset for extra, offset in model.offsets.items() if extra.name == "class")
    return {
        "columns": _columns(model.features) if model.has_columns else [],
        "tensor_scale": float_literal(model.tensor.scale or 1) if model.tensor else None,
        "large_input": large_input(model),
        "limits": limits(model),
        "sample_period": model.sample_period and float_literal(model.sample_period),
        "factors": _factors(model.features),
        "outputs": sorted(outputs, key=lambda output: output.offset),
        "classes": dict(zip(identifiers(model.classes), model.classes, strict=True)),
        "class_offset": next(decided, None),
    }


def large_input(model: Model) -> Rescale | None:
    """The one step that scales an input, if that is too large to be held as 32-bit words. Sound
    counts as that at any rate."""
    scaled = model.program.scaled
    is_large = scaled.size > (_LARGE_TENSOR if model.tensor else _LARGE_INPUT)
    is_large |= bool(model.schema.sound_rate)
    if is_large and isinstance(scaled, Rescale) and isinstance(scaled.source, Input):
        return scaled
    return None


def _columns(features: tuple[Feature, ...]) -> list[NamedInput]:
    names = identifiers(feature.name for feature in features)
    codes = iter(
        identifiers(
            f"{name} {category}"
            for name, feature in zip(names, features, strict=True)
            for category in identifiers(feature.categories)
        )
    )
    return [
        NamedInput(name, feature, {next(codes): category for category in feature.categories})
        for name, feature in zip(names, features, strict=True)
    ]


def _factors(features: tuple[Feature, ...]) -> list[tuple[int, int, str]]:
    """The start, end and factor of each run of columns that are scaled alike."""
    runs, start = [], 0
    for exponent, run in groupby(feature.exponent for feature in features):
        end = start + len(list(run))
        runs.append((start, end, float_literal(2.0**exponent)))
        start = end
    return runs
