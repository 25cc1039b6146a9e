"""A small model of every family, trainer, task and bit width, and the data that it learns from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np


class Kind(NamedTuple):
    data: str
    options: str


_MLP = "--steps 30 --skip select,prune,distil --hidden 4"
_GA = "--trainer ga --generations 5 --hidden 3"
FAMILY_OPTIONS = {
    "mlp": _MLP,
    "ga": _GA,
    "perceptron": "--model perceptron --passes 3",
    "constructive": "--model constructive",
    "rbf": "--model rbf --units 6",
    "pnn": "--model pnn --units 6",
    "som": "--model som --grid 3",
    "hopfield": "--model hopfield",
    "neurofuzzy": "--model neurofuzzy --rules 2",
    "cnn": "--model cnn --steps 10 --filters 2",
    "tiled": "--model tiled --steps 10 --tiles 2 --hidden 4",
    "denoiser": "--model denoiser --steps 10 --filters 2",
    "handset": "--model handset",
}
KINDS = {
    "classes": Kind("classes.csv", f"{_MLP} --reject 0.4"),
    "quantity": Kind("quantity.csv", f"{_MLP} --pca 2"),
    "forecast": Kind("series.csv", f"{_MLP} --window 4 --horizon 2 --anomaly"),
    "gestures": Kind("log.csv", f"{_MLP} --window 8 --summarise yes"),
    "ga": Kind("classes.csv", f"{_GA} --activation step"),
    "rbf forecast": Kind("series.csv", f"{FAMILY_OPTIONS['rbf']} --window 3"),
    "trees": Kind("classes.csv", "--model trees --rounds 3"),
    "hopfield": Kind("patterns.csv", FAMILY_OPTIONS["hopfield"]),
    **{
        family: Kind("classes.csv", FAMILY_OPTIONS[family])
        for family in ("perceptron", "constructive", "rbf", "pnn", "som", "neurofuzzy")
    },
    **{name: Kind("images.npz", FAMILY_OPTIONS[name]) for name in ("cnn", "tiled", "denoiser")},
    "4-bit ga": Kind("quantity.csv", f"{_GA} --bits 4"),
    "4-bit cnn": Kind("images.npz", f"{FAMILY_OPTIONS['cnn']} --bits 4"),
    "2-bit classes": Kind("classes.csv", f"{_MLP} --bits 2"),
    "2-bit gestures": Kind("log.csv", f"{_MLP} --bits 2 --window 4"),
    "2-bit denoiser": Kind("images.npz", f"{FAMILY_OPTIONS['denoiser']} --bits 2"),
}


def write_data(folder: Path):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 80)).round(3)
    ticks = np.arange(160)
    slow = ticks // 20 % 2
    tables = {
        "classes.csv": {
            "a": a / 1000,
            "b": b * 100_000,
            "mode": rng.choice(["low", "mid", "high"], 80),
            "label": np.where(a > 0.4, "x", np.where(b > 0, "y", "z")),
        },
        "quantity.csv": {"a": a, "b": b, "y": a * b + 3},
        "series.csv": {"u": np.sin(ticks / 3), "v": np.sin(ticks / 5) ** 3},
        "log.csv": {
            "u": np.sin(ticks * np.where(slow, 0.3, 1.5)),
            "label": np.where(slow, "slow", "fast"),
        },
        "patterns.csv": dict(zip("abcdef", rng.integers(0, 2, (6, 3)), strict=True)),
    }
    for name, columns in tables.items():
        rows = [columns, *zip(*columns.values(), strict=True)]
        (folder / name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    images, labels = rng.integers(0, 200, (40, 6, 6), np.uint8), np.arange(40) % 2
    images[labels == 1, :2] = 255
    np.savez(folder / "images.npz", x=images, y=labels)
