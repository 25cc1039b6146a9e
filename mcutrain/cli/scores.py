"""Printing the scores of `mcutrain.metrics.scores`."""

import click

from mcutrain.cli.console import print_table
from mcutrain.errors import counted, quoted
from mcutrain.metrics.scores import score_line
from mcutrain.model.model import Model
from mcutrain.model.records import EventScores, Scores

_MOST_CLASSES_IN_A_MATRIX = 20


def print_model_scores(model: Model) -> None:
    """The scores that a model carries, and what quantising cost."""
    scores = model.scores
    print_scores(scores)
    if scores.float_accuracy is not None and scores.accuracy is not None:
        cost = 100 * (scores.float_accuracy - scores.accuracy)
        click.echo(
            f"In floating point: {scores.float_accuracy:.1%}, "
            f"so quantising {'gained' if cost < 0 else 'cost'} {abs(cost):.1f} points."
        )
    elif scores.float_rmse is not None:
        click.echo(f"In floating point, before quantising: RMSE {scores.float_rmse:.4g}.")
    for rule in model.training.rules or ():
        click.echo(rule)


def print_scores(scores: Scores) -> None:
    """The usual figures, if the model has a baseline, and any lines that its family adds."""
    if scores.baseline is not None:
        _print_figures(scores)
    if scores.events is not None:
        _print_events(scores.events)
    for line in scores.summary or ():
        click.echo(line)
    if scores.shortfall:
        click.echo(scores.shortfall)


def _print_figures(scores: Scores) -> None:
    """The score line, then each class's recall and confusions, or each target's error."""
    click.echo(score_line(scores))
    if scores.rejected:
        click.echo(f"Rejected, and counted as errors: {scores.rejected:.1%} of the rows.")
    if scores.confusion is not None:
        _print_classes(scores)
    elif scores.steps is not None:
        _print_forecast(scores)
    elif scores.target_rmse and len(scores.target_rmse) > 1:
        for name, rmse in scores.target_rmse.items():
            click.echo(f"  RMSE of {quoted(name)}: {rmse:.4g}")


def _print_events(events: EventScores) -> None:
    click.echo(
        f"Events, of {events.expected:,} in the stream: {events.found:,} found ({events.once:,} of "
        f"them once), {events.missed:,} missed and {events.wrong:,} wrong; {events.false:,} false."
    )
    if events.delay is not None:
        side = "after" if events.delay >= 0 else "before"
        moment = "its activity starts" if events.lasting else "its label ends"
        delay = counted(round(abs(events.delay)), "reading")
        click.echo(f"An event usually comes {delay} {side} {moment}.")


def _print_forecast(scores: Scores) -> None:
    if scores.steps and len(scores.steps) > 1:
        titles = {"rmse": "RMSE", "last_value_rmse": "last value", "linear_rmse": "linear"}
        keys = [key for key in titles if key in scores.steps[0]]
        rows = [
            [quoted(each.target), each.step, *(f"{each[key]:.4g}" for key in keys)]
            for each in scores.steps
        ]
        print_table(["target", "ahead", *(titles[key] for key in keys)], rows)
    if scores.flagged is not None:
        click.echo(f"Flagged as anomalies: {scores.flagged:.2%} of those readings.")


def _print_classes(scores: Scores) -> None:
    labels = [quoted(label)[1:-1] for label in scores.classes or ()]
    shown = len(labels) if len(labels) <= _MOST_CLASSES_IN_A_MATRIX else 0
    rows = [["true class", "recall", "predicted:" if shown else "", *labels[:shown]]]
    for label, recall, counts in zip(
        labels, scores.recall or (), scores.confusion or (), strict=True
    ):
        share = "-" if recall is None else f"{recall:.1%}"
        rows.append([label, share, "", *map(str, counts[:shown])])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.rjust(width) for cell, width in zip(row, widths, strict=True))
        click.echo("  " + "  ".join(cells).rstrip())
