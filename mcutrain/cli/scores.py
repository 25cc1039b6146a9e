"""Printing the scores of `mcutrain.metrics.scores`."""

from collections.abc import Mapping
from typing import Any

import click

from mcutrain.cli.console import print_table
from mcutrain.errors import quoted
from mcutrain.metrics.scores import score_line
from mcutrain.model.model import Model

_MOST_CLASSES_IN_A_MATRIX = 20


def print_model_scores(model: Model) -> None:
    """The scores that a model carries, and what quantising cost."""
    scores = model.scores
    print_scores(scores)
    if "float_accuracy" in scores:
        cost = 100 * (scores["float_accuracy"] - scores["accuracy"])
        click.echo(
            f"In floating point: {scores['float_accuracy']:.1%}, "
            f"so quantising {'gained' if cost < 0 else 'cost'} {abs(cost):.1f} points."
        )
    elif "float_rmse" in scores:
        click.echo(f"In floating point, before quantising: RMSE {scores['float_rmse']:.4g}.")
    for rule in model.training.get("rules", ()):
        click.echo(rule)


def print_scores(scores: Mapping[str, Any]) -> None:
    """The usual figures, if the model has a baseline, and any lines that its family adds."""
    if "baseline" in scores:
        _print_figures(scores)
    for line in scores.get("summary", ()):
        click.echo(line)


def _print_figures(scores: Mapping[str, Any]) -> None:
    """The score line, then each class's recall and confusions, or each target's error."""
    click.echo(score_line(scores))
    if scores.get("rejected"):
        click.echo(f"Rejected, and counted as errors: {scores['rejected']:.1%} of the rows.")
    if "confusion" in scores:
        _print_classes(scores)
    elif "steps" in scores:
        _print_forecast(scores)
    elif len(scores.get("target_rmse", ())) > 1:
        for name, rmse in scores["target_rmse"].items():
            click.echo(f"  RMSE of {quoted(name)}: {rmse:.4g}")


def _print_forecast(scores: Mapping[str, Any]) -> None:
    if len(scores["steps"]) > 1:
        titles = {"rmse": "RMSE", "last_value_rmse": "last value", "linear_rmse": "linear"}
        keys = [key for key in titles if key in scores]
        rows = [
            [quoted(each["target"]), each["step"], *(f"{each[key]:.4g}" for key in keys)]
            for each in scores["steps"]
        ]
        print_table(["target", "ahead", *(titles[key] for key in keys)], rows)
    if "flagged" in scores:
        click.echo(f"Flagged as anomalies: {scores['flagged']:.2%} of those readings.")


def _print_classes(scores: Mapping[str, Any]) -> None:
    labels = [quoted(label)[1:-1] for label in scores["classes"]]
    shown = len(labels) if len(labels) <= _MOST_CLASSES_IN_A_MATRIX else 0
    rows = [["true class", "recall", "predicted:" if shown else "", *labels[:shown]]]
    for label, recall, counts in zip(labels, scores["recall"], scores["confusion"], strict=True):
        share = "-" if recall is None else f"{recall:.1%}"
        rows.append([label, share, "", *map(str, counts[:shown])])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.rjust(width) for cell, width in zip(row, widths, strict=True))
        click.echo("  " + "  ".join(cells).rstrip())
