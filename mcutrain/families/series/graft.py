"""Continuing one integer program with another, so that any family can learn from windows."""

from mcutrain.model.columns import Feature, numbered
from mcutrain.program.graph import Program
from mcutrain.program.operations import Ints, Rescale, Value
from mcutrain.program.rewriting import rewrite_values


def whole_number_features(rows: Ints) -> tuple[Feature, ...]:
    """Columns for a table of integers that a model is to take exactly as they are."""
    ends = zip(rows.min(axis=0).tolist(), rows.max(axis=0).tolist(), strict=True)
    names = numbered(rows.shape[1])
    return tuple(Feature(name, 0, low, high) for name, (low, high) in zip(names, ends, strict=True))


def graft(program: Program, source: Value, purpose: str = "") -> Value:
    """The output of `program`, with `source` in the place of its raw input. Where a model has
    several such parts, their `purpose` tells their labels apart."""

    def never_missing(step: Value) -> Value | None:
        """Only a raw input can be missing, so the device need not look."""
        return step.replace(missing=None) if isinstance(step, Rescale) else None

    copies = rewrite_values([program.output], never_missing, {program.input: source})
    for step, copy in copies.items():
        if purpose and step.label and step is not program.input:
            copy.labelled(f"{purpose} {step.label}")
    return copies[program.output]
