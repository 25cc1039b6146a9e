"""`verify`: does a device give the simulator's raw outputs, bit for bit?"""

import os
from typing import Any, Unpack

import numpy as np

from mcutrain.data.dataset import spread
from mcutrain.data.sound.clips import Clips
from mcutrain.device import samples as made_up
from mcutrain.device.comparison import Verification
from mcutrain.device.connection import BuildOptions, connect
from mcutrain.device.device import Device, products_of
from mcutrain.errors import UsageError
from mcutrain.files import PathLike
from mcutrain.metrics.sound import some_streamed
from mcutrain.model import columns
from mcutrain.model.model import Model
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.program.operations import Ints
from mcutrain.progress import Progress, silent
from mcutrain.targets.boards import BoardLike

SAMPLES = 1000
MOST_SAMPLES = 1_000_000
_MADE_UP_SHARE = 0.2  # of the samples asked for, however many rows the data has
_ROUND_SAMPLES, _FEWEST_SAMPLES = 100, 4
# Multiply-accumulates, which take some seconds and about a minute in the slowest emulator.
_EMULATED_PRODUCTS, _MOST_EMULATED_PRODUCTS = 5_000_000, 40_000_000
_MOST_SENT_VALUES = 1_000_000  # three minutes at 115,200 baud


def verify(
    model: ModelLike,
    *,
    board: BoardLike,
    port: str | None = None,
    emulate: bool = False,
    image: PathLike | None = None,
    data: Any = None,
    samples: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    **options: Unpack[BuildOptions],
) -> Verification:
    """Compare a board or an emulator with the simulator. The result is true if all is identical.

    Every row of `data` (a file, or a table as for `Model.predict`) is sent. Range ends and seeded
    random vectors, some with missing values, bring the count up to `samples`. A streaming model
    also has a series pushed. Sound goes in blocks: all of one file, or a few of a folder's. A
    fault of the link raises `LinkError` and gives no verdict.
    """
    check_sampling(samples, seed)
    loaded = load(model)
    samples = samples or default_samples(loaded, emulate or image is not None)
    rows = None if data is None else raw_rows(loaded, data)
    with connect(loaded, board=board, port=port, emulate=emulate, image=image, **options) as device:
        return verify_device(device, rows, samples, seed, progress)


def default_samples(model: Model, emulated: bool) -> int:
    """`SAMPLES`, or fewer where an emulator or a serial line would take too long over that many."""
    samples = min(SAMPLES, _MOST_SENT_VALUES // model.program.input.size)
    if emulated:
        products = max(products_of(model), 1)
        hundreds = max(_EMULATED_PRODUCTS // products // _ROUND_SAMPLES, 1)
        samples = min(samples, hundreds * _ROUND_SAMPLES, _MOST_EMULATED_PRODUCTS // products)
    return max(samples, _FEWEST_SAMPLES)


def check_sampling(samples: int | None, seed: int) -> None:
    """Refuse a count or a seed that cannot be used."""
    if samples is not None and not 1 <= samples <= MOST_SAMPLES:
        raise UsageError(f"--samples must be from 1 to {MOST_SAMPLES:,}.")
    if seed < 0:
        raise UsageError("--seed cannot be negative.")


def verify_device(
    device: Device,
    data: Ints | None = None,
    samples: int = SAMPLES,
    seed: int = 0,
    progress: Progress = silent,
) -> Verification:
    """`verify` on an open device. `data` is raw: whole rows, or a streaming model's readings."""
    model, rng = device.model, np.random.default_rng(seed)
    rows: dict[str, Ints] = {}
    series: dict[str, Ints] = {}
    if data is not None:
        if model.program.push and data.shape[1] == len(model.features):
            series["data reading"] = data
        else:
            rows["data row"] = data
    if model.schema.sound_rate:
        return _verify_sound(device, rows, series, samples, rng, progress)
    left = max(samples - (0 if data is None else len(data)), round(samples * _MADE_UP_SHARE), 1)
    if model.program.push:
        # Long enough for the window to fill and wrap, and for a few decisions after that.
        length = max(left // 2, 2 * model.window + 2 * (model.program.blocks[-1].period - 1))
        series["random reading"] = made_up.random_series(model, length, rng)
        left = max(left - length, left // 2)
    rows["range end"] = made_up.range_ends(model)[: (left + 1) // 2]
    rows["random vector"] = made_up.random_rows(model, left - len(rows["range end"]), rng)
    return device.compare(rows, series, progress)


def _verify_sound(
    device: Device,
    rows: dict[str, Ints],
    series: dict[str, Ints],
    samples: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Verification:
    """One stream, in which noise follows the data until the window has been full for two decisions.
    Firmware that listens never runs a whole window, so only two of those are made up."""
    model = device.model
    heard = sum(map(len, series.values()))
    length = max(samples - heard, max(model.window - heard, 0) + 2 * model.program.hop)
    stream = np.concatenate([*series.values(), made_up.random_sound(length, rng)])
    rows["range end"] = made_up.range_ends(model)[:1]
    rows["random vector"] = made_up.random_sound(model.window, rng).T
    return device.compare(rows, {"sample": stream}, progress)


def raw_rows(model: Model, data: Any) -> Ints:
    """A file or a table as raw inputs: whole rows, or the single readings of a streaming model."""
    if isinstance(data, str | os.PathLike):
        data = _read(model, data)
    whole_rows = isinstance(data, np.ndarray) and data.shape[1:] == (model.program.input.size,)
    if model.program.push and not whole_rows:
        return model.encode_readings(data)
    return model.encode(data)


def share_of_rows(model: Model, readings: columns.Readings | Clips, samples: int) -> Ints | None:
    """As many rows, raw, as leave the made-up inputs their share of `samples`: evenly spread, or
    the first ones if they are a series. Of sound there are always a few whole clips."""
    most = int(samples * (1 - _MADE_UP_SHARE))
    if isinstance(readings, Clips):
        return raw_rows(model, some_streamed(model, readings, most))
    chosen = readings[:most] if model.program.push else readings[spread(len(readings), most)]
    return raw_rows(model, chosen) if len(chosen) else None


def _read(model: Model, source: PathLike) -> columns.Readings:
    # The readers are imported here, since most runs have no file.
    from mcutrain.data.matching import match

    rows = match(model, source, labelled=not model.program.push)
    if isinstance(rows, Clips):
        return some_streamed(model, rows, len(rows.samples[0]) if len(rows) == 1 else 0)
    return rows.readings
