"""Keeping a device's inputs as they are when a model is trained again on new rows."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from mcutrain.data.codes import with_codes
from mcutrain.data.dataset import Dataset
from mcutrain.data.splits import Split
from mcutrain.errors import McutrainError, quoted
from mcutrain.model.columns import Feature, Readings
from mcutrain.program.operations import LIMIT

_MOST_ROUNDING = 0.1  # of a column's deviation, as an RMS


class Pin(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How the device takes one column. The members are those of its `Feature`."""

    name: str
    exponent: int
    categories: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()


def pinned(rows: Split, pins: Sequence[Pin]) -> Split:
    """The rows, with each pinned input's scale and codes. A new category takes the next code."""
    by_name = {pin.name: pin for pin in pins}
    if not by_name:
        return rows
    train = _with_pinned_codes(rows.train, by_name)
    features = tuple(
        _pinned(feature, by_name[feature.name], column) if feature.name in by_name else feature
        for feature, column in zip(train.features, train.readings.T, strict=True)
    )
    test = _with_pinned_codes(rows.test, by_name)
    return replace(rows, train=_recoded(train, features), test=_recoded(test, features))


def _with_pinned_codes(rows: Dataset, pins: dict[str, Pin]) -> Dataset:
    """New rows may hold an error code too seldom for it to be inferred."""
    codes = {
        feature.name: tuple(code for code in pin.missing if code not in feature.missing)
        for feature in rows.features
        if (pin := pins.get(feature.name))
    }
    return with_codes(rows, {name: new for name, new in codes.items() if new})


def _pinned(feature: Feature, pin: Pin, readings: Readings) -> Feature:
    advice = "To change the device's inputs, delete it from `inputs` in the --config file."
    if bool(feature.categories) != bool(pin.categories):
        was, now = ("categories", "numbers") if pin.categories else ("numbers", "text")
        raise McutrainError(f"{quoted(pin.name)} is pinned as {was}, and holds {now}. {advice}")
    if pin.categories:
        categories = tuple(dict.fromkeys(pin.categories + feature.categories))
        return replace(feature, categories=categories, high=len(categories) - 1.0)
    result = replace(feature, exponent=pin.exponent)
    values = np.ldexp(readings[~np.isnan(readings)], pin.exponent, dtype=np.float64)
    if pin.exponent != feature.exponent and len(values):
        lost = np.sqrt(np.square(values - np.rint(values).clip(-LIMIT, LIMIT)).mean())
        if lost > _MOST_ROUNDING * values.std() > 0:
            raise McutrainError(
                f"{quoted(pin.name)} is pinned to steps of {2.0**-pin.exponent:g}, which cannot "
                f"hold its new readings, {feature.low:g} to {feature.high:g}. {advice}"
            )
    return result


def _recoded(rows: Dataset, features: tuple[Feature, ...]) -> Dataset:
    readings = rows.readings.copy()
    for column, old, new in zip(readings.T, rows.features, features, strict=True):
        if old.categories != new.categories:
            codes = {category: code for code, category in enumerate(new.categories)}
            known = ~np.isnan(column)
            column[known] = np.array([codes[it] for it in old.categories])[
                column[known].astype(int)
            ]
    return replace(rows, features=features, readings=readings)
