"""`search` with half of the default network's weights, beside that default on the same test rows.

python -m benchmarks.search [TABLE...]
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import mcutrain
from benchmarks import tables
from benchmarks.running import timed
from mcutrain.cli.console import print_table

TABLES = ("optdigits", "occupancy", "banknote", "winequality-red")  # those of over 1,000 rows


def row_errors(model, rows):
    """1 for each wrong class, or each squared error."""
    predicted = model.predict(rows.readings)
    if model.task == "classify":
        return (predicted != np.array(rows.classes)[rows.answers]).astype(float)
    return np.square(predicted - rows.answers[:, 0])


def described(model):
    scores = model.scores
    score = f"{scores['accuracy']:.2%}" if "accuracy" in scores else f"RMSE {scores['rmse']:.3f}"
    return model.program.weight_count, score


def compare(name):
    training, test, _, seed = next(tables.trials(name, 1))
    default = mcutrain.train(training, test=test, seed=seed)
    budget = {"board": "pico", "max_weights": default.program.weight_count // 2}
    with ThreadPoolExecutor(1) as executor:
        found, seconds = timed(
            mcutrain.search, training, test=test, seed=seed, executor=executor, **budget
        )
    gains = row_errors(default, test) - row_errors(found, test)
    standard_errors = gains.mean() / max(gains.std() / np.sqrt(len(gains)), 1e-12)
    return name, *described(default), *described(found), f"{standard_errors:+.1f}", f"{seconds:.0f}"


if __name__ == "__main__":
    print_table(
        ("Table", "Default weights", "Score", "Found weights", "Score", "Gain, SE", "CPU s"),
        [compare(name) for name in sys.argv[1:] or TABLES],
    )
