"""The parts of a model as lines of text, and a table of such lines for a notebook."""

from collections.abc import Mapping, Sequence
from html import escape

from mcutrain.errors import quoted
from mcutrain.model.columns import Feature
from mcutrain.model.records import Scores
from mcutrain.program.graph import Program

_MOST_LISTED = 12


def table(caption: str, rows: Mapping[str, list[str]]) -> str:
    """HTML in which every name and label is only text. A row that says nothing is left out."""
    body = "".join(_row(title, lines) for title, lines in rows.items() if any(lines))
    # The classes keep a notebook from reading the text between two dollar signs as a formula.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<caption>{caption}</caption>{body}</table>"


def inputs(features: Sequence[Feature], image: Sequence[int]) -> list[str]:
    """A line for each column, with its categories or range, or one line for an image."""
    if image:
        return [f"an image of {' x '.join(map(str, image))} (height, width, channels)"]
    return [
        f"{quoted(each.name)}: {labels(each.categories) or f'{each.low:.6g} to {each.high:.6g}'}"
        for each in features
    ]


def labels(names: Sequence[str | int]) -> str:
    """Classes or categories on one line."""
    return ", ".join(_shortened([quoted(name) for name in names]))


def layers(program: Program) -> list[str]:
    """A line for each layer."""
    return [f"{each.operation} {each.source.size:,} to {each.size:,}" for each in program.layers]


def figures(scores: Scores) -> list[str]:
    """The main scores, each with its name."""
    forms = {
        "accuracy {:.1%}": scores.accuracy,
        "RMSE {:.4g}": scores.rmse,
        "agreement with the original {:.1%}": scores.agreement,
    }
    return [form.format(figure) for form, figure in forms.items() if figure is not None]


def score(scores: Scores) -> list[str]:
    """The main scores, and the rows that they are for."""
    lines = figures(scores)
    if lines and scores.scored_on:
        lines.append(f"on {scores.scored_on}")
    return lines


def _row(title: str, lines: list[str]) -> str:
    left = 'style="text-align: left; vertical-align: top"'
    cell = "<br>".join(map(escape, _shortened(lines)))
    return f"<tr><th {left}>{title}</th><td {left}>{cell}</td></tr>"


def _shortened(items: list[str]) -> list[str]:
    if len(items) <= _MOST_LISTED:
        return items
    return [*items[: _MOST_LISTED - 1], f"and {len(items) - _MOST_LISTED + 1:,} more"]
