"""The help of the commands that train: the few usual options first, and the rest by job."""

from typing import Any

import click

# Each section's title, the options that it starts with, and the package of `mcutrain.families`
# whose other options follow them. The first section also takes any option that is left over.
_SECTIONS: tuple[tuple[str, str, str | None], ...] = (
    (
        "Usual options",
        "output board emulate port target model window anomaly"
        " max_flash max_ram max_cycles max_weights",
        None,
    ),
    ("Reading the data", "features ignore missing classes task test group", None),
    ("The firmware and its check", "format optimize cc drive samples force", None),
    ("Searching", "candidates workers cluster", None),
    ("Doubtful and rare classes", "confidence reject balance unknown", None),
    ("Forecasts, gestures and alarms", "horizon hop idle false_alarms", "series"),
    ("Sound", "", "sound"),
    ("Images", "size", "images"),
    ("A network's shape", "hidden activation bits pca", None),
    ("A network's training", "trainer", "mlp"),
    ("Boosted trees, with --model trees", "", "trees"),
    ("The genetic algorithm, with --trainer ga", "", "genetic"),
    ("Classic networks", "", "classic"),
    ("General", "config seed as_json verbose", None),
)


class FamilyOption(click.Option):
    """An option that a family declares, in its `package` of `mcutrain.families`."""

    def __init__(self, *args: Any, package: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.package = package


def _place(option: click.Parameter) -> tuple[int, int]:
    """The option's section, and its rank there."""
    named = [names.split() for _, names, _ in _SECTIONS]
    for section, names in enumerate(named):
        if option.name in names:
            return section, names.index(option.name)
    for section, (_, _, package) in enumerate(_SECTIONS):
        if isinstance(option, FamilyOption) and option.package == package:
            return section, len(named[section])
    return 0, len(named[0])


class TrainingCommand(click.Command):
    """A command whose help lists its many options in sections."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[int, list[tuple[str, str]]] = {}
        for param in sorted(self.get_params(ctx), key=_place):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections.setdefault(_place(param)[0], []).append(record)
        for section, records in sections.items():
            with formatter.section(_SECTIONS[section][0]):
                formatter.write_dl(records, col_max=22)
