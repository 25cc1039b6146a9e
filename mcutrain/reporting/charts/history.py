"""How the model came about: its learning curve, and the networks that a search compared."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mcutrain.errors import counted
from mcutrain.reporting.chart import BLUE, GREEN, MUTED, ORANGE, PAPER, RED, Chart, legend
from mcutrain.reporting.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def learning(subject: Subject) -> Chart | None:
    """The error at each check of training."""
    model = subject.model
    curve = model.training.curve
    if curve is None or len(curve.steps) < 2:
        return None
    evolved, classes = model.training.trainer == "ga", model.task == "classify"
    lines = [("training", curve.training, BLUE), ("validation", curve.validation, ORANGE)]

    def draw(axes: Axes) -> None:
        for rows, errors, colour in lines:
            if errors:
                axes.plot(curve.steps, errors, color=colour, label=f"{rows} rows")
        axes.set_xlabel("generation" if evolved else "step")
        axes.set_ylabel("misclassified" if classes else "RMSE")
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter("{x:,g}")
        if classes:
            axes.yaxis.set_major_formatter(_percent)
        axes.grid(axis="y")
        legend(axes)

    caption = "The best network of each generation." if evolved else "The error during training."
    if model.horizon:
        caption += " It is that of the network's correction, in the forecaster's inner units."
    return Chart("Evolution" if evolved else "Learning curve", caption, draw)


def search_flash(subject: Subject) -> Chart | None:
    """The front of a search, by size."""
    return _front(subject, "flash_bytes", "flash", "bytes of flash")


def search_cycles(subject: Subject) -> Chart | None:
    """The front of a search, by speed."""
    return _front(subject, "cycles", "cycles", "cycles per inference")


def _front(subject: Subject, cost: str, name: str, unit: str) -> Chart | None:
    search = subject.model.training.search
    if search is None or not search.front:
        return None
    front = search.front
    others = [each for each in front if not each.chosen]
    groups = (
        ("measured", [each for each in others if each.measured], BLUE, BLUE, 28),
        ("estimated", [each for each in others if not each.measured], PAPER, MUTED, 28),
        ("chosen", [each for each in front if each.chosen], GREEN, GREEN, 80),
    )

    def draw(axes: Axes) -> None:
        for group, trials, face, edge, size in groups:
            if trials:
                costs, scores = ([each[key] for each in trials] for key in (cost, "score"))
                axes.scatter(costs, scores, size, face, edgecolors=edge, label=group)
        budget = search.budget.get(cost)
        if budget and budget < 2 * max(each[cost] for each in front):
            axes.axvline(budget, color=RED, linestyle="--", linewidth=1, label="budget")
        accuracy = search.metric == "accuracy"
        axes.set(xlabel=unit, ylabel=f"validation {'accuracy' if accuracy else 'RMSE'}")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params(axis="x", nbins=5)
        if accuracy:
            axes.yaxis.set_major_formatter(_percent)
        axes.grid()
        legend(axes, 4)

    caption = (
        f"The best trade-offs among {counted(search.tried, 'network')} tried for {search.board}."
    )
    return Chart(f"Search: score against {name}", caption, draw)


def _percent(share: float, place: float) -> str:
    return f"{100 * share:.4g}%"
