"""Error codes: the cells that a logger writes in place of a reading, such as -999 or `err`.

A number is inferred to be one only if it has the form of a code, recurs, and lies far from every
other reading. So 0 V in a power cut, or an accelerometer at the end of its range, stays real.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.choices import Choices
from mcutrain.data.dataset import Dataset
from mcutrain.data.opened import Tabular
from mcutrain.data.tables.cells import to_column
from mcutrain.data.tables.clocks import is_named_clock
from mcutrain.data.tables.grid import TEXT
from mcutrain.data.tables.joining import cells_of
from mcutrain.data.tables.table import ABSURD, Column, Table, folded
from mcutrain.data.tables.targets import FEW_WHOLE_NUMBERS, answered, look_like_classes
from mcutrain.model.columns import Feature, Readings
from mcutrain.model.schema import Code

CodesByName = Mapping[str, tuple[Code, ...]]

# Runs of one digit (-999, -99.9, 8888, -555), and Campbell's 6999 and 7999.
_REPEATED_DIGITS = re.compile(r"-9{1,10}|9{2,10}|([78])\1{2,9}|-([1-8])\2{2,9}|-?[67]999|-9+8")
_ROUND_NEGATIVE = re.compile(r"-1(0{2,9})?")  # but -500 and -2000 are the ends of sensors' ranges
# A DS18B20 that is cut off, in Celsius and Fahrenheit; absolute zero; the UCI air-quality data.
_NEGATIVE_CODES = (-127.0, -196.6, -273.15, -200.0, -3_276.8, -327.68, -(2.0**31))
# All bits set, as a whole number or in tenths and hundredths.
_POSITIVE_CODES = (65_535.0, 6_553.5, 655.35, 3_276.7, 327.67, 2.0**31 - 1, 2.0**32 - 1)
# All bits set in a thermometer's sixteenths of a degree, or in a thermocouple's quarters.
_FULL_REGISTERS = (4_095.9375, 4_095.94, 1_023.75, 2_047.75)
_FULL_COUNTS = (255.0, 1_023.0, 4_095.0)  # which a byte or an ADC may well reach in earnest
_MOST_FULL_SHARE = 0.05
_POWER_ON = (85.0, 185.0)  # what a DS18B20 holds before its first conversion
_RAILS = (-128.0, 32_767.0, -32_767.0, -32_768.0)
_FEWEST_LEVELS = 5  # with fewer other values, a column may be one of settings: -100, 0 and 100
_MOST_POWER_ON_SHARE = 0.3  # more readings of 85 than this are a thermostat's
_LEAST_HUMIDITY = 40  # above which 99.9 is a hygrometer in fog, and no weather station's code


def with_declared_codes(source: Tabular, choices: Choices) -> tuple[Tabular, CodesByName]:
    """The source with the cells of `--missing` blanked, and the codes of each column."""
    table, declared = source.table, choices.declared_codes
    if not declared:
        return source, {}
    answers = [column for column in source.answers if source.arrays]
    searched = replace(table, columns=(*table.columns, *answers))
    owners = [None if name is None else searched.column(name) for name, _ in declared]
    changed, found = {}, {}
    for column in searched.columns:
        codes = [
            code
            for owner, (_, code) in zip(owners, declared, strict=True)
            if owner is column or (owner is None and _applies(table, column, code))
        ]
        changed[column] = blanked(table, column, codes)
        found[column.name] = tuple(dict.fromkeys(codes))
    table = replace(table, columns=tuple(changed[column] for column in table.columns))
    given = tuple(changed.get(column, column) for column in source.answers)
    return replace(source, table=table, answers=given), found


def _applies(table: Table, column: Column, code: Code) -> bool:
    """A code for every column spares a clock's start at 0, and a class or a switch that is 0."""
    if isinstance(code, str):
        return True
    if column.kind == "time" or is_named_clock(table, column):
        return False
    return not (0 <= code <= FEW_WHOLE_NUMBERS and look_like_classes([column]))


def blanked(table: Table, column: Column, codes: Sequence[Code]) -> Column:
    """The column with these codes missing. Without its words, text may prove to be numbers."""
    words = {folded(code) for code in codes if isinstance(code, str)}
    if words and (column.fault or not words.isdisjoint(map(folded, column.labels))):
        cells = cells_of(column)
        spellings = [cell for cell in set(cells.tolist()) if folded(cell) in words]
        emptied = np.where(np.isin(cells, spellings), "", cells).astype(TEXT)
        column = replace(to_column(column.name, emptied, table.decimal), alias=column.alias)
    if column.kind != "number" or not (numbers := _numbers(codes)):
        return column
    return replace(column, values=_without(column.values, numbers))


def _numbers(codes: Sequence[Code]) -> list[float]:
    return [code for code in codes if not isinstance(code, str)]


def _without(values: Readings, codes: Sequence[float]) -> NDArray[np.float64]:
    """An array of float32 holds -999.9 only roughly, as a device does."""
    with np.errstate(over="ignore"):
        held = [*np.clip(codes, -ABSURD, ABSURD), *np.array(codes, np.float32)]
    return np.where(np.isin(values, held), np.nan, values)


def infer_codes(rows: Dataset) -> CodesByName:
    """The codes that these rows show in each input and each quantity to predict."""
    if rows.image:
        return {}
    columns = {
        feature.name: rows.readings[:, index]
        for index, feature in enumerate(rows.features)
        if not feature.categories and _may_hold_codes(feature.low, feature.high)
    }
    if rows.answers is not None and not rows.classes:
        columns |= dict(zip(rows.targets, rows.answers.T, strict=False))
    counts = {name: _far_codes(values[~np.isnan(values)]) for name, values in columns.items()}
    # A logger writes one code for all its sensors, so it need not recur in each.
    totals: dict[float, int] = {}
    for code, count in (pair for found in counts.values() for pair in found.items()):
        totals[code] = totals.get(code, 0) + count
    codes = {name: tuple(it for it in found if totals[it] > 1) for name, found in counts.items()}
    return {name: found for name, found in codes.items() if found}


def _may_hold_codes(low: float, high: float) -> bool:
    return _has_form_of_code(_rounded(low)) or _has_form_of_code(_rounded(high))


def _rounded(value: float) -> float:
    return value if value % 1 == 0 else float(f"{value:.7g}")


def _has_form_of_code(value: float) -> bool:
    if value in (*_NEGATIVE_CODES, *_POSITIVE_CODES, *_POWER_ON, *_RAILS):
        return True
    if value in (*_FULL_REGISTERS, *_FULL_COUNTS):
        return True
    digits = f"{value:.10g}"
    repeated = abs(value) >= 9 and _REPEATED_DIGITS.fullmatch(digits.replace(".", ""))
    return bool(repeated or _ROUND_NEGATIVE.fullmatch(digits))


def _far_codes(values: Readings) -> dict[float, int]:
    """How often each code occurs that lies beyond either end of the other readings."""
    if not len(values) or not _may_hold_codes(float(values.min()), float(values.max())):
        return {}
    levels, counts = np.unique(values, return_counts=True)
    first, last = 0, len(levels) - 1
    while first < last and _has_form_of_code(_rounded(levels[first])):
        first += 1
    while first < last and _has_form_of_code(_rounded(levels[last])):
        last -= 1
    others = levels[first : last + 1]
    ends = (*range(first), *range(last + 1, len(levels)))
    return {
        code: int(counts[index])
        for index in ends
        if _is_far(code := _rounded(float(levels[index])), others, counts[index] / len(values))
    }


def _is_far(code: float, others: Readings, share: float) -> bool:
    """Further from the other readings than they are wide, or negative where they never are.

    A code that a real reading can equal needs more.
    """
    low, high = float(others[0]), float(others[-1])
    gap, span = max(low - code, code - high), high - low
    decimals = bool((others % 1).any())
    if code <= -99 and (code in _NEGATIVE_CODES or f"{-code:g}".startswith("99")):
        enough = len(others) >= (_FEWEST_LEVELS if code == -200 else 2)
        if code == -200 and low < 0 < high and abs(low + high) < span / 2:
            return False  # readings about 0 are those of an accelerometer of 200 g
        return enough and (gap > span or low >= 0)
    if len(others) < _FEWEST_LEVELS:
        return False
    if code in _POWER_ON:
        # A year outdoors spans more degrees than are left up to 85.
        return share <= _MOST_POWER_ON_SHARE and gap > span * (0.5 if decimals else 3)
    if code in _FULL_COUNTS:
        # Among whole numbers, 4095 may be the knock or the flash that is to be found. A sensor of
        # whole degrees or per cent is far from both ends of a byte, which a pixel is not.
        is_byte = code == 255 and low > 0 and gap > max(2 * span, high)
        return share <= _MOST_FULL_SHARE and (gap > span if decimals else is_byte)
    if code in _RAILS and not decimals:
        # A raw accelerometer swings both ways, or rests at a good part of its range.
        return low > 0 and abs(code) > 10 * high
    if 99 <= code < 100:
        return share <= _MOST_POWER_ON_SHARE and high <= _LEAST_HUMIDITY and gap > span
    if code == -1:
        return low >= 2 and gap > span  # and not a board at 1 g, turned over
    if _ROUND_NEGATIVE.fullmatch(f"{code:.0f}") or -10 < code < 0:
        return low >= 0 and gap > span  # and not the floor of an accelerometer or of an RSSI
    return gap > span


def codes_among_classes(targets: Sequence[Column]) -> tuple[float, ...]:
    """The codes in a target of a few whole numbers.

    The classes come from all the rows, so these do too. 99 may well be a class, but -99 is none.
    """
    if len(targets) != 1 or targets[0].kind != "number" or not look_like_classes(targets):
        return ()
    values = targets[0].values
    found = _far_codes(values[~np.isnan(values)])
    return tuple(code for code, count in found.items() if code <= -99 and count > 1)


def with_codes(dataset: Dataset, codes: CodesByName, every_row: bool = False) -> Dataset:
    """The rows with these codes missing, and with features and a schema that know them.

    A feature's range is found again where a code had stretched it. A row whose target is a code
    is left out, unless `every_row` must stay.
    """
    if not codes:
        return dataset
    readings, features = dataset.readings, list(dataset.features)
    for index, feature in enumerate(features):
        if feature.categories or not (numbers := _numbers(codes.get(feature.name, ()))):
            continue
        readings = readings.copy() if readings is dataset.readings else readings
        readings[:, index] = _without(readings[:, index], numbers)
        fitted = Feature.of_numbers(feature.name, readings[:, index])
        features[index] = fitted.with_missing(list(dict.fromkeys([*feature.missing, *numbers])))
    fields = tuple(
        replace(field, missing=tuple(dict.fromkeys((*field.missing, *codes.get(field.name, ())))))
        if field.role in ("input", "target")
        else field
        for field in dataset.schema.fields
    )
    schema = replace(dataset.schema, fields=fields)
    dataset = replace(dataset, readings=readings, features=tuple(features), schema=schema)
    if dataset.answers is None or dataset.classes or codes.keys().isdisjoint(dataset.targets):
        return dataset
    columns = zip(dataset.targets, dataset.answers.T, strict=True)
    answers = [_without(values, _numbers(codes.get(name, ()))) for name, values in columns]
    if every_row:
        return replace(dataset, answers=np.column_stack(answers))
    return answered(dataset, np.column_stack(answers))
