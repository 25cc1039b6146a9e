"""A model as a line of text, and as a table in a notebook."""

from collections.abc import Sequence
from html import escape

from mcutrain.errors import quoted
from mcutrain.model.columns import Feature
from mcutrain.model.model import Model

_MOST_LISTED = 12


def as_line(model: Model) -> str:
    """The task, the sizes and the score."""
    results = f"{len(model.classes)} classes" if model.classes else _count(model.targets, "target")
    sizes = [_count(model.features, "input"), results, f"{model.program.weight_count:,} weights"]
    return f"<mcutrain.Model to {model.task}: {', '.join(sizes + _scores(model))}>"


def as_table(model: Model) -> str:
    """HTML in which every name and label is only text."""
    inputs = [_input(feature) for feature in model.features]
    if model.image:
        inputs = [f"an image of {' x '.join(map(str, model.image))} (height, width, channels)"]
    layers = [f"{it.operation} {it.source.size:,} to {it.size:,}" for it in model.program.layers]
    scores, scored_on = _scores(model), model.scores.scored_on
    rows: dict[str, list[str]] = {
        "Task": [model.task],
        "Family": [model.training.model or ""],
        "Inputs": inputs,
        "Window": [f"{model.window:,} readings"] * (model.window > 1),
        "Horizon": [f"{model.horizon:,} ahead"] * (model.horizon > 0),
        "Outputs": [quoted(result.name) for result in model.targets + model.extras],
        "Classes": [", ".join(_shortened([quoted(label) for label in model.classes]))],
        "Layers": layers,
        "Weights": [f"{model.program.weight_count:,}"],
        "Score": scores + [f"on {scored_on}"] * bool(scores and scored_on),
    }
    body = "".join(_row(title, lines) for title, lines in rows.items() if any(lines))
    # The classes keep a notebook from reading the text between two dollar signs as a formula.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<caption>mcutrain model {model.hash:08x}</caption>{body}</table>"


def _row(title: str, lines: list[str]) -> str:
    left = 'style="text-align: left; vertical-align: top"'
    cell = "<br>".join(map(escape, _shortened(lines)))
    return f"<tr><th {left}>{title}</th><td {left}>{cell}</td></tr>"


def _input(feature: Feature) -> str:
    labels = ", ".join(_shortened([quoted(label) for label in feature.categories]))
    return f"{quoted(feature.name)}: {labels or f'{feature.low:.6g} to {feature.high:.6g}'}"


def _scores(model: Model) -> list[str]:
    figures = {
        "accuracy {:.1%}": model.scores.accuracy,
        "RMSE {:.4g}": model.scores.rmse,
        "agreement with the original {:.1%}": model.scores.agreement,
    }
    return [form.format(figure) for form, figure in figures.items() if figure is not None]


def _shortened(items: list[str]) -> list[str]:
    if len(items) <= _MOST_LISTED:
        return items
    return [*items[: _MOST_LISTED - 1], f"and {len(items) - _MOST_LISTED + 1:,} more"]


def _count(items: Sequence[object], noun: str) -> str:
    return f"{len(items):,} {noun}{'s' * (len(items) != 1)}"
