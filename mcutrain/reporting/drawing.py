"""Charts as PNG or SVG. This is the only place that imports matplotlib."""

import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

from mcutrain.errors import needs_extra
from mcutrain.reporting.chart import (
    BLUE,
    FAINT,
    GLYPHS,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PALE,
    PAPER,
    RED,
    Chart,
)

with needs_extra("plot"):
    import matplotlib.style
    from matplotlib.figure import Figure

_WIDTH = 4.6  # inches: at this width the text can be read on a phone
_TITLE_HEIGHT = 0.6
_DOTS_PER_INCH = 160
_STYLE: dict[str, Any] = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # a $ in a user's name is a dollar sign
    "axes.edgecolor": PALE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "xtick.color": PALE,
    "ytick.color": PALE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.6,
    "image.interpolation": "none",
    "svg.fonttype": "none",
    "svg.hashsalt": "mcutrain",
}
_SHEET_MARGINS = {f"figure.constrained_layout.{side}_pad": 0.12 for side in "wh"}
_SAVING: dict[str, dict[str, Any]] = {
    "svg": {"metadata": dict.fromkeys(("Creator", "Date", "Format", "Type"))},
    "png": {"pil_kwargs": {"compress_level": 3}},
}
# The variables of theme.css that stand in for a chart's colours on the page.
_THEMED = {
    INK: "ink",
    MUTED: "muted",
    PALE: "pale",
    FAINT: "line",
    PAPER: "card",
    BLUE: "blue",
    ORANGE: "orange",
    GREEN: "green",
    RED: "red",
}
_COLOUR = re.compile("|".join(_THEMED))
_TAG = re.compile("<[^>]+>")


def inline_svg(chart: Chart) -> str:
    """An element for the page, whose colours follow its theme. Only tags change, and no text."""
    svg = render([chart], "svg", titled=False).decode()
    return _TAG.sub(_for_the_page, svg[svg.index("<svg") :])


def _for_the_page(match: re.Match[str]) -> str:
    tag = match[0].replace(f'id="{GLYPHS}"', f'class="{GLYPHS}"')
    tag = re.sub(r'^<g id="\w+"', "<g", tag)  # each chart would repeat the same ids
    return _COLOUR.sub(lambda colour: f"var(--{_THEMED[colour[0]]})", tag)


def render(charts: Sequence[Chart], kind: str, titled: bool = True) -> bytes:
    """A "png" or "svg" file with the charts in two columns. The same charts give the same bytes."""
    columns = min(len(charts), 2)
    lines = [charts[start : start + columns] for start in range(0, len(charts), columns)]
    title_height = _TITLE_HEIGHT if titled else 0
    heights = [max(chart.height for chart in line) + title_height for line in lines]
    style = _STYLE | (_SHEET_MARGINS if titled else {})
    with matplotlib.style.context(style, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((_WIDTH * columns, sum(heights)), layout="constrained")
        grid = figure.add_gridspec(len(lines), columns, height_ratios=heights, hspace=0.04)
        for index, chart in enumerate(charts):
            panel = figure.add_subfigure(grid[divmod(index, columns)])
            chart.draw(panel.add_subplot())
            if titled:
                panel.suptitle(chart.title, x=0.03, ha="left", weight="bold")
        file = io.BytesIO()
        figure.savefig(file, format=kind, dpi=_DOTS_PER_INCH, **_SAVING[kind])
    return file.getvalue()
