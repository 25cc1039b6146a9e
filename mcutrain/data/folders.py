"""A folder or a zip of tables as one source: their rows joined, with labels from their names."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from mcutrain.data.bundles import Samples, Tables, read_bundle
from mcutrain.data.naming import (
    Naming,
    crossing,
    merges_numbers,
    name_classes,
    parts_by_name,
    spelled_classes,
)
from mcutrain.data.opened import Request, Tabular
from mcutrain.data.recordings import in_takes, separation, window_for
from mcutrain.data.tables.cells import label_key
from mcutrain.data.tables.joining import join_tables
from mcutrain.data.tables.reasons import why_unused
from mcutrain.data.tables.table import Column, Note, Table
from mcutrain.data.tables.targets import look_like_classes
from mcutrain.errors import UsageError, listed, quoted
from mcutrain.files import printable

_FEW_CLASSES = 5  # a last column with more whole numbers may be a coarse reading
# How much more of the recordings' variance other labels must explain, to overrule the usual ones.
_CLEAR_LEAD = 1.25
_LEAST_LEAD = 0.05
_MERGED = Note(
    "Files whose names differ only by a number were taken as one class. "
    "If each number is a class, name them with --classes."
)
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")


def read_folder(name: str, request: Request) -> Tabular:
    """All the tables in a folder or a zip. What it sets aside by the name "test" is the test."""
    tables, samples = read_bundle(name, request.keep_text)
    training, test = parts_by_name(list(tables))
    testing = {path for path, sample in samples.items() if sample.testing}
    if not test and len(testing) < len(tables):
        training = [path for path in tables if path not in testing]
        test = [path for path in tables if path in testing]
    source = _joined(name, {path: tables[path] for path in training}, samples, request)
    if not test:
        return source
    known = request.classes or (source.answers[0].labels if source.answers else ())
    # Edge Impulse keeps unlabelled recordings and anomalies among those for the test.
    strange = {it for it in test if it in samples and samples[it].label not in (None, *known)}
    if known and strange and strange != set(test) and not request.classes:
        test = [path for path in test if path not in strange]
        note = Note(f"Test recordings of a class that is not trained, left out: {len(strange)}.")
        source = replace(source, table=replace(source.table, notes=(*source.table.notes, note)))
    part = str(Path(name, os.path.commonpath(test)))
    testing_request = replace(request, classes=known)
    return replace(
        source, test=_joined(part, {it: tables[it] for it in test}, samples, testing_request)
    )


def _joined(name: str, tables: Tables, samples: Samples, request: Request) -> Tabular:
    parts = list(tables.values())
    table = parts[0] if len(parts) == 1 else join_tables(name, parts)
    naming = _naming(name, tables, samples, request)
    is_guess = not (request.classes or request.named_classes)
    if naming and is_guess and merges_numbers(list(tables), naming):
        table = replace(table, notes=(*table.notes, _MERGED))
    source = Tabular(table, folder=True)
    if own := _own_labels(table, trusts_names=naming is not None and not naming.numbered):
        source = replace(source, answers=(own,), labels="column")
    elif naming:
        labels = _label_column(naming.labels, list(map(len, parts)))
        source = replace(source, answers=(labels,), labels=naming.source, doubt=naming.doubt)
    if len(parts) == 1:
        return source
    if source.answers and (takes := in_takes(table, source.answers[0], table.columns)):
        return replace(source, table=takes.table, window=takes.window, recording="take")
    whole_files = len(np.unique(np.asarray(table.blocks))) == len(parts)
    window = window_for(table, source.answers[0] if source.answers else None)
    return replace(source, window=window, recording="file" if whole_files else "block")


def _naming(name: str, tables: Tables, samples: Samples, request: Request) -> Naming | None:
    paths = list(tables)
    if request.named_classes:
        spelled = spelled_classes(paths, request.named_classes)
        if None in spelled:
            raise UsageError(
                f"{name}: {quoted(str(paths[spelled.index(None)]))} has none of the --classes "
                f"{listed(request.named_classes)} in its name."
            )
        return Naming(list(filter(None, spelled)), "file names")
    declared = [label for path in paths if path in samples and (label := samples[path].label)]
    if len(declared) == len(paths):
        return Naming(declared, "file names")
    naming = name_classes(paths, Path(name).resolve().stem, request.classes, request.classes_from)
    if naming and not request.classes and (names := crossing(paths, naming)):
        # The names allow two sets of classes, so the readings decide.
        share, rival = (separation(list(tables.values()), it.labels) for it in (names, naming))
        if share > max(rival + _LEAST_LEAD, rival * _CLEAR_LEAD):
            return names
    return naming


def _own_labels(table: Table, trusts_names: bool) -> Column | None:
    """A column named `label`, or a last one of classes if the files' names say little."""
    named = table.find("label")
    if named and len(np.unique(named.values)) > 1:
        return named
    usable = [column for column in table.columns if not why_unused(table, column)]
    if trusts_names or len(usable) < 2 or not look_like_classes(usable[-1:]):
        return None
    if usable[-1].kind == "text":
        return usable[-1]
    # Among pixels or switches, the last column is one more of them.
    is_alone = not any(look_like_classes([column]) for column in usable[:-1])
    return usable[-1] if is_alone and len(np.unique(usable[-1].values)) <= _FEW_CLASSES else None


def _label_column(labels: list[str], lengths: list[int]) -> Column:
    """Each file's label on each of its rows. Names that are all numbers keep their values."""
    if all(map(_NUMBER.fullmatch, labels)):
        return Column("label", "number", np.repeat(list(map(float, labels)), lengths))
    spellings: dict[str, str] = {}
    spelled = [spellings.setdefault(label_key(it), printable(it)) for it in labels]
    classes, codes = np.unique(spelled, return_inverse=True)
    return Column("label", "text", codes.repeat(lengths).astype(float), tuple(classes.tolist()))
