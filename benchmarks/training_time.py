"""Training on large tables: time beside scikit-learn, and growth from 100,000 to 1,000,000 rows.

    python -m benchmarks.training_time

The targets: scikit-learn's final score in half its time, and no more than linear growth.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.running import timed
from mcutrain.data.sources import load_dataset
from mcutrain.workflows.train import fit_model

COLUMNS = 16


def table(rows, seed):
    """Four classes, each of six overlapping Gaussian clusters."""
    centres = np.random.default_rng(0).normal(0, 0.8, (24, COLUMNS))
    rng = np.random.default_rng(seed)
    clusters = rng.integers(0, len(centres), rows)
    return centres[clusters] + rng.normal(size=(rows, COLUMNS)), clusters % 4


def beside_the_peer():
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    (inputs, labels), (fresh, truth) = table(100_000, 1), table(200_000, 2)
    peer = make_pipeline(StandardScaler(), MLPClassifier((32,), max_iter=1000, random_state=0))
    learners = {
        "mcutrain": lambda: fit_model(load_dataset(inputs, answers=labels)),
        "scikit-learn": lambda: peer.fit(inputs, labels),
    }
    for name, fit in learners.items():
        model, seconds = timed(fit)
        print(f"{name}: {np.mean(model.predict(fresh) == truth):.2%} after {seconds:.1f} s")


def whole_command(rows, folder):
    path = folder / "rows.csv"
    with path.open("w") as file:
        # Small parts keep this process small: a child's peak memory starts from its parent's.
        for part in range(rows // 10_000):
            rows_of_part = np.column_stack(table(10_000, 10 + part))
            np.savetxt(file, rows_of_part, ["%.3f"] * COLUMNS + ["%d"], ",")
    command = [sys.executable, "-m", "mcutrain", "train", path, "-o", folder / "m.json", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        accuracy = json.load(process.stdout)["accuracy"]
        usage = os.wait4(process.pid, 0)[2]
    print(
        f"`mcutrain train` on {rows:,} rows: {usage.ru_utime + usage.ru_stime:.1f} s, "
        f"{usage.ru_maxrss / 1024:.0f} MiB, accuracy {accuracy:.2%}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100_000, 1_000_000):
            whole_command(rows, Path(folder))
    beside_the_peer()
